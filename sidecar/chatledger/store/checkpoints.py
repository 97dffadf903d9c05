"""Remembers the files that an import has read, so that the next one passes over them."""

from typing import NamedTuple

from apsw import Connection

from chatledger.store.db import sql


class Memo(NamedTuple):
    """It holds hashes and counts alone."""

    file_key: str
    state_key: str
    """Of the file's size and times, and the import's options."""
    is_chat: bool
    stored_turns: int
    deleted_turns: int
    unknown_records: int


def memos(db: Connection) -> dict[tuple[str, str], Memo]:
    return {row[:2]: Memo(*row) for row in sql.rows(db, "SELECT * FROM imported_files")}


def remember(db: Connection, new: list[Memo]) -> None:
    db.executemany("REPLACE INTO imported_files VALUES (?, ?, ?, ?, ?, ?)", new)


def forget(db: Connection) -> None:
    """A removal changes what the files would give."""
    db.execute("DELETE FROM imported_files")


def outdated(db: Connection, reader_versions: dict[str, int]) -> list[tuple[str, str]]:
    """The session and path of each file that an older reader read."""
    query = "SELECT session_key, path FROM source_files WHERE source = ? AND reader_version < ?"
    return [row for each in reader_versions.items() for row in sql.rows(db, query, *each)]


def mark_read(db: Connection, session_key: str, path: str, versions: dict[str, int]) -> None:
    db.executemany(
        "UPDATE source_files SET reader_version = ? WHERE (session_key, path, source) = (?, ?, ?)",
        [(version, session_key, path, source) for source, version in versions.items()],
    )
