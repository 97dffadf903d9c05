"""Claude Code, which speaks Anthropic's Messages API."""

import json
import platform
from collections.abc import Iterator
from pathlib import Path

from drift_check import scenarios
from drift_check.agent import KEY, Agent, Scenario, Setup, Terminal
from drift_check.scenarios import expect
from drift_check.scripted_model import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Api,
    Call,
    Json,
    Reply,
    Scripts,
)
from drift_check.user import User

FLAGS = ["--permission-mode", "acceptEdits", "--allowedTools=Bash,Agent"]
PROCESSOR = "arm64" if platform.machine() == "aarch64" else "x64"


def events(reply: Reply, number: int, request: Json) -> Iterator[Json]:
    blocks: list[tuple[Json, Json]] = []
    if reply.thought:
        start: Json = {"type": "thinking", "thinking": "", "signature": "mock"}
        blocks.append((start, {"type": "thinking_delta", "thinking": reply.thought}))
    if reply.text:
        blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}))
    if reply.call:
        start = {"type": "tool_use", "id": f"toolu_{number}", "name": reply.call.tool, "input": {}}
        arguments = json.dumps(reply.call.arguments)
        blocks.append((start, {"type": "input_json_delta", "partial_json": arguments}))
    message = {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [],
        "usage": {
            "input_tokens": INPUT_TOKENS - CACHED_TOKENS,
            "cache_read_input_tokens": CACHED_TOKENS,
            "output_tokens": 1,
        },
    }
    yield {"type": "message_start", "message": message}
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": "tool_use" if reply.call else "end_turn"}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


def setup(url: str, project: Path) -> Setup:
    return Setup(
        {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_AUTH_TOKEN": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
    )


def scripts(project: Path) -> Scripts:
    def on(tool: str, file: str, **arguments: str) -> Call:
        return Call(tool, {"file_path": str(project / file), **arguments})

    return scenarios.shared_scripts(
        shell=lambda line: Call("Bash", {"command": line}),
        read=lambda name: on("Read", name),
        edits=[
            on("Read", "edit.txt"),
            on("Edit", "edit.txt", old_string="MARKOLD", new_string="MARKNEW"),
            on("Write", "new.txt", content="MARKCREATED\n"),
        ],
        delegate=[Call("Agent", {"description": "Read", "prompt": scenarios.CHILD_PROMPT})],
    )


def fork(user: User) -> None:
    session = "11111111-1111-4111-8111-111111111111"
    user.ask("Say hello [plain]", "--session-id", session)
    user.ask("Go on [second]", "--resume", session)
    user.ask("In the fork [third]", "--resume", session, "--fork-session")
    user.ask("In the original [third]", "--resume", session)


AGENT = Agent(
    package="@anthropic-ai/claude-code",
    # The package's own command works only after its install script, which is not run.
    program=f"@anthropic-ai/claude-code-linux-{PROCESSOR}/claude",
    api=Api("/v1/messages", "messages", '"tool_result"', events),
    setup=setup,
    scripts=scripts,
    ask=lambda prompt, resume: ["-p", prompt, *FLAGS, *(["--continue"] if resume else [])],
    terminal=Terminal(
        FLAGS,
        ready="accept edits",
        quit="/exit",
        dialogs={
            "Choose the text style": "Enter",
            "Press Enter to continue": "Enter",
            "❯ No, exit": "Down",
            "trust this folder": "Enter",
        },
    ),
    scenarios={
        **scenarios.SHARED,
        "files": Scenario(
            scenarios.files, expect(turns=1, tool_calls=4, replies=5), scenarios.EDITED
        ),
        "mention": Scenario(scenarios.mention, expect(turns=1, replies=1), ["MARKREAD"]),
        # The sub-agent runs in the background, so the model answers again when it reports.
        "subagent": Scenario(
            scenarios.subagent, expect(turns=1, tool_calls=1, replies=5), ["MARKREAD"]
        ),
        "fork": Scenario(fork, expect(conversations=2, turns=4, replies=4)),
        "rewind": Scenario(
            scenarios.command("/rewind", "Up", "Enter", "Enter", "C-u"),
            expect(turns=2, superseded=1, replies=3),
        ),
        # The /compact command is a turn, and the log has no usage for the summary's reply.
        "compact": Scenario(scenarios.compact, expect(turns=4, replies=3)),
        # Escape before an answer takes the prompt back.
        "interrupt": Scenario(
            scenarios.interrupt("Escape"), expect(turns=3, superseded=1, replies=3)
        ),
        # Claude Code asks the model about the output of a ! command.
        "bang": Scenario(scenarios.bang, expect(turns=4, replies=4), ["MARKSHELL"]),
        "steer": scenarios.steer(tool_calls=1, replies=2),
    },
)
