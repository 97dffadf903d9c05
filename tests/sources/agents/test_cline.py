"""Cline's sessions, and the tasks of Roo Code and the older Cline."""

import shutil
from pathlib import Path

import pytest

from chatledger.capture.watcher import Watcher
from chatledger.model import record
from chatledger.model.consent import Period, Privacy
from chatledger.rules import consent
from chatledger.sources import discovery, read_file
from tests.chats import all_bytes, guid, prompts, turns, write
from tests.editor.waiting import until
from tests.sources.agents.cline_chats import (
    HISTORY,
    MIGRATED,
    SESSION,
    SHOWN,
    T,
    Task,
    busy_task,
    document,
    said,
    save_session,
    typed,
    used,
    words,
)

KINDS = {"roo-xml": {}, "roo-native": {"native": True}, "cline": {"cline": True}}
IN_EDITOR = "Code/User/globalStorage/saoudrizwan.claude-dev/tasks"
WITH_FILES = Privacy(store_attachments=True)


@pytest.fixture
def data(tmp_path_factory):
    """A folder apart from the ledger's, whose bytes are searched."""
    return tmp_path_factory.mktemp("data")


def load(ledger, *paths, privacy=None):
    report = ledger.import_files(paths, privacy or Privacy())
    assert (report.problems, report.unknown_records) == ([], 0)
    return report


def tokens(ledger, name=None):
    usage = [each for turn in turns(ledger, name) for each in turn.usage]
    names = ("input_tokens", "cache_read_tokens", "output_tokens")
    return [sum(getattr(each, name) or 0 for each in usage) for name in names]


@pytest.mark.parametrize("kind", KINDS)
def test_a_task_s_two_files_are_one_chat_with_its_steps_and_usage(ledger, data, kind):
    load(ledger, busy_task(**KINDS[kind]).save(data / "task"), privacy=WITH_FILES)
    (chat,), (first, second) = ledger.conversations(), turns(ledger)
    assert (chat.source, chat.workspace) == ("cline" if kind == "cline" else "roo-code", "/w")
    assert (prompts(ledger), tokens(ledger)) == (["Mend a.py", "The first"], [4200, 2800, 350])
    _, edit, create, run, _ = first.tool_calls
    assert [call.action for call in first.tool_calls] == ["read", "edit", "edit", "run", "plan"]
    assert (edit.changes[0].diff, create.changes[0].added) == (
        "@@\n-MARKOLD\n+return MARKNEW(total)",
        2,
    )
    assert (run.subject, run.exit_code, first.model) == ("cat d", 2, "m-1")
    assert [(call.name, call.result.text) for call in second.tool_calls] == [
        ("sky__forecast", "Rain")
    ]
    assert [[each.file for each in turn.attachments] for turn in (first, second)] == [["b.py"]] * 2
    assert (second.responses[-1].text, second.state) == ("Done.", "done")


@pytest.mark.parametrize("names", [[""], [HISTORY, SHOWN], [HISTORY]], ids="+".join)
def test_a_task_is_counted_once(ledger, data, names):
    folder = busy_task().save(data / "task")
    report = load(ledger, *(folder / name for name in names))
    assert (report.files, report.new_turns, report.duplicate_turns) == (1, 2, 0)


@pytest.mark.parametrize("left", [b"", b'[{"ts": 1'])
@pytest.mark.parametrize("name", [SHOWN, HISTORY])
def test_a_task_s_damaged_file_is_named_and_the_other_gives_the_chat(ledger, data, name, left):
    damaged = write(busy_task().save(data / "task") / name, left)
    assert [each.file for each in ledger.import_files([data]).problems] == [str(damaged)]
    assert prompts(ledger) == ["Mend a.py", "The first"]


