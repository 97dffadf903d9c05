"""A text is stored once, by hash, and goes with its last reference."""

import hashlib
from collections.abc import Iterable

from apsw import Connection

from chatledger.store.db import sql
from chatledger.store.write import fact_rows

_WORTH_EXTENDING = 200
"""A shorter text costs less to repeat than to refer to."""


def digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


def find(db: Connection, text: str) -> int | None:
    found: int | None = sql.value(db, "SELECT id FROM texts WHERE hash = ?", digest(text))
    return found


def put(db: Connection, text: str, beginnings: Iterable[str] = ()) -> int:
    """`beginnings` are texts that this one may have grown from, which it then extends."""
    text_hash = digest(text)
    found: int | None = sql.value(db, "SELECT id FROM texts WHERE hash = ?", text_hash)
    if found:
        return found
    for start in beginnings:
        if len(start) >= _WORTH_EXTENDING and text.startswith(start) and (base := find(db, start)):
            return fact_rows.add(db, "texts", text_hash, base, text[len(start) :])
    return fact_rows.add(db, "texts", text_hash, None, text)


def get(db: Connection, text_id: int | None) -> str | None:
    """None if the text is gone."""
    pieces: list[str] = []
    while text_id is not None:
        row = fact_rows.get(db, "texts", text_id)
        if row is None:
            return None
        _, _, text_id, piece = row
        pieces.append(piece)
    return "".join(reversed(pieces)) if pieces else None


def release(db: Connection, text_id: int | None) -> None:
    """Removes a text unless something still holds it."""
    while text_id is not None:
        text_id = sql.value(
            db,
            """DELETE FROM texts WHERE id = ?1
                 AND NOT EXISTS (SELECT 1 FROM observations WHERE prompt_id = ?1)
                 AND NOT EXISTS (SELECT 1 FROM parts WHERE text_id = ?1)
                 AND NOT EXISTS (SELECT 1 FROM parts WHERE second_text_id = ?1)
                 AND NOT EXISTS (SELECT 1 FROM texts WHERE base_id = ?1)
               RETURNING base_id""",
            text_id,
        )
