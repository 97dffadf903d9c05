"""Content-free events. Emitting one never waits and never fails, even with the ledger broken."""

from collections import deque
from collections.abc import Callable

from chatledger.model.upkeep import Event
from chatledger.store import telemetry_events
from chatledger.store.db.database import Database

SHOWN = 30


class Telemetry:
    def __init__(self, log: Callable[[Event], None] | None = None) -> None:
        self._log = log
        self.unsaved: deque[Event] = deque(maxlen=SHOWN)

    def emit(self, event: Event) -> None:
        self.unsaved.append(event)
        if self._log:
            self._log(event)

    def save(self, database: Database) -> None:
        if batch := self.unsaved.copy():
            database.write(telemetry_events.add, batch)
            self.unsaved = deque((e for e in self.unsaved.copy() if e not in batch), maxlen=SHOWN)

    def latest(self, database: Database) -> list[Event]:
        unsaved = self.unsaved.copy()
        return list(dict.fromkeys([*database.read(telemetry_events.latest, SHOWN), *unsaved]))[
            -SHOWN:
        ]