@pytest.mark.parametrize("names", [[SHOWN], [HISTORY], [SHOWN, HISTORY]], ids="+".join)
@pytest.mark.parametrize("kind", KINDS)
def test_no_file_of_a_task_leaks_file_content(ledger, db, data, kind, names):
    folder = busy_task(**KINDS[kind]).save(data / "task")
    for name in {SHOWN, HISTORY} - set(names):
        (folder / name).unlink()
    load(ledger, folder)
    assert prompts(ledger) == ["Mend a.py", "The first"]
    assert turns(ledger)[0].tool_calls[1].changes[0].fingerprints
    assert b"MARK" not in all_bytes(db)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", [SHOWN, HISTORY])
def test_a_copy_of_one_file_adds_no_twin_whatever_its_name_and_encoding(ledger, data, name, order):
    folder = busy_task().save(data / guid("task"))
    text = (folder / name).read_text("utf-8").replace("\n", "\r\n")
    for path in [write(data / "copy.json", text.encode("utf-16")), folder][::order]:
        load(ledger, path)
    assert (prompts(ledger), tokens(ledger)) == (["Mend a.py", "The first"], [4200, 2800, 350])
    assert ledger.conversations()[0].session_id == guid("task")


def test_tasks_that_begin_with_the_same_words_stay_apart(ledger, data):
    for n in range(2):
        task = Task("Go " + "on " * 50_000, start=T + n).finish()
        write(data / f"shown{n}.json", task.shown)
        write(data / f"history{n}.json", Task("Stop", cline=True, start=T + n).finish().history)
    load(ledger, data)
    assert [chat.turns for chat in ledger.conversations()] == [1] * 4


def test_a_growing_task_updates_its_turn(ledger, data):
    task = Task("One").read()
    load(ledger, task.save(data / "task"))
    assert turns(ledger)[0].state == "running"
    report = load(ledger, task.edit().finish().save(data / "task"))
    (turn,) = turns(ledger)
    assert (report.new_turns, turn.state, len(turn.tool_calls)) == (0, "done", 2)


def test_a_restored_checkpoint_supersedes_later_turns_and_shortens_its_own(ledger, data):
    task = Task("One").read().edit().finish().reply("Two").finish()
    load(ledger, task.save(data / "task"))
    del task.shown[3:], task.history[2:]
    task.show("api_req_deleted", {"tokensIn": 3000}).finish("Anew.").reply("Three").finish()
    load(ledger, task.save(data / "task"))
    assert prompts(ledger) == ["One", "(Two)", "Three"]
    assert [call.name for call in turns(ledger)[0].tool_calls] == ["read_file"]


@pytest.mark.parametrize("drops_messages", [True, False])
def test_condensing_loses_no_turn_and_adds_none(ledger, db, data, drops_messages):
    task = Task("One").read().finish().reply("Two").edit().finish()
    summary = {"role": "user", "content": words("<task>\nMARKSUM\n</task>"), "isSummary": True}
    marker = {"role": "user", "content": "Hidden", "isTruncationMarker": True}
    task.history[1 : 6 if drops_messages else 1] = [summary, marker]
    task.show("condense_context", contextCondense={"summary": "MARKSUM", "cost": 0.25})
    load(ledger, task.save(data / "task"))
    assert [(t.prompt, len(t.tool_calls)) for t in turns(ledger)] == [("One", 1), ("Two", 1)]
    assert sum(each.cost_usd for turn in turns(ledger) for each in turn.usage) == 2.25
    assert b"MARKSUM" not in all_bytes(db)


@pytest.mark.parametrize(
    "result",
    ["The user denied this operation.", '{"status":"error"}', "Unable to apply diff to file"],
)
def test_an_edit_that_was_not_made_is_not_blamed(ledger, data, result):
    load(ledger, Task("One", native=True).edit(result).finish().save(data / "task"))
    assert turns(ledger)[0].tool_calls[0].changes[0].fingerprints is None


