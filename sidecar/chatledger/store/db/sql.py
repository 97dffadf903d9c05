"""Short forms for running a query."""

from collections.abc import Iterable
from typing import Any

import msgspec
from apsw import Connection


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


def listed(items: Iterable[str | int]) -> str:
    """A parameter for `IN (SELECT value FROM json_each(?))`, which has no limit on length."""
    return msgspec.json.encode(list(items)).decode()
