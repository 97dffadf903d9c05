"""A ledger that format 4's readers filled from `4/agents/logs` shows what today's readers give.

Three turns were deleted in it, one chat is pinned, one was imported with attachments, and the log
of one is gone. It names the logs by relative paths.
"""

import json
import shutil
from pathlib import Path

import pytest

from chatledger.ledger import LedgerService, recovery
from chatledger.model.errors import NotFoundError
from chatledger.model.record import now
from chatledger.model.search import Search
from tests.chats import exported, guid, lines, prompts, turns, write
from tests.editor.waiting import until
from tests.harness import said

SAMPLE = Path(__file__).parent / "4" / "agents"
RIGHT = {
    "original": ["one", "two", "three"],
    "fork": ["one", "forked"],
    "half-deleted": ["half", "after half"],
    "with-files": ["files", "! ls"],
    "gone": ["gone", "SKILL for gone"],
    "codex": ["first", "last"],
    "codex fork": ["first", "branch"],
}


@pytest.fixture(autouse=True)
def sample(db, monkeypatch):
    shutil.copytree(SAMPLE, db.parent)
    monkeypatch.chdir(db.parent)


def shown(ledger):
    assert len(ledger.conversations()) == len(RIGHT)
    return {name: prompts(ledger, guid(name)) for name in RIGHT}


def test_forks_part_and_skills_join_their_turns_with_nothing_doubled_or_back(ledger, db):
    assert shown(ledger) == RIGHT
    assert turns(ledger, guid("original"))[1].responses[0].text == "Answer to two"
    assert [hit.number for hit in ledger.search(Search(query="Answer to two"))] == [2]
    assert ledger.search(Search(query="SKILL for two")) == []
    assert "Answer to half" not in exported(ledger)
    for again in (Path("logs"), Path("export.json")):
        assert ledger.import_files([again]).new_turns == 0
        assert shown(ledger) == RIGHT
    assert recovery.verify(db).findings == []


def test_each_turn_keeps_its_privacy_options(ledger):
    kept = exported(ledger)
    assert ("SKILL for files" in kept, "SKILL for two" in kept) == (True, False)


def test_old_ids_and_pins_hold(ledger):
    for old in json.loads(Path("export.json").read_bytes())["conversations"]:
        sessions = [old["summary"]["id"], guid("original"), guid("fork")]
        for turn in old["turns"]:
            assert any(leads_to_a_turn(ledger, session, turn["id"]) for session in sessions)
    assert {c.session_id for c in ledger.conversations() if c.pinned} == {
        guid("original"),
        guid("fork"),
    }


def leads_to_a_turn(ledger, session, turn_id):
    try:
        return ledger.page(session, turn_id).turn_id
    except NotFoundError:
        return None


def test_what_a_log_gained_since_its_import_stays_out_and_the_user_is_told_once(db, cli):
    write(Path("logs/fork.jsonl"), lines(*said(now(), "later")), "ab")
    assert ["keeps more" in cli("list").stderr for _ in range(2)] == [True, False]
    with LedgerService(db) as ledger:
        assert shown(ledger) == RIGHT


@pytest.mark.slow
def test_a_sidecar_reads_them_again_in_the_background(sidecar):
    until(lambda: sidecar.call("status", sessionId=guid("original"))["turns"] == 3, "the reread")


def test_a_codex_fork_brings_back_nothing_of_a_chat_that_was_deleted_under_its_old_keys(db):
    with LedgerService(db, reread=False) as ledger:
        for name in ("codex", "codex fork"):
            ledger.delete(guid(name))
        another = (
            Path("logs/codex-fork.jsonl")
            .read_text("utf-8")
            .replace(guid("codex fork"), guid("new"))
        )
        ledger.import_files([write(Path("new.jsonl"), another.encode())])
        assert prompts(ledger, guid("new")) == ["branch"]
