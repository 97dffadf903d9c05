"""Copilot's event log, which its CLI and VS Code's Copilot harness both write."""

import base64
import csv
import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatledger.ledger.write import intake
from chatledger.ledger.write.growing_turn import GrowingTurn
from chatledger.model.consent import Privacy
from chatledger.rules.privacy import policy
from chatledger.sources import read_file
from tests.chats import SHARED, all_bytes, exported, guid, needs_shared, prompts, turn, turns, write
from tests.harness import (
    answer,
    by_agent,
    call,
    export,
    host_titles,
    log,
    prompt,
    result,
    said,
    start,
)
from tests.systems import as_stored
from tests.witnesses import event


@pytest.fixture
def read(ledger, tmp_path):
    def run(*events, **options):
        report = ledger.import_files([log(tmp_path, "a", start("a"), *events)], Privacy(**options))
        assert (report.problems, report.unknown_records) == ([], 0)
        return turns(ledger)

    return run


DELEGATION = [
    prompt(1, "Find it"),
    call(2, "c1", "task", prompt="Read on"),
    *by_agent(
        "helper",
        event("subagent.started", 3, toolCallId="c1"),
        event("session.model_change", 3, newModel="small"),
        prompt(4, "Read on", source="agent-main"),
        call(5, "c2", "view", path="/w/a.py"),
        result(6, "c2", "FILE"),
        answer(7, "Notes", "small"),
        event("abort", 7),
    ),
    result(8, "c1"),
    answer(9, "Found", "large"),
]


def test_a_sub_agent_s_steps_nest_under_its_call(read, ledger, db):
    (only,) = read(*DELEGATION)
    assert [(c.name, c.parent_call_id) for c in only.tool_calls] == [("task", None), ("view", "c1")]
    assert [(r.text, r.model, r.parent_call_id) for r in only.responses] == [
        ("Notes", "small", "c1"),
        ("Found", "large", None),
    ]
    assert (only.state, only.model, ledger.conversations()[0].tool_calls) == ("done", "large", 1)
    assert "> Notes" in exported(ledger, "markdown")
    assert "Notes" not in ledger.restore(guid("a")).text
    assert b"FILE" not in all_bytes(db)


def test_a_sub_agent_that_outlasts_its_turn_stays_with_it(read):
    first, second = read(*DELEGATION[:3], *said(4, "Meanwhile"), *DELEGATION[3:-1])
    assert ([r.text for r in first.responses], len(second.responses)) == (["Notes"], 1)
    assert first.tool_calls[0].result is not None


@pytest.mark.parametrize("attachments", [False, True])
def test_a_skill_is_no_prompt_and_counts_as_file_content(read, attachments):
    skill = event("skill.invoked", 2, name="pdf", content="FILE")
    injected = prompt(2, "FILE", source="skill-pdf")
    (only,) = read(prompt(1, "Go"), skill, injected, answer(3, "Ok"), store_attachments=attachments)
    assert [(s.label, s.original_text) for s in only.sections] == [
        ("skill-pdf", "FILE" if attachments else None)
    ]
    assert (only.prompt, only.responses[0].text) == ("Go", "Ok")


def test_autopilot_goes_on_in_the_same_turn_and_ends_with_its_summary(read):
    more = prompt(3, "Go on", isAutopilotContinuation=True)
    closing = event("session.task_complete", 5, summary="All done")
    (only,) = read(*said(1, "Fix"), more, call(4, "c", "task_complete"), closing)
    assert (only.state, only.responses[-1].text) == ("done", "All done")


def test_an_answer_that_nobody_typed_for_is_kept(read):
    (only,) = read(prompt(1, "FILE", source="schedule-1"), answer(2, "Checked"))
    assert (only.prompt, only.responses[0].text) == ("", "Checked")


def test_a_shell_command_is_a_turn_but_no_call_of_the_agent(read, ledger, db):
    typed = event("tool.user_requested", 2, toolCallId="c", arguments={"command": "cat a"})
    found = read(*said(1, "Hi"), typed, result(3, "c", "FILE", isUserRequested=True))
    assert [(t.prompt, t.state) for t in found] == [("Hi", "done"), ("! cat a", "done")]
    assert ledger.conversations()[0].tool_calls == 0
    assert b"FILE" not in all_bytes(db)


def test_what_is_typed_to_refuse_a_call_is_a_turn(read):
    error = {"message": "The user rejected this tool call. User feedback: No", "code": "denied"}
    found = read(
        prompt(1, "Go"), call(2, "c", "bash"), result(3, "c", None, error=error), answer(4, "OK")
    )
    assert ([turn.prompt for turn in found], found[0].tool_calls[0].denied) == (["Go", "No"], True)


def test_a_prompt_typed_mid_turn_ends_the_turn_before_it(read):
    steering = prompt(3, "Also this", delivery="steering")
    first, second = read(prompt(1, "Wait"), call(2, "c"), steering, result(4, "c"), answer(5, "Ok"))
    assert (first.state, first.tool_calls[0].result.text, second.state) == ("done", "noon", "done")


