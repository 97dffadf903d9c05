"""Tombstones record what was removed, so that no later import or capture brings it back."""

import json
import os
import unicodedata
from collections.abc import Iterable
from typing import Literal, NamedTuple

from apsw import Connection
from msgspec.structs import replace

from chatledger.model import record
from chatledger.model.observation import Chat
from chatledger.rules.identity import identity
from chatledger.rules.removal import purged_text
from chatledger.store.db import sql
from chatledger.store.write import aliases, fact_rows, parts, turn_index
from chatledger.store.write.parts import PackedChat, PackedTurn

Reason = Literal["delete", "purge", "prune"]
Scope = Literal["session", "workspace", "all"]

_HOUR_MS, _JUST_NOW_MS, _CLOCK_SLACK_MS = 3_600_000, 600_000, 5_000
_HTML_SAFE = {ord(sign): f"\\u{ord(sign):04x}" for sign in "<>&"}
"""Go's JSON encoder, and so the output of many tools, escapes these too."""


def mark_turn(db: Connection, seen: list[turn_index.Header], reason: Reason, now: int) -> None:
    """Adds a tombstone for each place that the observations gave a turn, to keep the tree's shape."""
    claims = (
        (h.turn_key, h.session_key, h.parent_key, h.origin_key, h.asked_at, h.cut)
        for h in turn_index.placing(seen)
    )
    for claim in dict.fromkeys(claims):
        fact_rows.add(db, "turn_tombstones", *claim, reason, now)


def inherit(db: Connection, seen: PackedTurn, members: list[str], now: int) -> bool:
    """If the turn was removed under another of its keys, adds a tombstone for this key. True if so."""
    query = f"SELECT reason FROM turn_tombstones WHERE turn_key {sql.IN_LIST} AND reason != 'gap'"
    if reason := sql.value(db, query, sql.listed(members)):
        keys = (seen.turn_key, seen.session.key, seen.parent_key, seen.origin_key)
        fact_rows.add(db, "turn_tombstones", *keys, seen.asked_at, seen.cut, reason, now)
    return bool(reason)


def place_again(db: Connection, chat: Chat) -> None:
    """Moves the tombstones of a log's turns to where a newer reader puts those turns."""
    elsewhere = "(turn_key, session_key) = (?, ?) AND parent_key IS NOT ?"
    fact_rows.retire_ids(db)
    moved = []
    for seen in chat.observations:
        place = (seen.turn_key, chat.session.key, seen.parent_key)
        if seen.witness == "agent-log" and (
            old := fact_rows.remove(db, "turn_tombstones", "upgrade", elsewhere, *place)
        ):
            fact_rows.add(db, "turn_tombstones", *place, *old[0][4:-1])
            moved.append(seen.turn_key)
    turn_index.derive_turns(db, moved)


def mark_gaps(db: Connection, chat: Chat, now: int) -> bool:
    """Records turns that another ledger removed. They only shape the tree. True if any was new."""
    new = [gap for gap in chat.gaps if not has_any(db, [gap.id])]
    for gap in new:
        claim = (gap.id, chat.session.key, gap.parent_id, None, gap.asked_at, gap.cut)
        fact_rows.add(db, "turn_tombstones", *claim, "gap", now)
    return bool(new)


def _is_just_now(at: int | None, now: int) -> bool:
    return at is not None and now - _JUST_NOW_MS < at <= now


def cut_postdated_siblings(db: Connection, new: PackedTurn) -> None:
    """Records that a turn asked just now replaces its siblings from before the clock was set back."""
    now = record.now()
    if _is_just_now(new.earliest, now):
        query = """SELECT turn_key, asked_at FROM (
                     SELECT turn_key, session_key, parent_key, asked_at, cut FROM observations UNION ALL
                     SELECT turn_key, session_key, parent_key, asked_at, cut FROM turn_tombstones)
                   WHERE session_key = ? AND parent_key IS ? AND asked_at > ? AND asked_at >= ?
                     AND turn_key != ? GROUP BY 1 HAVING NOT max(cut)"""
        place = (new.session.key, new.parent_key)
        for key, asked_at in sql.rows(db, query, *place, now, new.asked_at, new.turn_key):
            claim = (key, *place, None, asked_at, True)
            fact_rows.add(db, "turn_tombstones", *claim, "gap", now)


