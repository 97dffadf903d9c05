"""Records that a conversation's folder has moved. The note outranks the folder that its files name."""

from collections.abc import Collection, Sequence

from apsw import Connection

from chatledger.model.reports import FolderMove
from chatledger.rules import moves
from chatledger.store.db import sql
from chatledger.store.read import queries
from chatledger.store.write import notes, turn_index


def of(db: Connection, conversation_key: str) -> list[FolderMove]:
    return moves.history(turn_index.notes_of(db, conversation_key)["move"])


def of_all(db: Connection) -> dict[str, list[FolderMove]]:
    """The moves of each conversation that has any."""
    query = """SELECT DISTINCT conversation_key FROM notes CROSS JOIN session_index ON key = session_key
               WHERE kind = 'move'"""
    return {key: of(db, key) for key in sql.column(db, query)}


def workspace_of(db: Connection, conversation_key: str) -> str | None:
    return sql.text(db, "SELECT workspace FROM conversation_index WHERE key = ?", conversation_key)


def last_observation_id(db: Connection) -> int:
    return int(sql.value(db, "SELECT coalesce(max(id), 0) FROM observations"))


def imported(
    db: Connection, after_id: int, sessions: Collection[str], files: list[str]
) -> set[str]:
    """The conversations that have a later observation, one of these sessions, or one of these files."""
    query = f"""SELECT conversation_key FROM session_index WHERE key {sql.IN_LIST}
                OR key IN (SELECT session_key FROM observations WHERE id > ?)
                OR key IN (SELECT session_key FROM source_files WHERE path {sql.IN_LIST})"""
    return set(sql.column(db, query, sql.listed(sessions), after_id, sql.listed(files)))


def add(
    db: Connection, given: Sequence[FolderMove], now: int, only: Collection[str] | None = None
) -> int:
    """Moves the conversations in the old folders, and returns their number.

    With `only`, any other conversation stays if its folder still exists.
    """
    count = 0
    for key, workspace in queries.newest_first(db):
        if not (workspace and (move := moves.fitting(workspace, given))):
            continue
        earlier = turn_index.notes_of(db, key)["move"]
        is_repeat = only is not None and any(m in given for m in moves.history(earlier)[-1:])
        if not is_repeat and (only is None or key in only or queries.is_gone(workspace)):
            at = max([now, *(note.at + 1 for note in earlier)])
            notes.add_copy(db, key, moves.as_note(move, at))
            turn_index.apply_notes(db, key)
            count += 1
    return count