SYSTEM = """You are an agent.
<tools>
<available_skills>FILE</available_skills>
Use them well.
</tools>
<custom_instruction>FILE
</tools>
</available_skills></custom_instruction>
FILE with no tag around it"""


@pytest.mark.parametrize("attachments", [False, True])
def test_every_turn_has_the_system_prompt_without_instruction_files(read, attachments):
    system = event("system.message", 1, role="system", content=SYSTEM)
    one, two = said(1, "One"), said(2, "Two")
    found = read(one[0], system, one[1], *two, store_attachments=attachments)
    (text,) = {each.sections[0].original_text for each in found}
    assert "You are an agent." in text
    assert "Use them well." in text
    assert (text == SYSTEM, "FILE" in text) == (attachments, attachments)
    assert policy.apply(found[0], Privacy(store_attachments=attachments)) == found[0]


def test_attachments_are_read_by_their_kind(read):
    attached = [
        {"type": "blob", "data": base64.b64encode(b"Note").decode(), "mimeType": "text/plain"},
        {"type": "blob", "data": "AAAA", "mimeType": "image/png"},
        {"filePath": "/a", "text": "x", "selection": {"start": {"line": 0}, "end": {"line": 2}}},
    ]
    (only,) = read(prompt(1, "See", attachments=attached), store_attachments=True)
    assert [(a.kind, a.content, a.start_line, a.end_line) for a in only.attachments] == [
        ("text", "Note", None, None),
        ("image", "AAAA", None, None),
        ("selection", "x", 1, 3),
    ]


@pytest.mark.parametrize(
    ("written", "title"),
    [
        ("name: 2026\nuser_named: true", "2026"),
        ("\ufeffname: 'It''s: mine'\r\nuser_named: true\r\n", "It's: mine"),
        ("name: |-\n  Made\n  up\nuser_named: false", "Made up"),
        ("name: [broken", "One"),
    ],
)
def test_the_title_comes_from_the_file_beside_the_log(ledger, tmp_path, written, title):
    path = log(tmp_path, "a", start("a"), *said(1, "One"))
    write(path.with_name("workspace.yaml"), written.encode())
    assert ledger.import_files([path]).problems == []
    assert ledger.conversations()[0].title == title


def test_the_agent_host_s_titles_outrank_it_and_its_files_stay_untouched(ledger, tmp_path):
    for name in "ab":
        path = log(tmp_path / "z", name, start(name), *said(1, name))
        write(path.with_name("workspace.yaml"), b"name: Generated")
    host = host_titles(tmp_path / "host", "a", "Renamed", b="Forked: a", unknown="Elsewhere")
    before = host.read_bytes()
    report = ledger.import_files([tmp_path / "host", tmp_path / "z"])
    assert {c.title for c in ledger.conversations()} == {"Renamed", "Forked: a"}
    assert (report.files, list(host.parent.iterdir()), host.read_bytes()) == (2, [host], before)


@pytest.mark.parametrize("log_first", [True, False])
def test_exports_of_a_harness_chat_join_its_log_whatever_their_ids(ledger, tmp_path, log_first):
    asked = [(at, prompt(at, "Again")) for at in (10, 20)]
    events = log(tmp_path, "a", start("a"), *(each for _, each in asked))
    exports = [
        write(tmp_path / "reopened.json", export(*asked)),
        write(tmp_path / "forked.json", export(*asked, ids=guid)),
        write(
            tmp_path / "typed.json", export(*asked, ids=lambda n: f"request_{guid(n)}", lead=900)
        ),
    ]
    for path in [events, *exports] if log_first else [*exports, events]:
        ledger.import_files([path])
    assert [(t.turn_id, t.witnesses) for t in turns(ledger)] == [
        (each["id"], ("agent-log", "snapshot")) for _, each in asked
    ]


def test_a_chat_that_was_given_a_transcript_names_its_parent(ledger, tmp_path):
    ledger.append(turn("first", "Plan the **trip**", response="Go north"))
    parent, transcript = turns(ledger)[0], Path(ledger.transcript("s").path)
    assert "## User\n\nPlan the **trip**\n\n## Assistant\n\nGo north\n" in transcript.read_text(
        "utf-8"
    )
    asked = prompt(1, "Carry on", attachments=[{"type": "file", "path": str(transcript)}])
    ledger.import_files([log(tmp_path, "a", start("a"), asked)])
    (child,) = turns(ledger, guid("a"))
    assert ledger.page(child.replay_parent_session_id, child.replay_parent_turn_id).turns == [
        parent
    ]
    ledger.delete("s")
    assert not transcript.exists()


