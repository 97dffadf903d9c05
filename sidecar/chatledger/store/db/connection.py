"""Connections and transactions that wait their turn, for a bounded time."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import apsw
from apsw import Connection

T = TypeVar("T")

PAGE_SIZE = 2048
"""An append changes some twenty pages, so small ones make its commit quicker."""
BUSY_TIMEOUT = 1.0
BACKOFF = (0.05, 0.2, 0.8)
"""Seconds between attempts, each of which waits up to the busy timeout."""


def connect(path: Path) -> Connection:
    db = Connection(str(path), flags=apsw.SQLITE_OPEN_READWRITE)
    db.set_busy_handler(_busy_handler(BUSY_TIMEOUT))
    db.pragma("temp_store", "memory")  # No chat text goes to a temporary file.
    # The guards are for other clients. With them, each insert would need a journal of its own.
    db.config(apsw.SQLITE_DBCONFIG_ENABLE_TRIGGER, 0)
    return db


def _busy_handler(timeout: float) -> Callable[[int], bool]:
    """SQLite's own sleeps for up to 100 ms, which lets other writers pass again and again."""
    began = 0.0

    def wait(attempt: int) -> bool:
        nonlocal began
        if attempt == 0:
            began = time.monotonic()
        waited = time.monotonic() - began
        # Whoever has waited long looks more often, and so is likely to be next.
        time.sleep(random.uniform(0.5, 1.5) * (0.002 if waited < 0.01 or waited > 0.5 else 0.0003))
        return waited < timeout

    return wait


@contextmanager
def impatient(db: Connection) -> Iterator[None]:
    db.set_busy_handler(_busy_handler(0.02))
    try:
        yield
    finally:
        db.set_busy_handler(_busy_handler(BUSY_TIMEOUT))


class Transaction:
    def __init__(self, db: Connection, kind: str) -> None:
        self._db, self._kind = db, kind

    def __enter__(self) -> None:
        self._db.execute(f"BEGIN {self._kind}")

    def __exit__(self, failed: object, *_: object) -> None:
        try:
            if not failed:
                self._db.execute("COMMIT")
        finally:
            if self._db.in_transaction:
                self._db.execute("ROLLBACK")


def retried(work: Callable[[], T]) -> T:
    for pause in BACKOFF:
        try:
            return work()
        except apsw.BusyError:
            time.sleep(pause * random.uniform(0.5, 1.5))
    return work()
