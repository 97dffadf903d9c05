"""Lists and summarises conversations, and resolves the ids that users give."""

import os
from typing import Any, NamedTuple

from apsw import Connection
from msgspec import UNSET, UnsetType

from chatledger.model.content import Message
from chatledger.model.conversation import Summary, Workspace
from chatledger.model.errors import InvalidInputError, NotFoundError
from chatledger.model.observation import Gap, Observation
from chatledger.rules.identity import identity
from chatledger.store.db import sql
from chatledger.store.read.turns import Turns, content
from chatledger.store.write import aliases, fact_rows, texts, turn_index

_TITLE_LENGTH = 80
_TITLE_TURNS = 10
"""How many turns are searched for a title, when the first prompt is empty."""
_TURN_KEYS = (identity.scoped_turn_key, identity.turn_key)


class Tip(NamedTuple):
    key: str | None
    latest: int
    """When the conversation's newest turn was asked."""


def _check_title(db: Connection, key: str, named: bool, has_current_turns: bool) -> None:
    """A view cannot compare checksums, so this reads the rows behind a conversation's summary."""
    fact_rows.check(db, "notes", f"session_key {sql.IN_CONVERSATION}", key)
    query = """SELECT t.observation_id FROM {} p CROSS JOIN turn_index t ON t.key = p.key
               WHERE p.conversation_key = ? AND p.superseded <= ? ORDER BY p.sequence LIMIT 1"""
    for places in ("shared_turns", "turn_index"):
        for row_id in sql.column(db, query.format(places), key, not has_current_turns):
            if (row := fact_rows.get(db, "observations", row_id)) and not named:
                texts.get(db, row[-3])


def _summary(db: Connection, row: Any) -> Summary:
    key, source, session_id, title, named, turns, superseded, calls = row[:8]
    workspace, start, end, pinned, shared = row[8:]
    _check_title(db, key, named, turns > 0)
    query = f"SELECT path FROM source_files WHERE session_key {sql.IN_CONVERSATION}"
    files = sql.column(db, query, key)
    if not named:
        title = " ".join((title or "").split() or _first_words(db, key))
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
        shared_turns=shared,
        source_gone=bool(files) and not any(map(os.path.exists, files)),
    )


def _first_words(db: Connection, key: str) -> list[str]:
    """Words for the title of a chat that opens without any, such as with an image alone.

    They are those of the first prompt that has some, or else of the first such answer.
    """
    query = """SELECT t.observation_id FROM turn_places p JOIN turn_index t USING (key)
               WHERE p.conversation_key = ? ORDER BY p.superseded, p.sequence LIMIT ?"""
    answers: list[str] = []
    for observation_id in sql.column(db, query, key, _TITLE_TURNS):
        turn = content(db, observation_id)
        if words := turn.prompt.split(maxsplit=_TITLE_LENGTH):
            return words
        answers += [r.text for r in turn.responses if r.kind == "text" and r.text]
    return " ".join(answers).split(maxsplit=_TITLE_LENGTH)


def summaries(
    db: Connection,
    offset: int = 0,
    limit: int = -1,
    workspace: str | UnsetType | None = UNSET,
    pinned: bool = False,
) -> list[Summary]:
    query = """SELECT * FROM conversations WHERE id IN (
                 SELECT id FROM conversations WHERE (? OR workspace IS ?) AND pinned >= ?
                 ORDER BY updated_at DESC, id LIMIT ? OFFSET ?)
               ORDER BY updated_at DESC, id"""
    found = sql.rows(db, query, workspace is UNSET, workspace or None, pinned, limit, offset)
    return [_summary(db, row) for row in found]


def workspaces(db: Connection) -> list[Workspace]:
    fact_rows.check(db, "notes", "kind = 'workspace'")
    query = "SELECT workspace, count(*), max(updated_at) FROM conversations GROUP BY 1 ORDER BY 3 DESC, 1"
    return [
        Workspace(path=path, conversations=count, updated_at=updated_at, gone=is_gone(path))
        for path, count, updated_at in sql.rows(db, query)
    ]


def newest_first(db: Connection) -> list[tuple[str, str | None]]:
    """Every conversation's key and workspace."""
    return sql.rows(db, "SELECT id, workspace FROM conversations ORDER BY updated_at DESC, id")


def is_gone(workspace: str | None) -> bool:
    """Whether a workspace's folder was deleted, or is another system's. A remote one is never gone."""
    is_local = workspace and (workspace.startswith("/") or workspace[1:3] in (":", ":/"))
    return bool(is_local and not os.path.lexists(workspace or ""))


def latest(db: Connection, workspace: str | None) -> Summary | None:
    query = "SELECT id FROM conversations WHERE workspace IS ? ORDER BY updated_at DESC, id LIMIT 1"
    return _first_summary(db, query, workspace)


def _first_summary(db: Connection, query: str, *values: Any) -> Summary | None:
    """The summary of the conversation whose key the query selects, if it selects one."""
    key = sql.value(db, query, *values)
    return summary(db, key) if key else None


def summary(db: Connection, name: str) -> Summary:
    return _summary(db, sql.row(db, "SELECT * FROM conversations WHERE id = ?", resolve(db, name)))


def first_turn(db: Connection, key: str) -> str | None:
    """The turn that opened the conversation, if that is stored."""
    query = """SELECT key FROM turn_places
               WHERE conversation_key = ? AND parent_key IS NULL AND NOT orphan ORDER BY sequence LIMIT 1"""
    return sql.text(db, query, key)