def mark_scope(
    db: Connection, scope: Scope, key: str, before: int, reason: Reason, now: int
) -> None:
    fact_rows.add(db, "scope_tombstones", scope, key, min(before, now), reason, now)


def mark_texts(db: Connection, texts: Iterable[str], now: int) -> None:
    for spelling in texts:
        fact_rows.add(db, "text_tombstones", *purged_text.of(spelling, os.urandom(16)), now)


def spellings(text: str) -> list[str]:
    """The text with either line end and in either Unicode form: plain, in JSON, and in JSON in JSON."""
    unix = text.replace("\r\n", "\n")
    forms: tuple[Literal["NFC", "NFD"], ...] = ("NFC", "NFD")
    found = [text, unix, unix.replace("\n", "\r\n")]
    found += [unicodedata.normalize(form, each) for each in found for form in forms]
    for _ in range(2):
        plain = dict.fromkeys(found)
        escaped = [
            json.dumps(each, ensure_ascii=on)[1:-1] for each in plain for on in (False, True)
        ]
        found += [*escaped, *(each.translate(_HTML_SAFE) for each in escaped)]
    return list(dict.fromkeys(found))


def has_text(
    db: Connection, asked_at: int | None, texts: Iterable[str | None], after_id: int = 0
) -> bool:
    """Whether one of a turn's texts contains something that was purged after the turn was asked."""
    now = record.now()
    # A purge that is dated ahead of the clock came before a turn that was asked just now.
    until = now if _is_just_now(asked_at, now) else record.LAST_TIME
    query = """SELECT length, byte_sum, salt, hash FROM text_tombstones
               WHERE id > ? AND removed_at > ? AND removed_at <= ?"""
    found = sql.rows(db, query, after_id, asked_at or 0, until)
    purged = [purged_text.Fingerprint(*row) for row in found]
    return bool(purged) and purged_text.any_occurs(purged, texts)


def screened(db: Connection, chat: PackedChat) -> PackedChat:
    """Searches a chat's new turns for purged texts, so that the writer need not do it under the lock."""
    last_id = sql.value(db, "SELECT max(id) FROM text_tombstones")

    def screen(seen: PackedTurn) -> PackedTurn:
        query = "SELECT 1 FROM observations WHERE turn_key = ? AND digest = ?"
        if sql.value(db, query, seen.turn_key, seen.packed.digest):
            return seen
        found = has_text(db, seen.earliest, parts.all_text(seen.packed))
        return replace(seen, screened_to=last_id, holds_purged_text=found)

    return PackedChat(chat.about, list(map(screen, chat.turns))) if last_id else chat


def fold(db: Connection, conversation_key: str, now: int) -> None:
    """Replaces the tombstones of a wholly pruned conversation with one for each of its sessions.

    Otherwise tombstones alone would fill a small ledger. The first turn's tombstone stays, since an
    export of the chat is recognised by its first turn.
    """
    sessions = turn_index.sessions_of(db, conversation_key)
    mine = f"session_key {sql.IN_LIST} AND reason = 'prune'"
    query = f"SELECT count(*), count(asked_at), max(asked_at) FROM turn_tombstones WHERE {mine}"
    count, dated, last = sql.row(db, query, sql.listed(sessions))
    if count == dated > 2 and last < now:
        for session in sessions:
            mark_scope(db, "session", session, last + 1, "prune", now)
        later = f"{mine} AND parent_key IS NOT NULL"
        folded = fact_rows.remove(db, "turn_tombstones", "prune", later, sql.listed(sessions))
        aliases.forget(db, [turn_key for _, turn_key, *_ in folded])
        db.execute("DELETE FROM session_index WHERE conversation_key = ?", (conversation_key,))
        db.execute("DELETE FROM conversation_index WHERE key = ?", (conversation_key,))
        query = f"SELECT DISTINCT session_key FROM turn_tombstones WHERE session_key {sql.IN_LIST}"
        for session in sql.column(db, query, sql.listed(sessions)):
            turn_index.derive(db, session)


