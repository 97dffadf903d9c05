"""Cursor's database and transcripts."""

import re

import pytest

from chatledger.model.consent import Privacy
from tests.chats import START, all_bytes, guid, lines, prompts, turns, write
from tests.sources.agents.databases import (
    CURSOR_TRANSCRIPT,
    CURSOR_WORK,
    asked,
    called,
    composer,
    cursor_chat,
    item,
    query,
    said,
    save,
)

CHAT = guid("chat")


@pytest.fixture
def user(tmp_path):
    return tmp_path / "Cursor" / "User"


@pytest.fixture
def load(ledger, user):
    def run(rows, **privacy):
        save(user / "globalStorage" / "state.vscdb", rows)
        report = ledger.import_files([user], Privacy(**privacy))
        assert (report.problems, report.unknown_records) == ([], 0)
        return report

    return run


def transcript(tmp_path, *events, project="p"):
    return write(tmp_path / project / "agent-transcripts" / CHAT / f"{CHAT}.jsonl", lines(*events))


def test_a_turn_has_its_steps_changes_subagent_and_usage(ledger, load):
    load(CURSOR_WORK)
    (chat,), (turn,) = ledger.conversations(), turns(ledger)
    assert (chat.source, chat.title, chat.workspace) == ("cursor", "Title", "/w")
    assert (turn.prompt, turn.state, turn.model, turn.asked_at) == ("Fix it", "done", "m", START)
    read, ran, *edits, _, task, grep = turn.tool_calls
    assert (read.files, ran.subject, ran.exit_code) == (("/w/a.py",), "make", 2)
    assert [(c.file, c.kind, c.added, c.removed) for call in edits for c in call.changes] == [
        ("/w/a.py", "changed", 1, 1),
        ("/w/b.py", "changed", 1, 0),
        ("/w/c.py", "created", 2, 0),
        ("/w/d.py", "deleted", 0, 0),
    ]
    assert (edits[-1].denied, grep.parent_call_id) == (True, task.id)
    assert [answer.text for answer in turn.responses] == ["Hmm", "Seen", "Fixed"]
    assert [(u.input_tokens, u.output_tokens) for u in turn.usage] == [(150, 15)]


@pytest.mark.parametrize("stored", [False, True])
def test_file_content_is_stored_only_if_asked_for(db, ledger, load, tmp_path, stored):
    load(CURSOR_WORK, store_attachments=stored)
    path = transcript(tmp_path, *CURSOR_TRANSCRIPT)
    ledger.import_files([path], Privacy(store_attachments=stored))
    assert bool(re.search(rb"(?i)MARK(?!DOWN|ED|S\b)[A-Z]", all_bytes(db))) == stored


def test_a_subagent_may_be_tied_to_its_call_from_its_own_side(ledger, load):
    info = {"parentComposerId": "a", "toolCallId": "id task_v2"}
    child = composer("child", asked("Look"), {"text": "Seen"}, subagentInfo=info)
    load(composer("a", asked("Go"), called("task_v2", {})) + child)
    assert [(r.text, r.parent_call_id) for r in turns(ledger)[0].responses] == [
        ("Seen", "id task_v2")
    ]


def test_an_edit_that_keeps_the_bubble_s_id_supersedes_the_turn(ledger, load):
    load(cursor_chat("a", "One", "Two"))
    load(composer("a", asked("One"), {"text": "Answer"}, asked("Other", createdAt=START + 9)))
    assert prompts(ledger) == ["One", "(Two)", "Other"]


def test_a_retry_replaces_a_longer_answer(ledger, load):
    load(composer("a", asked("One"), {"text": "A long answer"}, {"text": "And more"}))
    load(composer("a", asked("One"), {"text": "Short", "createdAt": START + 9000}))
    assert [answer.text for answer in turns(ledger)[0].responses] == ["Short"]


