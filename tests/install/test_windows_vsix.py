"""What `scripts/build --wine` made. These tests run in Windows' Python."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from chatledger.model.record import now
from tests import harness
from tests.chats import lines, request, session, snapshot, write
from tests.editor.waiting import until
from tests.wire import Wire

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="it runs a Windows program")

CHATS = Path(__file__).parents[2] / "examples" / "chats"
PART_OF_WINDOWS = re.compile(
    r"(api-ms-win-.*|advapi32|bcrypt|bcryptprimitives|crypt32|iphlpapi|kernel32|ntdll|ole32|oleaut32"
    r"|pdh|powrprof|psapi|rpcrt4|secur32|shell32|ucrtbase|user32|version|wldap32|ws2_32)\.dll"
)


@pytest.fixture(scope="module")
def vsix_name():
    return "chatledger-win32-x64.vsix"


def test_its_sidecar_captures_chats_with_no_python(extension, tmp_path):
    home, project = tmp_path / "Zoë 李", tmp_path / "Büro"
    chat_folder = home / "Code/User/workspaceStorage/1/chatSessions"
    env = {
        "SYSTEMROOT": os.environ["SYSTEMROOT"],
        "PATH": str(tmp_path / "empty"),
        "USERPROFILE": str(home),
        "CHATLEDGER_DB": str(home / "ledger.db"),
    }
    sidecar = Wire(program=[extension / "bin/chatledger/chatledger.exe"], env=env, cwd=tmp_path)
    try:
        # The editor gives the drive letter in lower case, and an agent in upper case.
        opened = str(project)[0].lower() + str(project)[1:]
        facts = {"chatFolder": str(chat_folder), "workspace": opened, "workspaceFolders": [opened]}
        sidecar.call("configure", enabled=True, workspaceTrusted=True, **facts)
        at = now() + 1
        write(chat_folder / "chat.jsonl", lines(snapshot(request("Größe", at))))
        events = harness.start("agent", at, str(project)), *harness.said(at, "名前")
        harness.log(home / ".copilot", "agent", *events)

        def titles():
            return {chat["title"] for chat in sidecar.call("list").get("conversations", [])}

        until(lambda: titles() == {"Größe", "名前"}, "both chats")
        assert sidecar.call("search", query="Größe")["hits"]
        imported = sidecar.call("import", paths=[str(CHATS)])["newTurns"]
        assert imported
        assert sidecar.call("purge", all=True)["turns"] == imported + 2
        sidecar.stop()
    finally:
        sidecar.kill()


def test_its_sidecar_imports_with_a_worker_process(extension, tmp_path):
    padding = "x" * (9 << 20)  # Only so many bytes are worth a worker.
    for name in "abcd":
        write(tmp_path / "in" / f"{name}.json", session(request(name), id=name, padding=padding))
    command = [extension / "bin/chatledger/chatledger.exe", "import", tmp_path / "in", "--json"]
    assert json.loads(subprocess.check_output(command))["newTurns"] == 4


def test_it_is_marked_for_windows_and_has_its_notices(extension):
    assert 'TargetPlatform="win32-x64"' in (extension / "../extension.vsixmanifest").read_text(
        "utf-8"
    )
    notices = (extension / "ThirdPartyNotices.txt").read_text("utf-8")
    assert all(name in notices for name in ("CPython 3", "\napsw ", "\npsycopg ", "\nmarkdown-it "))
    libraries = {file.name for file in extension.rglob("*.dll") if "python" not in file.name}
    assert [name for name in libraries if name not in notices] == []


def test_it_holds_nothing_of_wine_and_needs_only_what_windows_has(extension):
    import pefile

    binaries = [file for file in extension.rglob("*") if file.suffix in (".exe", ".dll", ".pyd")]
    bundled, needed = {file.name.lower() for file in binaries}, set()
    assert not bundled & {"bcryptprimitives.dll", "git.exe"}
    for file in binaries:
        content = file.read_bytes()
        assert b"Wine " not in content[:128], file  # "Wine builtin DLL" is in the DOS stub.
        binary = pefile.PE(data=content, fast_load=True)
        binary.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]])
        needed |= {i.dll.decode().lower() for i in getattr(binary, "DIRECTORY_ENTRY_IMPORT", [])}
    assert {"vcruntime140.dll", "python3.dll"} <= needed & bundled
    assert [name for name in needed - bundled if not PART_OF_WINDOWS.fullmatch(name)] == []
