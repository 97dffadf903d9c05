"""Builds the next batch for the mirror. This is where anything without consent is held back."""

from contextlib import suppress
from functools import cache

import msgspec
from apsw import Connection
from msgspec.structs import replace

from chatledger.model.content import Content
from chatledger.model.errors import NotFoundError
from chatledger.model.mirror import (
    Account,
    ConversationRow,
    Cursor,
    Grant,
    MirrorBatch,
    RemovedScope,
    TurnRecord,
    TurnRow,
)
from chatledger.model.observation import LoggedPayload, Session
from chatledger.rules import mirroring
from chatledger.rules.replay import forks
from chatledger.store.db import sql
from chatledger.store.mirror import mirror_state
from chatledger.store.read import branches, queries, turns
from chatledger.store.write import aliases, parts, turn_index

_ROWS, _BYTES = 2000, 4 << 20
_SESSIONS = "SELECT key FROM session_index WHERE conversation_key = ?1"
_DELETED = (
    f"{mirror_state.BY_THE_USER} AND NOT EXISTS (SELECT 1 FROM turn_index t WHERE t.key = turn_key)"
)
_DELETED_AT = f"""(
  SELECT max(CASE WHEN {mirror_state.BY_THE_USER} THEN removed_at WHEN reason = 'prune' THEN (
    SELECT max(s.removed_at) FROM scope_tombstones s
    WHERE {mirror_state.BY_THE_USER} AND s.removed_at >= t.removed_at
    AND s.asked_before > t.asked_at AND (scope != 'session' OR s.key = t.session_key)) END)
  FROM turn_tombstones t WHERE turn_key = ?1)"""
"""When the user last deleted this turn here, or NULL.

Pruning does not count: importing a pruned turn again must not undo a delete on another machine.
"""
_TITLE_OF_A_PRUNED_TURN = f"""
  SELECT 1 FROM conversation_index c JOIN notes n ON n.id = title_note_id
  WHERE c.key = ?1 AND n.kind = 'title' AND EXISTS (
    SELECT 1 FROM turn_tombstones WHERE session_key IN ({_SESSIONS}) AND reason = 'prune'
    AND parent_key IS NULL AND NOT EXISTS (SELECT 1 FROM turn_index t WHERE t.key = turn_key))"""