def test_a_worktree_s_chat_belongs_to_its_repository(ledger, tmp_path):
    shop, tree, impostor = tmp_path / "shop", tmp_path / "elsewhere", tmp_path / "impostor"
    git = ["git", "-C", shop, "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    shop.mkdir()
    for command in ("init -q", "commit -q --allow-empty -m start", "worktree add -q ../elsewhere"):
        subprocess.run([*git, *command.split()], check=True)
    write(impostor / ".git", (tree / ".git").read_bytes())
    folders = {
        "real": (tree / "src", shop / "src"),
        "removed": (tmp_path / "shop.worktrees" / "fix", shop),
        "impostor": (impostor, impostor),
        "none": (tmp_path / "COPILOT_HOME" / "chats" / "1", None),
    }
    for name, (folder, _) in folders.items():
        log(tmp_path / "logs", name, start(name, cwd=str(folder)), *said(1, name))
    ledger.import_files([tmp_path / "logs"], excluded=[str(shop)])
    assert {c.title for c in ledger.conversations()} == {"impostor", "none"}
    ledger.import_files([tmp_path / "logs"])
    assert {c.title: c.workspace for c in ledger.conversations()} == {
        name: workspace and as_stored(workspace) for name, (_, workspace) in folders.items()
    }


EVENTS = [
    *DELEGATION,
    prompt(9, "FILE", source="skill-pdf"),
    prompt(9, "Steer ghp_" + "a1" * 18, delivery="steering"),
    event("system.message", 9, content=SYSTEM),
    call(9, "c3", token="ghp_" + "b2" * 18),
    result(9, "c3"),
]


@pytest.mark.slow
@given(st.lists(st.lists(st.sampled_from(EVENTS), min_size=1, max_size=3), max_size=14))
def test_a_log_prepared_as_it_grows_gives_what_reading_it_whole_does(tmp_path_factory, batches):
    home, growing, resume, seen = tmp_path_factory.mktemp("log"), GrowingTurn(), None, {}
    ids = (guid(number) for number in range(99))
    for batch in [[start("a"), prompt(0, "Begin")], *batches]:
        found = read_file.Found(
            log(home, "a", *(e | {"id": next(ids)} for e in batch), mode="ab"), True
        )
        reading = read_file.read(found, resume, growing=True)
        resume = reading.resume
        for each in intake.pack(reading.chats[0], Privacy(), growing).turns:
            seen[each.turn_key] = (each.packed, each.revision, each.echoes)
    whole = intake.pack(read_file.read(found).chats[0], Privacy()).turns
    assert seen == {each.turn_key: (each.packed, each.revision, each.echoes) for each in whole}


def recordings():
    table = SHARED / "agents" / "samples" / "EXPECTED.tsv"
    rows = (
        csv.DictReader(table.read_text("utf-8").splitlines(), delimiter="\t")
        if table.exists()
        else ()
    )
    return [row for row in rows if not row["scenario"].startswith("gemini/")]


@needs_shared
@pytest.mark.parametrize("row", recordings(), ids=lambda row: row["scenario"])
def test_a_recording_gives_its_reference_counts(ledger, db, row):
    report = ledger.import_files([SHARED / "agents" / "samples" / row["scenario"]])
    found = ledger.conversations()
    assert [
        len(found),
        sum(c.turns - c.shared_turns for c in found),
        sum(c.superseded_turns for c in found),
        sum(c.tool_calls for c in found),
    ] == [int(row[name]) for name in ("conversations", "turns", "superseded", "tool_calls")]
    assert (report.problems, report.unknown_records) == ([], 0)
    used = [u for c in found for t in turns(ledger, c.id) if not t.shared for u in t.usage]
    has_unlogged_call = row["scenario"] in ("claude/compact", "copilot/rewind")
    assert [
        sum((u.input_tokens or 0) + (u.cache_read_tokens or 0) for u in used),
        sum(u.output_tokens or 0 for u in used),
    ] == [
        int(row["input_tokens"]) - 1000 * has_unlogged_call,
        int(row["output_tokens"]) - 50 * has_unlogged_call,
    ]
    assert all(t.state != "running" for c in found for t in turns(ledger, c.id))
    assert b"MARK" not in all_bytes(db)


@needs_shared
@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ("01-two-turns", [["One.", "Two."]]),
        ("04-edit/before 04-edit/after", [["One.", "(Two.)", "(Three.)", "Edited."]]),
        ("05-retry/before 05-retry/after", [["One.", "Two.", "(Three.)", "Three."]]),
        ("06-edit-first/before 06-edit-first/after", [["(One.)", "(Two.)", "Edited."]]),
        ("07-cancel/running 07-cancel/after", [["One.", "DO_SLOW", "DO_FAIL"]]),
        ("08-fork", [["One.", "In the fork."], ["One.", "Two."]]),
        ("12-host-fork 11-host-switch", [["Alpha.", "Alpha again."]] * 2),
    ],
)
def test_a_recording_of_the_harness_gives_its_turns(ledger, samples, expected):
    for name in samples.split():
        assert ledger.import_files([SHARED / "harness" / "samples" / name]).problems == []
    found = [prompts(ledger, about.id) for about in ledger.conversations()]
    assert json.loads(json.dumps(found).replace("DO_SAY ", "")) == expected
