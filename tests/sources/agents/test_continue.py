import itertools
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from chatledger.capture.watcher import Watcher
from chatledger.model import record
from chatledger.model.consent import Period, Privacy
from chatledger.sources import discovery
from tests.chats import START, all_bytes, guid, prompts, turns, write
from tests.editor.waiting import until
from tests.sources.agents.continue_sessions import EXTENSION, exchange, item, session


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "HOME" / ".continue" / "sessions"


@pytest.fixture
def save(folder):
    """Saves a session a second after the last one."""
    times = itertools.count(START // 1000)

    def saved(document):
        path = write(folder / f"{document['sessionId']}.json", document)
        os.utime(path, (at := next(times), at))
        return path

    return saved


def load(ledger, *paths, **privacy):
    report = ledger.import_files(list(paths), Privacy(**privacy))
    assert (report.problems, report.unknown_records) == ([], 0)
    return report


def test_typed_text_is_the_prompt_and_each_call_is_one_step(ledger, save):
    load(ledger, save(EXTENSION))
    assert prompts(ledger) == ["Fix @b.py", "Explain"]
    first, [about] = turns(ledger)[0], ledger.conversations()
    assert (about.workspace, about.title, first.model) == ("/w", "Fix @b.py", "m")
    assert [(a.name, a.file, a.start_line) for a in first.attachments] == [
        ("a.py (2-3)", "/w/a.py", 2),
        ("b.py", None, None),
    ]
    steps = [(c.action, c.exit_code, [each.added for each in c.changes]) for c in first.tool_calls]
    assert steps == [("read", None, []), ("run", 1, []), ("run", 2, []), *[("edit", None, [1])] * 3]
    assert [(r.kind, r.text) for r in first.responses] == [("thinking", "Hm"), ("text", "Fixed")]


@pytest.mark.parametrize("is_on", [False, True])
def test_settings_and_logged_prompts_are_never_stored(ledger, db, save, is_on):
    load(ledger, save(EXTENSION), store_attachments=is_on, mask_secrets=False)
    stored = all_bytes(db).upper()
    assert not any(
        word in stored
        for word in (b"SETTING1", b"SETTING2", b"LOGGED PROMPT", b"LOGGED RULE", b"LOGGED SYSTEM")
    )
    words = "SELECTED MENTIONED READ SHELL OLD NEW CREATED SKETCH SUMMARY PIPED".split()  # noqa: SIM905
    assert [word for word in words if (f"MARK{word}".encode() in stored) != is_on] == []


def test_a_rewritten_file_adds_no_twins_and_an_edit_supersedes(ledger, db, save):
    one, two = exchange("Same"), exchange("Same")
    for history in (one[:1], one, one + two, one + exchange("Edited"), one + exchange("Again")):
        report = load(ledger, save(session(*history)))
        assert report.new_turns + report.updated_turns == 1
    assert prompts(ledger) == ["Same", "(Same)", "(Edited)", "Again"]
    assert [turn.asked_at - START for turn in turns(ledger)][1:] == [2000, 3000, 4000]
    with closing(sqlite3.connect(db)) as opened:
        assert opened.execute("SELECT count(*) FROM observations").fetchone() == (5,)


def test_turns_after_a_compaction_follow_those_that_it_removed(ledger, save):
    load(ledger, save(session(*exchange("Go"), *exchange("On"))))
    summary = item("assistant", "In short", conversationSummary="In short")
    load(ledger, save(session(summary, *exchange("Go"), usage={"promptTokens": 3000})))
    assert prompts(ledger) == ["Go", "On", "Go"]
    assert [turn.usage[0].input_tokens for turn in turns(ledger)] == [600] * 3


def test_what_forks_share_is_stored_once(ledger, save, folder):
    shared, total = exchange("One"), {"completionTokens": 50}
    save(session(*shared, *exchange("Two"), name="original", usage={"completionTokens": 100}))
    save(session(*shared, *exchange("Forked"), name="fork", usage=total))
    save(session(*shared, *exchange("Forked"), *exchange("Deeper"), name="deeper", usage=total))
    save(session(*shared, name="unrelated", usage=total, workspaceDirectory="/elsewhere"))
    load(ledger, folder)
    found = {c.session_id: (c.turns, c.shared_turns) for c in ledger.conversations()}
    expected = {"original": (2, 0), "fork": (2, 1), "deeper": (3, 2), "unrelated": (1, 0)}
    assert found == {guid(name): counts for name, counts in expected.items()}


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ({"cached_tokens": 400}, (600, 400, None)),
        ({"cached_tokens": 400, "cache_read_tokens": 400, "cache_write_tokens": 0}, (1000, 400, 0)),
    ],
)
def test_input_tokens_leave_out_the_cached_ones(ledger, save, details, expected):
    usage = {"prompt_tokens": 1000, "prompt_tokens_details": details}
    chat = [item("user", "Hi"), item("assistant", "Hello", {"usage": usage})]
    load(ledger, save(session(*chat, usage={"promptTokens": 1000})))
    [used] = turns(ledger)[0].usage
    assert (used.input_tokens, used.cache_read_tokens, used.cache_write_tokens) == expected