class Outbox:
    """Builds batches within one read snapshot. Its caches are not valid beyond that."""

    def __init__(self, db: Connection, grant: Grant) -> None:
        self._db, self._grant = db, grant
        self._held: dict[str, bool] = {}
        self._is_mirrored = cache(self._has_permitted)

    def after(self, cursor: Cursor) -> MirrorBatch | None:
        """The batch that follows the cursor, or None if nothing is waiting. Deletions are sent first."""
        end = mirror_state.end(self._db)
        if any(last > told for last, told in zip(end[3:], cursor[3:], strict=True)):
            return self._deletions(cursor, end)
        if any(last > told for last, told in zip(end, cursor, strict=True)):
            return self._additions(cursor)
        return None

    def _is_held(self, conversation: str) -> bool:
        """Whether a chat is held back, because it has an untrusted turn or copies one that must stay.

        One such turn holds back the whole chat, since its title and later turns may quote it.
        """
        if conversation not in self._held:
            self._held[conversation] = False  # A chat may name itself as its replay parent.
            query = f"""SELECT DISTINCT trust, source, details ->> 'replayParentSessionId',
                          details ->> 'replayParentTurnId'
                        FROM observations WHERE session_key IN ({_SESSIONS})
                        AND (trust = 'untrusted' OR instr(details, '"replayParentSessionId":"'))"""
            suspects = sql.rows(self._db, query, conversation)
            self._held[conversation] = any(
                trust == "untrusted" or not self._may_copy(*origin) for trust, *origin in suspects
            )
        return self._held[conversation]

    def _may_copy(self, source: str, session: str | None, turn: str | None) -> bool:
        """Whether a fork may be sent. It copies a turn and its ancestors, so consent must cover them."""
        db, choices = self._db, self._grant.choices
        query = "SELECT conversation_key FROM session_index WHERE session_id = ?1 OR key = ?1"
        parents, lines = set(sql.column(db, query, session)), []
        if any(map(self._is_held, parents)):
            return False
        for parent in parents:
            with suppress(NotFoundError):
                last = queries.resolve_turn(db, parent, turn or "")
                keys = branches.through(db, parent, last)
                lines += keys[: keys.index(last) + 1]
        if not lines:  # The original is gone, so its age and trust are unknown.
            return source != forks.SOURCE or (choices.earlier and choices.unknown_trust)
        return all(self._may_leave(turn_index.headers(db, key)) for key in lines)

    def _has_permitted(self, conversation: str) -> bool:
        query = f"""SELECT 1 FROM observations o
                    WHERE session_key IN ({_SESSIONS}) AND {mirror_state.permitted(self._grant)} LIMIT 1"""
        return not self._is_held(conversation) and bool(sql.value(self._db, query, conversation))

    def _deletions(self, cursor: Cursor, end: Cursor) -> MirrorBatch:
        db = self._db
        last = min(end.turn_tombstones, cursor.turn_tombstones + _ROWS)
        query = f"""SELECT turn_key, conversation_key, removed_at FROM turn_tombstones
                    LEFT JOIN session_index ON key = session_key WHERE id > ? AND id <= ? AND {_DELETED}
                    ORDER BY removed_at"""
        deleted = sql.rows(db, query, cursor.turn_tombstones, last)
        changed = filter(self._is_mirrored, sorted({key for _, key, _ in deleted if key}))
        scopes = f"""SELECT scope, key, asked_before, removed_at FROM scope_tombstones
                     WHERE id > ? AND {mirror_state.BY_THE_USER}"""
        texts = "SELECT removed_at, length, byte_sum, salt, hash FROM text_tombstones WHERE id > ?"
        ends = map(max, cursor[3:], (last, *end[4:]))
        return MirrorBatch(
            Cursor._make([*cursor[:3], *ends]),
            conversations=list(map(self._conversation, changed)),
            deleted={key: at for key, _, at in deleted},
            scopes=list(map(RemovedScope._make, sql.rows(db, scopes, cursor.scope_tombstones))),
            purged_texts=sql.rows(db, texts, cursor.text_tombstones),
        )

    def _additions(self, cursor: Cursor) -> MirrorBatch:
        rows: dict[str, TurnRow | None] = {}
        lasts, size = list(cursor[:2]), 0
        for n, table in enumerate(Cursor._fields[:2]):
            query = f"""SELECT id, coalesce(a.turn_key, f.turn_key) FROM {table} f
                        LEFT JOIN turn_aliases a ON loose_key = f.turn_key WHERE id > ? ORDER BY id LIMIT ?"""
            for row_id, key in sql.rows(self._db, query, lasts[n], _ROWS):
                if size >= _BYTES:
                    break
                lasts[n] = row_id
                if key not in rows:
                    row = rows[key] = self._turn(key)
                    size += len(row.record) if row else 0
        going = list(filter(None, rows.values()))
        query = """SELECT id, conversation_key FROM notes LEFT JOIN session_index ON key = session_key
                   WHERE id > ? ORDER BY id LIMIT ?"""
        noted = sql.rows(self._db, query, cursor.notes, _ROWS)
        keys = {row.conversation_id for row in going}
        keys.update(key for _, key in noted if self._is_mirrored(key))
        end = Cursor._make([*lasts, noted[-1][0] if noted else cursor.notes, *cursor[3:]])
        return MirrorBatch(end, going, list(map(self._conversation, sorted(keys))))

    def _may_leave(self, seen: list[turn_index.Header]) -> bool:
        trusts, asked_at = [header.trust for header in seen], min(header.time for header in seen)
        return mirroring.may_leave(self._grant, seen[0].source, trusts, asked_at)

    def _turn(self, key: str) -> TurnRow | None:
        db = self._db
        query = f"SELECT conversation_key, number, superseded, {_DELETED_AT} FROM turn_index WHERE key = ?1"
        place, seen = sql.row(db, query, key), turn_index.headers(db, key)
        if not place or self._is_held(place[0]) or not self._may_leave(seen):
            return None
        conversation, number, superseded, deleted_at = place
        # Of the observations that agree on place, session and witness, only the best is sent.
        distinct = {(h.claim, h.session_key, h.witness): h for h in reversed(seen)}
        accounts = [self._account(header) for header in seen if header in distinct.values()]
        best = accounts[0].content
        said = [response for response in best.responses if response.parent_call_id is None]
        logged = sql.rows(db, "SELECT hash, logged_at FROM logged_payloads WHERE turn_key = ?", key)
        record = TurnRecord(
            accounts=accounts,
            stored_at=None if best.asked_at else seen[0].stored_at,
            logged=[LoggedPayload(turn_key=key, hash=h, at=at) for h, at in logged],
        )
        return TurnRow(
            *(key, conversation, number, bool(superseded), seen[0].time, best.model, best.prompt),
            "\n\n".join(r.text for r in said if r.kind == "text" and r.text),
            msgspec.json.encode(record),
            [*seen[0].merit(), len(accounts), len(logged)],
            [account.turn_key for account in accounts if account.turn_key != key],
            None if deleted_at is None else self._restored_at(key, seen, deleted_at),
        )

    def _restored_at(self, key: str, seen: list[turn_index.Header], deleted_at: int) -> int:
        """When a deleted turn was stored again. If a prune has since hidden that, the earliest it can be."""
        query = "SELECT 1 FROM turn_tombstones WHERE turn_key = ? AND reason = 'prune' AND removed_at > ?"
        if sql.value(self._db, query, key, deleted_at):
            return deleted_at
        return max(deleted_at, min(header.stored_at for header in seen))

    def _account(self, header: turn_index.Header) -> Account:
        content = mirroring.leaving(turns.content(self._db, header.id), self._grant, header.source)
        content, borrowed = (
            self._without_borrowed(content, header.id) if content.sections else (content, {})
        )
        return Account(
            session=Session(
                key=header.session_key, source=header.source, session_id=header.session_id
            ),
            turn_key=header.turn_key,
            turn_id=header.turn_id,
            parent_key=header.parent_key,
            witness=header.witness,
            content=content,
            cut=bool(header.cut),
            origin_key=header.origin_key,
            revision=header.revision,
            trust=header.trust,
            echoes=tuple(aliases.echoes_of(self._db, header.turn_key)),
            borrowed=borrowed,
        )

    def _without_borrowed(
        self, content: Content, observation_id: int
    ) -> tuple[Content, dict[int, str]]:
        sections, borrowed = list(content.sections), {}
        for position in parts.borrowing(self._db, observation_id):
            if (text := sections[position].original_text) is not None:
                borrowed[position] = mirroring.digest(text)
                sections[position] = replace(sections[position], original_text=None)
        return replace(content, sections=tuple(sections)), borrowed

    def _conversation(self, key: str) -> ConversationRow:
        db = self._db
        query = """SELECT source, session_id, (SELECT value FROM notes WHERE id = title_note_id),
                     workspace, pinned, superseded_turns,
                     (SELECT key FROM turn_index WHERE conversation_key = ?1 ORDER BY sequence LIMIT 1)
                   FROM conversation_index WHERE key = ?1"""
        source, session_id, title, folder, pinned, has_superseded, first = sql.row(db, query, key)
        is_unchecked = sql.value(db, _TITLE_OF_A_PRUNED_TURN, key)
        if is_unchecked or not (first and self._may_leave(turn_index.headers(db, first))):
            title = None  # A title may quote the first prompt, which is not cleared to leave.
        query = "SELECT key FROM turn_index WHERE conversation_key = ? AND superseded"
        superseded = sql.column(db, query, key) if has_superseded else []
        query = f"""SELECT turn_key, parent_key, min(asked_at), max(cut) FROM turn_tombstones
                    WHERE session_key IN ({_SESSIONS}) AND {_DELETED} GROUP BY +turn_key"""
        gaps = [queries.as_gap(*row) for row in sql.rows(db, query, key)]
        sessions = turn_index.sessions_of(db, key)
        return ConversationRow(
            key, source, session_id, title, folder, bool(pinned), sessions, superseded, gaps
        )
