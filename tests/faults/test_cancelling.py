"""Long work shows its progress, and a cancellation stops it even inside one SQL statement."""

import shutil
from itertools import count
from pathlib import Path

import pytest

from chatledger.ledger import LedgerService, recovery
from chatledger.model import progress
from chatledger.model.upkeep import LimitChange
from chatledger.store import checkpoints, schema
from chatledger.store.db import connection
from tests.chats import session, turn, write
from tests.cli.terminal import on_a_terminal
from tests.editor.waiting import until
from tests.faults.ledgers import dump, execute, stalled
from tests.wire import frame

FORMAT_4 = Path(__file__).parents[1] / "formats" / "4" / "agents"
LOADS_A_MODULE = b"""
import time
from chatledger import cli

@cli.cli.command()
def work():
    import interrupted
    for _ in range(3000):
        time.sleep(0.01)

cli.main()
"""

# The command, the same as a request, a table that it reads, its progress, and what it leaves.
WORK = [
    ("export --all -o out/all.json", {"path": "out/all.json"}, "parts", "Exporting", "No file was"),
    ("export --all -o out", {"path": "out"}, "parts", "Exporting, 0 of 6 turns", "No file was"),
    ("verify", {}, "parts", "Verifying: the references", "Nothing was changed"),
    ("prune", {}, "parts", "Pruning", "all others are whole"),
    ("import in.json", {"paths": ["in.json"]}, "imported_files", "Importing", "import again"),
]
each_command = pytest.mark.parametrize(("command", "params", "table", "shown", "state"), WORK)


@pytest.fixture
def out(db, tmp_path, monkeypatch):
    """An empty folder, beside a ledger that is past its limit."""
    with LedgerService(db) as ledger:
        for number in range(6):
            ledger.append(turn(str(number), session_id=str(number % 2), response="Yes"))
        ledger.upkeep.set_limits(LimitChange(max_turns=1, approved=True))
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "in.json", session())
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def format_4(db, monkeypatch):
    shutil.copytree(FORMAT_4, db.parent)
    monkeypatch.chdir(db.parent)


@pytest.fixture
def checking_often(monkeypatch):
    monkeypatch.setattr(connection, "_STEPS_BETWEEN_CHECKS", 20)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_UPDATES", 0)


def reports(sidecar):
    return [n["params"]["value"] for n in sidecar.notifications if n["method"] == "$/progress"]


def cancel(sidecar, verb, params, shown):
    """Cancels a request once its progress shows that text, and returns the error's message."""
    running = sidecar.send(f"chatledger/{verb}", params | {"workDoneToken": "w"})
    until(lambda: any(shown in each.get("message", "") for each in reports(sidecar)), shown)
    sidecar.write(frame({"jsonrpc": "2.0", "method": "$/cancelRequest", "params": {"id": running}}))
    error = sidecar.reply()["error"]
    assert (error["code"], error["data"]["code"]) == (-32800, "cancelled")
    assert [reports(sidecar)[at]["kind"] for at in (0, -1)] == ["begin", "end"]
    return error["data"]["message"]


def is_cancelled_at(number, work):
    """Runs the work, and cancels it at that update of its progress."""
    updates = count(1)
    observer = progress.Observer(lambda *_: next(updates) == number and observer.cancel())
    try:
        with observer:
            work()
    except progress.Cancelled:
        return True
    return False


def state_of(db):
    """The format, and the copies that were saved."""
    return execute(db, "PRAGMA user_version")[0][0], len(list(db.parent.rglob("copy-*")))


@pytest.mark.slow
@each_command
def test_ctrl_c_stops_a_command_and_says_how_things_stand(
    db, out, command, params, table, shown, state
):
    with stalled(db, table):
        screen = on_a_terminal(*command.split(), interrupt_at=shown, status=130)
    last_line = screen.rpartition("\r")[2]
    assert last_line.startswith("Cancelled. ")
    assert state in last_line
    assert (list(out.iterdir()), recovery.verify(db).findings) == ([], [])
    assert "100%" in on_a_terminal(*command.split())


@pytest.mark.parametrize(
    "place",
    [
        "exec('press()')",
        "class Finalised: __del__ = press\nFinalised()",
        "class Field: __set_name__ = press\nclass Record: field = Field()",
    ],
)
def test_ctrl_c_while_a_module_loads_stops_the_command(db, tmp_path, monkeypatch, place):
    press = "import signal\ndef press(*_): signal.raise_signal(signal.SIGINT)"
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "command.py", LOADS_A_MODULE)
    write(tmp_path / "interrupted.py", f"{press}\n{place}".encode())
    assert on_a_terminal("work", start=("-m", "command"), status=130) == "Cancelled.\n"


