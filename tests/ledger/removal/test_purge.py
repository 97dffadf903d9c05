import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import apsw
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatledger.ledger import Telemetry, recovery
from chatledger.ledger.upkeep import indexing
from chatledger.model.consent import Privacy
from chatledger.model.content import Attachment, Section, ToolCall, ToolResult
from chatledger.model.record import now
from chatledger.model.reports import Purge
from chatledger.model.upkeep import LimitChange
from chatledger.rules.removal import purged_text
from chatledger.store.removal import tombstones
from tests.chats import (
    START,
    all_bytes,
    guid,
    lines,
    prompts,
    push,
    request,
    session,
    snapshot,
    turn,
    write,
)
from tests.editor.waiting import until
from tests.systems import symlink

MARK = 'pässword "PLANTED"'
ONE, TWO, THREE = request("one", 1), request("two", 2, answer=f"Use {MARK}"), request("three", 3)


def clean(db):
    return b"PLANTED" not in all_bytes(db)


@pytest.fixture
def load(ledger, tmp_path):
    def run(*operations, workspace="/w", **options):
        folder = tmp_path / workspace[1:]
        write(folder / "workspace.json", {"folder": f"file://{workspace}"})
        log = write(folder / "chatSessions" / "chat.jsonl", lines(*operations))
        return ledger.import_files([log], **options)

    return run


@pytest.mark.parametrize(
    ("remove", "left"),
    [
        (lambda ledger, dry: ledger.delete(guid("chat"), TWO["requestId"], dry), ["one", "three"]),
        (lambda ledger, dry: ledger.delete(guid("chat"), None, dry), []),
        (lambda ledger, dry: ledger.purge(Purge(workspace="/w", dry_run=dry)), []),
        (lambda ledger, dry: ledger.purge(Purge(before=START + 2500, dry_run=dry)), ["three"]),
        (lambda ledger, dry: ledger.purge(Purge(text=MARK, dry_run=dry)), ["one", "three"]),
    ],
    ids=["turn", "conversation", "workspace", "age", "text"],
)
def test_removal_leaves_no_byte_and_nothing_returns(
    ledger, load, db, tmp_path, sidecar, remove, left
):
    def remaining():
        return prompts(ledger, guid("chat")) if ledger.find(guid("chat")) else []

    load(snapshot(request("other", 9), id="other"), workspace="/elsewhere")
    load(snapshot(ONE, TWO, THREE))
    assert sidecar.call("list")["total"] == 2  # A second window has the ledger open.
    assert (remove(ledger, True).turns, clean(db)) == (3 - len(left), False)

    removal = remove(ledger, False)
    assert (removal.turns, removal.pending, remaining(), clean(db)) == (
        3 - len(left),
        False,
        left,
        True,
    )

    assert load(snapshot(ONE, TWO, THREE)).deleted_turns == removal.turns
    ledger.import_files([write(tmp_path / "export.json", session(ONE, TWO, THREE, id=None))])
    load(
        snapshot(TWO | {"requestId": guid("copy"), "timestamp": now()}, id="fork"),
        workspace="/fork",
    )
    assert (remaining(), clean(db), prompts(ledger, guid("other"))) == (left, True, ["other"])

    load(snapshot(ONE, TWO, THREE), restore_deleted=True)
    assert (remaining(), recovery.verify(db).findings) == (["one", "two", "three"], [])


@pytest.mark.parametrize(
    "remove",
    [
        lambda ledger: ledger.delete(guid("chat")),
        lambda ledger: ledger.purge(Purge(all=True)),
        lambda ledger: ledger.purge(Purge(workspace="/w")),
        lambda ledger: ledger.purge(Purge(text=MARK)),
    ],
)
def test_a_turn_that_the_editor_had_not_yet_saved_stays_out(ledger, load, db, remove):
    load(snapshot(ONE))
    remove(ledger)
    load(snapshot(ONE, TWO, customTitle=MARK), push(request("later", now() + 1)))
    assert (prompts(ledger)[-1], clean(db)) == ("later", True)


@pytest.mark.parametrize(
    "fields",
    [
        {"prompt": MARK},
        {"edited_prompt": MARK},
        {"error": MARK},
        {"title": MARK},
        {"request_options": {"stop": [MARK]}},
        {
            "sections": (
                Section(kind="system", label=MARK),
                Section(kind="user", original_text="Hi"),
            )
        },
        {"sections": (Section(kind="system", edited_text=MARK),)},
        {"attachments": (Attachment(name="a", content=MARK),)},
        {"tool_calls": (ToolCall(name="t", arguments=json.dumps({"q": MARK})),)},
        {"tool_calls": (ToolCall(name="t", result=ToolResult(text=MARK)),)},
    ],
)
def test_purge_by_text_finds_it_in_any_field_of_any_version(ledger, db, fields):
    ledger.append(turn("t", **fields), Privacy(store_attachments=True))
    ledger.append(turn("t", "Rewritten"))
    ledger.append(turn("other", session_id="other"))
    assert ledger.purge(Purge(text="system", dry_run=True)).turns == 0
    assert ledger.purge(Purge(text=MARK)).conversations == 1
    assert (clean(db), prompts(ledger, "other")) == (True, ["other"])


