"""Stores the retention limits, and works out which turns they prune."""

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
"""The bytes that a turn's rows and index entries take, apart from its text."""

_VERBATIM = f"c.source IN {verbatim.SOURCES}"
"""The conversation is a session that a program reads back, so it is pruned whole or not at all."""
_PINNED = """(c.pinned OR EXISTS (
  SELECT 1 FROM shared_turns s JOIN conversation_index fork ON fork.key = s.conversation_key
  WHERE s.key = t.key AND fork.pinned))"""
_PRUNABLE = f"NOT {_PINNED} AND NOT ({_VERBATIM} AND c.updated_at > :now - {retention.IDLE_MS})"
_TURNS = f"""SELECT t.key, c.key, iif({_VERBATIM}, c.updated_at, t.time) AS age,
               o.size + {_TURN_BYTES} AS weight, {_VERBATIM}
             FROM turn_index t JOIN observations o ON o.id = t.observation_id
             JOIN conversation_index c ON c.key = t.conversation_key"""


class Plan(NamedTuple):
    beyond: list[Candidate]
    """Turns that are past the age limit or the turn limit."""
    for_size: list[Candidate]
    """Turns to prune for the size limit. It is an estimate, because turns share texts."""


def current(db: Connection) -> Limits:
    row = fact_rows.get(db, "limits", sql.value(db, "SELECT max(id) FROM limits"))
    if row is None:
        return DEFAULT_LIMITS
    return Limits(max_size_mb=row[1], max_turns=row[2], max_age_days=row[3])


def change(db: Connection, limits: Limits, now: int) -> None:
    if limits != current(db):
        fact_rows.add(db, "limits", limits.max_size_mb, limits.max_turns, limits.max_age_days, now)


def _candidates(db: Connection, condition: str, **values: str | int) -> Iterator[Candidate]:
    """Prunable turns: mirrored ones first, then by age. A program's session has its last turn's age."""
    order = "age, c.key, t.sequence"
    if pushed := mirror_state.pushed(db):
        all_pushed = f"(SELECT min({pushed}) FROM observations o WHERE o.session_key = c.key)"
        order = f"iif({_VERBATIM}, {all_pushed}, {pushed}) DESC, {order}"
    query = f"{_TURNS} WHERE {_PRUNABLE} AND {condition} ORDER BY {order}"
    return map(Candidate._make, db.execute(query, values))


def _weight(db: Connection, condition: str) -> int:
    return int(sql.value(db, f"SELECT total(weight) FROM ({_TURNS} WHERE {condition})"))


def plan(db: Connection, limits: Limits, now: int, begun: bool = False) -> Plan:
    """Chooses what to prune. `begun` means that a prune for size is under way and must reach its goal."""
    old = retention.too_old_before(limits, now)
    beyond = dict.fromkeys(_candidates(db, "t.time < :old AND age < :old", now=now, old=old))
    query = f"""SELECT key, turns + superseded_turns - ?1, {_VERBATIM} FROM conversation_index c
                WHERE turns + superseded_turns > ?1"""
    for key, surplus, whole in sql.rows(db, query, limits.max_turns):
        oldest_first = list(_candidates(db, "c.key = :key", now=now, key=key))
        beyond.update(dict.fromkeys(oldest_first if whole else oldest_first[:surplus]))
    used = vacuum.used(db)
    if not (retention.is_full(limits, used) or (begun and retention.excess(limits, used))):
        return Plan(list(beyond), [])
    weight = retention.excess(limits, used) * _weight(db, "1") / used
    weight -= sum(candidate.weight for candidate in beyond)
    # If pinned chats alone exceed the limit, spare the last day, or each new chat would be pruned.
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
    if vacuum.used(db) > retention.max_bytes(limits) * retention.WARN_SHARE:
        return True
    old = now - span * retention.WARN_SHARE if limits.max_age_days else 0
    query = """SELECT 1 FROM conversation_index
               WHERE NOT pinned AND (turns + superseded_turns > ? OR started_at < ?) LIMIT 1"""
    return bool(sql.value(db, query, limits.max_turns * retention.WARN_SHARE, old))


def prunable(db: Connection, keys: list[str], now: int) -> list[str]:
    """Those of the turns that are still stored and may be pruned."""
    query = f"""SELECT t.key FROM turn_index t JOIN conversation_index c ON c.key = t.conversation_key
                WHERE t.key IN (SELECT value FROM json_each(:keys)) AND {_PRUNABLE}"""
    return [key for (key,) in db.execute(query, {"keys": sql.listed(keys), "now": now})]
