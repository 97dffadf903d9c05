"""`audit sources` gives the reason for each turn that a log has and the ledger lacks."""

import json

import pytest

from chatledger.model.answers.audit import AuditScope
from chatledger.model.consent import Period, Privacy, Switch
from chatledger.model.reports import Purge
from chatledger.model.upkeep import LimitChange
from tests.chats import START, guid, lines, request, session, turns, write
from tests.witnesses import agent_logs, claude, moment, transcript


@pytest.fixture(autouse=True)
def no_editor_of_this_machine(tmp_path, monkeypatch):
    for name in ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "PATH"):
        monkeypatch.setenv(name, str(tmp_path / "home"))


def reasons(ledger, *paths, excluded=(), **scope):
    before = ledger.version()
    found = ledger.audit.sources(AuditScope(**scope), paths, excluded).missing
    assert ledger.version() == before
    return [row.reason for row in found]


def claude_log(path, *times, cwd="/w"):
    names = [f"{cwd} prompt {at}" for at in times]
    records = zip(names, times, [None, *names], strict=False)
    return write(path, lines(*(claude(n, at, n, follows, cwd=cwd) for n, at, follows in records)))


def test_logs_in_the_usual_places_and_those_that_were_read_are_compared(ledger, tmp_path, cli):
    for name, data in agent_logs("unseen", 1, "/w").items():
        write(tmp_path / name, data)
    elsewhere = claude_log(tmp_path / "elsewhere.jsonl", 1)
    ledger.import_files([elsewhere])
    claude_log(elsewhere, 1, 2)
    assert sorted(reasons(ledger)) == [*["never-imported"] * 3, "not-imported-yet", "unfinished"]
    assert reasons(ledger, source="codex") == ["never-imported"]
    assert reasons(ledger, after=moment(2)) == ["not-imported-yet"]
    assert reasons(ledger, elsewhere, excluded=["/w"]) == ["unfinished", "excluded"]
    shown = cli("audit", "sources").stdout + cli("audit", "sources", "--json").stdout
    assert "Compared 5 turns in 4 logs. Missing: 5." in shown
    assert "prompt 2" not in shown
    assert "codex unseen" not in shown
    elsewhere.unlink()
    ledger.import_files([tmp_path])
    assert reasons(ledger) == []


def test_it_makes_no_ledger(cli, db, tmp_path):
    log = claude_log(tmp_path / "a.jsonl", 1)
    (row,) = json.loads(cli("audit", "sources", log, "--json").stdout)
    assert (row["reason"], row["askedAt"]) == ("never-imported", moment(1))
    assert not db.parent.exists()
    assert "does not exist" in cli("audit", "sources", tmp_path / "none", status=2).stderr


def test_each_removal_is_named(ledger, tmp_path):
    log = claude_log(tmp_path / "a.jsonl", 1, 2, 3, 4, 5)
    ledger.import_files([log])
    ledger.delete(guid("claude /w"), turns(ledger)[1].id)
    ledger.purge(Purge(text="prompt 3"))
    ledger.upkeep.set_limits(LimitChange(max_turns=2, approved=True))
    ledger.upkeep.run()
    assert reasons(ledger, log) == ["pruned", "deleted", "purged"]


@pytest.mark.parametrize(
    ("remove", "expected"),
    [
        (lambda ledger: ledger.delete(guid("claude /w")), ["deleted"] * 4),
        (lambda ledger: ledger.purge(Purge(all=True)), ["purged"] * 4),
        (lambda ledger: ledger.purge(Purge(workspace="/w")), ["purged"] * 4),
        (lambda ledger: ledger.purge(Purge(text="prompt 4")), ["unfinished", "purged"]),
        (
            lambda ledger: (
                ledger.upkeep.set_limits(LimitChange(max_age_days=1, approved=True)),
                ledger.upkeep.run(),
            ),
            ["pruned"] * 3 + ["never-imported"],
        ),
    ],
)
def test_a_removal_also_explains_turns_without_a_tombstone(ledger, tmp_path, remove, expected):
    ledger.import_files([claude_log(tmp_path / "a.jsonl", 1, 2, 3)])
    remove(ledger)
    log = claude_log(tmp_path / "a.jsonl", 1, 2, 3, 4)
    assert reasons(ledger, log) == expected
    assert ledger.import_files([log]).new_turns == expected.count("never-imported")


def test_an_unreadable_line_is_named_without_its_text(ledger, tmp_path):
    log = claude_log(tmp_path / "a.jsonl", 1)
    write(log, b'{"message": PRIVATE\n', "ab")
    ledger.import_files([log])
    (row,) = ledger.audit.sources(AuditScope(), [log]).missing
    assert (row.reason, row.line, row.turn_id) == ("unreadable", 2, None)
    assert "PRIVATE" not in row.problem


def test_consent_explains_what_capture_passed_over(ledger, tmp_path):
    user = tmp_path / "Code" / "User"

    def window(name, start, end, trust="trusted"):
        period = Period(
            chat_folder=str(user / "workspaceStorage" / name / "chatSessions"),
            workspace=f"/{name}",
            trust=trust,
            privacy=Privacy(),
            agent_folders=(f"/{name}",) if trust == "trusted" else (),
            excluded=("/client",),
            opened_at=moment(start),
        )
        ledger.consent.close(ledger.consent.open(period), moment(end))

    for at, enabled in ((10, True), (20, False), (30, True)):
        ledger.consent.switch(Switch(editor=str(user), enabled=enabled, at=moment(at)), True)
    window("w", 10, 40)
    window("cloned", 10, 40, "untrusted")
    times = (5, 15, 25, 45)
    expected = ["persistence-off", "not-captured", "persistence-off", "not-covered"]
    assert reasons(ledger, claude_log(tmp_path / "a.jsonl", *times)) == expected
    for folder, reason in (
        ("/client", "excluded"),
        ("/cloned", "untrusted"),
        ("/x", "not-covered"),
    ):
        assert reasons(ledger, claude_log(tmp_path / "b.jsonl", 15, cwd=folder)) == [reason]
    chat = session(*(request(f"at {at}", at) for at in times))
    write(user / "workspaceStorage" / "w" / "chatSessions" / "chat.json", chat)
    assert reasons(ledger) == expected
    assert reasons(ledger, write(tmp_path / "export.json", chat)) == ["never-imported"] * 4


def test_a_turn_that_two_witnesses_saw_counts_once(ledger, tmp_path):
    chat = write(tmp_path / "z.json", session(request("Why is it slow?", 1)))
    loose = write(tmp_path / "a.jsonl", transcript((2, "Why is it slow?", "Answer")))
    (row,) = ledger.audit.sources(AuditScope(), [loose, chat]).missing
    assert (row.file, row.asked_at) == (str(chat), START + 1000)
    ledger.import_files([chat])
    assert reasons(ledger, loose) == []
    ledger.delete(guid("chat"), turns(ledger)[0].id)
    assert reasons(ledger, loose) == ["deleted"]


def test_a_turn_whose_end_is_not_stored_is_unfinished(ledger, tmp_path):
    ledger.import_files([write(tmp_path / "a.json", session(request("Go", state=0)))])
    assert reasons(ledger, tmp_path / "a.json") == []
    assert reasons(ledger, write(tmp_path / "a.json", session(request("Go")))) == ["unfinished"]
