"""Stores the latest telemetry events. They never leave the machine."""

from collections.abc import Iterable

import msgspec
from apsw import Connection

from chatledger.model.upkeep import Event
from chatledger.store.db import sql

_KEPT_PER_NAME = 50
_FIELDS = Event.__struct_fields__


def add(db: Connection, events: Iterable[Event]) -> None:
    insert = f"INSERT INTO events ({', '.join(_FIELDS)}) VALUES (?, ?, ?, ?, ?, ?)"
    trim = """DELETE FROM events
              WHERE id IN (SELECT id FROM events WHERE name = ? ORDER BY id DESC LIMIT -1 OFFSET ?)"""
    for event in events:
        db.execute(insert, msgspec.structs.astuple(event))
        db.execute(trim, (event.name, _KEPT_PER_NAME))


def latest(db: Connection, count: int) -> list[Event]:
    """The last `count` events, oldest first."""
    found = sql.rows(db, f"SELECT {', '.join(_FIELDS)} FROM events ORDER BY id DESC LIMIT ?", count)
    return [Event(**dict(zip(_FIELDS, row, strict=True))) for row in reversed(found)]


def first_times(db: Connection) -> dict[str, int]:
    return dict(sql.rows(db, "SELECT name, min(at) FROM events GROUP BY name"))


def touch(db: Connection) -> None:
    """Writes one page without changing anything, to find out whether writes work."""
    db.pragma("user_version", db.pragma("user_version"))