def workspace_key(workspace: str | None) -> str:
    return identity.key("workspace", workspace)


def has_any(db: Connection, turn_keys: list[str]) -> bool:
    query = f"SELECT 1 FROM turn_tombstones WHERE turn_key {sql.IN_LIST} LIMIT 1"
    return bool(sql.value(db, query, sql.listed(turn_keys)))


def parent_of(db: Connection, turn_key: str) -> str | None:
    """The parent of a turn, whether that is stored or was removed."""
    query = """SELECT parent_key FROM turn_index WHERE key = ?1
               UNION ALL SELECT parent_key FROM turn_tombstones WHERE turn_key = ?1 LIMIT 1"""
    parent: str | None = (sql.row(db, query, turn_key) or [identity.UNKNOWN_PARENT])[0]
    return parent


def took_a_first_turn(db: Connection, conversation_key: str) -> bool:
    """Whether the user removed a turn that opened this conversation."""
    query = f"""SELECT 1 FROM turn_tombstones WHERE session_key {sql.IN_CONVERSATION}
                 AND parent_key IS NULL AND reason IN ('delete', 'purge')
                 AND turn_key NOT IN (SELECT key FROM turn_index) LIMIT 1"""
    return bool(sql.value(db, query, conversation_key))


_ANY = """SELECT EXISTS (SELECT 1 FROM scope_tombstones), EXISTS (SELECT 1 FROM turn_tombstones),
                 EXISTS (SELECT 1 FROM text_tombstones)"""
_SCOPES = """
SELECT whose, reason = 'prune', max(asked_before), max(asked_before = removed_at) FROM (
  SELECT 'everyone' AS whose, 'all' AS scope, '' AS key
  UNION SELECT 'everyone', 'workspace', value FROM json_each(?2)
  UNION SELECT 'own', 'session', ?1
  UNION SELECT 'related', 'session', value FROM json_each(?4)
  UNION SELECT 'related', 'session', session_key
    FROM json_each(?3) CROSS JOIN turn_tombstones ON turn_key = value
) CROSS JOIN scope_tombstones USING (scope, key) GROUP BY 1, 2, asked_before > ?5"""


class _Scope(NamedTuple):
    """A cutoff that keeps out a chat's earlier turns.

    It merges the tombstones of whole sessions, workspaces or the ledger that agree in `whose` and `pruned`.
    """

    whose: Literal["everyone", "own", "related"]
    """A related session is one that the chat shares a removed turn with."""
    pruned: bool
    asked_before: int
    covers_undated: bool
    """Whether turns with no time are covered: only by a removal of everything up to its own time."""
    spared: range = range(0)
    """The times that it does not cover, since the clock has reached them again after the removal."""

    def covers(self, seen: PackedTurn) -> bool:
        if seen.earliest is None:
            return self.covers_undated
        return seen.earliest < self.asked_before and seen.earliest not in self.spared


def _scopes(db: Connection, *whose: str) -> list[_Scope]:
    """A tombstone that reaches into the future was made before the clock was set back.

    Its true time is unknown, so it spares what was asked since the last old turn that went with it.
    """
    now = record.now()
    found = [_Scope(*row) for row in sql.rows(db, _SCOPES, *whose, now)]
    if all(scope.asked_before <= now for scope in found):
        return found
    query = "SELECT max(asked_at) FROM turn_tombstones WHERE removed_at > ? AND asked_at < ?"
    spared = range((sql.value(db, query, now, now - _HOUR_MS) or 0) + 1, now + _CLOCK_SLACK_MS)
    return [each._replace(spared=spared) if each.asked_before > now else each for each in found]