def test_feedback_in_json_is_a_turn_of_a_lone_history(ledger, data):
    task = Task("One", native=True).edit('{"status":"denied","feedback":"Not so"}').finish()
    load(ledger, write(data / HISTORY, task.history))
    assert (prompts(ledger), turns(ledger)[0].tool_calls[0].denied) == (["One", "Not so"], True)


@pytest.mark.parametrize("status", ["active", "completed"])
def test_a_subtask_lies_under_its_call(ledger, data, status):
    shown = ("tool", {"tool": "newTask", "content": "Look"})
    parent = Task("Plan", native=True).call("new_task", {"message": "Look"}, shown)
    child = (
        Task("Look", native=True, start=parent.now).read().finish("Seen.").reply("More").finish()
    )
    child.save(data / "child", parentTaskId="parent", status=status)
    parent.now = child.now
    parent.result("Seen.").finish().save(
        data / "parent", childIds=["child", "../x"], workspace="/p"
    )
    load(ledger, data)
    (chat,), (call, inner) = ledger.conversations(), turns(ledger)[0].tool_calls
    assert (chat.session_id, chat.workspace, prompts(ledger)) == ("parent", "/p", ["Plan", "More"])
    assert (inner.name, inner.parent_call_id, tokens(ledger)[2]) == ("read_file", call.id, 250)


def test_a_subtask_whose_parent_is_gone_is_a_chat(ledger, data):
    load(
        ledger, Task("Look").finish().save(data / "child", parentTaskId="gone", status="completed")
    )
    assert prompts(ledger) == ["Look"]


def test_a_session_gives_what_was_typed_with_its_steps_and_usage(ledger, db, data):
    load(ledger, save_session(data, SESSION, title="Renamed"))
    (chat,), (first, second) = ledger.conversations(), turns(ledger)
    assert (chat.source, chat.title, chat.workspace) == ("cline", "Renamed", "/w")
    assert (prompts(ledger), tokens(ledger)) == (["Mend a.py", "<b>Thanks</b>"], [2400, 1600, 200])
    read, _, run = first.tool_calls
    assert (read.files, read.start_line, read.end_line) == (("/w/a.py",), 3, 9)
    assert (run.subject, run.exit_code) == ("cat d\nls 'a b'", 2)
    assert [each.name for each in first.attachments] == ["b.py", "c.py", "image"]
    assert (first.state, second.state, second.error) == ("done", "failed", "No quota")
    assert b"MARK" not in all_bytes(db)


def test_an_edit_of_part_of_a_line_gives_the_whole_line(ledger, data):
    load(ledger, save_session(data, SESSION), privacy=WITH_FILES)
    assert turns(ledger)[0].tool_calls[1].changes[0].diff.endswith("\n+return MARKNEW(total)")


def test_each_sub_agent_lies_under_the_call_that_gave_it_its_task(ledger, data):
    tasks = ["Read", "Read on"]
    spawned = [m for n, t in enumerate(tasks) for m in used(2 + n, "spawn_agent", {"task": t}, "")]
    folder = save_session(data, [typed("Go", 1), *spawned, said(20)])
    for n, task in enumerate(reversed(tasks)):
        messages = [typed(task, 10 + n), said(12 + n, *words(f"{task}!"))]
        child = write(
            folder / f"a{n}.messages.json", document(f"{folder.name}__a{n}", messages, "subagent")
        )
    load(ledger, data)
    answers = [(each.text, each.parent_call_id) for each in turns(ledger)[0].responses]
    assert answers == [("Read!", "call_2"), ("Read on!", "call_3"), ("Done.", None)]
    assert tokens(ledger)[2] == 250
    (problem,) = ledger.import_files([Path(shutil.copy(child, data))]).problems
    assert "sub-agent" in problem.message


ONE, TWO = [typed("One", 1), said(2)], [typed("Two", 3), said(4)]


