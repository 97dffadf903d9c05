"""Reads the tombstones back as a list of deletes, purges and prunes.

A tombstone does not name its removal, and a large removal writes its tombstones in several
transactions. So those of one reason that follow each other closely count as one removal.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from apsw import Connection

from chatledger.model.answers.audit import PurgeRule, RemovalReason, Removed
from chatledger.rules.identity import identity
from chatledger.store.db import sql

_LONGEST_PAUSE_MS = 10_000

_TURNS = """
SELECT removed_at, reason, coalesce(s.conversation_key, t.session_key),
       coalesce(a.turn_key, t.turn_key), t.turn_key, origin_key
FROM turn_tombstones t
LEFT JOIN session_index s ON s.key = t.session_key
LEFT JOIN turn_aliases a ON a.loose_key = t.turn_key
WHERE reason != 'gap' ORDER BY t.id"""
_SCOPES = """
SELECT removed_at, reason, scope, coalesce(s.conversation_key, t.key), asked_before < removed_at
FROM scope_tombstones t LEFT JOIN session_index s ON s.key = t.key
UNION ALL SELECT removed_at, 'purge', 'text', '', 0 FROM text_tombstones"""


class _Mark(NamedTuple):
    """A tombstone. One without a turn is that of a scope or a text, with which a removal begins."""

    at: int
    reason: RemovalReason
    conversation: str | None
    turn: str | None = None
    rule: PurgeRule | None = None


@dataclass
class _Removal:
    first: _Mark
    last_at: int
    rule: PurgeRule | None = None
    turns: dict[str, set[str]] = field(default_factory=dict)
    """The removed turns of each conversation."""

    def goes_on_with(self, mark: _Mark) -> bool:
        if mark.at == self.last_at:
            return True
        if mark.turn is None or mark.at - self.last_at > _LONGEST_PAUSE_MS:
            return False
        is_of_a_conversation = self.first.turn is None and mark.conversation in self.turns
        return mark.reason != "delete" or is_of_a_conversation


def listed(db: Connection) -> list[Removed]:
    """One row for each removal and conversation, oldest first. It holds no content."""
    marks, pruned_whole = list[_Mark](), defaultdict[str, list[int]](list)
    for at, reason, scope, key, is_of_the_past in sql.rows(db, _SCOPES):
        if scope != "session":
            marks.append(_Mark(at, reason, None, rule="before" if is_of_the_past else scope))
        elif reason == "prune" and is_of_the_past:  # See `tombstones.fold`.
            pruned_whole[key].append(at)
        else:
            marks.append(_Mark(at, reason, key))
    for mark in _of_turns(db):
        folded_at = max(pruned_whole.get(mark.conversation or "", ()), default=-1)
        if mark.reason != "prune" or mark.at > folded_at:
            marks.append(mark)
    found = [row for removal in _grouped(marks) for row in _rows(db, removal)]
    found += (
        _row(db, "prune", at, key, None) for key, ats in pruned_whole.items() for at in {*ats}
    )
    return sorted(found, key=lambda row: (row.removed_at, row.conversation_id or ""))


def _of_turns(db: Connection) -> Iterator[_Mark]:
    """One mark each time that a turn was removed. A turn that a fork shares is its original's."""
    marks: dict[tuple[str, int], _Mark] = {}
    turns, keys = set[str](), set[str]()
    for at, reason, conversation, turn, key, origin_key in sql.rows(db, _TURNS):
        if (turn, at) in marks:
            if not identity.marks_a_copy(origin_key, key):
                marks[turn, at] = _Mark(at, reason, conversation, turn)
        elif key in keys or turn not in turns:
            marks[turn, at] = _Mark(at, reason, conversation, turn)
        # Otherwise an import met the removed turn under a new key, and copied its tombstone.
        turns.add(turn)
        keys.add(key)
    return iter(marks.values())


def _grouped(marks: list[_Mark]) -> list[_Removal]:
    removals, latest = [], dict[RemovalReason, _Removal]()
    for mark in sorted(marks, key=lambda mark: (mark.at, mark.turn is not None)):
        if mark.reason not in latest or not latest[mark.reason].goes_on_with(mark):
            latest[mark.reason] = _Removal(mark, mark.at)
            removals.append(latest[mark.reason])
        removal = latest[mark.reason]
        removal.last_at, removal.rule = mark.at, removal.rule or mark.rule
        if mark.conversation:
            turns = removal.turns.setdefault(mark.conversation, set())
            turns.update([mark.turn] if mark.turn else ())
    return removals


def _rows(db: Connection, removal: _Removal) -> Iterator[Removed]:
    at, reason = removal.first.at, removal.first.reason
    for conversation, turns in removal.turns.items():
        yield _row(db, reason, at, conversation, turns, removal.rule)
    if not removal.turns:
        yield _row(db, reason, at, None, set(), removal.rule)


def _row(
    db: Connection,
    reason: RemovalReason,
    at: int,
    conversation: str | None,
    turns: set[str] | None,
    rule: PurgeRule | None = None,
) -> Removed:
    stored = f"SELECT count(*) FROM turn_index WHERE key {sql.IN_LIST}"
    return Removed(
        reason=reason,
        removed_at=at,
        conversation_id=conversation,
        session_id=sql.text(db, "SELECT session_id FROM session_index WHERE key = ?", conversation),
        turns=None if turns is None else len(turns),
        rule=rule,
        stored_again=sql.value(db, stored, sql.listed(turns or ())),
    )
