"""Each way in which Codex logs a typed message, a step or its usage."""

import json

import pytest
import zstandard

from chatledger.model.search import Search
from tests.chats import all_bytes, exported, guid, lines, prompts, turns, write
from tests.witnesses import codex, iso

PATCH = """*** Begin Patch
*** Update File: src/a.py
@@
-old
+FILE one
+FILE two
*** Add File: src/b.py
+FILE three
*** Delete File: src/c.py
*** End Patch"""


def meta(name="chat", at=0, **more):
    return codex("session_meta", at, id=guid(name), cwd="/w", history_mode="paginated", **more)


def item(at, kind, **fields):
    return codex("response_item", at, type=kind, **fields)


def completed(at, kind, **fields):
    return codex("event_msg", at, type="item_completed", item={"type": kind, **fields})


def asked(at, words, *parts):
    return [
        codex("event_msg", at, type="task_started", turn_id=guid(f"task {at}")),
        item(at, "message", role="user", content=[*parts, {"text": words}]),
        completed(at, "UserMessage", content=[{"type": "text", "text": words}]),
    ]


def answered(at, words="Done", **end):
    return [
        item(at, "message", role="assistant", content=[{"text": words}]),
        codex("event_msg", at, type="task_complete", **end),
    ]


def call(at, name, call_id="c", **arguments):
    return item(at, "function_call", name=name, call_id=call_id, arguments=json.dumps(arguments))


def output(at, said, call_id="c"):
    return item(at, "function_call_output", call_id=call_id, output=said)


@pytest.fixture
def rollout(tmp_path):
    def rollout(name, *records):
        file = f"rollout-{guid(name)}.jsonl"
        return write(tmp_path / "home/sessions/2026/01/02" / file, lines(*records))

    return rollout


@pytest.fixture
def read(ledger, rollout, tmp_path):
    def read(*records):
        rollout("chat", meta(), *records)
        report = ledger.import_files([tmp_path / "home"])
        assert (report.problems, report.unknown_records) == ([], 0)
        return turns(ledger, guid("chat"))

    return read


def test_what_was_typed_is_a_prompt_whatever_it_looks_like(read, db):
    image = [{"text": "<image>"}, {"image_url": "data:image/png;base64,FILE"}]
    injected = item(2, "message", role="user", content=[{"text": "Plain FILE from a hook"}])
    context = "# Context from my IDE:\nFILE\n## My request:\nExplain"
    found = read(*asked(1, "Why?", *image), injected, *asked(3, "<div> slips"), *asked(4, context))
    assert [turn.prompt for turn in found] == ["Why?", "<div> slips", "Explain"]
    assert [each.mime_type for each in found[0].attachments] == ["image/png"]
    assert b"FILE" not in all_bytes(db)


def test_a_prompt_typed_mid_task_and_a_shell_command_are_turns(read, ledger):
    ran = completed(4, "CommandExecution", id="u", source="user_shell", command=["sh", "-c", "ls"])
    task = codex("event_msg", 4, type="task_started", turn_id=guid("shell"))
    found = read(*asked(1, "One"), *asked(2, "Two")[1:], *answered(3), task, ran)
    assert [(t.prompt, t.state) for t in found] == [(p, "done") for p in ("One", "Two", "! ls")]
    assert ledger.conversations()[0].tool_calls == 0


def test_a_failed_turn_has_its_message(read):
    end = codex("event_msg", 2, type="task_complete", error={"message": "Over quota"})
    assert [(turn.state, turn.error) for turn in read(*asked(1, "One"), end)] == [
        ("failed", "Over quota")
    ]


def test_a_rollback_supersedes_its_turns(read, ledger):
    rollback = codex("event_msg", 3, type="thread_rolled_back", num_turns=1)
    read(*asked(1, "One"), *asked(2, "Two"), rollback, *asked(4, "Three"))
    assert prompts(ledger) == ["One", "(Two)", "Three"]


@pytest.mark.parametrize(
    ("thread", "expected"), [("chat", ["One", "(Two)", "Three"]), ("fork", ["One", "Three"])]
)
def test_a_file_that_continues_another_starts_with_its_history(
    read, ledger, rollout, thread, expected
):
    kept = [*asked(1, "One"), *answered(1)]
    base = {"thread_id": guid("chat"), "end_byte_offset": len(lines(meta(), *kept))}
    rollout("next", meta(thread, 5, history_base=base), *asked(6, "Three"))
    read(*kept, *asked(2, "Two"))
    assert prompts(ledger, guid(thread)) == expected
    assert ledger.totals().turns == 3


def test_a_compaction_summary_is_no_answer(read):
    summary = answered(3, "Summary")[0] | {"metadata": {"compaction_output": True}}
    task = codex("event_msg", 3, type="task_started", turn_id=guid("compaction"))
    (turn,) = read(*asked(1, "One"), *answered(2), task, summary, codex("compacted", 3))
    assert [response.text for response in turn.responses] == ["Done"]