@pytest.mark.parametrize(
    "notice",
    [
        "[SYSTEM] The run is not over.",
        "Detected 3 consecutive identical calls to `editor`.",
        "Stopped after 3/3 consecutive mistakes.",
        '<user_input mode="act">System-delivered teammate async run updates:\n- a</user_input>',
    ],
)
def test_a_notice_that_cline_does_not_mark_is_no_turn(ledger, data, notice):
    later = [typed("", 3, content=words(notice)), said(4), typed("[SYSTEM] is in my log", 5)]
    load(ledger, save_session(data, ONE + later))
    assert prompts(ledger) == ["One", "[SYSTEM] is in my log"]


def test_a_session_is_recognised_with_its_keys_in_any_order(ledger, data):
    turned = {"system_prompt": "Be brief. " * 500} | dict(reversed(document("s", SESSION).items()))
    load(ledger, write(data / "copy.json", turned))
    assert prompts(ledger) == ["Mend a.py", "<b>Thanks</b>"]


def test_a_file_s_content_is_no_prompt_even_where_its_header_is_lost(ledger, data):
    task = busy_task()
    del task.history[2]["content"][0]
    load(ledger, write(data / HISTORY, task.history))
    assert prompts(ledger) == ["Mend a.py", "The first"]


def test_a_task_with_an_empty_prompt_keeps_its_steps(ledger, data):
    load(ledger, Task("").read().save(data / "task"))
    assert [(turn.prompt, len(turn.tool_calls)) for turn in turns(ledger)] == [("", 1)]


def test_a_fork_s_copies_are_stored_once(ledger, data):
    original = save_session(data, ONE + TWO)
    fork = {"forkedFromSessionId": original.name}
    save_session(data, [*ONE, *TWO, typed("Three", 11), said(12)], at=10, fork=fork)
    assert load(ledger, data).new_turns == 3
    assert sorted((c.turns, c.shared_turns) for c in ledger.conversations()) == [(2, 0), (3, 2)]


@pytest.mark.parametrize("order", [1, -1])
def test_restored_sessions_are_one_chat_with_superseded_turns(ledger, data, order):
    folders = [
        save_session(data, ONE + TWO),
        save_session(data, [*ONE, typed("Three", 11), said(12), typed("Four", 13)], at=10),
        save_session(
            data, [*ONE, typed("Three", 11), said(12), typed("Five", 21), said(22)], at=20
        ),
    ]
    for folder in folders[::order]:
        load(ledger, folder)
    assert prompts(ledger) == ["One", "(Two)", "Three", "(Four)", "Five"]
    assert tokens(ledger)[2] == 200


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("place", ["tasks", IN_EDITOR, "elsewhere"])
def test_a_migrated_task_is_one_chat(ledger, data, monkeypatch, place, order):
    monkeypatch.setenv("VSCODE_APPDATA", str(data))
    task = Task("One", cline=True).finish().reply("Two").finish().reply("Three").finish()
    old = task.save(data / place / str(T))
    # Where its task is found, the copy may also have lost its middle.
    kept = task.history[:2] + task.history[2 if place == "elsewhere" else 4 :]
    copy = [each | {"id": f"copy_{n}", "ts": T + 99_000} for n, each in enumerate(kept)]
    copy[-1]["metrics"] = {"inputTokens": 3000, "cacheReadTokens": 1200, "outputTokens": 150}
    later = [{"role": "user", "content": MIGRATED}, typed("Four", 100), said(101)]
    for path in [old, save_session(data, copy + later, name=str(T))][::order]:
        load(ledger, path)
    assert (prompts(ledger), tokens(ledger)) == (["One", "Two", "Three", "Four"], [2400, 1600, 200])
    assert turns(ledger)[0].asked_at == T + 1000


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (SHOWN, b'[{"ts": 1, "type": "say", "say": "te', "invalid JSON"),
        (HISTORY, b"", "empty"),
        (HISTORY, {"version": 2}, "must hold a list"),
        (SHOWN, [{"ts": 1, "say": "text", "text": 5}, None], "2 of the task's 2 messages"),
        ("s/s.messages.json", b'{"version": 1, "agent": "lead", "messa', "invalid JSON"),
        ("s/s.messages.json", document("s", ONE) | {"version": 2}, "version 2"),
        ("s/s.messages.json", document("s", 7), "no list of messages"),
        (
            "s/s.messages.json",
            document("s", [{"role": "user", "content": 1}]),
            "1 of the session's",
        ),
    ],
)
def test_a_damaged_file_is_named_once_and_costs_no_other(ledger, data, name, content, cause):
    path = write(data / "bad" / name, content)
    save_session(data, ONE)
    (problem,) = ledger.import_files([data]).problems
    assert (problem.file, cause in problem.message, prompts(ledger)) == (str(path), True, ["One"])


