"""An open ledger file: one thread that writes, and a connection for reading beside it."""

import os
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import apsw
from apsw import Connection

from chatledger.model.errors import StoreError
from chatledger.store import faults, schema, sql

__all__ = ["Connection", "Database"]

P = ParamSpec("P")
T = TypeVar("T")

BUSY_TIMEOUT = 1.0
BACKOFF = (0.05, 0.2, 0.8)
"""Seconds between attempts, each of which waits up to the busy timeout."""


class Database:
    def __init__(self, path: Path, create: bool = True) -> None:
        """Without `create`, a missing ledger reads as an empty one, and no file is made."""
        self.path = path
        self._reading = threading.RLock()
        with faults.explained(path):
            self.on_disk = create or path.exists()
            self._db = _open(path) if self.on_disk else _empty()
            self._reader = _connect(path) if self.on_disk else _empty()
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="writer")

    def write(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Runs `work` in a transaction, and returns once that is durable."""

        def transact(db: Connection) -> T:
            with _transaction(db, "IMMEDIATE"):
                return work(db, *args, **kwargs)

        return self.run(transact)

    def run(self, work: Callable[[Connection], T]) -> T:
        """Runs `work` on the writer thread, outside any transaction."""
        with faults.explained(self.path):
            return self._writer.submit(_retried, lambda: work(self._db)).result()

    def read(
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Runs `work` on one snapshot. It neither waits for a writer nor delays one."""

        def transact() -> T:
            with _transaction(self._reader, "DEFERRED"):
                return work(self._reader, *args, **kwargs)

        with self._reading, faults.explained(self.path):
            return _retried(transact)

    def version(self) -> int:
        """Changes whenever any connection commits."""
        return int(self.read(sql.value, "PRAGMA data_version"))

    def side_folder(self) -> Path:
        """For lock files, and the copies that we make on our own."""
        folder = Path(f"{self.path}.d")
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def size(self) -> int:
        total = 0
        for suffix in ("", "-wal", "-shm", "-journal"):
            with suppress(OSError):
                total += Path(f"{self.path}{suffix}").stat().st_size
        return total

    def close(self) -> None:
        self._writer.shutdown()
        with self._reading:
            self._reader.close(force=True)
        self._db.close(force=True)


@contextmanager
def _transaction(db: Connection, kind: str) -> Iterator[None]:
    db.execute(f"BEGIN {kind}")
    try:
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


def _retried(work: Callable[[], T]) -> T:
    for pause in BACKOFF:
        with suppress(apsw.BusyError):
            return work()
        time.sleep(pause * random.uniform(0.5, 1.5))
    return work()


def _busy_timeout() -> Callable[[int], bool]:
    """SQLite's own handler sleeps for up to 100 ms, which lets other writers pass again and again."""
    began = 0.0

    def wait(attempt: int) -> bool:
        nonlocal began
        if attempt == 0:
            began = time.monotonic()
        time.sleep(random.uniform(0.0002, 0.001))
        return time.monotonic() - began < BUSY_TIMEOUT

    return wait


def _connect(path: Path) -> Connection:
    db = Connection(str(path), flags=apsw.SQLITE_OPEN_READWRITE)
    db.set_busy_handler(_busy_timeout())
    return db


def _empty() -> Connection:
    db = Connection(":memory:")
    schema.migrate(db)
    return db


def _open(path: Path) -> Connection:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):  # SQLite gives its side files the mode of this one.
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    _refuse_untouched(path)
    db = _connect(path)
    try:
        _retried(lambda: _prepare(db))
    except (StoreError, apsw.Error):
        db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        db.close()
        raise
    return db


def _refuse_untouched(path: Path) -> None:
    """Opening a database in the usual way can roll its journal back, or make files beside it."""
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    with suppress(apsw.Error):
        peek = Connection(f"{path.absolute().as_uri()}?immutable=1", flags=flags)
        try:
            schema.version_of(peek)
        finally:
            peek.close()


def _prepare(db: Connection) -> None:
    if db.readonly("main"):
        raise apsw.ReadOnlyError("the file is read-only")
    version = schema.version_of(db)
    if version == 0:
        db.pragma("auto_vacuum", "incremental")  # Ignored once the journal is a WAL.
    db.pragma("journal_mode", "wal")
    db.pragma("synchronous", "full")
    db.pragma("fullfsync", "on")  # macOS does not flush the drive's cache without it.
    db.pragma("secure_delete", "on")
    db.pragma("temp_store", "memory")
    db.pragma("journal_size_limit", 4 << 20)
    if version < schema.VERSION:
        with _transaction(db, "IMMEDIATE"):
            schema.migrate(db)
