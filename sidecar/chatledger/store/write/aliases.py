"""Maintains `turn_aliases`, which maps a key to the turn that it turned out to stand for.

Aliases are derived from echoes (hashes of a session and a prompt). `rules.identity.matching` matches
the turns of loose witnesses. An echo that equals a turn's key means that an older reader stored this
turn, or a part of it, under that key.
"""

from collections.abc import Sequence
from typing import Any

from apsw import Connection

from chatledger.model.observation import Observation
from chatledger.rules.identity import identity, matching
from chatledger.store.db import sql
from chatledger.store.write import fact_rows
from chatledger.store.write.parts import PackedTurn

_IS_TURN = """(EXISTS (SELECT 1 FROM observations WHERE turn_key = {0})
               OR EXISTS (SELECT 1 FROM turn_tombstones WHERE turn_key = {0}))"""


def resolve(db: Connection, turn_key: str) -> str:
    query = "SELECT turn_key FROM turn_aliases WHERE loose_key = ?"
    return sql.text(db, query, turn_key) or turn_key


def members(db: Connection, turn_key: str) -> list[str]:
    """Every key under which witnesses know this turn."""
    turn_key = resolve(db, turn_key)
    query = "SELECT loose_key FROM turn_aliases WHERE turn_key = ?"
    return [turn_key, *sql.column(db, query, turn_key)]


def echoes_of(db: Connection, turn_key: str) -> list[str]:
    query = "SELECT DISTINCT key FROM echoes WHERE turn_key = ? ORDER BY key"
    return sql.column(db, query, turn_key)


def add(db: Connection, seen: PackedTurn) -> set[str]:
    """Records the echoes of an observation that is about to be stored, or given a tombstone.

    Returns the turns whose aliases changed.
    """
    changed: set[str] = set()
    if seen.echoes and (seen.asked_at is not None or seen.witness == "agent-log"):
        loose = seen.witness if seen.is_loose else None
        query = "SELECT key FROM echoes WHERE turn_key = ? AND (loose_witness IS NULL) = ?"
        new = sorted(set(seen.echoes) - set(sql.column(db, query, seen.turn_key, not loose)))
        for key in new:
            fact_rows.add(db, "echoes", key, seen.turn_key, loose, seen.asked_at or 0)
        # A new wording can undo a match by any of the turn's other echoes.
        for key in echoes_of(db, seen.turn_key) if any(map(identity.is_wording, new)) else new:
            changed |= _match(db, key)
    if seen.witness == "agent-log":
        changed |= _match(db, seen.turn_key, is_turn=True)
    return changed


def add_copies(db: Connection, rows: Sequence[Any], turn_keys: Sequence[str]) -> set[str]:
    """Records another ledger's echoes of removed turns. `turn_keys` have just got a tombstone.

    Returns the turns whose aliases changed.
    """
    query = "SELECT 1 FROM echoes WHERE (+key, turn_key, loose_witness IS NULL) = (?, ?, ?)"
    keys: set[str] = set()
    for key, turn_key, loose, at in rows:
        if not sql.value(db, query, key, turn_key, not loose):
            fact_rows.add(db, "echoes", key, turn_key, loose, at)
            keys.update(echoes_of(db, turn_key))
    return set().union(*(_match(db, key) for key in sorted(keys.union(turn_keys))))


def logged_turn(db: Connection, seen: Observation) -> str | None:
    """Finds the turn in an agent's log that matches a turn of the editor's export."""
    query = "SELECT at, turn_key FROM echoes WHERE key = ? AND loose_witness IS NULL"
    known = [each for key in seen.echoes for each in sql.rows(db, query, key)]
    if any(turn == seen.turn_key for _, turn in known):
        return seen.turn_key
    return matching.logged_turn(seen.content.asked_at or 0, known)


def _wordings(db: Connection, turn_key: str) -> frozenset[str]:
    return frozenset(filter(identity.is_wording, echoes_of(db, turn_key)))


def sightings(db: Connection, key: str) -> list[matching.Echo]:
    echoes = sql.rows(db, "SELECT at, turn_key, loose_witness FROM echoes WHERE key = ?", key)
    return [matching.Echo(at, turn, by, _wordings(db, turn)) for at, turn, by in echoes]


def _match(db: Connection, key: str, is_turn: bool = False) -> set[str]:
    if identity.is_wording(key):
        return set()
    echoes = sql.rows(db, "SELECT at, turn_key, loose_witness FROM echoes WHERE key = ?", key)
    loose = [turn for _, turn, witness in echoes if witness]
    if loose:
        wanted = set(matching.match(sightings(db, key)).items())
    elif echoes and (is_turn or sql.value(db, f"SELECT {_IS_TURN.format('?1')}", key)):
        loose, wanted = [key], {(key, min(turn for _, turn, _ in echoes))}
    else:
        return set()
    query = f"SELECT * FROM turn_aliases WHERE loose_key {sql.IN_LIST}"
    present = set(sql.rows(db, query, sql.listed(loose)))
    delete = "DELETE FROM turn_aliases WHERE (loose_key, turn_key) = (?, ?)"
    db.executemany(delete, present - wanted)
    db.executemany("REPLACE INTO turn_aliases VALUES (?, ?)", wanted - present)
    return {turn for pair in present ^ wanted for turn in pair}


def forget(db: Connection, turn_keys: list[str]) -> None:
    """Drops the aliases and echoes of removed turns whose tombstones are gone too."""
    keys = sql.listed(turn_keys)
    for column in ("loose_key", "turn_key"):
        db.execute(f"DELETE FROM turn_aliases WHERE {column} {sql.IN_LIST}", (keys,))
    removed = fact_rows.remove(db, "echoes", "prune", f"turn_key {sql.IN_LIST}", keys)
    for key in {key for _, key, *_ in removed}:
        _match(db, key)


def derive_all(db: Connection) -> None:
    query = f"SELECT DISTINCT key FROM echoes WHERE loose_witness IS NOT NULL OR {_IS_TURN.format('key')}"
    for key in sql.column(db, query):
        _match(db, key)
