"""Each way in which Claude Code logs a typed message, a step or its usage."""

import pytest

from chatledger.model.consent import Privacy
from chatledger.model.search import Search
from tests.chats import all_bytes, guid, lines, prompts, turns, write
from tests.witnesses import claude, iso

SESSION = guid("claude /w")
SELECTION = "<ide_selection>FILE</ide_selection>"
NOTICE = "<task-notification>FILE</task-notification>"


@pytest.fixture
def read(ledger, tmp_path):
    def read(*records, **options):
        write(tmp_path / "p" / f"{SESSION}.jsonl", lines(*records))
        report = ledger.import_files([tmp_path / "p"], Privacy(**options))
        assert (report.problems, report.unknown_records) == ([], 0)
        return turns(ledger, SESSION)

    return read


def answer(name, at, follows, *blocks, message=(), **more):
    record = claude(name, at, list(blocks), follows, "assistant", **more)
    record["message"] |= {"model": "m", **dict(message)}
    return record


def text(words):
    return {"type": "text", "text": words}


def use(name, call_id="c", **given):
    return {"type": "tool_use", "id": call_id, "name": name, "input": given}


def outcome(said="FILE", call_id="c", **more):
    return {"type": "tool_result", "tool_use_id": call_id, "content": said, **more}


def queue(operation, at, content=None):
    record = {"type": "queue-operation", "operation": operation, "timestamp": iso(at)}
    return record | {"sessionId": SESSION, "content": content}


WORKING = [claude("p", 1, "First"), answer("a", 2, "p", use("Bash", command="make"))]
RESULT = claude("r", 5, [outcome()], "a")
DONE = answer("z", 9, "r", text("Done"))
QUEUED = claude("q", 4, None, "a", "attachment") | {
    "attachment": {"type": "queued_command", "prompt": "Second"}
}
REFUSAL = "The user doesn't want to proceed. To tell you how, the user said:\nSecond"


@pytest.mark.parametrize(
    "middle",
    [
        [QUEUED, RESULT],
        [queue("enqueue", 3, "Second"), queue("remove", 4), RESULT],
        [queue("enqueue", 3, "Second"), queue("remove", 4, "Second"), QUEUED, RESULT],
        [queue("enqueue", 3, NOTICE), queue("enqueue", 4, "Second"), queue("remove", 4), RESULT],
        [claude("r", 5, [outcome(), text("Second")], "a")],
        [claude("r", 5, [outcome(REFUSAL, is_error=True)], "a")],
        [
            claude(
                "r", 5, [outcome(f"{REFUSAL}\n\nNote: The user's next message", is_error=True)], "a"
            )
        ],
        [queue("enqueue", 3, "Second"), QUEUED, queue("remove", 4), RESULT],
        [queue("enqueue", 3, [text(SELECTION), text("Second")]), queue("remove", 4), RESULT],
    ],
)
def test_words_typed_during_a_turn_are_one_more_turn(read, db, middle):
    first, second = read(*WORKING, *middle, DONE)
    assert (first.prompt, first.state, first.tool_calls[0].subject) == ("First", "done", "make")
    assert (second.prompt, second.responses[0].text) == ("Second", "Done")
    assert b"FILE" not in all_bytes(db)


def test_a_queued_message_that_was_taken_back_is_superseded(read, ledger):
    taken_back = [queue("enqueue", 3, "Second"), queue("popAll", 4, "Second")]
    first, *_ = read(*WORKING, *taken_back, RESULT, DONE, claude("n", 10, "Third", "z"))
    assert prompts(ledger) == ["First", "(Second)", "Third"]
    assert first.responses[0].text == "Done"


@pytest.mark.parametrize(
    "injected",
    [
        claude("i", 6, NOTICE, "r"),
        claude("i", 6, "FILE", "r", origin={"kind": "peer"}),
        claude("i", 6, "FILE", "r", isCompactSummary=True),
        claude("i", 6, [outcome([{"type": "tool_reference"}]), text("Tool loaded.")], "r"),
    ],
)
def test_injected_text_is_no_turn(read, db, injected):
    assert [turn.prompt for turn in read(*WORKING, RESULT, injected, DONE)] == ["First"]
    assert b"FILE" not in all_bytes(db)


def test_words_beside_an_interruption_are_a_turn(read):
    stop = claude("i", 6, [text("[Request interrupted by user]"), text("Second")], "r")
    found = read(*WORKING, RESULT, stop, DONE)
    assert [(t.prompt, t.state) for t in found] == [("First", "cancelled"), ("Second", "done")]


def test_a_reminder_in_a_report_is_left_out(read):
    report = outcome("Report\n<system-reminder>FILE</system-reminder>")
    (turn,) = read(WORKING[0], answer("a", 2, "p", use("Task")), claude("r", 3, [report], "a"))
    assert turn.tool_calls[0].result.text == "Report"


def test_a_prompt_between_two_reminders_is_kept(read):
    reminder = "<system-reminder>FILE</system-reminder>"
    assert read(claude("p", 1, f"{reminder}Rename it{reminder}"))[0].prompt == "Rename it"


def test_a_mention_is_an_attachment(read):
    file = {"type": "file", "filename": "/w/a.py", "content": {"file": {"content": "FILE"}}}
    (turn,) = read(WORKING[0], claude("m", 1, None, "p", "attachment", attachment=file))
    assert [(each.file, each.content) for each in turn.attachments] == [("/w/a.py", None)]


