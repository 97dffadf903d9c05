"""Brings a ledger's file to the current format, after saving a copy of it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import apsw
from apsw import Connection

from chatledger.model import progress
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
    kept = f"The ledger keeps format {version}, and the upgrade runs again when it is next opened."
    try:
        with progress.stage("upgrading the ledger", 2, if_cancelled=kept), _saved_copy(path):
            progress.advance()
            upgrade(db)
    except (apsw.Error, OSError) as error:
        if isinstance(error, apsw.CorruptError):
            raise errors.corrupt(path) from error
        cause = error.strerror if isinstance(error, OSError) else error
        raise MigrationError(
            f"Could not bring {path} from format {version} to {schema.VERSION}: {cause}. It was left as "
            "it is. Check that the disk has room for a copy of it, and try again."
        ) from error


def upgrade(db: Connection) -> None:
    """Migrates an older ledger, and saves no copy."""
    with progress.stage("changing the tables"):
        schema.migrate(db)
    with progress.stage("ordering the turns"):
        _split_forks(db)
        _derive_again(db)


@contextmanager
def _saved_copy(path: Path) -> Iterator[None]:
    """Saves a copy of the ledger, and keeps it only if the block ends well."""
    side_files, name = SideFiles(path), "before-migration"
    try:
        # We hold the write lock, so a second connection reads exactly what we are about to change.
        with progress.stage("saving a copy"), closing(connection.connect(path)) as reader:
            reader.execute("VACUUM INTO ?", (str(side_files.new_copy(name)),))
        yield
    except BaseException:
        with suppress(OSError):
            side_files.remove_copies(name)
        raise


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