class Cover:
    """Answers, for the turns of one chat, whether a tombstone keeps them out."""

    def __init__(self, db: Connection, packed: PackedChat) -> None:
        self._db, chat = db, packed.about
        self._scopes: list[_Scope] = []
        has_scopes, self.has_turns, self._has_texts = sql.row(db, _ANY)
        if has_scopes:
            workspaces = {chat.workspace.value if chat.workspace else None, chat.folder or ""}
            turns = [chat.first_turn_key or "", *(seen.turn_key for seen in packed.turns)]
            lists = map(sql.listed, (map(workspace_key, workspaces), turns, chat.original_keys))
            self._scopes = _scopes(db, chat.session.key, *lists)
        self._has_copies = bool(chat.original_keys) or any(map(_is_copy, packed.turns))

    def keeps_out(self, seen: PackedTurn, stored: list[turn_index.Header]) -> bool:
        """Whether a tombstone blocks the turn. A stored turn may have been restored, and can be updated."""
        if self._covers_copy(seen, stored) or (not stored and self.covers_turn(seen)):
            return True
        return seen.holds_purged_text or (
            self._has_texts
            and has_text(self._db, seen.earliest, parts.all_text(seen.packed), seen.screened_to)
        )

    def covers_turn(self, seen: PackedTurn) -> bool:
        """Whether a tombstone of the turn, of its origin or of a scope covers it. Texts do not count."""
        if any(scope.covers(seen) for scope in self._scopes if self._reaches(scope, seen)):
            return True
        query = """SELECT 1 FROM turn_tombstones WHERE turn_key = ? AND reason != 'gap'
                   UNION ALL SELECT 1 FROM turn_tombstones WHERE origin_key = ? LIMIT 1"""
        return bool(self.has_turns and sql.value(self._db, query, seen.turn_key, seen.origin_key))

    def scope_reason(self, seen: PackedTurn) -> Reason | None:
        """Why a tombstone of its session, its workspace or the whole ledger keeps the turn out."""
        over = [s for s in self._scopes if self._reaches(s, seen) and s.covers(seen)]
        if all(scope.pruned for scope in over):
            return "prune" if over else None
        return "purge" if any(scope.whose == "everyone" for scope in over) else "delete"

    def _reaches(self, scope: _Scope, seen: PackedTurn) -> bool:
        """A session's tombstone covers its exports and a fork's copies, but not a fork's own turns."""
        if scope.whose != "related" or seen.session.session_id is None or _is_copy(seen):
            return True
        return scope.pruned and not self._has_copies  # A prune may have left no turn's tombstone.

    def _covers_copy(self, seen: PackedTurn, stored: list[turn_index.Header]) -> bool:
        """Whether this is a removed fork's copy of a turn that its original still holds."""
        return any(scope.whose == "own" and scope.covers(seen) for scope in self._scopes) and all(
            header.session_key != seen.session.key for header in stored
        )

    def took_part_of(self, seen: PackedTurn) -> bool:
        """Whether the user removed a part of this turn that an older reader had stored as a turn."""
        query = """SELECT 1 FROM json_each(?) CROSS JOIN turn_tombstones ON turn_key = value
                   WHERE reason != 'gap' AND NOT EXISTS (SELECT 1 FROM observations WHERE turn_key = value)"""
        may_have = self.has_turns and seen.echoes
        return bool(may_have and sql.value(self._db, query, sql.listed(seen.echoes)))


def _is_copy(seen: PackedTurn) -> bool:
    return identity.marks_a_copy(seen.origin_key, seen.turn_key)
