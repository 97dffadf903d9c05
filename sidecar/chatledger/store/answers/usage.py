"""Reads the turns that usage counts: superseded ones too, and no copy of a stored turn."""

from collections.abc import Iterator

from apsw import Connection

from chatledger.model import record
from chatledger.model.content import Content
from chatledger.model.search import Search
from chatledger.rules.answers.usage import CountedTurn, usage_of
from chatledger.rules.search import query
from chatledger.store.db import sql
from chatledger.store.read import queries, turns
from chatledger.store.search.filters import Filters

# The turns that an agent's fork shares have one row in turn_index, so they need no care here.
_TURNS = """SELECT t.key, t.conversation_key, t.time, t.tool_calls > 0, o.id, o.details
            FROM turn_index t CROSS JOIN observations o ON o.id = t.observation_id"""
# Of the turns with one origin, the original is the one with an echo, which no copy leaves.
_FORKED_COPIES = """
    WITH copied AS (SELECT origin_key FROM observations WHERE origin_key IS NOT NULL
                    GROUP BY 1 HAVING min(turn_key) < max(turn_key))
    SELECT key FROM (
      SELECT t.key, row_number() OVER (PARTITION BY o.origin_key ORDER BY
        EXISTS (SELECT 1 FROM echoes e WHERE e.turn_key = t.key AND e.loose_witness IS NULL) DESC,
        t.time, t.key) AS place
      FROM observations o CROSS JOIN turn_index t ON t.key = o.turn_key AND t.observation_id = o.id
      WHERE o.origin_key IN copied)
    WHERE place > 1"""
# A turn that got no answer from a model has no origin. Its copy has the same prompt and time.
_UNANSWERED_COPIES = """
    SELECT t.key FROM (SELECT prompt_id FROM observations GROUP BY 1 HAVING count(*) > 1) repeated
    CROSS JOIN observations o ON o.prompt_id = repeated.prompt_id
    CROSS JOIN turn_index t ON t.key = o.turn_key AND t.observation_id = o.id
    WHERE o.origin_key IS NULL AND o.source = 'vscode'
      AND NOT EXISTS (SELECT 1 FROM echoes WHERE turn_key = t.key)
      AND EXISTS (SELECT 1 FROM observations twin CROSS JOIN turn_index other ON other.key = twin.turn_key
                  WHERE (twin.prompt_id, twin.asked_at, twin.source) = (o.prompt_id, o.asked_at, o.source)
                    AND other.conversation_key != t.conversation_key
                    AND (other.key < t.key OR EXISTS (SELECT 1 FROM echoes WHERE turn_key = other.key)))"""
_FAILED_STEPS = """
    WITH RECURSIVE chain (observation_id, next_id, failed) AS (
      SELECT o.id, o.last_part_id, 0
      FROM turn_index t CROSS JOIN observations o ON o.id = t.observation_id WHERE t.tool_calls > 0
      UNION ALL
      SELECT observation_id, p.previous_id, CASE WHEN p.kind = 'tool call'
        AND (coalesce(p.details ->> 'exitCode', 0) != 0 OR p.details ->> '$.result.isError' IS 1)
        THEN p.details ->> 'byUser' IS NOT 1 END
      FROM chain CROSS JOIN parts p ON p.id = next_id WHERE p.kind != 'section')
    SELECT observation_id, count(*) FROM chain WHERE failed GROUP BY 1"""


def counted(db: Connection, asked: query.Query) -> Iterator[CountedTurn]:
    filters, unfiltered = Filters(db, asked, None), Filters(db, query.parse(Search()), None)
    copies = {*sql.column(db, _FORKED_COPIES), *sql.column(db, _UNANSWERED_COPIES)}
    failed = dict(sql.rows(db, _FAILED_STEPS))
    listed = sql.rows(db, "SELECT key, source, workspace FROM conversation_index")
    about = {row[0]: row[1:] for row in listed}
    for key, conversation, time, has_calls, row_id, stored in db.execute(_TURNS):
        if key in copies or not filters.may_pass(row_id):
            continue
        if filters.needs_content and not filters.passes(turns.content(db, row_id), conversation):
            continue
        details = record.stored(stored, Content)
        if not (details.replay_parent_turn_id and _is_restored(db, unfiltered, row_id, details)):
            source, workspace = about[conversation]
            yield CountedTurn(
                conversation, source, workspace, time, details, has_calls, failed.get(row_id, 0)
            )


def _is_restored(db: Connection, every: Filters, row_id: int, details: Content) -> bool:
    """Continue in Chat copies a turn's words without its usage, and names the original."""
    if usage_of(details, False):
        return False
    original = every.original(turns.content(db, row_id))
    return original is not None and original[0].observation_id != row_id


def titles(db: Connection, conversations: list[str]) -> dict[str | None, str]:
    """The titles as `list` shows them."""
    return {key: queries.summary(db, key).title for key in conversations}
