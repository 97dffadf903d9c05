"""Verifies and resets a ledger, even one that is too damaged to open."""

from contextlib import closing
from pathlib import Path

from chatledger.ledger.telemetry import Telemetry
from chatledger.model.errors import CorruptError
from chatledger.model.record import now
from chatledger.model.upkeep import Salvage, Verdict
from chatledger.rules.answers.seal import parse as parse_seal
from chatledger.store.db import vacuum
from chatledger.store.db.database import Database
from chatledger.store.db.side_files import SideFiles


def verify(path: Path, seal: str | None = None) -> Verdict:
    from chatledger.store.recovery import verify as store_verify

    given = None if seal is None else parse_seal(seal)
    try:
        with closing(Database(path, create=False)) as database:
            return database.read_apart(store_verify.ledger, given)
    except CorruptError:
        return Verdict(rows=0, findings=["The file is too damaged to open"])


def reset(path: Path, telemetry: Telemetry) -> Salvage:
    """Sets the file aside and rebuilds it. Close this process's `LedgerService` first."""
    from chatledger.store.recovery import reset as store_reset

    began = now()
    saved = store_reset.reset(path, began)
    telemetry.emit_timed("reset", began, turns=saved.turns)
    with closing(Database(path)) as database:
        telemetry.save(database)
        database.run(vacuum.empty_log)
    return saved


def resets(path: Path) -> int:
    """A number that changes whenever any process resets the ledger."""
    return SideFiles(path).resets()
