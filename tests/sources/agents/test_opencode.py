"""OpenCode's database and exports, in the formats of versions 1 and 2."""

import json

import pytest

from chatledger.ledger import LedgerService, recovery
from chatledger.model.consent import Privacy
from tests.chats import START, all_bytes, prompts, turns, write
from tests.ledger.merge.merges import merge
from tests.sources.agents.databases import RECORDED, message, opencode_chat, recorded, save, session


@pytest.fixture(params=[1, 2])
def version(request):
    return request.param


@pytest.fixture
def load(ledger, tmp_path):
    def run(rows, *more, **privacy):
        path = save(tmp_path / "opencode.db", rows, *more)
        report = ledger.import_files([path], Privacy(**privacy))
        assert (report.problems, report.unknown_records) == ([], 0)
        return report

    return run


def tool(name, call="call", **state):
    return {"type": "tool", "tool": name, "callID": call, "state": {"status": "completed"} | state}


def test_a_turn_has_its_steps_changes_and_usage(ledger, load, version):
    load(recorded(version, "files"))
    (chat,), (turn,) = ledger.conversations(), turns(ledger)
    assert (chat.source, chat.title, chat.workspace) == ("opencode", "Generated title", "/project")
    assert (turn.state, turn.model) == ("done", "mock-model")
    assert [call.action for call in turn.tool_calls] == ["read", "edit", "edit"]
    changes = [change for call in turn.tool_calls for change in call.changes]
    assert [(c.file, c.kind, c.added, c.removed) for c in changes] == [
        ("/project/edit.txt", "changed", 1, 1),
        ("/project/new.txt", "created", 1, 0),
    ]
    assert [answer.kind for answer in turn.responses] == ["thinking", "text"]
    (used,) = turn.usage
    assert (used.input_tokens, used.cache_read_tokens, used.output_tokens) == (2400, 1600, 200)
    assert used.cost_usd is None


def test_failures_are_kept(ledger, load, version):
    load(recorded(version, "failing", "error"))
    found = (turns(ledger, chat.id)[0] for chat in ledger.conversations())
    failed, tried = sorted(found, key=lambda turn: turn.prompt)
    assert (failed.state, "Scripted failure" in failed.error) == ("failed", True)
    ran, read = tried.tool_calls
    assert (ran.subject, ran.exit_code, read.result.is_error) == ("ls missing.txt", 2, True)


@pytest.mark.parametrize("stored", [False, True])
def test_file_content_is_stored_only_if_asked_for(db, load, version, stored):
    scenarios = ("files", "mention", "subagent", "bang", "undo", "compact")
    load(recorded(version, *scenarios), store_attachments=stored)
    found = all_bytes(db)
    marks = (b"MARKREAD", b"MARKOLD", b"MARKNEW", b"MARKCREATED", b"MARKSHELL")
    assert {mark in found.upper() for mark in marks} == {stored}


def test_an_attached_file_is_no_part_of_the_prompt(ledger, load, version):
    load(recorded(version, "mention"))
    (turn,) = turns(ledger)
    assert (turn.prompt, turn.attachments[0].name) == ('"Explain it [plain]"', "notes.txt")


@pytest.mark.parametrize(
    ("parts", "typed"),
    [
        (["[/w/a.py:3]\nMARKFILE", "Explain"], "Explain"),
        (["Explain\n[zed:///agent/selection]\nMARKFILE"], "Explain"),
        (["[x]\nis ticked"], "[x]\nis ticked"),
    ],
)
def test_a_file_that_an_editor_embeds_is_no_part_of_the_prompt(db, ledger, load, parts, typed):
    load(session("a") + message("a", START, "user", *parts))
    assert (prompts(ledger), b"MARKFILE" in all_bytes(db)) == ([typed], False)


def test_a_subagent_is_under_its_call(ledger, load, version):
    load(recorded(version, "subagent"))
    (turn,) = turns(ledger)
    task, read = turn.tool_calls
    assert (task.action, read.parent_call_id) == ("delegate", task.id)
    assert turn.usage[0].output_tokens == 200


