"""Opens SQLite connections and runs transactions, waiting a bounded time for other writers."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import apsw
from apsw import Connection

from chatledger.model import progress

T = TypeVar("T")

PAGE_SIZE = 2048
"""An append changes about twenty pages, so small pages make its commit quicker."""
_STEPS_BETWEEN_CHECKS = 10_000
"""Steps of SQLite's virtual machine, which take a millisecond or so."""
BUSY_TIMEOUT = 1.0
BACKOFF = (0.05, 0.2, 0.8)
"""Seconds between attempts, each of which waits up to the busy timeout."""


def connect(path: Path) -> Connection:
    db = Connection(str(path), flags=apsw.SQLITE_OPEN_READWRITE)
    db.set_busy_handler(_busy_handler(BUSY_TIMEOUT))
    db.set_progress_handler(_is_stopped, _STEPS_BETWEEN_CHECKS)
    db.pragma("temp_store", "memory")  # No chat text goes to a temporary file.
    # The append-only triggers are meant for other clients. They would slow each of our inserts.
    db.config(apsw.SQLITE_DBCONFIG_ENABLE_TRIGGER, 0)
    return db


def _is_stopped() -> bool:
    """Stops a statement by raising. Python also handles a waiting Ctrl+C only when it runs code."""
    progress.check()
    return False


def _busy_handler(timeout: float) -> Callable[[int], bool]:
    """Polls for the lock. SQLite's own handler sleeps up to 100 ms, so other writers starve it."""
    began = 0.0

    def wait(attempt: int) -> bool:
        nonlocal began
        if attempt == 0:
            began = time.monotonic()
        waited = time.monotonic() - began
        # A writer that has waited a while polls more often, so it is likely to get the lock next.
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


@contextmanager
def transaction(db: Connection, kind: str) -> Iterator[None]:
    try:
        db.execute(f"BEGIN {kind}")
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            # A cached statement adds up its steps, so a cancellation could stop it.
            db.execute("ROLLBACK", can_cache=False)


def transact(db: Connection, kind: str, work: Callable[[Connection], T]) -> T:
    """Runs `work` in a transaction, and starts over if the database is busy."""

    def attempt() -> T:
        with transaction(db, kind):
            return work(db)

    return retried(attempt)


def retried(work: Callable[[], T]) -> T:
    for pause in BACKOFF:
        try:
            return work()
        except apsw.BusyError:
            progress.check()
            time.sleep(pause * random.uniform(0.5, 1.5))
    return work()
