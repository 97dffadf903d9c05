"""What makes a large or repeated import quick must not change what it stores or reports."""

import os

import psutil
import pytest

from chatledger.ledger import LedgerService
from chatledger.ledger.write import import_pool
from chatledger.model.consent import Privacy
from chatledger.model.errors import LedgerError
from chatledger.sources import read_file
from chatledger.store.write import append
from tests.chats import exported, prompts, request, session, write


def old(path, data):
    os.utime(write(path, data), (1, 1))
    return path


@pytest.fixture
def folder(tmp_path):
    for n in range(40):
        old(
            tmp_path / "in" / f"{n:02}.json",
            session(request(f"p{n}", n, answer="x" * 90_000 + str(n)), id=n + 1),
        )
    old(tmp_path / "in" / "chatSessions" / "bad.json", b"{")
    return tmp_path / "in"


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that are read."""
    names, read = [], read_file.read
    monkeypatch.setattr(
        read_file,
        "read",
        lambda found, **more: names.append(found.path.name) or read(found, **more),
    )
    return names


def test_a_rescan_reads_only_what_changed_or_had_a_problem(ledger, folder, opened):
    first = ledger.import_files([folder])
    old(
        folder / "03.json",
        session(request("p3", 3, answer="x" * 90_000 + "3"), request("more", 99), id=4),
    )
    opened.clear()
    again = ledger.import_files([folder])
    assert opened == ["03.json", "bad.json"]
    assert (again.files, again.new_turns, again.duplicate_turns) == (first.files, 1, 40)
    assert again.problems == first.problems != []


def test_other_options_or_a_removal_have_the_files_read_again(ledger, folder, opened):
    ledger.import_files([folder], excluded=["/x"])
    ledger.import_files([folder], Privacy(store_attachments=True))
    assert len(opened) == 82
    ledger.delete(ledger.conversations()[0].id)
    assert [ledger.import_files([folder]).deleted_turns for _ in range(2)] == [1, 1]
    assert ledger.import_files([folder], restore_deleted=True).new_turns == 1


def test_a_file_that_was_written_just_now_is_not_trusted_to_stay(ledger, tmp_path, opened):
    chat = write(tmp_path / "a.json", session(request("a")))
    os.utime(chat, (2**32, 2**32))
    for _ in range(2):
        ledger.import_files([chat])
    assert (opened, prompts(ledger)) == (["a.json"] * 2, ["a"])


def test_a_fault_in_one_file_spares_those_in_its_transaction(ledger, folder, monkeypatch):
    store = append.chat
    monkeypatch.setattr(
        append,
        "chat",
        lambda db, chat, *rest: (
            1 / all(turn.packed.prompt != "p4" for turn in chat.turns) and store(db, chat, *rest)
        ),
    )
    report = ledger.import_files([folder])
    assert (ledger.totals().turns, report.new_turns) == (39, 39)
    assert "04.json: chatledger has a bug (ZeroDivisionError" in str(report.problems[0])


def test_a_second_process_reads_the_same(ledger, folder, tmp_path, monkeypatch, opened):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    with LedgerService(tmp_path / "other.db") as other:
        expected = other.import_files([folder]), exported(other)
    monkeypatch.setattr(import_pool, "_WORTH_A_PROCESS", 1)
    opened.clear()

    def kill_it(done, total):
        for child in psutil.Process().children() if not done else ():
            if "--import-worker" in child.cmdline():
                child.kill()

    with (
        LedgerService(tmp_path / "third.db") as third,
        pytest.raises(LedgerError, match="has died"),
    ):
        third.import_files([folder], progress=kill_it)
    opened.clear()
    assert (ledger.import_files([folder]), exported(ledger)) == expected
    assert "00.json" not in opened
