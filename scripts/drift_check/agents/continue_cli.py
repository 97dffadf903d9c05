"""Continue's CLI, which speaks OpenAI's Chat Completions API to a provider of the user's own."""

import json
from pathlib import Path

from drift_check import scenarios
from drift_check.agent import KEY, Agent, Scenario, Setup, Terminal
from drift_check.agents import copilot
from drift_check.scenarios import expect
from drift_check.scripted_model import Call, Scripts
from drift_check.user import User

FLAGS = ["--config", "../.continue/config.yaml", "--auto"]


def setup(url: str, project: Path) -> Setup:
    model = {"name": "Mock", "provider": "openai", "model": "mock-model"}
    model |= {"apiBase": f"{url}/v1", "apiKey": KEY}
    config = {"name": "Drift", "version": "1.0.0", "schema": "v1", "models": [model]}
    return Setup(
        {"CONTINUE_METRICS_ENABLED": "0", "CONTINUE_CLI_AUTO_UPDATED": "1"},
        {".continue/config.yaml": json.dumps(config)},
    )


def scripts(project: Path) -> Scripts:
    def read(name: str) -> Call:
        return Call("Read", {"filepath": str(project / name)})

    change = {"old_string": "MARKOLD", "new_string": "MARKNEW"}
    return scenarios.shared_scripts(
        shell=lambda line: Call("Bash", {"command": line}),
        read=read,
        edits=[
            read("edit.txt"),  # Continue edits only a file that it has read.
            Call("Edit", {"file_path": str(project / "edit.txt"), **change}),
            Call("Write", {"filepath": str(project / "new.txt"), "content": "MARKCREATED\n"}),
        ],
        delegate=[],
    )


def fork(user: User) -> None:
    user.ask("Say hello [plain]")
    [original] = user.project.parent.glob(".continue/sessions/*-*.json")
    user.ask("Go on [second]", resume=True)
    user.ask("In the fork [third]", "--fork", original.stem)


AGENT = Agent(
    package="@continuedev/cli",
    program=".bin/cn",
    api=copilot.AGENT.api,
    setup=setup,
    scripts=scripts,
    ask=lambda prompt, resume: [*FLAGS, *(["--resume"] if resume else []), "-p", prompt],
    terminal=Terminal(FLAGS, ready="Ask anything", quit="/exit"),
    scenarios={
        # Continue saves no chat whose only prompt failed.
        **{name: each for name, each in scenarios.SHARED.items() if name != "error"},
        "files": Scenario(
            scenarios.files, expect(turns=1, tool_calls=4, replies=5), scenarios.EDITED
        ),
        "fork": Scenario(fork, expect(conversations=2, turns=3, replies=3)),
        # Continue replaces the turns before a compaction with their summary.
        "compact": Scenario(scenarios.compact, expect(turns=1, replies=1)),
        "interrupt": Scenario(scenarios.interrupt("Escape"), expect(turns=4, replies=3)),
        "bang": Scenario(scenarios.bang, expect(turns=4, replies=3), ["MARKSHELL"]),
    },
)
