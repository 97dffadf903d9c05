"""The limits, and the turns that lie beyond them."""

from collections.abc import Iterator
from typing import NamedTuple

from apsw import Connection

from chatledger.model.upkeep import DEFAULT_LIMITS, Limits
from chatledger.rules import retention
from chatledger.rules.retention import Candidate
from chatledger.store import facts, space, sql

_TURN_BYTES = 600
"""What a turn's rows and index entries take beside its text."""

_TURNS = f"""SELECT t.key, t.conversation_key, t.time, o.size + {_TURN_BYTES} AS weight
             FROM turn_index t JOIN observations o ON o.id = t.observation_id"""
_PINNED = "t.conversation_key IN (SELECT key FROM conversation_index WHERE pinned)"
_OLDEST_FIRST = "ORDER BY t.time, t.conversation_key, t.sequence"


class Plan(NamedTuple):
    beyond: list[Candidate]
    """Past the age limit or the turn limit."""
    for_size: list[Candidate]
    """An estimate: turns share texts, so only removing them tells what they took."""


def current(db: Connection) -> Limits:
    row = facts.get(db, "limits", sql.value(db, "SELECT max(id) FROM limits"))
    return (
        Limits(max_size_mb=row[1], max_turns=row[2], max_age_days=row[3]) if row else DEFAULT_LIMITS
    )


def change(db: Connection, limits: Limits, now: int) -> None:
    if limits != current(db):
        facts.add(db, "limits", limits.max_size_mb, limits.max_turns, limits.max_age_days, now)


def _candidates(db: Connection, rest: str, *values: str | int) -> Iterator[Candidate]:
    return map(Candidate._make, db.execute(f"{_TURNS} {rest}", values))


def _weight(db: Connection, condition: str) -> int:
    return int(sql.value(db, f"SELECT total(weight) FROM ({_TURNS} WHERE {condition})"))


def plan(db: Connection, limits: Limits, now: int, begun: bool = False) -> Plan:
    """`begun` says that pruning for size is under way, and goes on to its lower mark."""
    old = retention.too_old_before(limits, now)
    beyond = dict.fromkeys(
        _candidates(db, f"WHERE t.time < ? AND NOT {_PINNED} {_OLDEST_FIRST}", old)
    )
    for key, surplus in sql.rows(
        db,
        """SELECT key, turns + superseded_turns - ?1 FROM conversation_index
           WHERE turns + superseded_turns > ?1 AND NOT pinned""",
        limits.max_turns,
    ):
        beyond.update(
            dict.fromkeys(
                _candidates(
                    db, f"WHERE t.conversation_key = ? {_OLDEST_FIRST} LIMIT ?", key, surplus
                )
            )
        )

    used = space.used(db)
    if not (retention.is_full(limits, used) or (begun and retention.excess(limits, used))):
        return Plan(list(beyond), [])
    weight = retention.excess(limits, used) * _weight(db, "1") / used - sum(
        c.weight for c in beyond
    )
    # No prune can meet a limit that the pins pass. It must not take each new chat as it is made.
    spare_from = now - retention.DAY_MS if pins_pass_limit(db, limits) else None
    oldest = (c for c in _candidates(db, f"WHERE NOT {_PINNED} {_OLDEST_FIRST}") if c not in beyond)
    return Plan(list(beyond), list(retention.for_size(oldest, weight, spare_from)))


def pins_pass_limit(db: Connection, limits: Limits) -> bool:
    used = space.used(db)
    if not retention.is_full(limits, used) or not (pinned := _weight(db, _PINNED)):
        return False
    return retention.is_full(limits, used * pinned // _weight(db, "1"))


def is_near(db: Connection, limits: Limits, now: int) -> bool:
    """Whether some limit is close to pruning, or past it."""
    span = now - retention.too_old_before(limits, now)
    return space.used(db) > retention.max_bytes(limits) * retention.WARN_SHARE or bool(
        sql.value(
            db,
            """SELECT 1 FROM conversation_index
               WHERE NOT pinned AND (turns + superseded_turns > ? OR started_at < ?) LIMIT 1""",
            limits.max_turns * retention.WARN_SHARE,
            now - span * retention.WARN_SHARE if limits.max_age_days else 0,
        )
    )


def unpinned(db: Connection, keys: list[str]) -> list[str]:
    """Those of the turns that are still stored and may be pruned."""
    return sql.column(
        db,
        """SELECT t.key FROM turn_index t JOIN conversation_index c ON c.key = t.conversation_key
           WHERE t.key IN (SELECT value FROM json_each(?)) AND NOT c.pinned""",
        sql.listed(keys),
    )
