"""An open ledger file, with one connection for writing and one for reading."""

import os
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import apsw
from apsw import Connection

from chatledger.model.errors import BusyError
from chatledger.store import schema
from chatledger.store.db import connection, errors, opening, sql
from chatledger.store.db.side_files import SideFiles

__all__ = ["Connection", "Database"]

P = ParamSpec("P")
T = TypeVar("T")


class Database:
    def __init__(self, path: Path, create: bool = True) -> None:
        """Without `create`, a missing ledger reads as an empty one, and no file is made."""
        self.path, self._shm = path, Path(f"{os.path.realpath(path)}-shm")
        self.side_files = SideFiles(path)
        self._writing, self._reading = threading.Lock(), threading.RLock()
        self._closed = False
        with errors.explained(path, _is_damaged):
            self.on_disk = create or path.exists()
            self._open()

    def _open(self) -> None:
        self._db = opening.for_writing(self.path) if self.on_disk else _empty()
        self._reader = self._connect()
        self._opened_inode = self._shm_inode() if self.on_disk else None

    def _connect(self) -> Connection:
        return connection.connect(self.path) if self.on_disk else _empty()

    def _shm_inode(self) -> int | None:
        """The inode of the -shm file. It changes when another program deletes the WAL."""
        try:
            return self._shm.stat().st_ino  # A stat of the WAL itself slows writes.
        except OSError:
            return None

    def _reopen_if_wal_deleted(self) -> None:
        """Opens the file again if its WAL is gone, since writes to a deleted WAL would be lost.

        File locks belong to a process. If Python's own `sqlite3` opens the ledger in this process,
        it believes that it is the only user, and deletes the WAL when it closes.
        """
        if self._opened_inode and self._opened_inode != self._shm_inode():
            with self._writing, self._reading, errors.explained(self.path, _is_damaged):
                if not self._closed and self._opened_inode != self._shm_inode():
                    for db in (self._reader, self._db):
                        db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
                        db.close(force=True)
                    self._open()

    def write(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Runs `work` in a transaction, and returns once that is durable."""

        def transact(db: Connection) -> T:
            with connection.transaction(db, "IMMEDIATE"):
                if self.side_files.is_being_reset():
                    raise apsw.BusyError
                if db.execute("PRAGMA user_version").get != schema.VERSION:
                    schema.version_of(db, self.path)  # Raises: a newer chatledger migrated it.
                return work(db, *args, **kwargs)

        return self.run(transact)

    def run(self, work: Callable[[Connection], T]) -> T:
        """Runs `work` on the connection that writes, outside any transaction."""
        self._reopen_if_wal_deleted()
        with self._writing, errors.explained(self.path, _is_damaged):
            self._raise_if_closed()
            return connection.retried(partial(work, self._db))

    def is_free(self) -> bool:
        """Whether a write could begin now, without waiting for another."""

        def try_lock(db: Connection) -> bool:
            with (
                suppress(apsw.Error),
                connection.impatient(db),
                connection.transaction(db, "IMMEDIATE"),
            ):
                return True
            return False

        return not self._writing.locked() and self.run(try_lock)

    def read(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Runs `work` on one snapshot. It neither waits for a writer nor delays one."""
        self._reopen_if_wal_deleted()
        with self._reading, errors.explained(self.path, _is_damaged):
            self._raise_if_closed()
            reader = self._reader
            return connection.transact(reader, "DEFERRED", lambda db: work(db, *args, **kwargs))

    def read_apart(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Like `read`, on a connection of its own, for work that takes long."""
        self._reopen_if_wal_deleted()
        with errors.explained(self.path, _is_damaged), closing(self._connect()) as db:
            return connection.transact(db, "DEFERRED", lambda db: work(db, *args, **kwargs))

    def copy_to(self, target: Path) -> None:
        """Copies one snapshot, without free pages, while others go on writing."""
        with errors.explained(self.path, _is_damaged), closing(self._connect()) as db:
            connection.retried(lambda: db.execute("VACUUM INTO ?", (str(target),)))

    def version(self) -> int:
        """Changes whenever any connection commits."""
        return int(self.read(sql.value, "PRAGMA data_version"))

    def uses_wal(self) -> bool:
        return bool(self.read(sql.value, "PRAGMA journal_mode") != "delete")

    def size(self) -> int:
        total = 0
        for suffix in ("", "-wal", "-shm", "-journal"):
            with suppress(OSError):
                total += Path(f"{self.path}{suffix}").stat().st_size
        return total

    def close(self) -> None:
        with self._writing, self._reading:
            self._closed = True
            self._reader.close(force=True)
            self._db.close(force=True)

    def _raise_if_closed(self) -> None:
        if self._closed:
            raise BusyError("The ledger was closed, or is being reset. Try again.")


def _is_damaged(path: Path) -> bool:
    from chatledger.store.recovery import verify  # Needed only after a fault.

    with closing(connection.connect(path)) as db, closing(_empty()) as sound:
        if sql.value(db, "PRAGMA user_version") != schema.VERSION:
            return errors.fails_integrity_check(path)
        names = "SELECT name FROM sqlite_schema"
        if not set(sql.column(db, names)) >= set(sql.column(sound, names)):
            return True
        return bool(connection.transact(db, "DEFERRED", verify.ledger).findings)


def _empty() -> Connection:
    db = Connection(":memory:")
    schema.migrate(db)
    return db