def test_the_title_is_the_last_in_the_index(read, ledger, tmp_path):
    names = ({"id": guid("chat"), "thread_name": n, "updated_at": iso(9)} for n in ("Old", "New"))
    write(tmp_path / "home/session_index.jsonl", lines(*names))
    read(*asked(1, "One"))
    assert ledger.conversations()[0].title == "New"


def test_a_compressed_rollout_is_read(ledger, tmp_path):
    packed = zstandard.compress(lines(meta(), *asked(1, "One")))
    ledger.import_files([write(tmp_path / "home/a.jsonl.zst", packed).parent])
    assert prompts(ledger) == ["One"]


def test_a_log_from_before_the_envelope_is_read(ledger, tmp_path):
    items = [each["payload"] for each in (asked(1, "One")[1], call(1, "shell", command=["ls"]))]
    records = [{"id": guid("old"), "timestamp": iso(0)}, {"record_type": "state"}, *items]
    ledger.import_files([write(tmp_path / "a.jsonl", lines(*records))])
    assert [(turn.prompt, turn.tool_calls[0].subject) for turn in turns(ledger)] == [("One", "ls")]


def test_a_patch_names_every_file_and_keeps_no_line(read, ledger, db):
    patch = item(2, "custom_tool_call", name="apply_patch", call_id="c", input=PATCH)
    (turn,) = read(*asked(1, "One"), patch)
    assert [(c.file, c.kind, c.added) for c in turn.tool_calls[0].changes][:2] == [
        ("src/a.py", "changed", 2),
        ("src/b.py", "created", 1),
    ]
    assert all(ledger.search(Search(query=f"file:{name}.py")) for name in "abc")
    assert "Edited src/a.py +2 −1" in exported(ledger, "markdown")
    assert b"FILE" not in all_bytes(db)


def test_a_script_shows_its_command_and_nothing_of_what_it_waited_for(read, ledger, db):
    script = item(2, "custom_tool_call", name="exec", call_id="c", input="FILE")
    ran = completed(
        2, "CommandExecution", id="x", command=["sh", "-c", "cd /w && rg a"], exit_code=2
    )
    read(*asked(1, "One"), script, ran, call(3, "wait", "w", cell_id="1"), output(3, "FILE", "w"))
    assert "Ran rg a, exit 2" in exported(ledger, "markdown")
    assert b"FILE" not in all_bytes(db)


def test_running_totals_become_each_turn_s_usage(read):
    def total(at, given, cached):
        used = {"input_tokens": given, "cached_input_tokens": cached, "output_tokens": given // 10}
        return codex("event_msg", at, type="token_count", info={"total_token_usage": used})

    first = [*asked(1, "One"), total(1, 100, 40), total(1, 100, 40)]
    found = read(*first, *asked(2, "Two"), total(2, 300, 140))
    assert [
        (u.input_tokens, u.cache_read_tokens, u.output_tokens) for t in found for u in t.usage
    ] == [
        (60, 40, 10),
        (100, 100, 20),
    ]


def test_a_sub_agent_nests_and_the_reviewer_is_passed_over(read, ledger, rollout):
    spawned = {"subagent": {"thread_spawn": {"parent_thread_id": guid("chat")}}}
    rollout("child", meta("child", source=spawned), *asked(2, "Look"), *answered(3, "Seen"))
    rollout("reviewer", meta("reviewer", source={"subagent": "review"}), *asked(2, "FILE"))
    spawn = [
        call(2, "spawn_agent", message="Look"),
        output(2, json.dumps({"agent_id": guid("child")})),
    ]
    (turn,) = read(*asked(1, "One"), *spawn)
    assert [(said.text, said.parent_call_id) for said in turn.responses] == [("Seen", "c")]
    assert len(ledger.conversations()) == 1


def test_a_patch_through_the_shell_is_an_edit_and_a_refused_one_has_failed(read, ledger, db):
    patch = call(2, "shell", command=["bash", "-lc", f"apply_patch <<'EOF'\n{PATCH}\nEOF"])
    read(*asked(1, "One"), patch, output(2, "apply_patch verification failed: FILE"))
    assert "Edited src/a.py, failed" in exported(ledger, "markdown")
    assert b"FILE" not in all_bytes(db)


def test_a_long_command_gets_its_exit_code_from_a_later_poll(read):
    began = [call(2, "exec_command", cmd="make"), output(2, "Process running with session ID 7")]
    poll = [call(3, "write_stdin", "w", session_id=7), output(3, "Process exited with code 1", "w")]
    assert read(*asked(1, "One"), *began, *poll)[0].tool_calls[0].exit_code == 1


def test_a_review_is_a_turn(read):
    review = codex("event_msg", 1, type="entered_review_mode", user_facing_hint="the cart")
    (turn,) = read(review, *answered(2))
    assert (turn.prompt, turn.responses[0].text) == ("/review the cart", "Done")
