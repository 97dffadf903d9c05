"""Finds the secrets that an earlier release stored in clear, and that today's rules would mask."""

from apsw import Connection

from chatledger.rules.privacy import secrets
from chatledger.rules.programs import verbatim
from chatledger.store.db import sql
from chatledger.store.removal import text_scan


def find(db: Connection) -> tuple[dict[int, str], list[int]]:
    """The turn's key for each observation that holds one, and the ids of the titles that do."""
    last_id, last_note_id = sql.row(
        db, "SELECT last_observation_id, last_note_id FROM older_masking"
    )
    if not last_id:
        return {}, []
    found = text_scan.observations(db, _holds_secret)
    query = f"SELECT id FROM observations WHERE source IN {verbatim.SOURCES}"
    # An observation with a secret that every release masks was stored with masking off, by choice.
    spared = {*sql.column(db, query), *text_scan.observations(db, _was_not_masked)}
    notes = text_scan.titles(db, lambda text: _holds_secret(text) and not _was_not_masked(text))
    return (
        {
            row_id: key
            for row_id, key in found.items()
            if row_id <= last_id and row_id not in spared
        },
        [note_id for note_id in notes if note_id <= last_note_id],
    )


def _holds_secret(text: str) -> bool:
    return secrets.suspected_in(text.encode()) and secrets.mask(text) != text


def _was_not_masked(text: str) -> bool:
    return secrets.mask_original(text) != text


def save(db: Connection, observations: dict[int, str], note_ids: list[int]) -> None:
    query = "UPDATE older_masking SET observation_ids = ?, note_ids = ?"
    db.execute(query, (sql.listed(observations), sql.listed(note_ids)))


def any_left(db: Connection) -> bool:
    query = """SELECT 1 FROM older_masking, json_each(observation_ids) j
               CROSS JOIN observations o ON o.id = j.value
               UNION ALL SELECT 1 FROM older_masking, json_each(note_ids) j
               CROSS JOIN notes n ON n.id = j.value LIMIT 1"""
    return bool(sql.value(db, query))


def suspect_all(db: Connection) -> None:
    """For a rebuilt ledger, which no longer knows which release stored what."""
    db.execute(
        """UPDATE older_masking SET last_observation_id = (SELECT coalesce(max(id), 0) FROM observations),
                                    last_note_id = (SELECT coalesce(max(id), 0) FROM notes)"""
    )