def test_a_fork_shares_the_turns_that_it_copied(ledger, load, version):
    assert load(recorded(version, "fork")).new_turns == 3
    counts = sorted((chat.turns, chat.shared_turns) for chat in ledger.conversations())
    assert counts == [(2, 0), (3, 2)]


def test_a_shell_command_is_a_turn_and_a_compaction_is_none(ledger, load, version):
    load(recorded(version, "bang", "compact"))
    plain, with_command = sorted((turns(ledger, c.id) for c in ledger.conversations()), key=len)
    assert len(plain) == 3
    assert "Summary of earlier turns" in [section.label for section in plain[1].sections]
    assert with_command[2].prompt == "! cat shown.txt"
    assert (with_command[2].state, with_command[2].tool_calls[0].by_user) == ("done", True)


def test_an_undone_turn_is_superseded(ledger, load, version):
    load(recorded(version, "undo"))
    assert prompts(ledger) == ["Say hello [plain]", "(Go on [second])"]


def undone(seconds, turn=None):
    """The session's row after an undo back to a turn, or after a redo."""
    revert = None if turn is None else {"messageID": f"msg_a_{START + 2 * turn}"}
    return [session("a", revert=revert)[0] | {"time_updated": START + seconds * 1000}]


@pytest.mark.parametrize("is_read_before", [False, True])
def test_a_redo_brings_undone_turns_back(ledger, load, tmp_path, is_read_before):
    chat = opencode_chat("a", "One", "Two", "Three")
    if is_read_before:
        load(chat)
    for rows, expected in [
        (chat + undone(10, 1), ["One", "(Two)", "(Three)"]),
        (undone(20, 2), ["One", "Two", "(Three)"]),
        (undone(30), ["One", "Two", "Three"]),
        (undone(40, 0), ["(One)", "(Two)", "(Three)"]),
        (undone(50) + message("a", START + 60_000, "user", "On"), ["One", "Two", "Three", "On"]),
    ]:
        assert load(rows).updated_turns or not is_read_before
        assert prompts(ledger) == expected
        assert load(rows).updated_turns == 0
        assert recovery.verify(ledger.path).findings == []

    ledger.import_files([save(tmp_path / "old" / "opencode.db", chat + undone(40, 0))])
    with LedgerService(tmp_path / "other" / "ledger.db") as other:
        merge(other, ledger)
        assert prompts(ledger) == prompts(other) == expected


def test_a_later_import_without_attachments_leaves_the_earlier_turns_theirs(ledger, load):
    added = {"type": "text", "text": "MARK", "synthetic": True}
    rows = session("a") + message("a", START, "user", "One", added)
    load(rows + message("a", START + 1, "assistant", "Answer"), store_attachments=True)
    assert load(undone(60) + message("a", START + 60_000, "user", "Two")).updated_turns == 0
    assert turns(ledger)[0].sections[0].original_text == "MARK"


def test_a_turn_that_opencode_has_erased_is_superseded_by_the_next(ledger, load):
    load(opencode_chat("a", "One", "Two"))
    load(
        message("a", START + 9, "user", "Other"),
        f"DELETE FROM message WHERE time_created IN ({START + 2}, {START + 3})",
    )
    assert prompts(ledger) == ["One", "(Two)", "Other"]


@pytest.mark.parametrize("export_first", [False, True])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_export_and_the_database_give_one_chat(
    ledger, load, tmp_path, version, export_first, encoding
):
    text = "Exporting session: ses_1\n" + (RECORDED / f"export_{version}.json").read_text("utf-8")
    export = write(tmp_path / "saved.txt", text.replace("\n", "\r\n").encode(encoding))
    steps = [lambda: load(recorded(version, "files")), lambda: ledger.import_files([export])]
    first, second = (step() for step in (reversed(steps) if export_first else steps))
    assert (first.new_turns, second.duplicate_turns, len(turns(ledger))) == (1, 1, 1)


