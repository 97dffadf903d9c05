"""Short forms for running a query."""

from collections.abc import Iterable
from typing import Any

import msgspec
from apsw import Connection


def rows(db: Connection, query: str, *values: Any) -> list[Any]:
    return db.execute(query, values).fetchall()


def row(db: Connection, query: str, *values: Any) -> Any:
    """The first row, or None."""
    return next(iter(rows(db, query, *values)), None)


def column(db: Connection, query: str, *values: Any) -> list[Any]:
    return [first for first, *_ in rows(db, query, *values)]


def value(db: Connection, query: str, *values: Any) -> Any:
    """The first column of the first row, or None."""
    return next(iter(column(db, query, *values)), None)


def listed(items: Iterable[str | int]) -> str:
    """A parameter for `IN (SELECT value FROM json_each(?))`, which has no limit on length."""
    return msgspec.json.encode(list(items)).decode()
