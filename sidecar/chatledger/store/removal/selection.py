"""Works out which turns a delete or purge removes."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from apsw import Connection

from chatledger.model.errors import InvalidInputError
from chatledger.model.record import LAST_TIME
from chatledger.model.reports import Purge
from chatledger.rules.consent import is_same_folder
from chatledger.rules.removal import purged_text
from chatledger.store.db import sql
from chatledger.store.read import queries
from chatledger.store.removal import text_scan, tombstones, unmasked
from chatledger.store.write import aliases, turn_index


class Selection(NamedTuple):
    turns: list[str]
    scopes: tuple[tuple[tombstones.Scope, str], ...] = ()
    """The sessions or workspaces (or everything) whose turns must not be captured later either."""
    before: int = LAST_TIME
    texts: Sequence[str] = ()
    """Each spelling of a purged text."""
    titles: Sequence[int] = ()
    """The ids of the notes that hold it."""
    masks: bool = False
    """True if a masked copy takes the place of each turn and title."""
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
    given = (value is not None for value in (purge.workspace, purge.before, purge.text))
    if sum((purge.all, purge.secrets, *given)) != 1:
        raise InvalidInputError(
            "Say what to purge: one of all, workspace, before, text and secrets"
        )
    if purge.text is not None:
        return _of_text(db, purge.text, purge.near)
    if purge.near:
        raise InvalidInputError("Only a purge by text has near matches")
    if purge.secrets:
        observations, titles = unmasked.find(db)
        return Selection(_resolved(db, observations), titles=titles, masks=True)
    if purge.workspace is not None:
        return _of_workspace(db, purge.workspace)
    before = LAST_TIME + 1 if purge.before is None else purge.before
    query = "SELECT key FROM turn_index WHERE +time < ? ORDER BY conversation_key, sequence"
    return Selection(sql.column(db, query, before), (("all", ""),), before)


def _of_workspace(db: Connection, workspace: str) -> Selection:
    """On Windows, each program may spell one folder in another case."""
    pairs = """SELECT conversation_key, value FROM notes JOIN session_index ON key = session_key
               WHERE kind = 'workspace' UNION SELECT key, workspace FROM conversation_index"""
    rows = [row for row in sql.rows(db, pairs) if row[1] and is_same_folder(row[1], workspace)]
    found = _whole(db, sorted({key for key, _ in rows}))
    same = {workspace, *(spelling for _, spelling in rows)}
    keys = map(tombstones.workspace_key, sorted(same))
    return found._replace(scopes=(*found.scopes, *(("workspace", key) for key in keys)))


def _of_text(db: Connection, text: str, near: bool) -> Selection:
    wanted = tombstones.spellings(text)
    if near:
        wanted = list(dict.fromkeys([*wanted, *_near_spellings(db, text)]))

    def holds(stored: str) -> bool:
        return any(each in stored for each in wanted)

    keys = _resolved(db, text_scan.observations(db, holds))
    return Selection(keys, texts=wanted, titles=text_scan.titles(db, holds))


def _resolved(db: Connection, observations: dict[int, str]) -> list[str]:
    return list({aliases.resolve(db, key) for key in observations.values()})


def _near_spellings(db: Connection, text: str) -> set[str]:
    """The forms in which the ledger holds the text, in any case and with or without its secrets."""
    forms = (s for form in purged_text.near_forms(text) for s in tombstones.spellings(form))
    patterns = {form.casefold(): re.compile(re.escape(form), re.IGNORECASE) for form in forms}
    found: set[str] = set()

    def collect(stored: str) -> bool:
        folded = stored.casefold()
        found.update(*(each.findall(stored) for form, each in patterns.items() if form in folded))
        return False

    text_scan.observations(db, collect)
    text_scan.titles(db, collect)
    return found


def near_matches(db: Connection, text: str) -> int:
    """How many turns and titles hold only a near match of the text."""
    if _near_spellings(db, text) <= set(tombstones.spellings(text)):
        return 0
    near, exact = (_of_text(db, text, is_near) for is_near in (True, False))
    return len(near.turns) + len(near.titles) - len(exact.turns) - len(exact.titles)


def conversations(db: Connection, selection: Selection) -> set[str]:
    query = f"SELECT conversation_key FROM turn_places WHERE key {sql.IN_LIST}"
    keys = {*selection.forks, *sql.column(db, query, sql.listed(selection.turns))}
    query = f"""SELECT conversation_key FROM notes JOIN session_index ON key = session_key
                WHERE id {sql.IN_LIST}"""
    return keys.union(sql.column(db, query, sql.listed(selection.titles)))


def sharing(db: Connection, selection: Selection) -> list[str]:
    """The forks that stay, but lose turns that they share with their original."""
    if selection.masks or ("all", "") in selection.scopes:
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