def test_a_total_for_the_session_alone_counts_once(ledger, save):
    chat = [item("user", "Hi"), item("assistant", "Hello")]
    for times in (1, 2):
        load(ledger, save(session(*chat * times, usage={"promptTokens": 100 * times})))
    assert [used.input_tokens for turn in turns(ledger) for used in turn.usage] == [200]


def test_only_a_chat_that_began_within_consent_is_captured(ledger, folder, tmp_path):
    opened_at = record.now() - 60_000
    period = Period(
        chat_folder=str(tmp_path / "User" / "workspaceStorage" / "1" / "chatSessions"),
        workspace="/w",
        trust="trusted",
        privacy=Privacy(),
        agent_folders=("/w",),
        opened_at=opened_at,
    )
    began = {"old": opened_at - 1, "other": opened_at + 1, "new": opened_at + 1}
    index = [{"sessionId": guid(name), "dateCreated": str(at)} for name, at in began.items()]
    write(folder / "sessions.json", index)
    faults = []
    ledger.consent.opt_in(str(tmp_path / "User"))
    watcher = Watcher(lambda: ledger, period, faults.append, lambda: None)
    for name in began:
        where = "file:///x" if name == "other" else "file:///w"
        write(
            folder / f"{name}.json", session(*exchange(name), name=name, workspaceDirectory=where)
        )
    until(ledger.conversations, "the new chat")
    watcher.stop(10)
    assert (prompts(ledger), any(faults)) == (["new"], False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", ["saved", "sorted", "reversed", "exported"])
def test_a_copy_is_recognised_under_any_name(ledger, tmp_path, form, encoding):
    saved = session(*exchange("word " * 20_000), *exchange("Two"))
    if form == "reversed":
        saved = dict(reversed((saved | {"usage": {"promptTokensDetails": {}}}).items()))
    if form == "exported":
        saved = {"version": 1, "exportedAt": "2026-01-01", "session": saved}
    data = json.dumps(saved, indent=2, sort_keys=form == "sorted").replace("\n", "\r\n")
    load(ledger, write(tmp_path / "copies" / "copy.json", data.encode(encoding)).parent)
    assert prompts(ledger)[1:] == ["Two"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (json.dumps(EXTENSION).encode()[:-400], "invalid JSON"),
        (b'{"history": {"timeline": []}}', "does not know"),
        (json.dumps(session({"speaker": "user"})).encode(), "does not know"),
    ],
)
def test_an_unreadable_file_gives_one_problem_and_costs_no_other(ledger, save, folder, data, cause):
    save(session(*exchange("Good")))
    write(folder / "bad.json", data)
    write(folder / "sessions.json", b"[{")
    [place] = discovery.discover(folder.parents[1], {})
    [problem] = ledger.import_files([Path(place.path)]).problems
    assert (cause in problem.message, prompts(ledger)) == (True, ["Good"])