def test_a_rewind_of_the_first_prompt_supersedes_it_but_a_hook_s_new_root_does_not(read, ledger):
    hook = claude("h", 3, None, None, "progress")
    read(claude("1", 1, "One"), claude("2", 2, "Two"), hook, claude("3", 4, "Three", "h"))
    assert prompts(ledger) == ["(One)", "Two", "Three"]


def test_the_user_s_title_outranks_a_later_generated_one(read, ledger):
    own, generated = {"customTitle": "Mine"}, {"aiTitle": "Generated"}
    read(WORKING[0], {"type": "custom-title", **own}, {"type": "ai-title", **generated})
    assert ledger.conversations()[0].title == "Mine"


def test_a_log_with_no_prompt_is_no_problem(ledger, tmp_path):
    records = [queue("dequeue", 1), {"type": "cost-state"}]
    report = ledger.import_files([write(tmp_path / "a.jsonl", lines(*records))])
    assert (report.problems, report.unknown_records, report.new_turns) == ([], 0, 0)


def test_records_written_into_another_session_s_file_go_to_their_own(read, ledger, tmp_path):
    other = {"sessionId": guid("other")}
    write(tmp_path / "p" / f"{guid('other')}.jsonl", lines(claude("o", 0, "Other", **other)))
    read(WORKING[0], claude("s", 5, "Stray", "o", **other))
    assert (prompts(ledger, SESSION), prompts(ledger, guid("other"))) == (
        ["First"],
        ["Other", "Stray"],
    )


def test_a_side_question_is_a_turn_with_its_own_answer(read, tmp_path):
    asked = "<command-name>/btw</command-name><command-args>why?</command-args>"
    side = [claude("s", 3, "why?"), answer("t", 4, "s", text("Because"))]
    side = [each | {"isSidechain": True} for each in side]
    write(tmp_path / "p" / SESSION / "subagents" / "agent-1.jsonl", lines(*side))
    aside = claude("b", 3, None, "a", "system") | {"content": asked}
    found = read(*WORKING, aside, RESULT, DONE)
    assert [(turn.prompt, turn.responses[0].text) for turn in found] == [
        ("First", "Done"),
        ("/btw why?", "Because"),
    ]


@pytest.mark.parametrize("places", [{"file"}, {"progress"}, {"file", "progress"}], ids=sorted)
def test_a_sub_agent_s_steps_and_usage_count_once(read, ledger, tmp_path, places):
    usage = {"id": "m1", "usage": {"input_tokens": 7, "output_tokens": 3}}
    step = answer("s2", 3, "s1", use("Read", "d", file_path="/w/a.py"), message=usage)
    if "file" in places:
        side = [each | {"isSidechain": True} for each in (claude("s1", 3, "Look"), step)]
        write(tmp_path / "p" / SESSION / "subagents" / "agent-1.jsonl", lines(*side))
    data = {"type": "agent_progress", "agentId": "1", "message": step}
    progress = claude("g", 3, None, "a", "progress", parentToolUseID="c", data=data)
    task = answer("a", 2, "p", use("Task", description="Survey", prompt="Look"))
    (turn,) = read(WORKING[0], task, *[progress] * ("progress" in places))
    assert [(c.action, c.subject, c.files, c.parent_call_id) for c in turn.tool_calls] == [
        ("delegate", "Survey", (), None),
        ("read", None, ("/w/a.py",), "c"),
    ]
    assert [(used.input_tokens, used.output_tokens) for used in turn.usage] == [(7, 3)]
    assert ledger.conversations()[0].tool_calls == 1


def test_usage_that_each_block_of_a_message_repeats_counts_once(read):
    def block(name, message_id, output):
        used = {"input_tokens": 1, "cache_read_input_tokens": 10, "output_tokens": output}
        return answer(name, 2, "p", text(name), message={"id": message_id, "usage": used})

    first = claude("p", 1, "First", gitBranch="fix")
    (turn,) = read(first, block("a", "m1", 2), block("b", "m1", 5), block("c", "m2", 1))
    (used,) = turn.usage
    assert (used.model, used.input_tokens, used.cache_read_tokens) == ("m", 2, 20)
    assert (used.output_tokens, turn.git.branch) == (6, "fix")


@pytest.mark.parametrize("attachments", [False, True])
def test_an_edit_keeps_its_counts_and_a_command_its_exit_code(read, ledger, attachments):
    edit = use("Edit", file_path="/w/a.py", old_string="a\nb", new_string="a\nFILE\nc")
    failure = outcome("Exit code 2\nFILE", "d", is_error=True)
    calls = answer("a", 2, "p", edit, use("Bash", "d", command="pytest -q"))
    (turn,) = read(WORKING[0], calls, claude("r", 3, [failure], "a"), store_attachments=attachments)
    (change,), ran = turn.tool_calls[0].changes, turn.tool_calls[1]
    assert (change.file, change.added, change.removed) == ("/w/a.py", 2, 1)
    assert ("+FILE" in (change.diff or "")) == attachments
    assert (ran.subject, ran.exit_code) == ("pytest -q", 2)
    assert len(ledger.search(Search(query="file:a.py"))) == 1
