"""A ledger that cannot be used is left as it is, and the real sidecar says why, once."""

import ctypes
import os

import pytest

from chatledger.ledger import LedgerService
from chatledger.model.record import now
from tests.chats import lines, request, snapshot, turn, write
from tests.faults.ledgers import (
    MARKER,
    assert_nothing_leaked,
    chat_file,
    dump,
    execute,
    format_1,
    logged_events,
    verified_prompts,
)
from tests.wire import Wire

_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE = 24, 1


@pytest.fixture
def unprivileged():
    """A sidecar that file modes bind, even if the tests run as root."""
    drop = ctypes.CDLL(None).prctl if os.geteuid() == 0 else None
    sidecar = Wire(preexec_fn=drop and (lambda: drop(_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE, 0, 0, 0)))
    yield sidecar
    sidecar.kill()


def sound(db):
    with LedgerService(db) as ledger:
        ledger.append(turn(MARKER))


def empty_read_only_folder(db):
    db.parent.mkdir(0o500)


def read_only_folder(db):
    sound(db)
    db.parent.chmod(0o500)


def read_only_file(db):
    sound(db)
    db.chmod(0o400)


def foreign(db):
    db.parent.mkdir()
    execute(db, f'CREATE TABLE "{MARKER}" (x)')


def foreign_with_a_wal(db):
    db.parent.mkdir()
    execute(db, f'PRAGMA journal_mode = wal; CREATE TABLE "{MARKER}" (x)')


def newer(db):
    sound(db)
    execute(db, "PRAGMA user_version = 999")


def migration_fails_halfway(db):
    format_1(db, chat_file(db.parents[1], "old", 3))
    execute(db, "CREATE TABLE events (mine)")  # The last table that format 2 adds.


def contents(db):
    """An empty WAL and its index hold no data, and SQLite makes them even to read."""
    found = {p.name: p.read_bytes() for p in db.parent.rglob("*") if p.is_file()}
    return {name: data for name, data in found.items() if data and not name.endswith("-shm")}


@pytest.mark.parametrize(
    ("prepare", "code", "cause", "next_step"),
    [
        (empty_read_only_folder, "cannot-open", "Permission denied", "folder is writable"),
        (read_only_folder, "cannot-open", "Cannot open", "folder is writable"),
        (read_only_file, "cannot-open", "read-only", "set CHATLEDGER_DB"),
        (foreign, "foreign-database", "another program", "Move it away"),
        (foreign_with_a_wal, "foreign-database", "another program", "Move it away"),
        (newer, "newer-format", "format 999", "Update chatledger"),
        (migration_fails_halfway, "migration-failed", "events already exists", "try again"),
    ],
)
def test_the_window_fails_safe(db, tmp_path, unprivileged, prepare, code, cause, next_step):
    prepare(db)
    before, sidecar = contents(db), unprivileged
    chat = write(tmp_path / "chats" / "chat.jsonl", lines(snapshot(request(MARKER, now()))))
    facts = {"enabled": True, "workspaceTrusted": True, "chatFolder": str(chat.parent)}

    status = sidecar.call("configure", **facts, since=0)
    assert (status["state"], status["fault"]["code"]) == ("unavailable", code)
    assert all(part in status["fault"]["message"] for part in (str(db), cause, next_step))
    refused = sidecar.append("t", MARKER)
    assert (refused["persisted"], refused["reason"]) == (False, "unavailable")
    errors = [sidecar.error("import", paths=[str(chat)]), sidecar.error("purge", text=MARKER)]
    assert errors == [status["fault"]] * 2
    sidecar.call("configure", enabled=False)
    status = sidecar.call("configure", **facts)
    assert (status["state"], len(status["events"])) == ("unavailable", 1)

    sidecar.stop()
    assert logged_events(sidecar) == [("fault", code)]
    assert_nothing_leaked(sidecar, status, refused, errors)
    assert contents(db) == before


def test_a_migration_leaves_a_backup_of_what_was_before_it(db, tmp_path, start_sidecar):
    format_1(db, chat_file(tmp_path, "old", 3))
    before = dump(db)
    status = start_sidecar(enabled=True).call("status")
    assert (status["state"], status["totals"]["turns"]) == ("on", 3)
    (backup,) = status["health"]["copies"]
    assert sorted(dump(backup), key=repr) == sorted(before, key=repr)
    assert len(verified_prompts(db)) == 3