def test_purge_by_text_takes_all_of_standard_input(ledger, cli):
    credential = '{\n  "key": "abc"\n}'
    ledger.append(turn("code", "if (a) {"))
    ledger.append(turn("leak", f"Use {credential}"))
    cli("purge", "--text", "-", "--yes", input=f"{credential}\n")
    assert prompts(ledger) == ["if (a) {"]
    assert "not found" in cli("purge", "--text", "absent", "--yes").stdout


@pytest.mark.parametrize("text", ["pin", "shop"])
def test_purge_by_text_spares_pins_and_workspaces(ledger, text):
    ledger.append(turn("t", workspace="/w/shop"))
    ledger.pin("s")
    assert ledger.purge(Purge(text=text)).conversations == 0
    assert [(each.pinned, each.workspace) for each in ledger.conversations()] == [(True, "/w/shop")]


@pytest.mark.parametrize(
    ("wanted", "stored"),
    [
        ("a&b", r'{"url": "a\u0026b"}'),
        ('say "x"', json.dumps(json.dumps('say "x"'))),
        ("caf\u00e9 key", "cafe\u0301 key"),
        ("one\ntwo", "one\r\ntwo"),
        ("one\r\ntwo", json.dumps("one\ntwo")),
    ],
)
def test_purge_by_text_finds_each_spelling_and_keeps_it_out(ledger, wanted, stored):
    ledger.append(turn("other"))
    ledger.append(turn("t", stored, asked_at=START))
    assert ledger.purge(Purge(text=wanted)).turns == 1
    assert ledger.append(turn("again", stored, "later", asked_at=START)).outcome == "deleted"


@pytest.mark.parametrize(
    ("wanted", "stored"),
    [
        ("planted Key", "Use PLANTED key"),
        ("planted \u00e9", json.dumps("PLANTED \u00c9")),
        ("PLANTED DB_PASSWORD=Xk29vLq7wz psql", "Run PLANTED DB_PASSWORD=Xk29vLq7wz psql"),
    ],
)
def test_purge_by_text_offers_near_matches(ledger, cli, db, wanted, stored):
    ledger.append(turn("other", "DB_PASSWORD=Other8wQz71"))
    ledger.append(turn("t", stored, asked_at=START, title=stored))
    said = cli("purge", "--text", wanted, "--yes").stdout
    assert ("Removed 0 turns" in said, "masked: 2. To purge them too, add --near" in said) == (
        True,
        True,
    )
    assert "Removed 1 turn" in cli("purge", "--text", wanted, "--near", "--yes").stdout
    assert (clean(db), len(prompts(ledger))) == (True, 1)
    assert ledger.append(turn("again", stored, "later", asked_at=START)).outcome == "deleted"


def test_a_secret_by_itself_is_not_near_every_other_of_its_kind(ledger):
    ledger.append(turn("t", "ghp_" + "a1B2" * 9))
    assert ledger.purge(Purge(text="ghp_" + "c3D4" * 9, near=True)).turns == 0


def test_a_purge_through_a_symlink_reaches_the_ledger_s_own_copies(cli, db, tmp_path):
    cli("import", write(tmp_path / "chat.json", session(TWO)))
    recovery.reset(db, Telemetry())
    link = symlink(tmp_path / "link.db", db)
    cli("purge", "--all", "--yes", CHATLEDGER_DB=str(link))
    assert clean(db)


def test_a_purge_that_was_killed_is_reported_until_it_is_run_again(ledger, cli):
    ledger.append(turn("t"))
    killed = """
import os
from chatledger.ledger import LedgerService, removal
from chatledger.model.reports import Purge
removal.deletion.turns = lambda *_: os._exit(9)
LedgerService().purge(Purge(all=True))"""
    assert subprocess.run([sys.executable, "-c", killed], check=False).returncode == 9
    assert "interrupted" in cli("status").stdout
    assert ledger.purge(Purge(all=True)).turns == 1
    assert "interrupted" not in cli("status").stdout


def test_purge_by_text_finds_it_across_two_saves_of_an_answer(ledger, db):
    for end in (-3, None):
        ledger.append(turn("t", response=("x" * 300 + MARK)[:end]))
    assert (ledger.purge(Purge(text=MARK)).turns, b"PLANT" in all_bytes(db)) == (1, False)


