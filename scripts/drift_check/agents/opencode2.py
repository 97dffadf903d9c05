"""OpenCode 2, which has a package, tools and tables of its own."""

from dataclasses import replace
from pathlib import Path

from drift_check import scenarios
from drift_check.agent import Terminal
from drift_check.agents import claude, opencode
from drift_check.scripted_model import Call, Scripts


def scripts(project: Path) -> Scripts:
    def on(tool: str, file: str, **arguments: str) -> Call:
        return Call(tool, {"path": str(project / file), **arguments})

    task = {"description": "Read", "agent": "general", "prompt": scenarios.CHILD_PROMPT}
    return scenarios.shared_scripts(
        shell=lambda line: Call("shell", {"command": line}),
        read=lambda name: on("read", name),
        edits=[
            on("edit", "edit.txt", oldString="MARKOLD", newString="MARKNEW"),
            on("write", "new.txt", content="MARKCREATED\n"),
        ],
        delegate=[Call("subagent", task)],
    )


AGENT = replace(
    opencode.AGENT,
    package="@opencode/cli",
    program=f"@opencode/cli-linux-{claude.PROCESSOR}/bin/opencode",
    scripts=scripts,
    ask=lambda prompt, resume: [*opencode.AGENT.ask(prompt, resume), "--standalone"],
    terminal=Terminal(["--standalone"], ready="ctrl+p", quit="/exit"),
)
