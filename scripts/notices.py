"""Writes the notices for all that the frozen sidecar holds, from PyInstaller's list of its files."""

import json
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

_LICENCE_FILE = re.compile(r"(LICEN[CS]E|COPYING|NOTICE)", re.IGNORECASE)
_LIBRARY = re.compile(r"(?P<stem>[\w+-]+?)(-[0-9a-f]{8,})*(\.[\d.]+)?\.(so[\d.]*|dylib|dll)")
_COMMON_LICENCE = re.compile(r"/usr/share/common-licenses/[\w.+-]*\w")
_LGPL = (
    "This package is under the LGPL. It is unmodified, and its Python source lies beside the "
    "executable, in bin/chatledger/_internal, where you may replace it."
)


def _entry(title: str, *paragraphs: str) -> str:
    return "\n\n".join([f"{'=' * 80}\n{title}", *(p.strip() for p in paragraphs if p)]) + "\n\n"


def _read(path: Path) -> str:
    return path.read_text("utf-8", errors="replace")


def _python() -> str:
    places = (
        Path(sysconfig.get_path("stdlib"), "LICENSE.txt"),
        Path(sys.base_prefix, "LICENSE.txt"),
        Path(sys.base_prefix, "LICENSE_PYTHON.txt"),  # conda-forge's, on Windows.
    )
    licence = next(path for path in places if path.exists())
    return _entry(f"CPython {platform.python_version()}", _read(licence))


def _package(package: metadata.Distribution) -> str:
    texts = [
        _read(Path(file.locate()))
        for file in package.files or ()
        if file.parts[0].endswith(".dist-info") and _LICENCE_FILE.match(file.name)
    ]
    if not texts:
        raise LookupError(f"{package.name} is bundled, but has no licence file")
    licence = "".join(package.metadata.get_all("License-Expression", []))
    links = "\n".join(package.metadata.get_all("Project-URL", []))
    return _entry(
        f"{package.name} {package.version}", licence, _LGPL * ("LGPL" in licence), links, *texts
    )


def _debian_copyright(stem: str) -> str:
    """Wheels carry no licence for their libraries, but Debian documents its build of the same."""
    if not shutil.which("dpkg-query"):
        return ""
    pattern = f"*/{stem.removesuffix('_r')}[.0-9-]*so*"
    listed = subprocess.run(["dpkg-query", "--search", pattern], capture_output=True, text=True)
    owners = sorted({re.split("[:,]", line)[0] for line in listed.stdout.splitlines()})
    files = (
        Path("/usr/share/doc", owner, "copyright") for owner in owners if owner.startswith("lib")
    )
    return next((_read(file) for file in files if file.exists()), "")


def _conda_licences() -> dict[str, str]:
    """By file name, where this Python is conda-forge's. Its packages come with their licences."""
    found: dict[str, str] = {}
    for record in Path(sys.base_prefix, "conda-meta").glob("*.json"):
        package = json.loads(_read(record))
        files = sorted(Path(package["extracted_package_dir"], "info", "licenses").rglob("*"))
        texts = [_read(file) for file in files if file.is_file()]
        about = f"{package['name']} {package['version']}, {package['license']}"
        found |= {Path(file).name: "\n\n".join([about, *texts]) for file in package["files"]}
    return found


def _libraries(files: Iterable[Path], owners: dict[Path, metadata.Distribution]) -> Iterator[str]:
    by_text: dict[str, list[str]] = {}
    from_conda = _conda_licences()
    for file in sorted(files):
        found = _LIBRARY.fullmatch(file.name)
        if found and not re.match(r"(lib)?python\d", file.name):
            supplier = owners[file].name if file in owners else "the Python installation"
            text = None if file in owners else from_conda.get(file.name)
            text = (
                text or _debian_copyright(found["stem"]) or f"See the licence terms of {supplier}."
            )
            by_text.setdefault(text, []).append(f"{file.name}, from {supplier}")
    for text, names in by_text.items():
        yield _entry("\n".join(names), text)
    for cited in sorted({Path(path) for path in _COMMON_LICENCE.findall("".join(by_text))}):
        if cited.is_file():
            yield _entry(str(cited), _read(cited))


def write(target: Path, sources: Iterable[str]) -> None:
    owners = {
        Path(file.locate()): package
        for package in metadata.distributions()
        for file in package.files or ()
    }
    files = {Path(source) for source in sources}
    files = {file if file in owners else Path(file.parent.resolve(), file.name) for file in files}
    packages = {owners[file].name: owners[file] for file in files if file in owners}
    packages.pop("chatledger", None)
    packages["genai-prices"] = metadata.distribution("genai-prices")  # The price list is its data.
    entries = [_python(), *(_package(packages[name]) for name in sorted(packages, key=str.lower))]
    target.write_text("".join([*entries, *_libraries(files, owners)]), "utf-8")
