"""What the extension says of each kind of window. No SSH, WSL or container client runs here."""

import json
import subprocess

import pytest

from editor.server import NEWEST
from tests.editor.driver.rig import ROOT

MODULE = (ROOT / "extension/src/remote/location.ts").as_uri()
REMOTE = {"runsRemotely": True, "userDataIsHere": False, "hostname": "box", "inContainer": False}
LOST, LOCAL_UNSEEN, AGENTS_UNSEEN = "goes with the container", "Local harness", "are not stored"


def locate(surroundings):
    script = f"""import {{ locate }} from "{MODULE}";
        console.log(JSON.stringify(locate({json.dumps(surroundings)})));"""
    command = [NEWEST.node, "--no-warnings", "--input-type=module", "--eval", script]
    return json.loads(subprocess.check_output(command))


@pytest.mark.parametrize(
    ("surroundings", "machine", "unseen", "caveats"),
    [
        ({"runsRemotely": False, "userDataIsHere": True}, "this machine", None, []),
        ({"remoteName": "ssh-remote"}, "the remote machine box", "client", [LOCAL_UNSEEN]),
        ({"remoteName": "wsl"}, "the WSL system box", "client", [LOCAL_UNSEEN]),
        ({"remoteName": "dev-container"}, "the container box", "client", [LOST, LOCAL_UNSEEN]),
        (
            {"remoteName": "ssh-remote", "inContainer": True},
            "the container box",
            "client",
            [LOST, LOCAL_UNSEEN],
        ),
        (
            {"remoteName": "dev-container", "runsRemotely": False, "userDataIsHere": True},
            "your own computer",
            "remote",
            [AGENTS_UNSEEN],
        ),
        ({"remoteName": "host:8080", "userDataIsHere": True}, "the remote machine box", None, []),
    ],
)
def test_it_names_the_machine_and_the_side_that_it_cannot_see(
    surroundings, machine, unseen, caveats
):
    location = locate(REMOTE | surroundings)
    assert (location["machine"], location.get("unseen")) == (machine, unseen)
    for words, caveat in zip(caveats, location["caveats"], strict=True):
        assert words in caveat


def test_it_prefers_the_side_that_has_the_logs():
    manifest = json.loads((ROOT / "extension/package.json").read_text())
    assert manifest["extensionKind"] == ["workspace", "ui"]
