import hashlib
import json
from pathlib import Path

import pytest

from chatledger.ledger import LedgerService
from chatledger.ledger.write import intake
from chatledger.model.consent import Privacy
from chatledger.sources import discovery, read_file, registry
from chatledger.sources.agents.gemini.reader import SOURCE
from tests.chats import all_bytes, exported, guid, lines, prompts, turns, write
from tests.sources.agents.gemini_logs import (
    ACKNOWLEDGED,
    LOG,
    PROMPTS,
    SESSION,
    answer,
    call,
    document,
    header,
    message,
    removal,
    replayed,
    stamp,
    user,
)

TWO_TURNS = [user("One", 1), answer("A", 2), user("Two", 10), answer("B", 11)]


@pytest.fixture
def chats(tmp_path):
    return tmp_path / ".gemini" / "tmp" / "project" / "chats"


def name(minute=0, suffix=".jsonl"):
    return f"session-2023-11-14T22-{minute:02}-{SESSION[:8]}{suffix}"


def load(ledger, *paths, **privacy):
    report = ledger.import_files(list(paths), Privacy(**privacy))
    assert (report.problems, report.unknown_records) == ([], 0)
    return report


def answers(turn):
    return [each.text for each in turn.responses]


def test_only_typed_text_is_a_prompt_and_a_compression_changes_no_turn(ledger, chats):
    load(ledger, write(chats / name(), lines(*LOG)))
    assert prompts(ledger) == PROMPTS
    assert [answers(t) for t in turns(ledger)] == [
        ["Fixed"],
        ["Reviewed", "More"],
        ["Hm"],
        [],
        ["Finished"],
    ]
    [about] = ledger.conversations()
    assert (about.title, about.tool_calls) == ("A title", 6)
    assert [each.file for each in turns(ledger)[0].attachments] == ["a.txt"]


def test_steps_have_their_actions_and_a_repeated_message_counts_once(ledger, chats):
    load(ledger, write(chats / name(), lines(*LOG)))
    first = turns(ledger)[0]
    read, ran, edit, overwrite, plan, _ = first.tool_calls
    assert (read.files, read.start_line, read.end_line) == (("a.txt",), 2, 4)
    assert (ran.subject, ran.exit_code, plan.result.text) == ("make", 2, "Ok")
    changes = [(c.file, c.kind, c.added, c.removed) for c in edit.changes + overwrite.changes]
    assert changes == [("a.py", "changed", 1, 1), ("b.py", "changed", 1, 0)]
    [used] = first.usage
    figures = (used.input_tokens, used.cache_read_tokens, used.output_tokens, used.reasoning_tokens)
    assert (first.model, figures) == ("m", (1200, 800, 114, 14))


@pytest.mark.parametrize("is_on", [False, True])
def test_file_content_is_stored_only_with_attachments_on(ledger, db, chats, is_on):
    load(ledger, write(chats / name(), lines(*LOG)), store_attachments=is_on)
    stored = all_bytes(db).upper()
    words = "FILE READ SHELL NEW ADDED UNKNOWN SELECTED HOOK EXPANDED SUMMARY BANG".split()  # noqa: SIM905
    assert [word for word in words if (f"MARK{word}".encode() in stored) != is_on] == []
    assert not any(word in stored for word in (b"MARKTREE", b"MARKBESIDE", b"MARKMANY"))


def test_a_log_that_grows_gives_what_the_whole_log_gives(ledger, chats, tmp_path):
    path, resume = chats / name(), None
    for count in range(1, len(LOG) + 1):
        # Gemini CLI writes a summary and its acknowledgement in one go.
        if LOG[count - 1].get("id") != guid("summary"):
            write(path, lines(*LOG[:count]))
            reading = read_file.read(read_file.Found(path, True), resume, growing=True)
            resume = reading.resume
            for chat in reading.chats:
                intake.chat(ledger._database, chat, Privacy())
    with LedgerService(tmp_path / "whole" / "ledger.db") as whole:
        load(whole, path)
        assert exported(ledger, "markdown") == exported(whole, "markdown")


SUMMARY = user("summary", 20, "<state_snapshot>Earlier</state_snapshot>")
COPY = [user("copy", 20, "Two"), replayed("copied answer", 20, "B")]
CONTEXT = "<session_context>Folders</session_context>"
ALL = removal("One", "A", "Two", "B")


