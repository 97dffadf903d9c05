"""Stores each text once, by its hash, and deletes it when nothing refers to it any more."""

import hashlib
from collections.abc import Iterable

from apsw import Connection

from chatledger.store.db import sql
from chatledger.store.write import fact_rows

_WORTH_EXTENDING = 200
"""A text shorter than this costs less to store again than to refer to."""


def digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


def put(db: Connection, text: str, beginnings: Iterable[str] = ()) -> int:
    """Returns the text's id. If it starts with one of the stored `beginnings`, only the rest is added."""
    text_hash, by_hash = digest(text), "SELECT id FROM texts WHERE hash = ?"
    if found := sql.value(db, by_hash, text_hash):
        return int(found)
    for start in beginnings:
        grew = len(start) >= _WORTH_EXTENDING and text.startswith(start)
        if grew and (base := sql.value(db, by_hash, digest(start))):
            return fact_rows.add(db, "texts", text_hash, base, text[len(start) :])
    return fact_rows.add(db, "texts", text_hash, None, text)


def get(db: Connection, text_id: int | None) -> str | None:
    """The whole text, joined from the texts that it extends. None if any piece is missing."""
    pieces: list[str] = []
    while text_id is not None:
        row = fact_rows.get(db, "texts", text_id)
        if row is None:
            return None
        _, _, text_id, piece = row
        pieces.append(piece)
    return "".join(reversed(pieces)) if pieces else None


def release(db: Connection, text_id: int | None) -> None:
    """Deletes a text, and then the text that it extends, unless something still refers to it."""
    query = """DELETE FROM texts WHERE id = ?1
                 AND NOT EXISTS (SELECT 1 FROM observations WHERE prompt_id = ?1)
                 AND NOT EXISTS (SELECT 1 FROM parts WHERE text_id = ?1)
                 AND NOT EXISTS (SELECT 1 FROM parts WHERE second_text_id = ?1)
                 AND NOT EXISTS (SELECT 1 FROM texts WHERE base_id = ?1)
               RETURNING base_id"""
    while text_id is not None:
        text_id = sql.value(db, query, text_id)
