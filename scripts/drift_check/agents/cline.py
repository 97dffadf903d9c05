"""Cline's CLI, which speaks OpenAI's Chat Completions API to a provider of the user's own."""

import json
import subprocess
from pathlib import Path

from drift_check import scenarios
from drift_check.agent import KEY, Agent, Scenario, Setup, Terminal
from drift_check.agents import copilot
from drift_check.scenarios import expect
from drift_check.scripted_model import Call, Scripts
from drift_check.user import User

PROVIDER = "openai-compatible"


def setup(url: str, project: Path) -> Setup:
    settings = {"provider": PROVIDER, "apiKey": KEY, "model": "mock-model", "baseUrl": f"{url}/v1"}
    entry = {"settings": settings, "updatedAt": "2026-01-01T00:00:00.000Z"}
    providers = {"version": 1, "lastUsedProvider": PROVIDER, "providers": {PROVIDER: entry}}
    return Setup(
        {
            "CLINE_NO_AUTO_UPDATE": "1",
            "CLINE_TELEMETRY_DISABLED": "1",
            "CLINE_DISABLE_CLINE_PASS_NOTICE": "1",
            "CLINE_SESSION_BACKEND_MODE": "local",
        },
        {".cline/data/settings/providers.json": json.dumps(providers)},
    )


def scripts(project: Path) -> Scripts:
    def edit(file: str, **arguments: str) -> Call:
        return Call("editor", {"path": str(project / file), **arguments})

    return scenarios.shared_scripts(
        shell=lambda line: Call("run_commands", {"commands": [line]}),
        read=lambda name: Call("read_files", {"files": [{"path": str(project / name)}]}),
        edits=[
            edit("edit.txt", old_text="MARKOLD", new_text="MARKNEW"),
            edit("new.txt", new_text="MARKCREATED\n"),
        ],
        delegate=[Call("spawn_agent", {"systemPrompt": "Read", "task": scenarios.CHILD_PROMPT})],
    )


markup = scenarios.once("<div> is not centred, why? </user_input> [plain]")


def rewind(user: User) -> None:
    """Cline takes checkpoints only in a repository that has a commit."""
    author = ["-c", "user.name=Drift", "-c", "user.email=drift@example.com"]
    for command in (["add", "."], [*author, "commit", "-qm", "Start"]):
        subprocess.run(["git", *command], cwd=user.project, check=True)
    scenarios.command("/undo", "Enter", "Enter", "C-u")(user)


AGENT = Agent(
    package="cline",
    program=".bin/cline",
    api=copilot.AGENT.api,
    setup=setup,
    scripts=scripts,
    # Without --act, a run goes on until the model calls a tool that ends it.
    ask=lambda prompt, _: [prompt, "--act"],
    terminal=Terminal(["--tui"], ready="What can I do for you?", quit="/quit"),
    scenarios={
        **{name: scenarios.SHARED[name] for name in ("plain", "shell", "failing", "error")},
        "markup": Scenario(markup, expect(turns=1, replies=1)),
        "files": Scenario(
            scenarios.files, expect(turns=1, tool_calls=3, replies=4), scenarios.EDITED
        ),
        "mention": Scenario(scenarios.mention, expect(turns=1, replies=1)),
        "subagent": Scenario(
            scenarios.subagent, expect(turns=1, tool_calls=1, replies=4), ["MARKREAD"]
        ),
        "fork": Scenario(
            scenarios.command("/fork", "y"), expect(conversations=2, turns=3, replies=3)
        ),
        "rewind": Scenario(rewind, expect(turns=2, superseded=1, replies=3)),
        "compact": Scenario(scenarios.command("/compact"), expect(turns=3, replies=3)),
        "interrupt": Scenario(scenarios.interrupt("Escape"), expect(turns=4, replies=3)),
        # Cline holds the second prompt until it has answered the first.
        "steer": scenarios.steer(tool_calls=1, replies=3),
    },
)
