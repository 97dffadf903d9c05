"""Records how far each file has been read, so that import and capture can skip what they know."""

import os
from pathlib import Path
from typing import NamedTuple

import msgspec
from apsw import Connection

from chatledger.model import record
from chatledger.model.consent import ReadPosition
from chatledger.model.reports import Problem
from chatledger.rules.identity import identity
from chatledger.store.db import sql


class Memo(NamedTuple):
    """The result of importing one file. It holds only hashes and counts, never a path or chat text."""

    file_key: str
    state_key: str
    """A hash of the file's size and times, and of the import's options."""
    is_chat: bool
    stored_turns: int
    deleted_turns: int
    unknown_records: int


def memos(db: Connection) -> dict[tuple[str, str], Memo]:
    return {row[:2]: Memo(*row) for row in sql.rows(db, "SELECT * FROM imported_files")}


def remember(db: Connection, new: list[Memo]) -> None:
    db.executemany("REPLACE INTO imported_files VALUES (?, ?, ?, ?, ?, ?)", new)


def forget(db: Connection) -> None:
    """Makes the next import read every file again, since a removal changes what it would report."""
    db.execute("DELETE FROM imported_files")


def outdated(db: Connection, reader_versions: dict[str, int]) -> list[tuple[str, str]]:
    """The session and path of each file that an older reader read."""
    query = "SELECT session_key, path FROM source_files WHERE source = ? AND reader_version < ?"
    return [row for each in reader_versions.items() for row in sql.rows(db, query, *each)]


def is_secret_search_due(db: Connection) -> bool:
    """Whether what an earlier release stored has yet to be searched for secrets that it missed."""
    query = "SELECT 1 FROM older_masking WHERE last_observation_id AND observation_ids IS NULL"
    return bool(sql.value(db, query))


def is_reindexing_due(db: Connection) -> bool:
    """Whether any turn that an earlier release stored has yet to enter the new search index."""
    query = """SELECT 1 FROM observations WHERE id > (SELECT indexed_id FROM search_state)
               AND id <= (SELECT last_observation_id FROM older_masking) LIMIT 1"""
    return bool(sql.value(db, query))


def is_upgrade_unfinished(db: Connection, reader_versions: dict[str, int]) -> bool:
    return bool(outdated(db, reader_versions)) or is_secret_search_due(db) or is_reindexing_due(db)


def mark_read(db: Connection, sessions: set[str], path: str, versions: dict[str, int]) -> None:
    db.executemany(
        "UPDATE source_files SET reader_version = ? WHERE (session_key, path, source) = (?, ?, ?)",
        [(version, key, path, source) for key in sessions for source, version in versions.items()],
    )


def position(db: Connection, folder: str, path: str) -> ReadPosition | None:
    query = "SELECT position FROM read_positions WHERE (chat_folder, path) = (?, ?)"
    found = sql.value(db, query, folder, _path_key(path))
    return record.stored(found, ReadPosition) if found else None


def save_position(db: Connection, folder: str, path: str, position: ReadPosition) -> None:
    encoded = msgspec.json.encode(position).decode()
    db.execute("REPLACE INTO read_positions VALUES (?, ?, ?)", (folder, _path_key(path), encoded))


def problems(db: Connection) -> list[Problem]:
    query = "SELECT position FROM read_positions WHERE position NOT LIKE ? LIMIT 20"
    positions = sql.column(db, query, '%"problems":[]%')
    found = (p for each in positions for p in record.stored(each, ReadPosition).problems)
    return [problem for problem in found if Path(problem.file).exists()]


def _path_key(path: str) -> str:
    """A path can name an excluded project, so only its hash is kept."""
    return identity.key(os.fsencode(path).hex())
