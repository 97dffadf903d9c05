"""Reads conversations and turns."""

from typing import Any, NamedTuple

from apsw import Connection

from chatledger.model.content import Content, fields_of
from chatledger.model.conversation import Conversation, Summary, Turn
from chatledger.model.errors import InvalidInputError, NotFoundError
from chatledger.model.observation import Gap
from chatledger.rules import identity, payload
from chatledger.store import facts, faults, index, parts, sql

_TITLE_LENGTH = 80


class Tip(NamedTuple):
    key: str | None
    latest: int
    """When the conversation's newest turn was asked."""


def content(db: Connection, observation_id: int) -> Content:
    row = facts.get(db, "observations", observation_id)
    if row is None:
        raise faults.corrupt(db.filename)
    *_, prompt_id, last_part_id, details = row
    return parts.unpack(db, details, prompt_id, last_part_id)


def _summary(row: Any) -> Summary:
    (
        key,
        source,
        session_id,
        title,
        named,
        turns,
        superseded,
        calls,
        workspace,
        start,
        end,
        pinned,
    ) = row
    if not named:
        title = " ".join((title or "").split())
        title = title if len(title) <= _TITLE_LENGTH else title[: _TITLE_LENGTH - 1] + "…"
    return Summary(
        id=key,
        source=source,
        session_id=session_id,
        title=title or "Untitled",
        turns=turns,
        superseded_turns=superseded,
        tool_calls=calls,
        workspace=workspace,
        started_at=start,
        updated_at=end,
        pinned=bool(pinned),
    )


def summaries(db: Connection, offset: int = 0, limit: int = -1) -> list[Summary]:
    query = """SELECT * FROM conversations WHERE id IN (
                 SELECT id FROM conversations ORDER BY updated_at DESC, id LIMIT ? OFFSET ?)
               ORDER BY updated_at DESC, id"""
    return list(map(_summary, sql.rows(db, query, limit, offset)))


def latest(db: Connection, workspace: str | None) -> Summary | None:
    query = "SELECT id FROM conversations WHERE workspace IS ? ORDER BY updated_at DESC, id LIMIT 1"
    key = sql.value(db, query, workspace)
    return summary(db, key) if key else None


def summary(db: Connection, name: str) -> Summary:
    return _summary(sql.row(db, "SELECT * FROM conversations WHERE id = ?", resolve(db, name)))


def is_named(db: Connection, key: str) -> bool:
    return bool(sql.value(db, "SELECT named FROM conversations WHERE id = ?", key))


def gaps(db: Connection, key: str) -> list[Gap]:
    found = sql.rows(
        db,
        """SELECT DISTINCT turn_key, parent_key, asked_at, cut FROM turn_tombstones
           WHERE session_key IN (SELECT key FROM session_index WHERE conversation_key = ?)
             AND turn_key NOT IN (SELECT key FROM turn_index) ORDER BY 3, 1, 2, 4""",
        key,
    )
    return [
        Gap(id=turn, parent_id=parent, asked_at=at, cut=bool(cut))
        for turn, parent, at, cut in found
    ]


def totals(db: Connection) -> tuple[int, int]:
    """How many conversations and turns are stored."""
    query = "SELECT count(*), coalesce(sum(turns + superseded_turns), 0) FROM conversations"
    conversations, turns = sql.row(db, query)
    return conversations, turns


def turn_counts(db: Connection, key: str | None) -> tuple[int, int]:
    """A conversation's current and superseded turns."""
    query = "SELECT turns, superseded_turns FROM conversation_index WHERE key = ?"
    current, superseded = sql.row(db, query, key) or (0, 0)
    return current, superseded


def tip(db: Connection, session_key: str) -> Tip:
    query = "SELECT tip_key, coalesce(updated_at, 0) FROM conversation_index WHERE key = ?"
    return Tip(*(sql.row(db, query, index.conversation_of(db, session_key)) or (None, 0)))


def resolve(db: Connection, name: str, by_prefix: bool = True) -> str:
    """The conversation that an id, an id given out earlier, a session id or an id's start means."""
    tests = ["s.key = ?1", "s.session_id = ?1"]
    if by_prefix and len(name) >= 4:
        tests.append("s.key > ?1 AND s.key < ?1 || 'g'")
    for test in tests:
        found: list[str] = sql.column(
            db,
            f"""SELECT DISTINCT c.id FROM session_index s JOIN conversations c ON c.id = s.conversation_key
                WHERE {test} ORDER BY c.id LIMIT 5""",
            name,
        )
        if len(found) > 1:
            raise InvalidInputError(f"That id fits more than one conversation: {', '.join(found)}")
        if found:
            return found[0]
    raise NotFoundError("No stored conversation has that id")


def resolve_turn(db: Connection, conversation_key: str, name: str) -> str:
    """The turn that our id or its source's id means."""
    sessions = index.sessions_of(db, conversation_key)
    keys = [name, *(identity.turn_key(session, name) for session in sessions)]
    found: str | None = sql.value(
        db,
        "SELECT key FROM turn_index WHERE +conversation_key = ? AND key IN (SELECT value FROM json_each(?))",
        conversation_key,
        sql.listed(keys),
    )
    if found is None:
        raise NotFoundError("The conversation has no stored turn with that id")
    return found


def conversation(
    db: Connection, name: str, start: int = 0, limit: int | None = None
) -> Conversation:
    about = summary(db, name)
    found = sql.rows(
        db,
        """SELECT sequence, key, parent_key, number, superseded, replaces_key, cut, orphan, observation_id
           FROM turn_index WHERE conversation_key = ? AND sequence >= ? ORDER BY sequence LIMIT ?""",
        *(about.id, start, -1 if limit is None else limit + 1),
    )
    more = found.pop()[0] if limit is not None and len(found) > limit else None
    return Conversation(summary=about, turns=[_turn(db, row[1:]) for row in found], next=more)


def _turn(db: Connection, row: Any) -> Turn:
    key, parent, number, superseded, replaces, cut, orphan, observation_id = row
    seen = index.headers(db, key)
    fields = fields_of(content(db, observation_id))
    logged = sql.row(
        db,
        """SELECT hash, logged_at FROM logged_payloads WHERE turn_key = ?
           ORDER BY logged_at DESC, hash DESC LIMIT 1""",
        key,
    )
    if logged:
        fields["last_logged_hash"], fields["last_logged_at"] = logged
    replaced_prompt = _prompt_id(db, replaces)
    return Turn(
        **fields,
        id=key,
        turn_id=seen[0].turn_id,
        parent_id=parent,
        number=number,
        superseded=bool(superseded),
        replaces=replaces,
        change=None
        if not replaced_prompt
        else "retry"
        if replaced_prompt == _prompt_id(db, key)
        else "edit",
        cut=bool(cut),
        follows_gap=bool(orphan or (parent and not _prompt_id(db, parent))),
        parity=payload.parity(fields["replay_payload_hash"], logged[0] if logged else None),
        logged_by_second_witness=logged is not None,
        witnesses=tuple(dict.fromkeys(header.witness for header in seen)),
        trust=next((h.trust for h in seen if h.trust != "unknown"), "unknown"),
        revision=seen[0].revision,
        origin_key=next((h.origin_key for h in seen if h.origin_key), None),
    )


def _prompt_id(db: Connection, turn_key: str | None) -> int | None:
    query = (
        "SELECT prompt_id FROM turn_index JOIN observations ON id = observation_id WHERE key = ?"
    )
    found: int | None = sql.value(db, query, turn_key)
    return found
