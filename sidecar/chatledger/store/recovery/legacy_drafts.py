"""Converts the database of an older draft server into a ledger, atomically and after a backup."""

from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import apsw
from apsw import Connection

from chatledger.model.errors import MigrationError
from chatledger.store import schema
from chatledger.store.db import connection, errors, opening, sql
from chatledger.store.db.side_files import SideFiles

_COLUMNS = ("sessionId", "draftNumber", "jsonData", "createdAt")


def _is_legacy(db: Connection) -> bool:
    columns = sql.column(db, "SELECT lower(name) FROM pragma_table_info('drafts')")
    return not db.pragma("application_id") and set(columns) >= set(map(str.lower, _COLUMNS))


def adopt(path: Path, store: Callable[[Connection, list[Any]], None]) -> Path | None:
    """Converts the file, passing its rows to `store`. Returns the backup, or None if it has no drafts."""
    with errors.explained(path):
        if not path.is_file() or not _may_be_legacy(path):
            return None
        side_files = SideFiles(path)
        with (
            side_files.lock("adoption").acquire(60, blocking=True),
            closing(connection.connect(path)) as db,
        ):
            if not connection.retried(lambda: _is_legacy(db)):
                return None
            backup = side_files.new_copy("before-adoption")
            try:
                connection.retried(lambda: _convert(db, backup, store))
            except (apsw.SQLError, apsw.ConstraintError) as error:
                raise MigrationError(
                    f"Could not take over the drafts in {path}: {error}. They were left as they are."
                ) from error
        path.chmod(0o600)
        return backup


def _may_be_legacy(path: Path) -> bool:
    """Checks without changing the file. If it has a WAL, the drafts table may be hidden in there."""
    with suppress(apsw.Error), closing(opening.peek(path)) as db:
        return _is_legacy(db) or (not db.pragma("application_id") and Path(f"{path}-wal").exists())
    return False


def _convert(db: Connection, backup: Path, store: Callable[[Connection, list[Any]], None]) -> None:
    backup.write_bytes(b"")
    db.execute("VACUUM INTO ?", (str(backup),))
    db.pragma("secure_delete", "on")
    db.pragma("journal_mode", "delete")
    opening.set_up_empty(db)
    db.execute("VACUUM")  # It applies those settings, and drops what earlier deletes left behind.
    with connection.transaction(db, "IMMEDIATE"):
        keyed = sql.value(db, "SELECT wr FROM pragma_table_list('drafts')")
        order = "createdAt" if keyed else "rowid"
        # As bytes, since one text that is not valid UTF-8 could not be read at all.
        form = "BLOB" if db.pragma("encoding") == "UTF-8" else "TEXT"
        columns = f"CAST(sessionId AS {form}), draftNumber, CAST(jsonData AS {form}), createdAt"
        rows = sql.rows(db, f"SELECT {columns} FROM drafts ORDER BY {order}")
        db.execute("DROP TABLE drafts; PRAGMA user_version = 0")
        schema.migrate(db)
        store(db, rows)
