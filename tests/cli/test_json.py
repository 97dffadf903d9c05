"""Each command's --json output has the type that is pinned for it."""

import subprocess
import sys
from itertools import takewhile

import pytest

from chatledger import FileChange, ToolCall
from tests.chats import request, session, turn, write
from tests.cli.outputs import OUTPUTS, assert_fits

CODE = "def backoff(attempt, ceiling):\n    return min(ceiling, 2**attempt)\n"

# The arguments of each command, in the order in which they run.
RUNS = {
    "audit sources": "chat.json",
    "import": "chat.json",
    "list": "",
    "show": "s",
    "search": "retry",
    "usage": "",
    "blame": "retry.py",
    "audit commands": "",
    "audit secrets": "",
    "map-folder": ". /new",
    "pin": "s",
    "rename": "s Retries",
    "limits": "--max-turns 10",
    "prune": "",
    "seal": "",
    "verify": "",
    "backup": "backup.db",
    "reset": "--yes",
    "status": "",
    "delete": "s --yes",
    "purge": "--all --yes",
    "audit removals": "",
}


def test_every_output_is_tried():
    """tests/mirror/test_json.py tries the commands that need a server."""
    assert {name for name in OUTPUTS if not name.startswith("remote ")} == {*RUNS, "watch"}


@pytest.mark.slow
def test_each_command_prints_its_pinned_type(ledger, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "chat.json", session(request("one")))
    write(tmp_path / "retry.py", CODE.encode())
    change = FileChange(file="retry.py", diff="".join(f"+{line}" for line in CODE.splitlines(True)))
    calls = (
        ToolCall(name="edit", action="edit", changes=(change,)),
        ToolCall(name="bash", action="run", subject="pytest"),
    )
    prompt = "Add a retry, with the token ghp_" + "q7Rw2Zk9" * 5
    ledger.append(turn("t", prompt, tool_calls=calls), workspace=tmp_path.as_posix())
    ledger.close()
    for name, arguments in RUNS.items():
        assert_fits(name, cli(*name.split(), *arguments.split(), "--json").stdout)


def test_watch_prints_its_pinned_type(tmp_path):
    chat = write(tmp_path / "chat.json", session(request("one")))
    command = [sys.executable, "-m", "chatledger", "watch", chat, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watching:
        printed = "".join(takewhile(lambda line: line != "}\n", watching.stdout))
        watching.kill()
    assert_fits("watch", printed + "}")
