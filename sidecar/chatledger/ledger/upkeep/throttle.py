"""Paces long work, so that other processes can use the ledger in between."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from chatledger.model import progress
from chatledger.model.errors import BusyError
from chatledger.store.db import errors
from chatledger.store.db.database import Connection, Database

CarryOn = Callable[[], object]
"""Called between steps. It may raise, to stop the work."""

BACKGROUND, WAITED_FOR = 2.0, 0.1
"""After each step, sleep for this multiple of the step's duration."""


class Throttle:
    def __init__(self, database: Database, rest: float, carry_on: CarryOn = lambda: None) -> None:
        self.database, self.rest, self._carry_on = database, rest, carry_on

    def step(self, work: Callable[[Connection], int]) -> int:
        progress.check()
        self._carry_on()
        began = time.monotonic()
        done = self.database.write(work)
        time.sleep(min(1, self.rest * (time.monotonic() - began)))
        return done


@contextmanager
def exclusive(database: Database, name: str, wait: float, doing: str) -> Iterator[None]:
    """Holds the lock file that lets one process at a time do a job. Waits `wait` seconds for it."""
    with errors.explained(database.path):
        try:
            held = database.side_files.lock(name).acquire(timeout=wait, blocking=bool(wait))
        except TimeoutError:
            raise BusyError(f"Another process is {doing}. Try again later.") from None
    with held:
        yield
