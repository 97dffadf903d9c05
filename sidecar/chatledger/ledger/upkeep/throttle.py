"""Long work in short writes, with rests in between that leave the ledger to others."""

import time
from collections.abc import Callable

from chatledger.store.db.database import Connection, Database

CarryOn = Callable[[], object]
"""Called between steps. It may raise, to stop the work."""

BACKGROUND, WAITED_FOR = 2.0, 0.1
"""How many times as long as a step took the rest after it lasts."""


class Throttle:
    def __init__(self, database: Database, rest: float, carry_on: CarryOn = lambda: None) -> None:
        self.database, self.rest, self._carry_on = database, rest, carry_on

    def step(self, work: Callable[[Connection], int]) -> int:
        self._carry_on()
        began = time.monotonic()
        done = self.database.write(work)
        time.sleep(min(1, self.rest * (time.monotonic() - began)))
        return done
