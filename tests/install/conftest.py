import zipfile
from pathlib import Path

import pytest

DIST = Path(__file__).parents[2] / "dist"


@pytest.fixture(scope="module")
def vsix_name():
    return "chatledger.vsix"


@pytest.fixture(scope="module")
def extension(tmp_path_factory, vsix_name):
    """What scripts/build made, unpacked as an editor would."""
    folder = tmp_path_factory.mktemp("vsix")
    with zipfile.ZipFile(DIST / vsix_name) as vsix:
        for member in vsix.infolist():
            Path(vsix.extract(member, folder)).chmod(member.external_attr >> 16)
    return folder / "extension"
