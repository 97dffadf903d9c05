"""What can be done with a ledger that may not even open."""

from pathlib import Path

from chatledger.ledger.telemetry import Telemetry
from chatledger.model.errors import CorruptError
from chatledger.model.record import now
from chatledger.model.upkeep import Event, Salvage, Verdict
from chatledger.store.db import vacuum
from chatledger.store.db.database import Database
from chatledger.store.db.side_files import SideFiles
from chatledger.store.recovery import reset as store_reset
from chatledger.store.recovery import verify as store_verify


def verify(path: Path) -> Verdict:
    try:
        database = Database(path, create=False)
        try:
            return database.read_apart(store_verify.ledger)
        finally:
            database.close()
    except CorruptError:
        return Verdict(rows=0, findings=["The file is too damaged to open"])


def reset(path: Path, telemetry: Telemetry) -> Salvage:
    """Close this process's `Ledger` first."""
    began = now()
    saved = store_reset.reset(path, began)
    telemetry.emit(
        Event(name="reset", at=now(), turns=saved.turns, milliseconds=max(0, now() - began))
    )
    database = Database(path)
    try:
        telemetry.save(database)
        database.run(vacuum.empty_log)
    finally:
        database.close()
    return saved


def resets(path: Path) -> int:
    """Changes with each reset, by any process."""
    return SideFiles(path).resets()
