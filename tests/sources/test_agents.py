import codecs
import io
import json
from pathlib import Path

import pytest

from chatledger.sources import discovery
from chatledger.sources.agents import claude_code as claude_format
from chatledger.sources.result import Reading
from chatledger.sources.source import OpenFile
from tests.chats import exported, lines, prompts, turns, write
from tests.witnesses import claude, codex, event, exchange, transcript


def said(name, at, follows, *blocks):
    return claude(name, at, list(blocks), follows, "assistant")


def text(words):
    return {"type": "text", "text": words}


CLAUDE = [
    claude("p1", 1, [text("<ide_selection>FILE</ide_selection>"), text("Look it up")]),
    said(
        "a1", 2, "p1", {"type": "tool_use", "id": "c", "name": "WebSearch", "input": {"query": "q"}}
    ),
    claude("r1", 3, [{"type": "tool_result", "tool_use_id": "c", "content": "Found"}], "a1"),
    claude("s1", 3, "FILE for a subagent", isSidechain=True),
    said("a2", 4, "r1", text("Done")),
    claude("p2", 5, "<command-name>/review</command-name><command-args>it</command-args>", "a2"),
    claude("o2", 5, "<local-command-stdout>FILE</local-command-stdout>", "p2"),
    claude("p3", 6, "Rewound", "a2"),
    claude("i3", 7, [text("[Request interrupted by user]")], "p3"),
]


def test_claude_code(ledger, tmp_path):
    ledger.import_files([write(tmp_path / "a.jsonl", lines(*CLAUDE))])
    assert prompts(ledger) == ["Look it up", "(/review it)", "Rewound"]
    first, _, last = turns(ledger)
    assert (first.tool_calls[0].result.text, first.state, last.state) == (
        "Found",
        "done",
        "cancelled",
    )
    assert "FILE" not in exported(ledger)


@pytest.mark.parametrize("between", [b"", b"\r", b"\0\0", codecs.BOM_UTF8])
@pytest.mark.parametrize("torn", [b"", b'{"type":"user","mess'])
def test_records_without_a_line_break_between_them_are_named_and_read(
    ledger, tmp_path, between, torn
):
    records = lines(*CLAUDE).splitlines()
    records[5] = torn + records[5]
    report = ledger.import_files([write(tmp_path / "a.jsonl", between.join(records) + b"\n")])
    assert [(p.line, "all were read" in p.message) for p in report.problems] == [(1, not torn)]
    assert prompts(ledger) == ["Look it up", "(/review it)", "Rewound"]
    assert [response.text for response in turns(ledger)[0].responses] == ["Done"]


def test_a_log_read_as_it_grows_gives_what_reading_it_whole_does():
    def read(count, resume=None):
        reading, stream = Reading("f", growing=True), io.BytesIO(lines(*CLAUDE[:count]))
        claude_format.SOURCE.read(
            OpenFile(claude_format.SOURCE, Path("f"), stream, resume), reading
        )
        return reading

    seen, resume = {}, None
    for count in range(1, len(CLAUDE) + 1):
        reading = read(count, resume)
        seen |= {o.turn_key: o for o in reading.chats[0].observations}
        resume = reading.resume
    assert reading.resumed
    assert seen == {o.turn_key: o for o in read(len(CLAUDE)).chats[0].observations}


@pytest.mark.parametrize("copies", [["item", "event"], ["event", "item"], ["item"], ["event"]])
def test_codex_writes_a_prompt_once_or_twice(ledger, tmp_path, copies):
    def item(at, role, words):
        return codex("response_item", at, type="message", role=role, content=[{"text": words}])

    records = [
        codex("session_meta", 0, id="s", cwd="/w"),
        item(0, "user", "# AGENTS.md instructions\nFILE"),
    ]
    for at, prompt in enumerate(
        ["Again", "# Context from my IDE:\nFILE\n## My request for Codex:\nAgain"], 1
    ):
        both = {
            "item": item(at, "user", prompt),
            "event": codex("event_msg", at, type="user_message", message=prompt),
        }
        records += [
            *(both[copy] for copy in copies),
            codex("turn_context", at, model="m", user_instructions="FILE"),
            codex(
                "response_item",
                at,
                type="custom_tool_call",
                call_id="c",
                name="apply_patch",
                input="FILE",
            ),
            item(at, "assistant", "Done"),
        ]
    ledger.import_files([write(tmp_path / "a.jsonl", lines(*records))])
    assert [(t.prompt, t.model, len(t.tool_calls)) for t in turns(ledger)] == [
        ("Again", "m", 1)
    ] * 2
    assert "FILE" not in exported(ledger)


def test_a_subagent_s_prompt_in_a_transcript_is_no_turn(ledger, tmp_path):
    call = {
        "toolCallId": "c",
        "name": "runSubagent",
        "arguments": json.dumps({"prompt": "Read\nFILE"}),
    }
    more = [
        event("assistant.message", 2, toolRequests=[call]),
        *exchange(3, "Read\nFILE", "Read it"),
    ]
    ledger.import_files(
        [write(tmp_path / "t.jsonl", transcript((1, "Hi", "Hello")) + lines(*more))]
    )
    assert prompts(ledger) == ["Hi"]


@pytest.mark.parametrize(
    ("platform", "settings"),
    [("linux", ".config"), ("darwin", "Library/Application Support"), ("win32", "AppData/Roaming")],
)
def test_every_flavour_and_agent_is_found(tmp_path, platform, settings):
    folders = [
        ".vscode-server/data/User/workspaceStorage",
        f"{settings}/Code/User/workspaceStorage",
        f"{settings}/Code - Insiders/User/globalStorage/emptyWindowChatSessions",
        f"{settings}/VSCodium/User/workspaceStorage",
        ".copilot/session-state",
        ".claude/projects",
        "elsewhere/sessions",
    ]
    for folder in [*folders, f"{settings}/Other/User"]:
        (tmp_path / folder).mkdir(parents=True)
    found = discovery.discover(tmp_path, {"CODEX_HOME": str(tmp_path / "elsewhere")}, platform)
    assert sorted(place.path for place in found) == sorted(
        str(tmp_path / folder) for folder in folders
    )
