"""Keeps `turn_aliases` equal to what `rules.matching` makes of the echoes."""

from apsw import Connection

from chatledger.model.observation import Observation
from chatledger.rules import matching
from chatledger.store import facts, sql


def resolve(db: Connection, turn_key: str) -> str:
    found: str = (
        sql.value(db, "SELECT turn_key FROM turn_aliases WHERE loose_key = ?", turn_key) or turn_key
    )
    return found


def members(db: Connection, turn_key: str) -> list[str]:
    """Every key under which witnesses know this turn."""
    turn_key = resolve(db, turn_key)
    return [
        turn_key,
        *sql.column(db, "SELECT loose_key FROM turn_aliases WHERE turn_key = ?", turn_key),
    ]


def echoes_of(db: Connection, turn_key: str) -> list[str]:
    return sql.column(db, "SELECT key FROM echoes WHERE turn_key = ? ORDER BY key", turn_key)


def add(db: Connection, seen: Observation) -> set[str]:
    """Records an observation's echoes. Returns the turns whose aliases changed."""
    changed: set[str] = set()
    if seen.content.asked_at is not None:
        loose = seen.witness if seen.is_loose else None
        for key in sorted(set(seen.echoes).difference(echoes_of(db, seen.turn_key))):
            facts.add(db, "echoes", key, seen.turn_key, loose, seen.content.asked_at)
            changed |= _match(db, key)
    return changed


def _match(db: Connection, key: str) -> set[str]:
    echoes = sql.rows(db, "SELECT at, turn_key, loose_witness FROM echoes WHERE key = ?", key)
    loose = [turn for _, turn, witness in echoes if witness]
    if not loose:
        return set()
    wanted = set(matching.match(map(matching.Echo._make, echoes)).items())
    query = "SELECT * FROM turn_aliases WHERE loose_key IN (SELECT value FROM json_each(?))"
    present = set(sql.rows(db, query, sql.listed(loose)))
    db.executemany(
        "DELETE FROM turn_aliases WHERE (loose_key, turn_key) = (?, ?)", present - wanted
    )
    db.executemany("REPLACE INTO turn_aliases VALUES (?, ?)", wanted - present)
    return {turn for pair in present ^ wanted for turn in pair}


def forget(db: Connection, turn_keys: list[str]) -> None:
    """For turns that have lost their tombstones too."""
    among = "IN (SELECT value FROM json_each(?))", sql.listed(turn_keys)
    db.execute(f"DELETE FROM turn_aliases WHERE loose_key {among[0]}", among[1:])
    for key in set(
        sql.column(db, f"DELETE FROM echoes WHERE turn_key {among[0]} RETURNING key", among[1])
    ):
        _match(db, key)


def derive_all(db: Connection) -> None:
    for key in sql.column(db, "SELECT DISTINCT key FROM echoes WHERE loose_witness IS NOT NULL"):
        _match(db, key)
