"""The --json output of each `remote` command has the type that is pinned for it."""

from tests.chats import turn
from tests.cli.outputs import OUTPUTS, assert_fits


def test_each_command_prints_its_pinned_type(ledger, url, cli):
    ledger.append(turn("t"), trust="trusted")
    runs = {
        "remote connect": [url, "--yes", "--earlier"],
        "remote push": [],
        "remote status": [],
        "remote restore": [url],
        "remote disconnect": ["--erase"],
    }
    assert set(runs) == {name for name in OUTPUTS if name.startswith("remote ")}
    for name, arguments in runs.items():
        assert_fits(name, cli(*name.split(), *arguments, "--json").stdout)
