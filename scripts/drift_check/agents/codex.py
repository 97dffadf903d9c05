"""Codex, which speaks OpenAI's Responses API."""

import base64
import json
import re
from collections.abc import Iterator
from pathlib import Path

from drift_check import scenarios
from drift_check.agent import KEY, Agent, Scenario, Setup, Terminal
from drift_check.scenarios import expect, once, script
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
from drift_check.user import StuckError, User

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
PATCH = """*** Begin Patch
*** Update File: edit.txt
@@
-MARKOLD
+MARKNEW
*** Add File: new.txt
+MARKCREATED
*** End Patch"""


def events(reply: Reply, number: int, request: Json) -> Iterator[Json]:
    items: list[Json] = []
    if reply.thought:
        summary = [{"type": "summary_text", "text": reply.thought}]
        items.append({"type": "reasoning", "id": f"rs_{number}", "summary": summary})
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        message = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
        items.append({**message, "content": content})
    if reply.call:
        namespace, _, name = reply.call.tool.rpartition(".")
        call = {"call_id": f"call_{number}", "name": name}
        if namespace:
            call["namespace"] = namespace
        if isinstance(arguments := reply.call.arguments, str):
            items.append(call | {"type": "custom_tool_call", "input": arguments})
        else:
            items.append(call | {"type": "function_call", "arguments": json.dumps(arguments)})
    usage = {
        "input_tokens": INPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
    for index, item in enumerate(items):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}}


def setup(url: str, project: Path) -> Setup:
    config = f"""model_provider = "mock"
check_for_update_on_startup = false
approval_policy = "never"
sandbox_mode = "workspace-write"
analytics.enabled = false
feedback.enabled = false
projects."{project}".trust_level = "trusted"

[model_providers.mock]
name = "Mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
"""
    return Setup({"MOCK_KEY": KEY}, {".codex/config.toml": config})


def scripts(project: Path) -> Scripts:
    """The default model has one tool, `exec`, whose JavaScript calls the tools of older models."""

    def javascript(tool: str, arguments: Json | str) -> str:
        return f"text(await tools.{tool}({json.dumps(arguments)}))"

    def shell(line: str) -> Call:
        return Call("exec", javascript("exec_command", {"cmd": line}))

    slow = javascript("exec_command", {"cmd": "sleep 2; cat notes.txt"})
    task = {"task_name": "reader", "message": scenarios.CHILD_PROMPT}
    return {
        **scenarios.shared_scripts(
            shell,
            read=lambda name: shell(f"cat {name}"),
            edits=[Call("exec", javascript("apply_patch", PATCH))],
            delegate=[
                Call("collaboration.spawn_agent", task),
                Call("collaboration.wait_agent", {}),
            ],
        ),
        "classic": script(
            "classic",
            Call("exec_command", {"cmd": "cat notes.txt"}),
            Call("apply_patch", PATCH),
            Call("exec_command", {"cmd": "ls missing.txt"}),
        ),
        "slow": script(
            "slow",
            Call("exec", f'// @exec: {{"yield_time_ms": 100}}\n{slow}'),
            Call("wait", {"cell_id": "1"}),
        ),
    }


def fork(user: User) -> None:
    session = re.search(r"session id: (\S+)", user.ask("Say hello [plain]"))
    if not session:
        raise StuckError("Codex printed no session id")
    user.ask("Go on [second]", resume=True)
    user.run("exec", "fork", session[1], "In the fork [third]")
    user.run("exec", "resume", session[1], "In the original [third]")


def image(user: User) -> None:
    (user.project / "dot.png").write_bytes(base64.b64decode(PNG))
    user.ask("What is in this picture? [plain]", "--image", "dot.png")


AGENT = Agent(
    package="@openai/codex",
    program=".bin/codex",
    api=Api("/v1/responses", "input", r'"\w+_call_output"', events),
    setup=setup,
    scripts=scripts,
    ask=lambda prompt, resume: ["exec", *(["resume", "--last"] if resume else []), prompt],
    terminal=Terminal(["--no-daemon"], ready="›", quit="/quit"),
    scenarios={
        **scenarios.SHARED,
        "files": Scenario(
            scenarios.files, expect(turns=1, tool_calls=2, replies=3), scenarios.EDITED
        ),
        "classic": Scenario(
            once("Use the old tools [classic]", "-m", "gpt-5.5"),
            expect(turns=1, tool_calls=3, replies=4),
            scenarios.EDITED,
        ),
        "slow": Scenario(
            once("Run the slow one [slow]"), expect(turns=1, tool_calls=2, replies=3), ["MARKREAD"]
        ),
        "image": Scenario(image, expect(turns=1, replies=1)),
        "subagent": Scenario(
            scenarios.subagent, expect(turns=1, tool_calls=2, replies=5), ["MARKREAD"]
        ),
        "subagent-late": Scenario(
            scenarios.in_one_chat("Say hello [plain]", "Go on [second]", "Hand it over [delegate]"),
            expect(turns=3, tool_calls=2, replies=7),
            ["MARKREAD"],
        ),
        "fork": Scenario(fork, expect(conversations=2, turns=4, replies=4)),
        "rewind": Scenario(
            scenarios.in_terminal(lambda user: user.press("Escape", "Escape", "Enter", "C-u")),
            expect(turns=2, superseded=1, replies=3),
        ),
        "compact": Scenario(scenarios.compact, expect(turns=3, replies=4)),
        "interrupt": Scenario(scenarios.interrupt("Escape"), expect(turns=4, replies=3)),
        "bang": Scenario(scenarios.bang, expect(turns=4, replies=3), ["MARKSHELL"]),
        "steer": scenarios.steer(tool_calls=1, replies=2),
    },
)
