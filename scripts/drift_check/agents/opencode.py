"""OpenCode, which speaks OpenAI's Chat Completions API to a provider of the user's own."""

import json
from pathlib import Path

from drift_check import scenarios
from drift_check.agent import KEY, Agent, Scenario, Setup, Terminal
from drift_check.agents import claude, copilot
from drift_check.scenarios import expect, once
from drift_check.scripted_model import Call, Scripts
from drift_check.user import User

TURNED_OFF = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE"]


def setup(url: str, project: Path) -> Setup:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {"mock-model": {}},
    }
    config = {"model": "mock/mock-model", "enabled_providers": ["mock"]}
    return Setup(
        {f"OPENCODE_DISABLE_{name}": "1" for name in TURNED_OFF},
        {".config/opencode/opencode.json": json.dumps(config | {"provider": {"mock": provider}})},
    )


def scripts(project: Path) -> Scripts:
    def on(tool: str, file: str, **arguments: str) -> Call:
        return Call(tool, {"filePath": str(project / file), **arguments})

    task = {"description": "Read", "subagent_type": "general", "prompt": scenarios.CHILD_PROMPT}
    return scenarios.shared_scripts(
        shell=lambda line: Call("bash", {"command": line, "description": "Run it"}),
        read=lambda name: on("read", name),
        edits=[
            on("edit", "edit.txt", oldString="MARKOLD", newString="MARKNEW"),
            on("write", "new.txt", content="MARKCREATED\n"),
        ],
        delegate=[Call("task", task)],
    )


def fork(user: User) -> None:
    user.ask("Say hello [plain]")
    user.ask("Go on [second]", resume=True)
    user.ask("In the fork [third]", "--fork", resume=True)


def undo(user: User) -> None:
    """OpenCode keeps an undone turn until the next prompt, and then erases it."""
    user.open()
    user.type("Say hello [plain]", until="ANSWER plain")
    user.type("Go on [second]", until="ANSWER second")
    user.type("/undo", until="reverted")
    user.press("C-c")  # The undone prompt is back in the box.
    user.close()


@scenarios.in_terminal
def rename(user: User) -> None:
    user.press("C-r", "C-u")
    user.type("My own title")
    user.settle()


AGENT = Agent(
    package="opencode-ai",
    # The package's own command works only after its install script, which is not run.
    program=f"opencode-linux-{claude.PROCESSOR}/bin/opencode",
    api=copilot.AGENT.api,
    setup=setup,
    scripts=scripts,
    ask=lambda prompt, resume: ["run", prompt, *(["--continue"] if resume else [])],
    terminal=Terminal([], ready="ctrl+p", quit="/exit"),
    scenarios={
        **scenarios.SHARED,
        "files": Scenario(
            scenarios.files, expect(turns=1, tool_calls=3, replies=4), scenarios.EDITED
        ),
        "mention": Scenario(
            once("Explain it [plain]", "--file", "notes.txt"),
            expect(turns=1, replies=1),
            ["MARKREAD"],
        ),
        "subagent": Scenario(
            scenarios.subagent, expect(turns=1, tool_calls=1, replies=4), ["MARKREAD"]
        ),
        "fork": Scenario(fork, expect(conversations=2, turns=3, replies=3)),
        "rewind": Scenario(scenarios.command("/undo", "C-c"), expect(turns=2, replies=2)),
        "undo": Scenario(undo, expect(turns=1, superseded=1, replies=2)),
        "rename": Scenario(rename, expect(turns=3, replies=3)),
        "compact": Scenario(scenarios.compact, expect(turns=3, replies=4)),
        "bang": Scenario(scenarios.bang, expect(turns=4, replies=3), ["MARKSHELL"]),
        "steer": scenarios.steer(tool_calls=1, replies=2),
    },
)
