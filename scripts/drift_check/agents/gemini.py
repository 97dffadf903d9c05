"""Gemini CLI, which speaks the Gemini API."""

import json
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

FLAGS = ["--skip-trust", "--yolo", "-m", "gemini-2.5-pro"]
SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    # With a pseudo-terminal, the log of a busy machine has lacked the output of a quick command.
    "tools": {"shell": {"enableInteractiveShell": False}},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}


def events(reply: Reply, number: int, request: Json) -> Iterator[Json]:
    parts: list[Json] = [{"text": reply.thought, "thought": True}] if reply.thought else []
    if reply.text:
        parts.append({"text": reply.text})
    if reply.call:
        parts.append({"functionCall": {"name": reply.call.tool, "args": reply.call.arguments}})
    yield {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS,
            "cachedContentTokenCount": CACHED_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def setup(url: str, project: Path) -> Setup:
    return Setup(
        {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY},
        {".gemini/settings.json": json.dumps(SETTINGS)},
    )


def scripts(project: Path) -> Scripts:
    def on(tool: str, file: str, **arguments: str) -> Call:
        return Call(tool, {"file_path": file, **arguments})

    shared = scenarios.shared_scripts(
        shell=lambda line: Call("run_shell_command", {"command": line}),
        read=lambda name: on("read_file", name),
        edits=[
            on("replace", "edit.txt", old_string="MARKOLD", new_string="MARKNEW", instruction="Do"),
            on("write_file", "new.txt", content="MARKCREATED\n"),
        ],
        delegate=[
            Call("invoke_agent", {"agent_name": "generalist", "prompt": scenarios.CHILD_PROMPT})
        ],
    )
    # A sub-agent gives its answer by calling a tool.
    done = Call("complete_task", {"result": {"response": "ANSWER child."}})
    # A text that repeats itself would be stopped as a loop.
    long = Reply(" ".join(map(str, range(3000))) + "\n\nANSWER long.")
    return {**shared, "child": [shared["child"][0], Reply(call=done)], "long": [long]}


def compress(user: User) -> None:
    """Gemini CLI keeps the last third of a chat, and refuses a summary that saves no tokens."""
    user.open()
    user.type("Say a lot [long]", until="ANSWER long")
    user.type("Show the file [shell]", until="ANSWER shell")
    user.type("Go on [second]", until="ANSWER second")
    user.type("/compress", until="compressed from")
    user.type("Once more [third]", until="ANSWER third")
    user.close()


def fork(user: User) -> None:
    user.ask("Say hello [plain]")
    [original] = user.project.parent.glob(".gemini/tmp/*/chats/session-*")
    user.ask("Go on [second]", "--session-file", str(original))


@scenarios.in_terminal
def checkpoint(user: User) -> None:
    user.type("/chat save mine", until="saved with tag")
    user.type("/chat resume mine")
    user.settle()


@scenarios.in_terminal
def bang(user: User) -> None:
    user.press("!")
    user.type("cat shown.txt", until="MARKSHELL")
    user.press("Escape")


AGENT = Agent(
    package="@google/gemini-cli",
    program=".bin/gemini",
    api=Api(
        "/v1beta/models/.*:(streamG|g)enerateContent", "contents", '"functionResponse"', events
    ),
    setup=setup,
    scripts=scripts,
    ask=lambda prompt, resume: ["-p", prompt, *FLAGS, *(["--resume", "latest"] if resume else [])],
    terminal=Terminal(FLAGS, ready="Type your message", quit="/quit"),
    scenarios={
        **{name: each for name, each in scenarios.SHARED.items() if name != "rename"},
        # Gemini CLI takes a prompt that failed, or was interrupted, out of the chat.
        "error": Scenario(
            scenarios.in_one_chat("Say hello [plain]", "Fail now [error]", "Go on [second]"),
            expect(turns=2, superseded=1, replies=2),
        ),
        "files": Scenario(
            scenarios.files, expect(turns=1, tool_calls=3, replies=4), scenarios.EDITED
        ),
        "mention": Scenario(scenarios.mention, expect(turns=1, replies=1), ["MARKREAD"]),
        "subagent": Scenario(
            scenarios.subagent, expect(turns=1, tool_calls=1, replies=4), ["MARKREAD"]
        ),
        "fork": Scenario(fork, expect(turns=2, replies=2)),
        "rewind": Scenario(
            scenarios.command("/rewind", "Up", "Enter", "Enter", "C-u"),
            expect(turns=2, superseded=1, replies=3),
        ),
        "compact": Scenario(compress, expect(turns=4, tool_calls=1, replies=5), ["MARKSHELL"]),
        "checkpoint": Scenario(checkpoint, expect(turns=3, replies=3)),
        "interrupt": Scenario(
            scenarios.interrupt("Escape"), expect(turns=3, superseded=1, replies=3)
        ),
        "bang": Scenario(bang, expect(turns=4, replies=3), ["MARKSHELL"]),
        "steer": scenarios.steer(tool_calls=1, replies=3),
    },
)
