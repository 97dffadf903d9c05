"""Reads the sessions in which programs keep their drafts and chat memory."""

from typing import NamedTuple

from apsw import Connection

from chatledger.store.db import sql
from chatledger.store.write import turn_index


class StoredTurn(NamedTuple):
    turn_id: str
    observation_id: int


def entries(db: Connection, session_key: str, every_branch: bool = False) -> list[StoredTurn]:
    """The turns without their content. The current branch comes last."""
    query = """SELECT o.turn_id, o.id FROM turn_index t JOIN observations o ON o.id = t.observation_id
               WHERE t.conversation_key = ? AND t.superseded <= ? AND o.turn_id IS NOT NULL
               ORDER BY t.sequence"""
    found = sql.rows(db, query, turn_index.conversation_of(db, session_key), every_branch)
    return [StoredTurn(*row) for row in found]


def session_ids(db: Connection, source: str) -> list[str]:
    query = """SELECT session_id FROM conversation_index
               WHERE source = ? AND turns > 0 AND session_id IS NOT NULL ORDER BY started_at, key"""
    return sql.column(db, query, source)