@pytest.mark.slow
@each_command
def test_a_request_is_cancelled_and_the_sidecar_goes_on(
    db, out, start_sidecar, command, params, table, shown, state
):
    verb = command.split()[0]
    params = params | ({"all": True, "format": "json"} if verb == "export" else {})
    sidecar = start_sidecar(enabled=verb == "import")  # While it is off, it runs no upkeep.
    with stalled(db, table):
        assert state in cancel(sidecar, verb, params, shown)
    assert (list(out.iterdir()), sidecar.call("verify")["findings"]) == ([], [])
    sidecar.notifications.clear()
    sidecar.call(verb, **params, workDoneToken="again")
    percentages = [each["percentage"] for each in reports(sidecar)[:-1]]
    assert (percentages[0], percentages) == (0, sorted(percentages))


def test_progress_is_not_shown_off_a_terminal(out, cli):
    assert [cli(*each.split()).stderr for each in ("export --all", "verify", "prune")] == [""] * 3


@pytest.mark.slow
def test_ctrl_c_inside_a_migration_leaves_the_old_format(db, format_4):
    with stalled(db, "notes"):
        screen = on_a_terminal("list", interrupt_at="changing the tables, 2 s", status=130)
    assert "Cancelled. The ledger keeps format 4" in screen
    assert state_of(db) == (4, 0)
    assert "Upgrading the ledger: reading logs again" in on_a_terminal("list")
    assert state_of(db) == (schema.VERSION, 1)
    assert "Upgrading" not in on_a_terminal("list")


@pytest.mark.slow
def test_an_upgrade_is_cancelled_over_the_protocol_and_runs_again(db, format_4, start_sidecar):
    sidecar = start_sidecar()
    with stalled(db, "notes"):
        assert "keeps format 4" in cancel(sidecar, "upgrade", {}, "changing the tables")
    assert state_of(db) == (4, 0)

    def is_unfinished():
        with LedgerService(db, reread=False) as ledger:
            return ledger._database.read(checkpoints.is_upgrade_unfinished, {"codex": 2})

    sidecar.call("upgrade")
    assert (state_of(db), is_unfinished()) == ((schema.VERSION, 1), True)
    sidecar.call("configure", enabled=True, workspaceTrusted=True)
    sidecar.call("upgrade")
    assert not is_unfinished()


def test_a_migration_that_is_cancelled_at_any_point_changes_nothing(db, format_4, checking_often):
    before, number = dump(db), 1
    while is_cancelled_at(number, lambda: LedgerService(db, reread=False).close()):
        assert (dump(db), state_of(db)) == (before, (4, 0))
        number += 1 + number // 3
    assert (number > 100, state_of(db)) == (True, (schema.VERSION, 1))


def test_the_rest_of_an_upgrade_goes_on_after_any_cancellation(db, format_4, checking_often):
    with LedgerService(shutil.copy(db, db.with_name("twin.db"))) as twin:
        expected = [(c.id, c.turns, c.tool_calls) for c in twin.conversations()]
    number = 1
    with LedgerService(db, reread=False) as ledger:
        while is_cancelled_at(number, ledger.reread):
            assert recovery.verify(db).findings == []
            number += 1 + number // 3
        assert [(c.id, c.turns, c.tool_calls) for c in ledger.conversations()] == expected
        assert not ledger._database.read(checkpoints.is_reindexing_due)
    assert number > 20


def test_a_cancellation_is_never_taken_for_damage(db, format_4, ledger, checking_often):
    number, verdicts = 1, []
    while is_cancelled_at(number, lambda: verdicts.append(recovery.verify(db))):
        number += 1 + number // 10
    assert (number > 100, [verdict.findings for verdict in verdicts]) == (True, [[]])


def test_an_export_into_a_folder_writes_every_file_or_none(out, ledger, checking_often):
    number, chats = 1, ledger.conversations()
    while is_cancelled_at(number, lambda: ledger.export_to(out, chats, "json", overwrite=False)):
        assert list(out.iterdir()) == []
        number += 1
    assert (number > 3, len(list(out.iterdir()))) == (True, 2)
