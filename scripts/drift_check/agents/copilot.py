"""Copilot CLI, which speaks OpenAI's Chat Completions API to a provider of the user's own."""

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

FLAGS = ["--allow-all-tools"]


def events(reply: Reply, number: int, request: Json) -> Iterator[Json]:
    message: Json = {"role": "assistant", "content": reply.text}
    if reply.thought:
        message["reasoning_content"] = reply.thought
    if reply.call:
        function = {"name": reply.call.tool, "arguments": json.dumps(reply.call.arguments)}
        message["tool_calls"] = [
            {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        ]
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    head: Json = {"id": f"chatcmpl-{number}", "model": request["model"]}
    end: Json = {"index": 0, "finish_reason": "tool_calls" if reply.call else "stop"}
    if request.get("stream"):
        head["object"] = "chat.completion.chunk"
        yield head | {"choices": [{"index": 0, "delta": message}]}
        yield head | {"choices": [end | {"delta": {}}], "usage": usage}
    else:
        head["object"] = "chat.completion"
        yield head | {"choices": [end | {"message": message}], "usage": usage}


def setup(url: str, project: Path) -> Setup:
    return Setup(
        {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "mock-model",
        }
    )


def scripts(project: Path) -> Scripts:
    def on(tool: str, file: str, **arguments: str) -> Call:
        return Call(tool, {"path": str(project / file), **arguments})

    task = {"name": "reader", "description": "Read", "agent_type": "general-purpose"}
    return scenarios.shared_scripts(
        shell=lambda line: Call("bash", {"command": line, "description": "Run it"}),
        read=lambda name: on("view", name),
        edits=[
            on("edit", "edit.txt", old_str="MARKOLD", new_str="MARKNEW"),
            on("create", "new.txt", file_text="MARKCREATED\n"),
        ],
        delegate=[Call("task", task | {"prompt": scenarios.CHILD_PROMPT, "mode": "sync"})],
    )


def fork(user: User) -> None:
    user.open()
    user.type("Say hello [plain]", until="ANSWER plain")
    user.type("Go on [second]", until="ANSWER second")
    user.type("/fork", until="Forked from")
    user.type("In the fork [third]", until="ANSWER third")
    user.type("/exit", until="Forked this session")  # Leaving a fork returns to its original.
    user.type("In the original [third]", until="ANSWER third")
    user.close()


AGENT = Agent(
    package="@github/copilot",
    program=".bin/copilot",
    api=Api("/v1/chat/completions", "messages", '"role": "tool"', events, "data: [DONE]\n\n"),
    setup=setup,
    scripts=scripts,
    ask=lambda prompt, resume: ["-p", prompt, *FLAGS, *(["--continue"] if resume else [])],
    terminal=Terminal(FLAGS, ready="? help", quit="/exit", dialogs={"Do you trust": "Enter"}),
    scenarios={
        **scenarios.SHARED,
        "files": Scenario(
            scenarios.files, expect(turns=1, tool_calls=3, replies=4), scenarios.EDITED
        ),
        "mention": Scenario(scenarios.mention, expect(turns=1, replies=1)),
        "subagent": Scenario(
            scenarios.subagent, expect(turns=1, tool_calls=1, replies=4), ["MARKREAD"]
        ),
        "fork": Scenario(fork, expect(conversations=2, turns=4, replies=4)),
        # Copilot cuts a rewound turn from its log, and the turn's tokens with it.
        "rewind": Scenario(
            scenarios.command("/rewind", "Enter", "Enter", "C-u"), expect(turns=2, replies=2)
        ),
        "compact": Scenario(scenarios.compact, expect(turns=3, replies=4)),
        "interrupt": Scenario(scenarios.interrupt("C-c"), expect(turns=4, replies=3)),
        "bang": Scenario(scenarios.bang, expect(turns=4, replies=3), ["MARKSHELL"]),
        # Copilot moves the command to the background, and adds a call that reads its output.
        "steer": scenarios.steer(tool_calls=2, replies=3),
    },
)
