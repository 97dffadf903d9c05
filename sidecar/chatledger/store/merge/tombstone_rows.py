"""Reads a ledger's tombstones, tells which of them another ledger lacks, and copies them.

A copy keeps its reason and time, by which each ledger recognises a removal that it already knows.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from apsw import Connection

from chatledger.rules.identity import identity
from chatledger.store import checkpoints
from chatledger.store.db import sql
from chatledger.store.write import aliases, fact_rows, turn_index

BY_THE_USER = ("delete", "purge")
TABLES = ("turn_tombstones", "scope_tombstones", "text_tombstones")


class OfTurn(NamedTuple):
    turn_key: str
    session_key: str
    parent_key: str | None
    origin_key: str | None
    asked_at: int | None
    cut: bool
    reason: Any
    removed_at: int


class OfScope(NamedTuple):
    scope: str
    key: str
    asked_before: int
    reason: Any
    removed_at: int


class OfText(NamedTuple):
    length: int
    byte_sum: int
    salt: bytes
    hash: bytes
    removed_at: int


class Tombstones(NamedTuple):
    turns: list[OfTurn]
    scopes: list[OfScope]
    texts: list[OfText]

    def unknown_to(self, other: "Tombstones", reasons: Sequence[str]) -> "Tombstones":
        """A ledger that knows a removal, and still holds a turn that it covers, has restored that turn."""
        turns = {(each.turn_key, each.removed_at) for each in other.turns}
        # A merge gives the turns that a scope or a text takes the time of that tombstone.
        sweeps = {(each.reason, each.removed_at) for each in other.scopes}
        sweeps |= {("purge", each.removed_at) for each in other.texts}
        scopes, texts = set(other.scopes), set(other.texts)
        return Tombstones(
            [
                each
                for each in self.turns
                if each.reason in reasons
                and (each.turn_key, each.removed_at) not in turns
                and (each.reason, each.removed_at) not in sweeps
            ],
            [each for each in self.scopes if each.reason in reasons and each not in scopes],
            [each for each in self.texts if "purge" in reasons and each not in texts],
        )


def read(db: Connection) -> Tombstones:
    def rows(table: str, kind: Any) -> list[Any]:
        query = f"SELECT {', '.join(kind._fields)} FROM {table} ORDER BY id"
        return list(map(kind._make, db.execute(query)))

    return Tombstones(*map(rows, TABLES, (OfTurn, OfScope, OfText)))


def last_ids(db: Connection) -> tuple[int, ...]:
    """They change with each delete, purge or prune."""
    query = "SELECT id FROM {} WHERE {} ORDER BY id DESC LIMIT 1"
    conditions = ("reason != 'gap'", "1", "1")
    return tuple(
        sql.value(db, query.format(*each)) for each in zip(TABLES, conditions, strict=True)
    )


def placed_again(theirs: Tombstones, ours: Tombstones) -> set[OfTurn]:
    """Their tombstones that a newer reader has since given another parent here."""
    parents: dict[tuple[str, str, int], set[str | None]] = {}
    for each in ours.turns:
        parents.setdefault((*each[:2], each.removed_at), set()).add(each.parent_key)
    return {
        each
        for each in theirs.turns
        if each.parent_key not in parents.get((*each[:2], each.removed_at), [each.parent_key])
    }


def as_gap(pruned: OfTurn) -> OfTurn:
    """Limits do not travel, so a pruned turn only keeps its place in the tree."""
    is_copy = identity.marks_a_copy(pruned.origin_key, pruned.turn_key)
    return pruned._replace(reason="gap", origin_key=pruned.origin_key if is_copy else None)


def has_session(db: Connection, session_key: str) -> bool:
    return bool(
        sql.value(db, "SELECT 1 FROM observations WHERE session_key = ? LIMIT 1", session_key)
    )


def _is_known(db: Connection, row: OfTurn) -> bool:
    place = "turn_key = ? AND +session_key = ? AND parent_key IS ?"
    if row.reason != "gap":
        query = f"""SELECT 1 FROM turn_tombstones WHERE {place}
                    AND (origin_key, asked_at, cut, reason, removed_at) IS (?, ?, ?, ?, ?)"""
        return bool(sql.value(db, query, *row))
    query = f"SELECT 1 FROM {{}} WHERE {place} AND cut >= ?"
    tables = ("turn_tombstones", "observations")
    return any(sql.value(db, query.format(table), *row[:3], row.cut) for table in tables)


def add_turns(db: Connection, rows: Sequence[OfTurn], echoes: Sequence[Any]) -> None:
    new = []
    for row in rows:
        if not _is_known(db, row):
            fact_rows.add(db, "turn_tombstones", *row)
            new.append(row.turn_key)
    if stale := aliases.add_copies(db, echoes, new).union(new):
        checkpoints.forget(db)
        turn_index.derive_turns(db, stale)


def add_sweeps(db: Connection, new: Tombstones) -> None:
    """Adds the tombstones of scopes and texts."""
    for scope in new.scopes:
        fact_rows.add(db, "scope_tombstones", *scope)
    for text in new.texts:
        fact_rows.add(db, "text_tombstones", *text)
    if new.scopes or new.texts:
        checkpoints.forget(db)
    sessions = (each.key for each in new.scopes if each.scope == "session")
    turn_index.derive_turns(db, (), [s for s in sessions if turn_index.conversation_of(db, s)])
