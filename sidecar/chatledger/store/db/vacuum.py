"""Returns free pages to the file system, and truncates the WAL."""

import apsw
from apsw import Connection

from chatledger.store.db import connection, sql


def used(db: Connection) -> int:
    return int(db.pragma("page_count") - db.pragma("freelist_count")) * connection.PAGE_SIZE


def free(db: Connection) -> int:
    return int(db.pragma("freelist_count")) * connection.PAGE_SIZE


def vacuum_step(db: Connection, pages: int) -> int:
    """Returns the bytes given back. The pragma frees one page for each row that is fetched."""
    before = free(db)
    sql.rows(db, f"PRAGMA incremental_vacuum({pages})")
    return before - free(db)


def empty_log(db: Connection) -> bool:
    """Truncates the WAL, which may still hold removed text. False if a reader prevents it.

    Truncating blocks writers while it waits, so a passive checkpoint copies the pages first.
    """
    try:
        frames, copied = db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_PASSIVE)
        if copied < frames:
            return False
        with connection.impatient(db):
            db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
    except apsw.BusyError:
        return False
    return True
