"""Appends the facts about a whole session: its titles, workspace and pin, and the file it came from."""

from typing import Literal

from apsw import Connection
from msgspec.structs import astuple, replace

from chatledger.model.observation import Chat, Note
from chatledger.rules.identity import ranking
from chatledger.store.db import sql
from chatledger.store.read import queries
from chatledger.store.removal import tombstones
from chatledger.store.write import aliases, fact_rows, turn_index


def add_from(db: Connection, chat: Chat) -> None:
    """Stores a chat's notes and file path, but only if its conversation has a stored turn."""
    key = turn_index.conversation_of(db, chat.session.key)
    if key and queries.turn_counts(db, key) != (0, 0):
        if chat.file:
            row = (chat.session.key, chat.file, chat.session.source, chat.reader_version)
            db.execute("INSERT OR IGNORE INTO source_files VALUES (?, ?, ?, ?)", row)
        for new in filter(None, (chat.title, chat.workspace, chat.pin)):
            if new is not chat.title or _may_keep_title(db, key, chat):
                _add(db, key, chat.session.key, new)


def changed(
    db: Connection,
    session_key: str,
    kind: Literal["title", "workspace"],
    value: str | None,
    at: int,
) -> Note | None:
    """A note for a program's value, unless that only repeats its latest. Programs send them in order."""
    query = "SELECT value FROM notes WHERE (session_key, kind) = (?, ?) ORDER BY at DESC, id DESC LIMIT 1"
    is_new = value and value != sql.text(db, query, session_key, kind)
    return Note(kind=kind, value=value, at=at) if value and is_new else None


def _may_keep_title(db: Connection, conversation_key: str, chat: Chat) -> bool:
    if chat.title and tombstones.has_text(db, None, [chat.title.value]):
        return False
    if not chat.title_from_first_turn:
        return True
    first = chat.first_turn_key or queries.first_turn(db, conversation_key)
    stored = first and turn_index.shown_header(db, aliases.resolve(db, first))
    return bool(stored) and not tombstones.took_a_first_turn(db, conversation_key)


def _add(db: Connection, conversation_key: str, session_key: str, new: Note) -> None:
    """Appends a note, unless it could not change which value is current."""
    known = list(turn_index.notes_of(db, conversation_key)[new.kind])
    if any(replace(old, saved_at=new.saved_at) == new for old in known):
        return
    if known and not new.renames and all(old.value == new.value for old in known):
        return
    fact_rows.add(db, "notes", session_key, *astuple(new))
    turn_index.apply_notes(db, conversation_key)


def add_copy(db: Connection, session_key: str, note: Note) -> bool:
    """Appends a note as it is, unless the session has it. The caller applies the notes afterwards."""
    query = """SELECT 1 FROM notes WHERE session_key = ?
               AND (kind, value, at, renames, replaces_key, saved_at) IS (?, ?, ?, ?, ?, ?)"""
    if is_new := not sql.value(db, query, session_key, *astuple(note)):
        fact_rows.add(db, "notes", session_key, *astuple(note))
    return is_new


def set_by_user(
    db: Connection, name: str, kind: Literal["name", "pin"], value: str, now: int
) -> None:
    """Renames or pins a conversation. An empty value undoes the rename or the pin."""
    key = queries.resolve(db, name)
    known = list(turn_index.notes_of(db, key)[kind])
    if value != (ranking.current_note(known).value if known else ""):
        latest = max((old.at for old in known), default=0)
        _add(db, key, key, Note(kind=kind, value=value, at=max(now, latest + 1)))
        spread_pin(db, key)


def spread_pin(db: Connection, conversation_key: str) -> None:
    """Gives each of a conversation's sessions its pin, since one may turn out to be a fork."""
    if pins := list(turn_index.notes_of(db, conversation_key)["pin"]):
        pin = ranking.current_note(pins)
        query = "SELECT 1 FROM notes WHERE kind = 'pin' AND (session_key, at) = (?, ?)"
        for session in turn_index.sessions_of(db, conversation_key):
            if not sql.value(db, query, session, pin.at):
                fact_rows.add(db, "notes", session, *astuple(pin))
