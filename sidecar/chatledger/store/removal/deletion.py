"""The one path by which facts leave the ledger. It always leaves tombstones."""

from collections.abc import Sequence

from apsw import Connection

from chatledger.store import checkpoints
from chatledger.store.db import sql
from chatledger.store.read import queries
from chatledger.store.removal import tombstones
from chatledger.store.removal.selection import Selection
from chatledger.store.search import search_index
from chatledger.store.write import fact_rows, parts, texts, turn_index


def close_scopes(db: Connection, selection: Selection, reason: tombstones.Reason, now: int) -> None:
    """Comes first, so that nothing slips in while the turns are going."""
    for scope, key in selection.scopes:
        tombstones.mark_scope(db, scope, key, selection.before, reason, now)
    if selection.text:
        tombstones.mark_text(db, selection.text, now)
        fact_rows.retire_ids(db)
        query = "DELETE FROM notes WHERE instr(value, ?) RETURNING session_key"
        sessions = set(sql.column(db, query, selection.text))
        for session in sessions:
            turn_index.derive(db, session)


def turns(db: Connection, keys: list[str], reason: tombstones.Reason, now: int) -> None:
    fact_rows.retire_ids(db)
    checkpoints.forget(db)
    loose = []
    for key in keys:
        seen = turn_index.headers(db, key)
        tombstones.mark_turn(db, seen, reason, now)
        for member in {header.turn_key for header in seen}:
            _observations(db, member)
            loose += [member] * (member != key)
    conversations = turn_index.forget(db, keys)
    if loose:
        turn_index.derive_turns(db, loose)
    for conversation in conversations:
        _notes(db, conversation, reason)
    if reason == "prune":
        _fold(db, [key for key in conversations if queries.turn_counts(db, key) == (0, 0)], now)


def forks(db: Connection, keys: Sequence[str], reason: tombstones.Reason) -> None:
    """Comes last. A removed fork with no turn of its own has only its notes and its places to lose."""
    fact_rows.retire_ids(db)
    checkpoints.forget(db)
    for key in keys:
        turn_index.derive(db, key)
        _notes(db, key, reason)


def _fold(db: Connection, emptied: list[str], now: int) -> None:
    if emptied:
        fact_rows.retire_ids(db)  # Those of the tombstones that were added just now.
    for conversation in emptied:
        tombstones.fold(db, conversation, now)


def _observations(db: Connection, turn_key: str) -> None:
    db.execute("DELETE FROM logged_payloads WHERE turn_key = ?", (turn_key,))
    query = "DELETE FROM observations WHERE turn_key = ? RETURNING id, prompt_id, last_part_id"
    for row_id, prompt_id, last_part_id in sql.rows(db, query, turn_key):
        search_index.drop(db, [row_id])
        parts.release(db, last_part_id)
        texts.release(db, prompt_id)


def _notes(db: Connection, key: str, reason: tombstones.Reason) -> None:
    """Notes go with the last turn, and titles with the first prompt, from which they are made."""
    empty = queries.turn_counts(db, key) == (0, 0)
    if empty:
        db.executemany(
            "DELETE FROM source_files WHERE session_key = ?", zip(turn_index.sessions_of(db, key))
        )
    if empty or (reason != "prune" and tombstones.took_a_first_turn(db, key)):
        db.execute(
            """DELETE FROM notes WHERE (?1 OR kind = 'title')
               AND session_key IN (SELECT key FROM session_index WHERE conversation_key = ?2)""",
            (empty, key),
        )
        turn_index.apply_notes(db, key)
