"""What can be done with a ledger that may not even open."""

from pathlib import Path

from chatledger.ledger.telemetry import Telemetry
from chatledger.model.errors import CorruptError
from chatledger.model.record import now
from chatledger.model.upkeep import Event, Salvage, Verdict
from chatledger.store import reset as store_reset
from chatledger.store import space
from chatledger.store import verify as store_verify
from chatledger.store.beside import Beside
from chatledger.store.database import Database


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
        database.run(space.empty_log)
    finally:
        database.close()
    return saved


def resets(path: Path) -> int:
    """Changes with each reset, by any process."""
    return Beside(path).resets()
