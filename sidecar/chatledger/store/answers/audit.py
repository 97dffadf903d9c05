"""Finds the stored turns that ran a command or held a secret."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from apsw import Connection
from msgspec.structs import asdict

from chatledger.model.answers.audit import AuditFilters, InTurn
from chatledger.model.content import Content
from chatledger.model.search import Search
from chatledger.rules.search import query
from chatledger.store.db import sql
from chatledger.store.read.turns import Turns
from chatledger.store.search.filters import Filters
from chatledger.store.write import aliases

Row = TypeVar("Row")

# These two queries spare the reading of most turns. They may give too many, but never too few.
WITH_COMMANDS = """
SELECT DISTINCT turn_key FROM observations WHERE last_part_id IS NOT NULL AND session_key IN (
  SELECT session_key FROM parts WHERE kind = 'tool call'
    AND coalesce(details ->> 'action', 'run') = 'run')"""
WITH_SECRETS = """
WITH marked AS MATERIALIZED (
  SELECT id FROM whole_texts WHERE instr(CAST(text AS BLOB), CAST('[masked ' AS BLOB)))
SELECT DISTINCT turn_key FROM observations
WHERE prompt_id IN marked OR instr(details, '[masked ') OR session_key IN (
  SELECT session_key FROM parts
  WHERE text_id IN marked OR second_text_id IN marked OR borrowed_text_id IN marked
     OR instr(details, '[masked ') OR instr(details, '"secrets":['))"""


def rows(
    db: Connection,
    candidates: str,
    wanted: AuditFilters,
    rows_of: Callable[[Content, InTurn], Iterable[Row]],
) -> list[Row]:
    """The rows of each turn that passes the filters, oldest first. A fork's copy gives none."""
    keys = {aliases.resolve(db, key) for key in sql.column(db, candidates)}
    filters = Filters(db, query.parse(Search(**asdict(wanted))), None)
    found: dict[str, tuple[tuple[int, int], list[Row]]] = {}
    about = "SELECT session_id, source, workspace FROM conversation_index WHERE key = ?"
    for place in [place for place in filters.newest_first() if place.key in keys]:
        turn = Turns(db, place.conversation).turn(place.key)
        # The editor's forks give their copies new keys, but the same origin as the original.
        origin = turn.origin_key or turn.id
        is_copy = origin in found and turn.replay_parent_turn_id
        if filters.passes(turn, place.conversation) and not is_copy:
            session_id, source, workspace = sql.row(db, about, place.conversation)
            where = InTurn(
                conversation_id=place.conversation,
                session_id=session_id,
                turn_id=turn.id,
                number=turn.number,
                asked_at=turn.asked_at,
                superseded=turn.superseded,
                source=source,
                workspace=workspace,
            )
            found[origin] = (place.time, turn.number), list(rows_of(turn, where))
    return [row for _, each in sorted(found.values(), key=lambda turn: turn[0]) for row in each]