def test_a_session_that_version_2_took_over_is_one_chat(ledger, load):
    load(opencode_chat("a", "One"))
    rows = [session("a")[0] | {"table": "session_v2", "time_updated": START + 9}]
    for n, (name, prompt) in enumerate([(f"msg_a_{START}", "One"), ("msg_new", "Two")]):
        data = {"text": prompt, "time": {"created": START + n}}
        row = {"table": "session_message", "id": name, "session_id": "a", "type": "user", "seq": n}
        rows.append(row | {"time_created": START + n, "data": data})
    assert load(rows).new_turns == 1
    assert prompts(ledger) == ["One", "Two"]


def test_version_2_may_keep_an_answer_in_rows_of_its_own(ledger, load):
    rows = recorded(2, "files")
    for row in list(rows):
        for n, part in enumerate(row.get("data", {}).pop("content", [])):
            ids = {"message_id": row["id"], "session_id": row["session_id"], "ordinal": n}
            rows.append({"table": "session_part", **ids, "time_updated": 1, "data": part})
    load(rows)
    assert (len(turns(ledger)[0].tool_calls), len(turns(ledger)[0].responses)) == (3, 2)


def test_a_running_turn_is_updated(ledger, load):
    asked = session("a") + message("a", START, "user", "Go")
    load(asked + message("a", START + 1, "assistant", tool("bash", status="running"), time={}))
    assert turns(ledger)[0].state == "running"
    stopped = {"name": "MessageAbortedError"}
    report = load(message("a", START + 1, "assistant", tool("bash", status="error"), error=stopped))
    assert (report.updated_turns, turns(ledger)[0].state) == (1, "cancelled")


@pytest.mark.parametrize(("total", "output"), [(None, 30), (130, 30), (120, 20)])
def test_reasoning_is_counted_once(ledger, load, total, output):
    used = {"tokens": {"total": total, "input": 100, "output": 20, "reasoning": 10}, "cost": 0.5}
    answer = message("a", START + 1, "assistant", {"type": "step-finish"} | used, **used)
    load(session("a") + message("a", START, "user", "Go") + answer)
    (usage,) = turns(ledger)[0].usage
    assert (usage.output_tokens, usage.reasoning_tokens, usage.cost_usd) == (output, 10, 0.5)


def test_each_task_of_a_subagent_goes_to_its_own_call(ledger, load):
    rows = session("a") + session("child", parent="a")
    for at, word in ((START, "First"), (START + 10, "Second")):
        task = tool("task", metadata={"sessionId": "child"})
        rows += message("a", at, "user", "Go") + message("a", at + 1, "assistant", task)
        rows += message("child", at + 2, "user", "Do") + message("child", at + 3, "assistant", word)
    load(rows)
    assert [[r.text for r in turn.responses] for turn in turns(ledger)] == [["First"], ["Second"]]


def test_a_prompt_that_is_sent_again_after_an_overflow_is_one_turn(ledger, load):
    overflow = message("a", START + 5, "user", {"type": "compaction", "overflow": True})
    load(opencode_chat("a", "Big") + overflow + message("a", START + 7, "user", "Big"))
    assert prompts(ledger) == ["Big"]


def test_calls_with_one_id_are_all_kept_and_an_unknown_tool_is_withheld(db, ledger, load):
    parts = [tool("novel", input={"a": "MARKIN"}, output="MARKOUT")] * 2
    load(opencode_chat("a", "Go") + message("a", START + 5, "assistant", *parts))
    assert (len(turns(ledger)[0].tool_calls), b"MARK" in all_bytes(db)) == (2, False)


def test_an_export_that_is_cut_off_or_of_an_unknown_version_is_named(ledger, tmp_path):
    whole = (RECORDED / "export_1.json").read_bytes()
    write(tmp_path / "in" / "cut.json", whole[:3000])
    write(tmp_path / "in" / "new.json", json.loads(whole) | {"messages": [{"kind": 3}]})
    write(tmp_path / "in" / "sound.json", whole)
    write(tmp_path / "in" / "openapi.json", {"info": {"title": "An API"}})
    report = ledger.import_files([tmp_path / "in"])
    cut, new = (problem.message for problem in report.problems)
    assert (report.new_turns, "invalid JSON" in cut, "does not know" in new) == (1, True, True)
