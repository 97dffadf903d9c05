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
    """The format version, or 0 if the database is empty. Raises for a foreign or newer database."""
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
    """Applies the missing migrations. Call it in a write transaction, so that it is atomic."""
    version = db.pragma("user_version")
    if version >= target:
        return
    # Our views and triggers are dropped and recreated, so no migration has to update them.
    # Those that a user added stay.
    lines = _views_and_guards(db).split("\n")
    ours = {line.split()[2] for line in lines if line.startswith("CREATE ")}
    for kind, name in sql.rows(db, "SELECT type, name FROM sqlite_schema"):
        if kind in ("view", "trigger") and name in ours:
            db.execute(f"DROP {kind} {name}")
    for migration in MIGRATIONS[version:target]:
        db.execute(migration.read_text("utf-8"))
    db.execute(_views_and_guards(db))
    db.pragma("application_id", APPLICATION_ID)
    db.pragma("user_version", target)


def _views_and_guards(db: Connection) -> str:
    views = (_HERE / "views.sql").read_text("utf-8")
    return "\n".join([views, *map(fact_rows.guards, fact_rows.tables(db))])


def as_text() -> str:
    """The whole schema of a new ledger."""
    db = apsw.Connection(":memory:")
    migrate(db)
    return "\n".join([*(m.read_text("utf-8") for m in MIGRATIONS), _views_and_guards(db)])
