"""A command loads only the modules that it uses, since loading takes longer than most work."""

import re
import sys
from pathlib import Path

import click
import pytest

from chatledger.cli import cli as root
from chatledger.sources import registry
from chatledger.sources.versions import READER_VERSIONS

CHATS = Path(__file__).parents[2] / "examples" / "chats"

READERS = r"chatledger\.sources\.(registry|read_file|agents|vscode|copilot_chat)"
WRITER = r"chatledger\.(ledger\.write|rules\.privacy\.policy|store\.db\.migration)"
SELDOM_USED = (
    r"chatledger\.(capture|export\.outline|ledger\.(mirror|programs|history\.tools)|store\.recovery)"
    r"|rich|markdown_it|psycopg|mcp|llama_index|multiprocessing"
    + "|psutil"
    * (sys.platform == "linux")
)
ONLY_FOR_THE_SIDECAR = "pygls|lsprotocol"


def loaded(cli, *arguments):
    traced = cli(*arguments, PYTHONVERBOSE="1").stderr
    modules = set(re.findall(r"^import '([\w.]+)'", traced, re.MULTILINE))
    assert "chatledger.ledger.facade" in modules
    return modules


def among(modules, *patterns):
    return sorted(name for name in modules if re.match(rf"({'|'.join(patterns)})\b", name))


@pytest.mark.parametrize("command", ["search retry", "usage", "list"])
def test_a_command_that_reads_loads_no_reader_no_writer_and_no_other_command(cli, ledger, command):
    ledger.import_files([CHATS])
    modules = loaded(cli, *command.split())
    others = r"chatledger\.cli\.(storing|removing|upkeep|remote)", "logging|asyncio"
    assert among(modules, READERS, WRITER, SELDOM_USED, ONLY_FOR_THE_SIDECAR, *others) == []


def test_a_rescan_loads_nothing_for_other_jobs(cli, ledger):
    ledger.import_files([CHATS])
    assert among(loaded(cli, "import", CHATS), SELDOM_USED, ONLY_FOR_THE_SIDECAR) == []


def test_the_sidecar_starts_without_the_readers_and_the_writer(cli):
    assert among(loaded(cli, "lsp"), READERS, WRITER, SELDOM_USED) == []


def test_every_command_is_listed_under_its_module():
    for module, names in sys.modules["chatledger.cli"]._MODULES.items():
        assert all(root.get_command(click.Context(root), name) for name in names)
        commands = sys.modules[f"chatledger.cli.{module}"].COMMANDS
        assert sorted(names) == sorted(command.name for command in commands)


def test_a_raised_version_of_a_reader_is_known_without_loading_it():
    raised = {source: version for source, version in registry.versions().items() if version > 1}
    assert raised == READER_VERSIONS
