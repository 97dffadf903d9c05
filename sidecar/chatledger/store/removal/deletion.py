"""Deletes facts. This is the only code that does so, and it always leaves tombstones."""

from collections.abc import Sequence

from apsw import Connection

from chatledger.store import checkpoints
from chatledger.store.db import sql
from chatledger.store.read import queries
from chatledger.store.removal import tombstones
from chatledger.store.removal.selection import TITLE_HOLDS, Selection
from chatledger.store.search import search_index
from chatledger.store.write import fact_rows, parts, texts, turn_index


def close_scopes(db: Connection, selection: Selection, reason: tombstones.Reason, now: int) -> None:
    """The first step of a removal: adds the tombstones that keep new turns out while it runs."""
    for scope, key in selection.scopes:
        tombstones.mark_scope(db, scope, key, selection.before, reason, now)
    if selection.text:
        tombstones.mark_text(db, selection.text, now)
        fact_rows.retire_ids(db)
        query = f"DELETE FROM notes WHERE {TITLE_HOLDS} RETURNING session_key"
        for session in set(sql.column(db, query, sql.listed(tombstones.spellings(selection.text)))):
            turn_index.derive(db, session)


def turns(db: Connection, keys: list[str], reason: tombstones.Reason, now: int) -> None:
    fact_rows.retire_ids(db)
    checkpoints.forget(db)
    loose = []
    for key in keys:
        seen = turn_index.headers(db, key)
        tombstones.mark_turn(db, seen, reason, now)
        for member in {header.turn_key for header in seen}:
            _delete_observations(db, member)
            loose += [member] * (member != key)
    conversations = turn_index.forget(db, keys)
    if loose:
        turn_index.derive_turns(db, loose)
    for conversation in conversations:
        _delete_notes(db, conversation, reason)
    if reason == "prune":
        emptied = [key for key in conversations if queries.turn_counts(db, key) == (0, 0)]
        if emptied:
            fact_rows.retire_ids(db)  # Folding deletes tombstones that were added just now.
        for conversation in emptied:
            tombstones.fold(db, conversation, now)


def forks(db: Connection, keys: Sequence[str], reason: tombstones.Reason) -> None:
    """The last step of a removal: drops the notes of removed forks, and their links to shared turns."""
    fact_rows.retire_ids(db)
    checkpoints.forget(db)
    for key in keys:
        turn_index.derive(db, key)
        _delete_notes(db, key, reason)


def _delete_observations(db: Connection, turn_key: str) -> None:
    db.execute("DELETE FROM logged_payloads WHERE turn_key = ?", (turn_key,))
    query = "DELETE FROM observations WHERE turn_key = ? RETURNING id, prompt_id, last_part_id"
    for row_id, prompt_id, last_part_id in sql.rows(db, query, turn_key):
        search_index.drop(db, [row_id])
        parts.release(db, last_part_id)
        texts.release(db, prompt_id)


def _delete_notes(db: Connection, key: str, reason: tombstones.Reason) -> None:
    """Deletes all notes once no turn is left, and titles once the first prompt (their source) is gone."""
    empty = queries.turn_counts(db, key) == (0, 0)
    if empty:
        db.execute(f"DELETE FROM source_files WHERE session_key {sql.IN_CONVERSATION}", (key,))
    if empty or (reason != "prune" and tombstones.took_a_first_turn(db, key)):
        kinds = "1" if empty else "kind = 'title'"
        db.execute(f"DELETE FROM notes WHERE {kinds} AND session_key {sql.IN_CONVERSATION}", (key,))
        turn_index.apply_notes(db, key)
