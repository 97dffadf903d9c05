"""Another program has a file open: a virus scanner, a backup program, a viewer or the file's owner."""

import ctypes
import json
import os
from pathlib import Path

import pytest

from chatledger import windows
from chatledger.export import file
from chatledger.model.record import now
from tests import harness
from tests.chats import all_bytes, lines, request, snapshot, write
from tests.editor.waiting import until
from tests.systems import only_on_windows

pytestmark = [pytest.mark.slow, only_on_windows("only there does an open file keep others out")]

CHATS = Path(__file__).parents[2] / "examples" / "chats"
NOTHING, READING, READING_AND_WRITING = 0, 1, 3


def held(path, allowing, mode="rb"):
    """Opens a file, and allows other programs only so much until it is closed."""
    import msvcrt

    create = ctypes.WinDLL("kernel32").CreateFileW
    create.restype = ctypes.c_ssize_t
    access = ctypes.c_uint(0x80000000 if mode == "rb" else 0x40000000)

    def opened():
        return max(0, create(str(path), access, allowing, None, 3, 0, None))

    return os.fdopen(msvcrt.open_osfhandle(until(opened, "the file to be free"), 0), mode)


def agent_log(home, name="Hi"):
    at = now() + 1
    return harness.log(home, name, harness.start(name, at, r"C:\w"), *harness.said(at, name))


def test_an_import_names_a_held_log_and_reads_the_others(cli, tmp_path):
    closed, shared = (agent_log(tmp_path / "in", name) for name in ("closed", "shared"))
    with held(closed, NOTHING), held(shared, READING_AND_WRITING):
        report = json.loads(cli("import", tmp_path / "in", "--json", status=1).stdout)
    assert report["newTurns"] == 1
    assert ["another program has it open" in str(each) for each in report["problems"]] == [True]


@pytest.mark.parametrize("owner", ["agent", "editor"])
def test_capture_reads_a_held_log_once_it_is_free(start_sidecar, tmp_path, owner):
    folder = tmp_path / "User/workspaceStorage/1/chatSessions"
    sidecar = start_sidecar(chatFolder=str(folder), workspace=r"c:\w", workspaceFolders=[r"c:\w"])
    if owner == "agent":
        log = agent_log(tmp_path / "COPILOT_HOME", "First")
        more = lines(*harness.said(now() + 1000, "Second"))
    else:
        log = write(folder / "chat.jsonl", lines(snapshot(request("First", now() + 1))))
        more = lines({"kind": 2, "k": ["requests"], "v": [request("Second", now() + 1000)]})
    until(lambda: sidecar.call("status")["turns"] == 1, "the first turn")
    with held(log, NOTHING, "ab") as writer:
        writer.write(more)
        writer.flush()
        until(lambda: "has it open" in str(sidecar.call("status")), "the problem to be told")
    until(lambda: sidecar.call("status")["turns"] == 2, "the second turn")
    until(lambda: "has it open" not in str(sidecar.call("status")), "the problem to go")


def test_a_log_that_is_being_read_can_be_deleted_by_its_owner(tmp_path):
    log = agent_log(tmp_path / "in")
    with windows.open_shared(log) as reading:
        log.unlink()
        assert b"Answer to Hi" in reading.read()


@pytest.mark.parametrize("command", [("export", "--all", "-o"), ("backup",)])
def test_a_held_target_is_named_and_left_as_it_is(cli, tmp_path, command):
    cli("import", CHATS)
    target = write(tmp_path / "out" / "target", b"As it was")
    with held(target, READING_AND_WRITING):
        told = cli(*command, target, "--force", status=1).stderr
    assert f"Cannot write {target}: another program has it open" in told
    assert [each.read_bytes() for each in target.parent.iterdir()] == [b"As it was"]


def test_a_write_waits_for_a_scanner_that_holds_the_new_file(tmp_path, monkeypatch):
    with file.replacing(tmp_path / "out", overwrite=False) as scratch:
        scratch.write_bytes(b"New")
        scanner = held(scratch, READING)
        monkeypatch.setattr(windows.time, "sleep", lambda _: scanner.close())
    assert (tmp_path / "out").read_bytes() == b"New"


def test_reset_and_backup_work_while_a_window_and_a_viewer_have_the_ledger(cli, db, sidecar):
    sidecar.append("1", "Before")
    with held(db, READING_AND_WRITING):
        cli("backup", db.with_name("copy.db"))
        assert json.loads(cli("reset", "--yes", "--json").stdout)["turns"] == 1
        assert sidecar.append("2", "After")["persisted"]
    assert json.loads(cli("list", "--json").stdout)[0]["turns"] == 2
    cli("verify")


@pytest.mark.parametrize("allowing", [NOTHING, READING])
def test_a_ledger_that_cannot_be_written_is_named_as_held(cli, db, tmp_path, allowing):
    cli("import", CHATS)
    before = db.read_bytes()
    with held(db, allowing):
        for command in (("reset", "--yes"), ("backup", tmp_path / "copy.db")):
            assert f"Another program has {db} open" in cli(*command, status=1).stderr
    assert db.read_bytes() == before
    assert not list(tmp_path.rglob("*copy*"))
    cli("verify")


def test_a_window_waits_for_a_held_ledger_and_then_captures(cli, db, start_sidecar, tmp_path):
    cli("import", CHATS)
    folder = tmp_path / "User/workspaceStorage/1/chatSessions"
    with held(db, NOTHING):
        sidecar = start_sidecar(chatFolder=str(folder))
        write(folder / "chat.jsonl", lines(snapshot(request("Meanwhile", now() + 1))))
        until(lambda: "Another program has" in str(sidecar.call("status")), "the delay to be told")
    until(lambda: "Meanwhile" in cli("list").stdout, "the turn")


def test_a_purge_names_a_held_copy_that_has_the_text_and_works_once_it_is_free(cli, db):
    cli("import", CHATS)
    aside = json.loads(cli("reset", "--yes", "--json").stdout)["setAside"]
    with held(aside, READING_AND_WRITING):
        assert f"Another program has {aside} open" in cli("purge", "--all", "-y", status=1).stderr
    cli("purge", "--all", "--yes")
    assert b"backoff" not in all_bytes(db)
