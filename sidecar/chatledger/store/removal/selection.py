"""Works out which turns a delete or purge removes."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from apsw import Connection

from chatledger.model.errors import InvalidInputError
from chatledger.model.record import LAST_TIME
from chatledger.model.reports import Purge
from chatledger.store.db import sql
from chatledger.store.read import queries
from chatledger.store.removal import tombstones
from chatledger.store.write import aliases, parts, turn_index

TITLE_HOLDS = """kind IN ('title', 'name')
                 AND EXISTS (SELECT 1 FROM json_each(?) wanted WHERE instr(notes.value, wanted.value))"""
"""Picks the notes that a purge by text takes. Pins and workspaces are not among them."""


class Selection(NamedTuple):
    turns: list[str]
    scopes: tuple[tuple[tombstones.Scope, str], ...] = ()
    """The sessions or workspaces (or everything) whose turns must not be captured later either."""
    before: int = LAST_TIME
    text: str | None = None
    forks: Sequence[str] = ()
    """Forks that are removed. The turns that they share with their original stay."""


Chooser = Callable[[Connection], Selection]


def of_turn(db: Connection, name: str, turn: str) -> Selection:
    return Selection([queries.resolve_turn(db, queries.resolve(db, name), turn)])


def of_conversation(db: Connection, name: str) -> Selection:
    return _whole(db, [queries.resolve(db, name)])


def of_idle(db: Connection, source: str, before: int) -> Selection:
    query = "SELECT key FROM conversation_index WHERE source = ? AND updated_at < ? AND NOT pinned"
    return _whole(db, sql.column(db, query, source, before))


def _whole(db: Connection, keys: list[str]) -> Selection:
    query = f"SELECT key FROM turn_index WHERE conversation_key {sql.IN_LIST}"
    turns = sql.column(db, query, sql.listed(keys))
    sessions = (session for key in keys for session in turn_index.sessions_of(db, key))
    query = f"""SELECT DISTINCT conversation_key FROM shared_turns
                WHERE conversation_key {sql.IN_LIST}"""
    forks = sql.column(db, query, sql.listed(keys))
    return Selection(turns, tuple(("session", session) for session in sessions), forks=forks)


def of_purge(db: Connection, purge: Purge) -> Selection:
    if sum((purge.all, *(v is not None for v in (purge.workspace, purge.before, purge.text)))) != 1:
        raise InvalidInputError("Say what to purge: one of all, workspace, before and text")
    if purge.text is not None:
        keys = {aliases.resolve(db, key) for key in _holding(db, purge.text)}
        return Selection(list(keys), text=purge.text)
    if purge.workspace is not None:
        query = """SELECT DISTINCT conversation_key FROM notes JOIN session_index ON key = session_key
                   WHERE kind = 'workspace' AND value = ?"""
        found = _whole(db, sql.column(db, query, purge.workspace))
        key = tombstones.workspace_key(purge.workspace)
        return found._replace(scopes=(*found.scopes, ("workspace", key)))
    before = LAST_TIME + 1 if purge.before is None else purge.before
    query = "SELECT key FROM turn_index WHERE +time < ? ORDER BY conversation_key, sequence"
    return Selection(sql.column(db, query, before), (("all", ""),), before)


def _holding(db: Connection, text: str) -> list[str]:
    """The turns with this text, in any of its spellings,, in any observation (not only the one shown)."""
    db.create_scalar_function("holds_text", _holds_text, 2)
    query = """WITH RECURSIVE
             wanted AS MATERIALIZED (SELECT value FROM json_each(?)),
             matching AS MATERIALIZED (
               SELECT t.id FROM whole_texts t CROSS JOIN wanted WHERE instr(text, value)),
             reached (id) AS (
               SELECT id FROM parts WHERE text_id IN matching OR second_text_id IN matching
               UNION SELECT p.id FROM parts p CROSS JOIN wanted WHERE holds_text(details, value)
               UNION SELECT parts.id FROM reached JOIN parts ON previous_id = reached.id)
           SELECT turn_key FROM observations WHERE prompt_id IN matching OR last_part_id IN reached
           UNION SELECT turn_key FROM observations CROSS JOIN wanted WHERE holds_text(details, value)"""
    return sql.column(db, query, sql.listed(tombstones.spellings(text)))


def _holds_text(*arguments: Any) -> bool:
    """Whether a `details` column has the text, outside our own field names and fixed values."""
    details, text = arguments
    might_hold = text in details or "\\" in details
    return might_hold and any(text in found for found in parts.strings(details))


def conversations(db: Connection, selection: Selection) -> set[str]:
    query = f"SELECT conversation_key FROM turn_places WHERE key {sql.IN_LIST}"
    keys = {*selection.forks, *sql.column(db, query, sql.listed(selection.turns))}
    if selection.text:
        query = f"""SELECT conversation_key FROM notes JOIN session_index ON key = session_key
                    WHERE {TITLE_HOLDS}"""
        keys.update(sql.column(db, query, sql.listed(tombstones.spellings(selection.text))))
    return keys


def sharing(db: Connection, selection: Selection) -> list[str]:
    """The forks that stay, but lose turns that they share with their original."""
    if ("all", "") in selection.scopes:
        return []
    query = f"SELECT DISTINCT conversation_key FROM shared_turns WHERE key {sql.IN_LIST} ORDER BY 1"
    found = sql.column(db, query, sql.listed(selection.turns))
    return [key for key in found if key not in selection.forks]


def forks(db: Connection, selection: Selection) -> list[str]:
    """The conversations that may hold a copy of a selected turn, if only in a fork's history."""
    query = """WITH chosen AS MATERIALIZED (SELECT value FROM json_each(?)),
             going AS MATERIALIZED (
               SELECT t.key, t.conversation_key, o.session_id, o.turn_id, o.origin_key, t.key IN chosen AS own
               FROM (SELECT conversation_key, min(sequence) AS first FROM turn_index
                     WHERE key IN chosen GROUP BY 1) c
               JOIN turn_index t ON t.conversation_key = c.conversation_key AND t.sequence >= c.first
               JOIN observations o ON o.id = t.observation_id),
             names AS MATERIALIZED (
               SELECT json_array(s.value, t.value) AS pair, own FROM going,
                 json_each(json_array(session_id, conversation_key)) s,
                 json_each(json_array(turn_id, going.key)) t
               WHERE t.value IS NOT NULL),
             others AS (
               SELECT t.conversation_key, o.source, o.origin_key,
                 json_extract(o.details, '$.replayParentSessionId', '$.replayParentTurnId') AS pair
               FROM turn_index t JOIN observations o ON o.id = t.observation_id WHERE t.key NOT IN chosen)
           SELECT DISTINCT conversation_key FROM others
           WHERE origin_key IN (SELECT origin_key FROM going WHERE own)
              OR pair IN (SELECT pair FROM names WHERE own)
              OR pair ->> 1 IN chosen
              OR (source = 'fork' AND pair IN (SELECT pair FROM names))
           ORDER BY 1"""
    return sql.column(db, query, sql.listed(selection.turns))
