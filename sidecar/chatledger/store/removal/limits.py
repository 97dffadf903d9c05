"""The limits, and the turns that lie beyond them."""

from collections.abc import Iterator
from typing import NamedTuple

from apsw import Connection

from chatledger.model.upkeep import DEFAULT_LIMITS, Limits
from chatledger.rules.programs import verbatim
from chatledger.rules.removal import retention
from chatledger.rules.removal.retention import Candidate
from chatledger.store.db import sql, vacuum
from chatledger.store.mirror import mirror_state
from chatledger.store.write import fact_rows

_TURN_BYTES = 600
"""What a turn's rows and index entries take beside its text."""

_WHOLE = f"c.source IN {verbatim.SOURCES}"
_PINNED = """(c.pinned OR EXISTS (
  SELECT 1 FROM shared_turns s JOIN conversation_index fork ON fork.key = s.conversation_key
  WHERE s.key = t.key AND fork.pinned))"""
_PRUNABLE = f"NOT {_PINNED} AND NOT ({_WHOLE} AND c.updated_at > :now - {retention.IDLE_MS})"
_TURNS = f"""SELECT t.key, c.key, iif({_WHOLE}, c.updated_at, t.time) AS age,
               o.size + {_TURN_BYTES} AS weight, {_WHOLE}
             FROM turn_index t JOIN observations o ON o.id = t.observation_id
             JOIN conversation_index c ON c.key = t.conversation_key"""


class Plan(NamedTuple):
    beyond: list[Candidate]
    """Past the age limit or the turn limit."""
    for_size: list[Candidate]
    """An estimate: turns share texts, so only removing them tells what they took."""


def current(db: Connection) -> Limits:
    row = fact_rows.get(db, "limits", sql.value(db, "SELECT max(id) FROM limits"))
    return (
        Limits(max_size_mb=row[1], max_turns=row[2], max_age_days=row[3]) if row else DEFAULT_LIMITS
    )


def change(db: Connection, limits: Limits, now: int) -> None:
    if limits != current(db):
        fact_rows.add(db, "limits", limits.max_size_mb, limits.max_turns, limits.max_age_days, now)


def _candidates(db: Connection, condition: str, **values: str | int) -> Iterator[Candidate]:
    """What a mirror has comes first, and then the oldest. A whole session is as old as its last turn."""
    order = "age, c.key, t.sequence"
    if pushed := mirror_state.pushed(db):
        all_pushed = f"(SELECT min({pushed}) FROM observations o WHERE o.session_key = c.key)"
        order = f"iif({_WHOLE}, {all_pushed}, {pushed}) DESC, {order}"
    query = f"{_TURNS} WHERE {_PRUNABLE} AND {condition} ORDER BY {order}"
    return map(Candidate._make, db.execute(query, values))


def _weight(db: Connection, condition: str) -> int:
    return int(sql.value(db, f"SELECT total(weight) FROM ({_TURNS} WHERE {condition})"))


def plan(db: Connection, limits: Limits, now: int, begun: bool = False) -> Plan:
    """`begun` says that pruning for size is under way, and goes on to its lower mark."""
    old = retention.too_old_before(limits, now)
    beyond = dict.fromkeys(_candidates(db, "t.time < :old AND age < :old", now=now, old=old))
    for key, surplus, whole in sql.rows(
        db,
        f"""SELECT key, turns + superseded_turns - ?1, {_WHOLE} FROM conversation_index c
            WHERE turns + superseded_turns > ?1""",
        limits.max_turns,
    ):
        its = list(_candidates(db, "c.key = :key", now=now, key=key))
        beyond.update(dict.fromkeys(its if whole else its[:surplus]))
    used = vacuum.used(db)
    if not (retention.is_full(limits, used) or (begun and retention.excess(limits, used))):
        return Plan(list(beyond), [])
    weight = retention.excess(limits, used) * _weight(db, "1") / used - sum(
        c.weight for c in beyond
    )
    # No prune can meet a limit that the pins pass. It must not take each new chat as it is made.
    spare_from = now - retention.DAY_MS if pins_pass_limit(db, limits) else None
    oldest = (c for c in _candidates(db, "1", now=now) if c not in beyond)
    return Plan(list(beyond), list(retention.for_size(oldest, weight, spare_from)))


def pins_pass_limit(db: Connection, limits: Limits) -> bool:
    used = vacuum.used(db)
    if not retention.is_full(limits, used) or not (pinned := _weight(db, _PINNED)):
        return False
    return retention.is_full(limits, used * pinned // _weight(db, "1"))


def is_near(db: Connection, limits: Limits, now: int) -> bool:
    """Whether some limit is close to pruning, or past it."""
    span = now - retention.too_old_before(limits, now)
    return vacuum.used(db) > retention.max_bytes(limits) * retention.WARN_SHARE or bool(
        sql.value(
            db,
            """SELECT 1 FROM conversation_index
               WHERE NOT pinned AND (turns + superseded_turns > ? OR started_at < ?) LIMIT 1""",
            limits.max_turns * retention.WARN_SHARE,
            now - span * retention.WARN_SHARE if limits.max_age_days else 0,
        )
    )


def prunable(db: Connection, keys: list[str], now: int) -> list[str]:
    """Those of the turns that are still stored and may be pruned."""
    query = f"""SELECT t.key FROM turn_index t JOIN conversation_index c ON c.key = t.conversation_key
                WHERE t.key IN (SELECT value FROM json_each(:keys)) AND {_PRUNABLE}"""
    return [key for (key,) in db.execute(query, {"keys": sql.listed(keys), "now": now})]
