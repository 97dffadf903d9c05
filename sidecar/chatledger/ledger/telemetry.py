"""Events that hold no chat text. Emitting one never waits or fails, even with a broken ledger."""

from collections import deque
from collections.abc import Callable
from typing import Any, Literal

from chatledger.model.record import now
from chatledger.model.upkeep import Event
from chatledger.store import telemetry_events
from chatledger.store.db.database import Database

SHOWN = 30
_Timed = Literal["reset", "pruned", "vacuumed"]


class Telemetry:
    def __init__(self, log: Callable[[Event], None] | None = None) -> None:
        self._log = log
        self.unsaved: deque[Event] = deque(maxlen=SHOWN)

    def emit(self, event: Event) -> None:
        self.unsaved.append(event)
        if self._log:
            self._log(event)

    def emit_timed(self, name: _Timed, began: int, **counts: Any) -> None:
        self.emit(Event(name=name, at=now(), milliseconds=max(0, now() - began), **counts))

    def save(self, database: Database) -> None:
        if batch := self.unsaved.copy():
            database.write(telemetry_events.add, batch)
            self.unsaved = deque((e for e in self.unsaved.copy() if e not in batch), maxlen=SHOWN)

    def latest(self, database: Database) -> list[Event]:
        unsaved = self.unsaved.copy()
        saved = database.read(telemetry_events.latest, SHOWN)
        return list(dict.fromkeys([*saved, *unsaved]))[-SHOWN:]
