"""Brings a ledger's file to the current format, after saving a copy of it."""

from contextlib import closing, suppress
from pathlib import Path

import apsw
from apsw import Connection

from chatledger.model.errors import MigrationError
from chatledger.store import schema
from chatledger.store.db import connection, errors, sql
from chatledger.store.db.side_files import SideFiles
from chatledger.store.write import notes, turn_index


def run(db: Connection, path: Path) -> None:
    """Call it in a write transaction."""
    version = schema.version_of(db, path)  # Another process may have been first.
    if version in (0, schema.VERSION):
        schema.migrate(db)
        return
    side_files, name = SideFiles(path), "before-migration"
    try:
        # We hold the write lock, so a second connection reads exactly what we are about to change.
        with closing(connection.connect(path)) as reader:
            reader.execute("VACUUM INTO ?", (str(side_files.new_copy(name)),))
        upgrade(db)
    except (apsw.Error, OSError) as error:
        with suppress(OSError):
            side_files.remove_copies(name)
        if isinstance(error, apsw.CorruptError):
            raise errors.corrupt(path) from error
        cause = error.strerror if isinstance(error, OSError) else error
        raise MigrationError(
            f"Could not bring {path} from format {version} to {schema.VERSION}: {cause}. It was left as "
            "it is. Check that the disk has room for a copy of it, and try again."
        ) from error


def upgrade(db: Connection) -> None:
    """Migrates an older ledger, and saves no copy."""
    schema.migrate(db)
    _split_forks(db)
    _derive_again(db)


def _split_forks(db: Connection) -> None:
    """Makes each fork its own conversation. Format 4 merged all sessions that share a turn."""
    query = "SELECT conversation_key FROM session_index GROUP BY 1 HAVING count(*) > 1"
    for key in sql.column(db, query):
        notes.spread_pin(db, key)
        turn_index.derive(db, key)


def _derive_again(db: Connection) -> None:
    """Format 4 ordered cut turns and gaps by the clock alone, and let a loose witness give a prompt."""
    query = """SELECT conversation_key FROM turn_index
               WHERE cut OR orphan OR key IN (SELECT turn_key FROM turn_aliases)
               UNION SELECT session_key FROM turn_tombstones"""
    turn_index.derive_turns(db, (), sql.column(db, query))
