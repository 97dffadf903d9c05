"""Recognises a ledger, and brings it to the current format."""

from pathlib import Path

import apsw
from apsw import Connection

from chatledger.model.errors import ForeignDatabaseError, NewerFormatError
from chatledger.store.db import sql
from chatledger.store.write import fact_rows

APPLICATION_ID = int.from_bytes(b"CLGR")

_HERE = Path(__file__).parent
MIGRATIONS = sorted((_HERE / "migrations").glob("*.sql"))
VERSION = len(MIGRATIONS)


def version_of(db: Connection, path: Path) -> int:
    """0 for an empty database. Raises for one that must be left alone."""
    with db:  # One snapshot: another process may be creating the ledger just now.
        owner, version = db.pragma("application_id"), int(db.pragma("user_version"))
        used = owner or version or db.pragma("schema_version")
    if owner != APPLICATION_ID and used:
        raise ForeignDatabaseError(
            f"{path} is a database of another program, and was left as it is. "
            "Move it away, or set CHATLEDGER_DB to another path."
        )
    if version > VERSION:
        raise NewerFormatError(
            f"{path} has format {version} and this chatledger knows up to {VERSION}. "
            "It was left as it is. Update chatledger."
        )
    return version


def migrate(db: Connection, target: int = VERSION) -> None:
    """Call it inside a write transaction, so that all of it happens or none."""
    version = db.pragma("user_version")
    if version >= target:
        return
    ours = _ours(db)
    # Views and guards follow from the tables, so no migration has to keep them up to date.
    for kind, name in sql.rows(
        db, "SELECT type, name FROM sqlite_schema WHERE type IN ('view', 'trigger')"
    ):
        if name in ours:
            db.execute(f"DROP {kind} {name}")
    for migration in MIGRATIONS[version:target]:
        db.execute(migration.read_text("utf-8"))
    db.execute(_views_and_guards(db))
    db.pragma("application_id", APPLICATION_ID)
    db.pragma("user_version", target)


def _views_and_guards(db: Connection) -> str:
    views = (_HERE / "views.sql").read_text("utf-8")
    return "\n".join([views, *map(fact_rows.guards, fact_rows.tables(db))])


def _ours(db: Connection) -> set[str]:
    """Users may add views of their own, which stay."""
    lines = _views_and_guards(db).split("\n")
    return {line.split()[2] for line in lines if line.startswith("CREATE ")}


def as_text() -> str:
    """The whole schema of a new ledger."""
    db = apsw.Connection(":memory:")
    migrate(db)
    return "\n".join([*(m.read_text("utf-8") for m in MIGRATIONS), _views_and_guards(db)])
