"""The Linux VSIX asks no more of a system than VS Code does. It is read from every ELF file."""

import re
import subprocess

import pytest

NEWEST = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 25), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}
"""The symbol versions of RHEL 8, the oldest system that VS Code supports."""
ON_EVERY_SYSTEM = re.compile(
    r"(ld-linux[\w-]*|lib(c|m|dl|rt|pthread|util|resolv|gcc_s|stdc\+\+))\.so\.\d"
)


@pytest.fixture(scope="module")
def binaries(extension):
    """What readelf says of each, by its path."""
    files = (file for file in extension.rglob("*") if file.is_file())
    found = {
        file: subprocess.check_output(["readelf", "-WdV", file], text=True)
        for file in files
        if file.read_bytes().startswith(b"\x7fELF")
    }
    assert {"chatledger", "libpython3", "_psycopg"} <= {file.name.split(".")[0] for file in found}
    return found


def is_too_new(version):
    """A name with no number, such as GLIBC_ABI_DT_RELR, is newer than any that is allowed."""
    library, _, number = version.partition("_")
    if library not in NEWEST:
        return False
    return not number[0].isdigit() or tuple(map(int, number.split("."))) > NEWEST[library]


def test_no_binary_needs_more_than_glibc_2_28(binaries):
    needs = {
        (file.name, version)
        for file, told in binaries.items()
        for version in re.findall(r"Name: (\S+) +Flags", told.partition("Version needs")[2])
    }
    assert any(version.startswith("GLIBC_2.") for _, version in needs)
    assert sorted(need for need in needs if is_too_new(need[1])) == []


def test_every_library_is_bundled_or_on_every_system(binaries):
    needed = {
        name for told in binaries.values() for name in re.findall(r"\(NEEDED\).*\[(.+)\]", told)
    }
    bundled = {file.name for file in binaries}
    assert "libc.so.6" in needed
    assert [name for name in needed - bundled if not ON_EVERY_SYSTEM.fullmatch(name)] == []
    assert [name for name in bundled if ON_EVERY_SYSTEM.fullmatch(name)] == []
