"""Assembles a turn from its best observation, plus what other witnesses (kinds of source) add."""

from functools import cache
from typing import NamedTuple

from apsw import Connection
from msgspec.structs import replace

from chatledger.model.content import Content, Message, fields_of
from chatledger.model.conversation import Turn
from chatledger.model.observation import PARTIAL
from chatledger.rules.identity import identity, matching, ranking
from chatledger.rules.replay import payload
from chatledger.store.db import errors, sql
from chatledger.store.write import aliases, fact_rows, parts, turn_index

_FROM_THE_VIEW = (
    "replay_parent_session_id",
    "replay_parent_turn_id",
    "last_logged_hash",
    "last_logged_at",
)


class _Row(NamedTuple):
    parent_key: str | None
    number: int
    superseded: int
    replaces_key: str | None
    cut: int
    orphan: int
    shared: int
    observation_id: int
    sent_id: int | None


def content(db: Connection, observation_id: int) -> Content:
    row = fact_rows.get(db, "observations", observation_id)
    if row is None:
        raise errors.corrupt(db.filename)
    *_, prompt_id, last_part_id, details = row
    return parts.unpack(db, details, prompt_id, last_part_id)


class Turns:
    """Reads the turns of one conversation within one snapshot, and caches what it has read."""

    def __init__(self, db: Connection, conversation_key: str) -> None:
        self._db, self._conversation = db, conversation_key
        self._row, self._content = cache(self._read_row), cache(self._read_content)

    def _read_row(self, key: str | None) -> _Row | None:
        query = f"""SELECT p.{", p.".join(_Row._fields[:-2])}, t.observation_id, t.sent_id
                    FROM turn_places p JOIN turn_index t ON t.key = ?1
                    WHERE p.key = ?1 AND +p.conversation_key = ?2"""
        found = sql.row(self._db, query, key, self._conversation)
        return _Row(*found) if found else None

    def _read_content(self, row: _Row) -> Content:
        best = content(self._db, row.observation_id)
        if row.sent_id:
            return payload.with_what_was_sent(best, content(self._db, row.sent_id))
        return best

    def _stored(self, key: str) -> _Row:
        row = self._row(key)
        if row is None:
            raise errors.corrupt(self._db.filename)
        return row

    def messages(self, key: str) -> list[Message] | None:
        """The messages of the turn's last model call, or None if they cannot be rebuilt."""
        row = self._stored(key)
        own = self._content(row)
        earlier: list[Content] = []
        while row.parent_key and any(section.earlier_turns for section in own.sections):
            parent = self._row(row.parent_key)
            if parent is None or row.orphan:
                return None
            row = parent
            earlier.append(self._content(row))
        return payload.assemble(own, earlier[::-1])

    def turn(self, key: str) -> Turn:
        db, row = self._db, self._stored(key)
        seen, whole = turn_index.headers(db, key), self._content(row)
        furthest = max(seen, key=turn_index.Header.rank)
        if furthest != seen[0] and furthest.witness in PARTIAL:
            # A lesser witness has more of the answer, but its own spelling of the prompt.
            lesser = content(db, furthest.id)
            if matching.is_start_of(lesser.prompt, whole.prompt):
                whole = replace(lesser, prompt=whole.prompt)
                seen.sort(key=lambda header: header != furthest)
        named = next((header for header in seen if header.turn_id), None)
        turn_id = named.turn_id if named else None
        fact_rows.check(db, "observations", "id = ?", named and named.id)
        fact_rows.check(db, "logged_payloads", "turn_key = ?", key)
        # These fields come from the `turns` view, so that we and SQL clients show the same values.
        query = f"""SELECT {", ".join(_FROM_THE_VIEW)}, coalesce(session_id, conversation_id),
                      EXISTS (SELECT 1 FROM logged_payloads WHERE turn_key = ?1)
                    FROM turns WHERE id = ?1"""
        *values, owner, is_logged = sql.row(db, query, key)
        whole = replace(whole, **dict(zip(_FROM_THE_VIEW, values, strict=True)))
        if row.shared:
            whole = replace(
                whole, replay_parent_session_id=owner, replay_parent_turn_id=turn_id or key
            )
        confirmed = bool(is_logged or (row.sent_id and whole.last_logged_hash))
        if confirmed and not whole.replay_payload_hash and (messages := self.messages(key)):
            digest = payload.digest(messages)
            whole = replace(whole, replay_payload_hash=digest, replay_payload_version=1)
        replaced = self._row(row.replaces_key)
        is_retry = replaced and self._content(replaced).prompt == whole.prompt
        originals = (h for h in seen if not identity.marks_a_copy(h.origin_key, h.turn_key))
        logged_hash = whole.last_logged_hash if confirmed else None
        parent_was_removed = row.parent_key and not self._row(row.parent_key)
        # A loose witness never names a parent, so its turn being an orphan does not imply a gap.
        loose = turn_id is None and seen[0].witness in PARTIAL
        return Turn(
            **fields_of(whole),
            id=key,
            turn_id=turn_id,
            parent_id=row.parent_key,
            number=row.number,
            superseded=bool(row.superseded),
            replaces=row.replaces_key,
            change=("retry" if is_retry else "edit") if replaced else None,
            cut=bool(row.cut),
            follows_gap=bool((row.orphan and not loose) or parent_was_removed),
            parity=payload.parity(whole.replay_payload_hash, logged_hash),
            logged_by_second_witness=confirmed,
            witnesses=ranking.witnesses([header.witness for header in seen]),
            partial=seen[0].witness in PARTIAL,
            trust=next((header.trust for header in seen if header.trust != "unknown"), "unknown"),
            revision=seen[0].revision,
            origin_key=next((h.origin_key for h in originals if h.origin_key), None),
            shared=bool(row.shared),
            echoes=tuple(aliases.echoes_of(db, key)),
        )
