"""The latest telemetry events."""

from collections.abc import Iterable

import msgspec
from apsw import Connection

from chatledger.model.upkeep import Event
from chatledger.store.db import sql

_KEPT_PER_NAME = 50
_FIELDS = Event.__struct_fields__


def add(db: Connection, events: Iterable[Event]) -> None:
    for event in events:
        db.execute(
            f"INSERT INTO events ({', '.join(_FIELDS)}) VALUES (?, ?, ?, ?, ?, ?)",
            msgspec.structs.astuple(event),
        )
        db.execute(
            """DELETE FROM events
               WHERE id IN (SELECT id FROM events WHERE name = ? ORDER BY id DESC LIMIT -1 OFFSET ?)""",
            (event.name, _KEPT_PER_NAME),
        )


def latest(db: Connection, count: int) -> list[Event]:
    """Oldest first."""
    found = sql.rows(db, f"SELECT {', '.join(_FIELDS)} FROM events ORDER BY id DESC LIMIT ?", count)
    return [Event(**dict(zip(_FIELDS, row, strict=True))) for row in reversed(found)]


def first_times(db: Connection) -> dict[str, int]:
    return dict(sql.rows(db, "SELECT name, min(at) FROM events GROUP BY name"))


def touch(db: Connection) -> None:
    """Writes a page, and changes nothing."""
    db.pragma("user_version", db.pragma("user_version"))