def is_named(db: Connection, key: str) -> bool:
    return bool(sql.value(db, "SELECT named FROM conversations WHERE id = ?", key))


def gaps(db: Connection, key: str) -> list[Gap]:
    query = f"""SELECT DISTINCT turn_key, parent_key, asked_at, cut FROM turn_tombstones
                WHERE session_key {sql.IN_CONVERSATION} AND turn_key NOT IN (SELECT key FROM turn_index)
                  AND turn_key NOT IN (SELECT loose_key FROM turn_aliases) ORDER BY 3, 1, 2, 4"""
    return [as_gap(*row) for row in sql.rows(db, query, key)]


def as_gap(turn_key: str, parent_key: str | None, asked_at: int | None, cut: int) -> Gap:
    return Gap(id=turn_key, parent_id=parent_key, asked_at=asked_at, cut=bool(cut))


def totals(db: Connection) -> tuple[int, int]:
    """How many conversations and turns are stored. A turn that a fork shares counts once."""
    query = """SELECT (SELECT count(*) FROM conversations), coalesce(sum(turns + superseded_turns), 0)
               FROM conversation_index"""
    conversations, turns = sql.row(db, query)
    return conversations, turns


def turn_counts(db: Connection, key: str | None) -> tuple[int, int]:
    """A conversation's current and superseded turns."""
    query = "SELECT turns, superseded_turns FROM conversations WHERE id = ?"
    current, superseded = sql.row(db, query, key) or (0, 0)
    return current, superseded


_OF_SESSION = "session_index s JOIN conversation_index c ON c.key = conversation_key"


def tip(db: Connection, session_key: str) -> Tip:
    query = f"SELECT tip_key, coalesce(updated_at, 0) FROM {_OF_SESSION} WHERE s.key = ?"
    return Tip(*(sql.row(db, query, session_key) or (None, 0)))


def current_turns(db: Connection, session_key: str) -> int:
    return int(sql.value(db, f"SELECT turns FROM {_OF_SESSION} WHERE s.key = ?", session_key) or 0)


def resolve(db: Connection, name: str, by_prefix: bool = True) -> str:
    """Finds a conversation's key from its id, a former id, a session id or a prefix of an id."""
    tests = ["s.key = ?1", "s.session_id = ?1"]
    if by_prefix and len(name) >= 4:
        tests.append("s.key > ?1 AND s.key < ?1 || 'g'")
    for test in tests:
        query = f"""SELECT DISTINCT c.id FROM session_index s
                    JOIN conversations c ON c.id = s.conversation_key WHERE {test} ORDER BY c.id LIMIT 5"""
        found: list[str] = sql.column(db, query, name)
        if len(found) > 1:
            raise InvalidInputError(f"That id fits more than one conversation: {', '.join(found)}")
        if found:
            return found[0]
    raise NotFoundError("No stored conversation has that id")


def resolve_turn(db: Connection, conversation_key: str, name: str) -> str:
    """Finds a turn's key from the ledger's id for it, or from the id that its source gave it."""
    sessions = turn_index.sessions_of(db, conversation_key)
    given = [name, *(key(each, name) for each in sessions for key in _TURN_KEYS)]
    keys = [aliases.resolve(db, key) for key in given]
    query = f"SELECT key FROM turn_places WHERE +conversation_key = ? AND key {sql.IN_LIST}"
    if (found := sql.text(db, query, conversation_key, sql.listed(keys))) is None:
        raise NotFoundError("The conversation has no stored turn with that id")
    return found


def messages(db: Connection, name: str, turn: str) -> list[Message] | None:
    key = resolve(db, name)
    return Turns(db, key).messages(resolve_turn(db, key, turn))


def holding(db: Connection, turn_keys: list[str]) -> Summary | None:
    """The conversation that holds one of these turns."""
    query = f"SELECT conversation_key FROM turn_index WHERE key {sql.IN_LIST} LIMIT 1"
    return _first_summary(db, query, sql.listed(turn_keys))


def showing(db: Connection, exported: list[Observation]) -> Summary | None:
    """Finds the stored conversation behind the editor's export of an agent's chat.

    A fork shares turns with its original, so several can match. The export uses the ids of the agent's
    log, except just after a fork or a prompt, and that tells a fresh fork from its original.
    """
    keys = [key for seen in exported if (key := aliases.logged_turn(db, seen))]
    is_fresh_fork = all(
        seen.turn_key not in keys and not (seen.turn_id or "").startswith("request_")
        for seen in exported
    )
    query = f"""SELECT conversation_key FROM turn_places JOIN conversations c ON id = conversation_key
                WHERE key {sql.IN_LIST} AND NOT superseded
                GROUP BY 1 ORDER BY count(*) DESC, c.turns, max(shared) = ? DESC, 1 LIMIT 1"""
    return _first_summary(db, query, sql.listed(keys), is_fresh_fork)


def absent(db: Connection, turn_keys: list[str]) -> list[str]:
    query = "SELECT value FROM json_each(?) WHERE value NOT IN (SELECT key FROM turn_index)"
    return sql.column(db, query, sql.listed(turn_keys))


def last_logged_at(db: Connection) -> int | None:
    query = "SELECT logged_at FROM logged_payloads ORDER BY id DESC LIMIT 1"
    found: int | None = sql.value(db, query)
    return found


def last_stored_at(db: Connection) -> int | None:
    found: int | None = sql.value(db, "SELECT stored_at FROM observations ORDER BY id DESC LIMIT 1")
    return found
