"""Adds, reads and removes facts, which are append-only rows with a checksum. Triggers protect them."""

import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec
from apsw import Connection

from chatledger.model.record import now
from chatledger.store.db import errors, sql

REASONS = ("delete", "purge", "prune", "upgrade")
"""Why a fact can be removed."""


def tables(db: Connection) -> list[str]:
    """A table holds facts or tombstones if its rows carry a checksum."""
    query = """SELECT t.name FROM sqlite_schema t WHERE t.type = 'table'
               AND t.sql LIKE '%checksum INTEGER NOT NULL%STRICT' ORDER BY t.rowid"""
    return sql.column(db, query)


def checksum(table: str, values: Sequence[Any]) -> int:
    """A row's checksum. It includes the table's name, so salvage can tell which table a row is from."""
    return zlib.crc32(msgspec.msgpack.encode([table, *values]))


@cache
def _last_id(table: str) -> str:
    return f"""SELECT max(coalesce((SELECT max(id) FROM {table}), 0),
                          coalesce((SELECT id FROM used_ids WHERE name = '{table}'), 0))"""


def next_id(db: Connection, table: str) -> int:
    return int(db.execute(_last_id(table)).get) + 1


def add(db: Connection, table: str, *values: Any) -> int:
    """Appends a row, given every column between its id and its checksum."""
    row_id = next_id(db, table)
    add_all(db, table, [(row_id, *[int(v) if type(v) is bool else v for v in values])])
    return row_id


def add_all(db: Connection, table: str, rows: Sequence[tuple[Any, ...]]) -> None:
    """Appends rows that lack only their checksums. Their ids count up from `next_id`."""
    if rows:
        insert = f"INSERT INTO {table} VALUES ({'?, ' * len(rows[0])}?)"
        db.executemany(insert, [(*row, checksum(table, row)) for row in rows])


def remove(db: Connection, table: str, reason: str, condition: str, *values: Any) -> list[Any]:
    """Deletes facts and returns their rows. Without the record that it leaves, a seal would fail."""
    rows = sql.rows(db, f"DELETE FROM {table} WHERE {condition} RETURNING *", *values)
    query = f"""SELECT f.id FROM sealed_facts f JOIN seal_salts ON sealed_id = f.id
                WHERE fact_table = ? AND fact_id {sql.IN_LIST}"""
    if rows and (sealed := sql.column(db, query, table, sql.listed(row[0] for row in rows))):
        unseal(db, sealed, reason, now())
    return rows


def unseal(db: Connection, sealed_ids: Sequence[int], reason: str, at: int) -> None:
    db.execute(f"DELETE FROM seal_salts WHERE sealed_id {sql.IN_LIST}", (sql.listed(sealed_ids),))
    for sealed_id in sealed_ids:
        add(db, "sealed_removals", sealed_id, reason, at)


def retire_ids(db: Connection, skip: int = 0) -> None:
    """Call it before removing rows, so that no id is reused: cursors and borrowed texts rely on that."""
    for table in tables(db):
        db.execute(f"REPLACE INTO used_ids VALUES (?, ({_last_id(table)}) + ?)", (table, skip))


def get(db: Connection, table: str, row_id: int) -> Any:
    """A row without its checksum, or None. Raises if the row does not match its checksum."""
    row = sql.row(db, f"SELECT * FROM {table} WHERE id = ?", row_id)
    if row is not None and checksum(table, row[:-1]) != row[-1]:
        raise errors.corrupt(db.filename)
    return row and row[:-1]


def check(db: Connection, table: str, condition: str, *values: Any) -> None:
    """Raises if one of these rows does not match its checksum. Call it before showing their values."""
    for *row, expected in sql.rows(db, f"SELECT * FROM {table} WHERE {condition}", *values):
        if checksum(table, row) != expected:
            raise errors.corrupt(db.filename)


def guards(table: str) -> str:
    """The triggers that make a table append-only. REPLACE fires no delete trigger, so it has its own."""
    refuse = f"BEGIN SELECT RAISE(ABORT, '{table} is append-only: use chatledger delete'); END;"
    return (
        f"CREATE TRIGGER {table}_no_update BEFORE UPDATE ON {table}\n{refuse}\n"
        f"CREATE TRIGGER {table}_no_delete BEFORE DELETE ON {table}\n{refuse}\n"
        f"CREATE TRIGGER {table}_no_replace BEFORE INSERT ON {table}\n"
        f"WHEN EXISTS (SELECT 1 FROM {table} WHERE id = NEW.id)\n{refuse}\n"
    )
