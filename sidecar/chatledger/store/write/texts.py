"""Stores each text once, by its hash, and deletes it when nothing refers to it any more."""

import hashlib
from collections.abc import Iterable, Sequence

from apsw import Connection

from chatledger.store.db import sql
from chatledger.store.write import fact_rows

_BY_HASH = "SELECT hash, id FROM texts WHERE hash = ?"
_WORTH_EXTENDING = 200
"""A text shorter than this costs less to store again than to refer to."""


def digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


def put(db: Connection, texts: Iterable[str], beginnings: Sequence[str] = ()) -> dict[str, int]:
    """Returns each text's id. If one starts with a stored `beginning`, only the rest is added."""
    hashes = {text: digest(text) for text in texts}
    ids: dict[bytes, int] = dict(db.executemany(_BY_HASH, zip(hashes.values())))
    if new := [(text, text_hash) for text, text_hash in hashes.items() if text_hash not in ids]:
        rows = []
        for row_id, (text, text_hash) in enumerate(new, fact_rows.next_id(db, "texts")):
            ids[text_hash] = row_id
            rows.append((row_id, text_hash, *_as_extension(db, text, beginnings)))
        fact_rows.add_all(db, "texts", rows)
    return {text: ids[text_hash] for text, text_hash in hashes.items()}


def _as_extension(db: Connection, text: str, beginnings: Sequence[str]) -> tuple[int | None, str]:
    """The id of the stored text that this one extends, if any, and the rest."""
    for start in beginnings:
        grew = len(start) >= _WORTH_EXTENDING and text.startswith(start)
        if grew and (base := sql.row(db, _BY_HASH, digest(start))):
            return base[1], text[len(start) :]
    return None, text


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