@given(st.text("abé", min_size=1, max_size=4), st.text("abé", max_size=12))
def test_a_fingerprint_finds_exactly_its_text(wanted, text):
    assert purged_text.occurs_in(purged_text.of(wanted, b"salt"), text) == (wanted in text)


@pytest.mark.parametrize("length", [1, 2, 257, 258, 70_000])
@pytest.mark.parametrize("before", [0, 65_535, 65_536, 140_001])
def test_a_fingerprint_finds_a_text_of_any_length_anywhere(length, before):
    wanted = ("\U0010ffff" * length)[: length // 4] + "~" * (length % 4)
    others = [purged_text.of(text, b"salt") for text in ("absent", "y" * length)]
    text = "x" * before + wanted
    assert purged_text.any_occurs([*others, purged_text.of(wanted, b"salt")], ["first", text])
    assert not purged_text.any_occurs(others, [text, "abs", "ent"])


def test_an_import_searches_for_purged_texts_before_it_takes_the_lock(
    ledger, load, db, monkeypatch
):
    ledger.purge(Purge(text=MARK))
    search = purged_text.any_occurs

    def search_beside_a_writer(*arguments):
        with closing(apsw.Connection(str(db))) as other:
            other.execute("BEGIN IMMEDIATE; ROLLBACK")
        return search(*arguments)

    monkeypatch.setattr(purged_text, "any_occurs", search_beside_a_writer)
    assert (load(snapshot(ONE, TWO)).deleted_turns, prompts(ledger)) == (1, ["one"])


def test_a_text_that_is_purged_just_before_the_write_stays_out(ledger, load, db, monkeypatch):
    ledger.purge(Purge(text="unrelated"))
    screened = tombstones.screened

    def then_purge(*arguments):
        chat = screened(*arguments)
        ledger._database.write(tombstones.mark_texts, [MARK], now())
        return chat

    monkeypatch.setattr(tombstones, "screened", then_purge)
    assert (load(snapshot(ONE, TWO)).deleted_turns, clean(db)) == (1, True)


def test_a_removal_at_work_is_not_called_pending(ledger, monkeypatch):
    ledger.append(turn("t"))
    notices, scrub = [], indexing.scrub

    def look_and_scrub(throttle):
        notices.append(ledger.upkeep.health().notices)
        scrub(throttle)

    monkeypatch.setattr(indexing, "scrub", look_and_scrub)
    assert (ledger.delete("s").pending, notices) == (False, [[]])


def test_an_import_says_which_new_turns_the_age_limit_prunes(ledger, cli, sidecar, tmp_path):
    ledger.upkeep.set_limits(LimitChange(max_age_days=30))
    first = write(tmp_path / "a.json", session(ONE, request("today", now())))
    assert "The age limit prunes 1 new turn," in cli("import", first).stdout
    second = write(tmp_path / "b.json", session(TWO, THREE, id="other"))
    assert sidecar.call("import", paths=[str(first), str(second)])["expiredTurns"] == 2


def test_a_title_goes_with_the_first_prompt(ledger, load, db):
    first = request("first", 0, prompt=MARK)
    load(snapshot(first, ONE, customTitle=f"About {MARK}"))
    ledger.delete(guid("chat"), first["requestId"])
    load(snapshot(ONE, customTitle=f"About {MARK}"))
    assert clean(db)


def test_a_fork_that_was_already_stored_is_named(ledger, load):
    load(snapshot(TWO))
    load(snapshot(TWO | {"requestId": guid("copy")}, id="fork"))
    assert ledger.find(guid("fork")).id in ledger.delete(guid("chat")).remains[0]


def test_our_own_copies_go_whole(cli, db, tmp_path):
    cli("import", write(tmp_path / "chat.json", session(TWO)))
    recovery.reset(db, Telemetry())
    assert (
        "copies go whole: 1 file" in cli("purge", "--text", "-", "--yes", input=f"{MARK}\n").stdout
    )
    assert clean(db)


@pytest.mark.slow
@pytest.mark.parametrize("finisher", ["sidecar", "command"])
def test_a_purge_that_a_reader_holds_up_is_pending_and_then_finished(
    db, cli, start_sidecar, finisher
):
    sidecar = start_sidecar(enabled=True)
    sidecar.append("t", MARK)
    with closing(sqlite3.connect(db, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM turns").fetchall()
        assert sidecar.call("purge", all=True)["pending"]
        assert [n["code"] for n in sidecar.call("status")["health"]["notices"]] == ["purge-pending"]
        assert sidecar.append("next", "Writers are not held up")["persisted"]
        assert not clean(db)
        if finisher == "command":
            sidecar.kill()
        reader.execute("ROLLBACK")
        if finisher == "command":
            assert "pending" not in cli("status").stdout
        else:
            until(lambda: not sidecar.call("status")["health"]["notices"], "the purge to finish")
        assert clean(db)
