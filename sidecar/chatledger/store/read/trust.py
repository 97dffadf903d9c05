"""Finds the conversations that hold text from an untrusted workspace."""

from apsw import Connection

from chatledger.store.db import sql


def untrusted(db: Connection) -> set[str]:
    """One untrusted turn counts for its whole conversation, whose title and later turns may quote it.

    It also counts for the forks and continued chats that were made from that conversation.
    """
    query = """SELECT conversation_key FROM session_index
               WHERE key IN (SELECT session_key FROM observations WHERE trust = 'untrusted')"""
    found = set(sql.column(db, query))
    copies = _copies(db) if found else []
    while more := {copy for copy, original in copies if original in found} - found:
        found |= more
    return found


def _copies(db: Connection) -> list[tuple[str, str]]:
    """Each conversation that shares or copies turns, with the conversation that they come from."""
    query = """WITH named (copy, original) AS MATERIALIZED (
                 SELECT s.conversation_key, o.details ->> 'replayParentSessionId'
                 FROM observations o CROSS JOIN session_index s ON s.key = o.session_key
                 WHERE instr(o.details, '"replayParentSessionId":"')
                 UNION
                 SELECT conversation_key, session_id FROM fork_origins JOIN turn_index ON key = copy_key)
               SELECT copy, conversation_key FROM named
               JOIN session_index ON session_id = original OR key = original
               UNION
               SELECT s.conversation_key, t.conversation_key
               FROM shared_turns s CROSS JOIN turn_index t USING (key)"""
    return sql.rows(db, query)