def test_a_workspace_s_database_names_its_chats_and_holds_the_oldest(ledger, load, user):
    tab = {"tabId": "old", "chatTitle": "Old", "lastSendTime": START}
    tab["bubbles"] = [{"type": "user", "id": "1", "text": "Hi"}, {"type": "ai", "rawText": "Yes"}]
    rows = item("composer.composerData", {"allComposers": [{"composerId": "a"}]}, "ItemTable")
    rows += item("workbench.panel.aichat.view.aichat.chatdata", {"tabs": [tab]}, "ItemTable")
    folder = save(user / "workspaceStorage" / "1" / "state.vscdb", rows).parent
    write(folder / "workspace.json", {"folder": "file:///my%20work"})
    header = {"table": "composerHeaders", "composerId": "b", "workspaceId": "1", "value": {}}
    load([header, *(row for name in "abc" for row in cursor_chat(name, "Hi", folder=None))])
    found = {chat.session_id: chat.workspace for chat in ledger.conversations()}
    assert found == {"a": "/my work", "b": "/my work", "c": None, "old": "/my work"}


def test_a_copy_of_a_transcript_is_found_with_its_keys_sorted(ledger, tmp_path):
    events = ({"type": "turn_ended", "status": "success"}, query("One"), said("assistant", "A"))
    write(tmp_path / "copies" / "a.jsonl", lines(*(dict(sorted(e.items())) for e in events)))
    assert ledger.import_files([tmp_path / "copies"]).problems == []
    assert prompts(ledger) == ["One"]


def test_a_transcript_gives_what_was_typed_and_its_subagent(ledger, tmp_path):
    path = transcript(tmp_path, *CURSOR_TRANSCRIPT)
    child = lines(query("Look around"), said("assistant", "Seen", ("Read", {"path": "/w/b.py"})))
    write(path.parent / "subagents" / f"{guid('child')}.jsonl", child)
    assert ledger.import_files([tmp_path / "p"]).problems == []
    first, second = turns(ledger)
    assert (first.prompt, first.state, first.asked_at) == ("Fix <b>it</b>", "done", 1779518700000)
    assert [answer.text for answer in first.responses] == ["On it", "Fixed", "Seen"]
    wrote, task, read = first.tool_calls
    assert (wrote.changes[0].added, read.parent_call_id) == (2, task.id)
    assert (second.state, second.error) == ("failed", "No credit")


@pytest.mark.parametrize(("folders", "found"), [(["my_app"], True), (["my-app", "my/app"], False)])
def test_a_transcript_has_a_workspace_if_one_folder_fits(ledger, tmp_path, folders, found):
    for name in folders:
        (tmp_path / name).mkdir(parents=True)
    slug = re.sub(r"[\W_]+", "-", str(tmp_path / "my-app")).strip("-")
    ledger.import_files([transcript(tmp_path, query("Hi"), project=slug)])
    assert (ledger.conversations()[0].workspace is not None) == found


@pytest.mark.parametrize("transcript_first", [False, True])
def test_a_chat_in_both_is_one_conversation(ledger, load, tmp_path, transcript_first):
    events = [e for p in ("One", "Go on", "Go on") for e in (query(p), said("assistant", "Less"))]
    path = transcript(tmp_path, *events)
    steps = [lambda: load(cursor_chat(CHAT, "One", "Go on")), lambda: ledger.import_files([path])]
    for step in reversed(steps) if transcript_first else steps:
        step()
    assert prompts(ledger) == ["One", "Go on", "Go on"]
    assert [turn.responses[0].text for turn in turns(ledger)] == ["Answer", "Answer", "Less"]


def test_a_turn_deleted_from_one_does_not_come_back_from_the_other(ledger, load, tmp_path):
    load(cursor_chat(CHAT, "One", "Two"))
    ledger.delete(CHAT, turns(ledger)[1].id)
    ledger.import_files([transcript(tmp_path, query("One"), query("Two"))])
    assert prompts(ledger) == ["One"]


def test_a_chat_of_an_unknown_form_is_named_and_costs_no_other(ledger, tmp_path):
    rows = cursor_chat("a", "Hi") + item("composerData:new", {"_v": 99, "thread": "AAEC"})
    report = ledger.import_files([save(tmp_path / "copy.bin", rows)])
    assert report.new_turns == 1
    assert [p.message for p in report.problems] == [
        "chat new: it has a form that chatledger does not know"
    ]