@pytest.mark.parametrize(
    ("changes", "second"),
    [
        ([{"$set": {"messages": TWO_TURNS}}], "Two"),
        ([{"$set": {"messages": TWO_TURNS[:2]}}], "(Two)"),
        ([{"$set": {"messages": []}}, {"$set": {"messages": TWO_TURNS}}], "Two"),
        ([{"$set": {"messages": [SUMMARY, replayed("ack", 20, ACKNOWLEDGED), *COPY]}}], "Two"),
        ([{"$set": {"messages": [SUMMARY]}}], "Two"),
        ([SUMMARY, *COPY, ALL, {"$rewindTo": guid("copy")}], "(Two)"),
        ([user("merged", 20, CONTEXT, "One"), replayed("a", 20, "A"), *COPY, ALL], "Two"),
        ([user("merged", 20, CONTEXT, "One"), replayed("a", 20, "A"), ALL], "(Two)"),
        ([removal("Two", "B")], "(Two)"),
        ([removal("Two")], "Two"),
        ([removal("One", "A")], "Two"),
        ([{"$rewindTo": "lost"}], "Two"),
    ],
)
def test_a_turn_is_superseded_only_when_it_was_taken_back(ledger, chats, changes, second):
    log = [header(), *TWO_TURNS, *changes, user("Three", 30), answer("C", 31)]
    load(ledger, write(chats / name(), lines(*log)))
    assert prompts(ledger) == ["One", second, "Three"]
    assert [answers(turn) for turn in turns(ledger)] == [["A"], ["B"], ["C"]]


def test_a_prompt_that_is_typed_again_is_a_turn_and_says_how_it_ended(ledger, chats):
    log = [
        header(),
        user("1", 1, "Again"),
        {"$rewindTo": guid("1")},
        message("error", "e", 2, "[API Error: No capacity]"),
        user("2", 3, "Again"),
        message("info", "i", 4, "Request cancelled."),
        user("3", 5, "Again"),
        answer("A", 6),
        user("4", 7, "Again"),
    ]
    load(ledger, write(chats / name(), lines(*log)))
    assert prompts(ledger) == ["(Again)", "Again", "Again", "Again"]
    assert [turn.state for turn in turns(ledger)] == ["failed", "cancelled", "done", "running"]


def test_a_resumed_document_and_its_log_are_one_chat(ledger, chats):
    write(chats / name(suffix=".json"), document(header(), *TWO_TURNS[:3]))
    write(chats / name(), lines(header(), *TWO_TURNS, user("Three", 20)))
    load(ledger, chats)
    assert (prompts(ledger), answers(turns(ledger)[1])) == (["One", "Two", "Three"], ["B"])


def test_a_session_that_went_on_in_a_second_file_is_one_line_of_turns(ledger, chats):
    write(chats / name(0, ".json"), document(header(), *TWO_TURNS[:3]))
    write(chats / name(1, ".json"), document(header(11), TWO_TURNS[3], user("Three", 20)))
    load(ledger, chats)
    assert (prompts(ledger), answers(turns(ledger)[1])) == (["One", "Two", "Three"], ["B"])


def test_a_rewritten_document_supersedes_what_it_dropped(ledger, chats):
    for last in (TWO_TURNS[2:], [user("Other", 20)]):
        load(ledger, write(chats / name(0, ".json"), document(header(), *TWO_TURNS[:2], *last)))
    assert prompts(ledger) == ["One", "(Two)", "Other"]


@pytest.mark.parametrize("layout", ["named", "nested", "beside"])
def test_a_sub_agent_is_under_its_call(ledger, db, chats, layout):
    work = [
        user("task", 3, "Your task is to look"),
        answer("looking", 4, call("read_file", {"file_path": "a"}, "MARKREAD")),
        answer("done", 5, call("complete_task", {"result": {"response": "Seen"}}, "Ok")),
    ]
    if layout == "beside":
        write(chats / name(1, ".json"), document(header(3), *work))
    else:
        write(chats / SESSION / "child.jsonl", lines(header(3, "child", kind="subagent"), *work))
    link = {"agentId": "child"} if layout == "named" else {"timestamp": stamp(6)}
    asking = answer("asking", 2, call("invoke_agent", {"prompt": "Look"}, "Seen", **link))
    write(
        chats / name(),
        lines(
            header(),
            user("One", 1),
            message("info", "i", 4, "Working"),
            asking,
            asking,
            answer("A", 7),
        ),
    )
    load(ledger, chats)
    [turn] = turns(ledger)
    steps = [(step.name, step.parent_call_id) for step in turn.tool_calls]
    assert steps == [("invoke_agent", None), ("read_file", "invoke_agent")]
    assert (answers(turn), turn.usage[0].input_tokens) == (["Seen", "A"], 4 * 600)
    assert b"MARKREAD" not in all_bytes(db)


