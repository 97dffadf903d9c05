"""The real sidecar is broken in each way, and the extension's own code starts it and says why."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "extension"
START = """
import { launch, refused } from "./src/sidecar/launch";
import { whyNotStarted } from "./src/sidecar/whyNotStarted";

async function ending(folder) {
  const { child, ended } = launch(folder, () => {});
  child.stdin.on("error", () => {}).end();
  return ended;
}
const folder = process.argv[2];
ending(folder).catch(refused).then((end) => console.log(whyNotStarted(folder, end) ?? end.how));
"""


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    script = tmp_path_factory.mktemp("starter") / "start.js"
    esbuild = [SOURCE / "node_modules/.bin/esbuild", "--bundle", "--platform=node"]
    script.write_bytes(subprocess.check_output(esbuild, input=START.encode(), cwd=SOURCE))
    return script


@pytest.fixture
def copy(extension, tmp_path):
    return shutil.copytree(extension, tmp_path / "extension")


@pytest.fixture
def program(copy):
    return copy / "bin/chatledger/chatledger"


@pytest.fixture
def told(starter, copy):
    return lambda *wrapper: subprocess.check_output([*wrapper, "node", starter, copy], text=True)


def patch(file, old, new):
    content = file.read_bytes()
    assert old in content
    file.write_bytes(content.replace(old, new))


def test_a_sound_one_gets_no_blame(told):
    assert told() == "exit status 0\n"


@pytest.mark.parametrize("name", ["chatledger", "libpython*"])
def test_a_glibc_that_is_too_old(told, program, name):
    patch(next(program.parent.rglob(name)), b"GLIBC_2.", b"GLIBC_9.")
    assert "it needs glibc 9." in told()


def test_a_system_without_the_loader_of_glibc_as_with_musl(told, program):
    patch(program, b"/ld-linux-", b"/no-linux-")
    assert "Alpine Linux has musl" in told()


def test_a_build_for_another_processor(told, program, copy):
    with program.open("r+b") as file:
        file.seek(18)
        file.write(b"\x16\0")  # The ELF header's machine: IBM Z.
    listed = copy / "dist/sidecar.json"
    contents = json.loads(listed.read_text())
    listed.write_text(json.dumps(contents | {"target": "linux-s390x"}))
    assert f"is for linux-s390x, and this machine is {contents['target']}" in told()


def test_no_permission_to_execute(told, program):
    program.chmod(0o644)
    assert f'Run: chmod +x "{program}"' in told()


def test_a_noexec_mount(told, copy):
    """The mount is in a namespace of the test's own, and ends with it."""
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    mount = 'mount --bind "$0" "$0" && mount -o remount,bind,noexec "$0" && exec "$@"'
    assert 'mounted "noexec"' in told(*unshare, "sh", "-c", mount, copy)


@pytest.mark.parametrize("name", ["chatledger", "libpython*", "base_library.zip", "_core.*.so"])
def test_a_missing_or_quarantined_file(told, program, name):
    (file := next(program.parent.rglob(name))).unlink()
    assert f"its file {file.name} is missing. If a virus scanner quarantined it" in told()


def test_a_library_that_the_system_lacks(told, program):
    patch(program, b"libz.so.1", b"libq.so.1")
    assert "this system lacks the library libq.so.1" in told()
