"""Short forms for running a query."""

from collections.abc import Iterable
from typing import Any, cast

import msgspec
from apsw import Connection

IN_LIST = "IN (SELECT value FROM json_each(?))"
"""Tests membership in a list of any length. Bind its parameter with `listed`."""
IN_CONVERSATION = "IN (SELECT key FROM session_index WHERE conversation_key = ?)"
"""Tests whether a session key belongs to a conversation."""


def rows(db: Connection, query: str, *values: Any) -> list[Any]:
    return db.execute(query, values).fetchall()


def row(db: Connection, query: str, *values: Any) -> Any:
    """The first row, or None."""
    found = db.execute(query, values).fetchall()
    return found[0] if found else None


def column(db: Connection, query: str, *values: Any) -> list[Any]:
    return [each[0] for each in db.execute(query, values)]


def value(db: Connection, query: str, *values: Any) -> Any:
    """The first column of the first row, or None."""
    found = db.execute(query, values).fetchall()
    return found[0][0] if found else None


def text(db: Connection, query: str, *values: Any) -> str | None:
    """Like `value`, for a column that holds text."""
    return cast(str | None, value(db, query, *values))


def listed(items: Iterable[str | int]) -> str:
    """Encodes a list as the JSON parameter of `IN_LIST`."""
    return msgspec.json.encode(list(items)).decode()
