"""What a shell user expects of any command."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from chatledger.cli import cli as root
from tests.cli.terminal import on_a_terminal
from tests.commands import COMMANDS

CHATS = Path(__file__).parents[2] / "examples" / "chats"
PROGRAM = [sys.executable, "-m", "chatledger"]


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_has_examples_that_the_command_accepts(name):
    command = COMMANDS[name]
    _, _, examples = command.get_help(click.Context(command)).partition("Examples:\n")
    assert examples
    for line in examples.splitlines():
        words = shlex.split(line.partition(" | ")[0])
        assert words[: len(name.split())] == name.split()
        found, words = root, words[1:]
        while isinstance(found, click.Group):
            found, words = found.commands[words[0]], words[1:]
        found.make_context(name, words)


def test_every_command_that_reports_takes_json():
    without = {
        name.removeprefix("chatledger ")
        for name, command in COMMANDS.items()
        if not isinstance(command, click.Group)
        and not any("--json" in option.opts for option in command.params)
    }
    assert without == {"lsp", "mcp", "export", "remote schema"}


def test_with_json_the_output_is_one_document(cli, tmp_path):
    def data(*arguments):
        return json.loads(cli(*arguments, "--json").stdout)

    turns = data("import", CHATS)["newTurns"]
    chat = data("list")[0]["id"]
    assert data("pin", chat)["pinned"] is True
    assert data("rename", chat, "Kept")["title"] == "Kept"
    assert data("backup", tmp_path / "copy.db")["turns"] == turns
    assert data("remote", "disconnect") == {"erasedTurns": None}


def test_a_progress_bar_shows_on_a_terminal_only(cli):
    assert "100%" in on_a_terminal("import", CHATS)
    assert cli("import", CHATS).stderr == ""


def test_no_color_turns_styles_off(cli):
    cli("import", CHATS)
    assert "\x1b[1m" in on_a_terminal("search", "retry")
    plain = on_a_terminal("search", "retry", NO_COLOR="1")
    assert "retry" in plain
    assert "\x1b" not in plain


@pytest.mark.parametrize("command", ["list", "export --all", "search retry --json", "--help"])
def test_a_closed_pipe_ends_it_quietly(cli, command):
    cli("import", CHATS)
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PROGRAM, *command.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("sear", "search"), ("remote pu", "push"), ("export --format m", "markdown")],
)
def test_bash_completes_commands_and_values(typed, offered):
    script = f"""
        eval "$(_CHATLEDGER_COMPLETE=bash_source chatledger)"
        COMP_WORDS=(chatledger {typed}) COMP_CWORD={len(typed.split())}
        _chatledger_completion chatledger
        echo "${{COMPREPLY[@]}}"
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    said = subprocess.check_output(
        ["bash", "-c", script], env=os.environ | {"PATH": path}, text=True
    )
    assert said.split() == [offered]