@pytest.mark.parametrize("told_by", ["marker", "name", "hash", "path"])
def test_the_workspace_is_found(ledger, tmp_path, told_by):
    digest, home = hashlib.sha256(b"/code/app").hexdigest(), tmp_path / "moved" / ".gemini"
    project = home / "tmp" / (digest if told_by == "hash" else "app")
    if told_by == "marker":
        write(project / ".project_root", b"/code/app\n")
    elif told_by != "path":
        write(home / "projects.json", {"projects": {"/other": "other", "/code/app": "app"}})
    file = "/code/app/src/a.py" if told_by == "path" else "a.py"
    work = answer("A", 2, call("read_file", {"file_path": file}, ""))
    write(project / "chats" / name(), lines(header(projectHash=digest), user("One", 1), work))
    write(project / "logs.json", [{"sessionId": SESSION, "type": "user", "message": "One"}])
    [place] = discovery.discover(tmp_path / "empty", {"GEMINI_CLI_HOME": str(home.parent)})
    assert load(ledger, Path(place.path)).files == 1
    assert ledger.conversations()[0].workspace == "/code/app"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", ["log", "pretty", "one line"])
def test_a_copy_is_recognised_under_any_name(ledger, tmp_path, form, encoding):
    chat = [header(), user("long", 1, "word " * 20_000), *TWO_TURNS[1:]]
    indent = 2 if form == "pretty" else None
    data = lines(*chat).decode() if form == "log" else json.dumps(document(*chat), indent=indent)
    for file in ("copy.json", "copy.jsonl"):
        path = write(tmp_path / "copies" / file, data.replace("\n", "\r\n").encode(encoding))
        assert load(ledger, path).files == 1
        assert prompts(ledger)[1:] == ["Two"]


def test_the_order_of_keys_does_not_matter(ledger, tmp_path):
    data = json.dumps(document(header(), *TWO_TURNS), sort_keys=True)
    load(ledger, write(tmp_path / "sorted.json", data.encode()))
    assert prompts(ledger) == ["One", "Two"]


def test_a_header_is_known_with_a_list_before_its_other_keys():
    assert registry.detect(lines({"directories": ["/w"]} | header()), Path("a.jsonl")) is SOURCE


def test_a_prompt_of_the_wrong_type_is_counted_and_keeps_its_answer(ledger, chats):
    log = [header(), *TWO_TURNS[:2], TWO_TURNS[2] | {"content": 7}, TWO_TURNS[3]]
    assert ledger.import_files([write(chats / name(), lines(*log))]).unknown_records == 1
    assert [(t.prompt, answers(t)) for t in turns(ledger)] == [("One", ["A"]), ("", ["B"])]


def test_a_sub_agent_without_its_parent_is_named(ledger, chats):
    write(chats / SESSION / "a.jsonl", lines(header(0, "a", kind="subagent"), *TWO_TURNS))
    [problem] = ledger.import_files([chats]).problems
    assert ("parent's log" in problem.message, ledger.conversations()) == (True, [])


def test_another_program_s_file_is_not_claimed():
    qwen = document(header(), user("One", 1), message("qwen", "A", 2, "A"))
    quoting = {"type": "user", "sessionId": "s", "toolUseResult": document(header(), *TWO_TURNS)}
    for other in (qwen, quoting):
        assert registry.detect(lines(other), Path("a.jsonl")) is not SOURCE


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (json.dumps(document(header(), *TWO_TURNS), indent=2).encode()[:-40], "invalid JSON"),
        (json.dumps(header(messages={"version": 9}), indent=2).encode(), "does not know"),
        (lines(header(), {"$future": 1}), "does not know"),
    ],
)
def test_an_unreadable_file_gives_one_problem_and_costs_no_other(ledger, chats, data, cause):
    write(chats / "session-bad.json", data)
    write(chats / name(), lines(header(session="good"), user("Good", 1)))
    [problem] = ledger.import_files([chats]).problems
    assert (cause in problem.message, prompts(ledger)) == (True, ["Good"])
