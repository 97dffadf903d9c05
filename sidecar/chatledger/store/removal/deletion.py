"""Deletes facts. This is the only code that does so, and it always leaves tombstones."""

from collections.abc import Sequence

from apsw import Connection

from chatledger.model.consent import Privacy
from chatledger.rules.privacy import policy, secrets
from chatledger.store import checkpoints
from chatledger.store.db import sql
from chatledger.store.read import queries
from chatledger.store.read.turns import content
from chatledger.store.removal import tombstones
from chatledger.store.removal.selection import Selection
from chatledger.store.search import search_index
from chatledger.store.write import fact_rows, parts, texts, turn_index


def close_scopes(db: Connection, selection: Selection, reason: tombstones.Reason, now: int) -> None:
    """The first step of a removal: adds the tombstones that keep new turns out while it runs."""
    for scope, key in selection.scopes:
        tombstones.mark_scope(db, scope, key, selection.before, reason, now)
    tombstones.mark_texts(db, selection.texts, now)


def titles(db: Connection, selection: Selection) -> None:
    """Deletes the selected titles, and adds masked copies if the selection asks for them."""
    fact_rows.retire_ids(db)
    ids = sql.listed(selection.titles)
    removed = fact_rows.remove(db, "notes", "purge", f"id {sql.IN_LIST}", ids)
    if selection.masks:
        for _, session, kind, value, *rest, _ in removed:
            fact_rows.add(db, "notes", session, kind, secrets.mask(value), *rest)
    turn_index.derive_turns(db, (), [row[1] for row in removed])


def mask(db: Connection, keys: list[str], reason: tombstones.Reason, now: int) -> None:
    """Deletes the turns' observations, and adds a masked copy of each witness's best one.

    The copies are added first, so that the texts which other turns borrow keep their ids.
    """
    fact_rows.retire_ids(db)
    old, copies = [], []
    for seen in filter(None, (turn_index.headers(db, key) for key in keys)):
        tombstones.mark_turn(db, seen, reason, now)
        old += seen
        best = {(h.standing, h.witness, h.trust): h for h in reversed(seen)}.values()
        copies += [(h, policy.masked(content(db, h.id), Privacy())) for h in best]
    for header, masked in sorted(copies, key=lambda copy: copy[0].id):
        packed = parts.pack(masked)
        prompt_id, last_part_id = parts.put(db, header.session_key, packed, [])
        # The size stays, so that the copy has its original's rank, here and in the mirror.
        fields = header._replace(digest=packed.digest, prompt_id=prompt_id)[1:]
        fact_rows.add(db, "observations", *fields, last_part_id, packed.details)
    for header in old:
        _delete_observations(db, "id", header.id, reason)
    turn_index.derive_turns(db, {header.turn_key for header in old})


def turns(db: Connection, keys: list[str], reason: tombstones.Reason, now: int) -> None:
    fact_rows.retire_ids(db)
    checkpoints.forget(db)
    loose = []
    for key in keys:
        seen = turn_index.headers(db, key)
        tombstones.mark_turn(db, seen, reason, now)
        for member in {header.turn_key for header in seen}:
            fact_rows.remove(db, "logged_payloads", reason, "turn_key = ?", member)
            _delete_observations(db, "turn_key", member, reason)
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


def _delete_observations(
    db: Connection, column: str, value: str | int, reason: tombstones.Reason
) -> None:
    removed = fact_rows.remove(db, "observations", reason, f"{column} = ?", value)
    for row_id, *_, prompt_id, last_part_id, _, _ in removed:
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
        fact_rows.remove(db, "notes", reason, f"{kinds} AND session_key {sql.IN_CONVERSATION}", key)
        turn_index.apply_notes(db, key)