def test_capture_waits_for_a_half_written_file_but_an_import_uses_the_other(ledger, data):
    folder = Task("One").finish().save(data / "task")
    write(folder / HISTORY, b"[{")
    reading = read_file.read(read_file.Found(folder / SHOWN, True), growing=True)
    assert (reading.chats, len(reading.problems)) == ([], 1)
    assert (len(ledger.import_files([folder]).problems), prompts(ledger)) == (1, ["One"])


def test_index_files_are_passed_over_in_silence(ledger, data):
    session, task = save_session(data, ONE), Task("One").save(data / "tasks" / "t", number=1)
    named = [session / f"{session.name}.json", task / "history_item.json"]
    named += [write(data / "tasks" / "_index.json", {}), write(task / "task_metadata.json", {})]
    assert load(ledger, *named).files == 0


def test_each_home_is_discovered(tmp_path):
    user = tmp_path / ".config" / "Code" / "User"
    write(user / "settings.json", {"roo-cline.customStoragePath": str(tmp_path / "moved")})
    homes = {
        user / "globalStorage" / "saoudrizwan.claude-dev" / "tasks": "Cline",
        user / "globalStorage" / "rooveterinaryinc.roo-cline" / "tasks": "Roo Code",
        tmp_path / "moved" / "tasks": "Roo Code",
        tmp_path / "cline" / "data" / "sessions": "Cline",
        tmp_path / "cline" / "data" / "tasks": "Cline",
    }
    for home in homes:
        home.mkdir(parents=True)
    found = discovery.discover(tmp_path, {"CLINE_DIR": str(tmp_path / "cline")}, "linux")
    assert {Path(place.path): place.program for place in found} == homes


def test_tasks_and_sessions_are_captured_for_their_own_workspace(ledger, data, monkeypatch):
    monkeypatch.setenv("CLINE_DATA_DIR", str(data))
    roo = data / "User" / "globalStorage" / "rooveterinaryinc.roo-cline" / "tasks"
    period = Period(
        chat_folder=str(data / "User" / "workspaceStorage" / "1" / "chatSessions"),
        workspace="/w",
        trust="trusted",
        privacy=Privacy(),
        agent_folders=("/w",),
        opened_at=record.now() - 60_000,
    )
    start, faults = record.now() - 50_000, []
    ledger.consent.opt_in(consent.editor_of(period.chat_folder))
    watcher = Watcher(lambda: ledger, period, faults.append, lambda: None)
    Task("Elsewhere", start=start, folder="/x").finish().save(roo / guid(1))
    Task("Roo", start=start).finish().save(roo / guid(2))
    index = [{"id": str(start), "cwdOnTaskInitialization": "/w"}]
    write(data / "state" / "taskHistory.json", index)
    Task("Task", cline=True, start=start, folder="Primary: w").finish().save(
        data / "tasks" / str(start)
    )
    save_session(data, [typed("Session", 1, ts=start)])
    until(lambda: len(ledger.conversations()) == 3, "the three chats")
    watcher.stop(10)
    assert sorted(chat.title for chat in ledger.conversations()) == ["Roo", "Session", "Task"]
    assert not any(faults)
