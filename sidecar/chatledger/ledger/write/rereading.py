"""After an upgrade, reads again the logs that an older reader read, within the consent of then.

A turn that is stored keeps its trust and its privacy options. A turn that the older reader missed
comes in only if an import took the whole log after it was asked. Capture sees to the others.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path

from msgspec.structs import replace

from chatledger.ledger.upkeep import indexing
from chatledger.ledger.upkeep.throttle import WAITED_FOR, Throttle
from chatledger.ledger.write import intake
from chatledger.model import progress
from chatledger.model.consent import Privacy, Trust
from chatledger.model.observation import Chat, Note, Observation
from chatledger.model.record import now
from chatledger.rules.privacy import policy
from chatledger.sources import read_file, registry
from chatledger.store import checkpoints
from chatledger.store.db import sql
from chatledger.store.db.database import Connection, Database
from chatledger.store.read import turns
from chatledger.store.removal import deletion, tombstones, unmasked
from chatledger.store.write import turn_index

NOTICE = (
    "This version of chatledger keeps more of agents' chats, such as commands, file names, token "
    "counts and hashes of added lines, and has read their logs again within your earlier options. "
    "See docs/privacy.md."
)

_Terms = tuple[Privacy, Trust]


def run(database: Database, carry_on: Callable[[], object]) -> None:
    """Each step is saved as it ends, so a run that is stopped goes on where it was."""
    rest = "The ledger is whole, and the upgrade goes on when it is next opened."
    logs_read: list[str] = []
    try:
        with progress.stage("upgrading the ledger", 3, if_cancelled=rest):
            with progress.stage("reading logs again", unit="files"):
                logs_read.extend(_read_outdated(database, carry_on))
            progress.advance()
            if database.read(checkpoints.is_secret_search_due):
                with progress.stage("looking for secrets"):
                    database.write(unmasked.save, *database.read_apart(unmasked.find))
            progress.advance()
            if progress.is_observed():  # Otherwise the upkeep or the first search builds the index.
                indexing.catch_up(Throttle(database, WAITED_FOR, carry_on))
    finally:
        if logs_read:
            logging.getLogger("chatledger").warning(NOTICE)


def _read_outdated(database: Database, carry_on: Callable[[], object]) -> Iterator[str]:
    """Yields the path of each log that it has stored."""
    outdated = defaultdict(set)  # A program's database holds many sessions.
    for session_key, path in database.read(checkpoints.outdated, registry.versions()):
        outdated[path].add(session_key)
    had_tool_output = bool(outdated) and database.read(_always_had_tool_output)
    for done, (path, sessions) in enumerate(outdated.items()):
        progress.report(done, len(outdated))
        carry_on()
        reading = read_file.read(read_file.Found(Path(path), expected=False))
        if reading and any(chat.session.key in sessions for chat in reading.chats):
            with reading.contained():
                for chat in reading.chats:  # A log may hold turns of other sessions.
                    _store(database, chat, had_tool_output)
            yield path
        if reading and reading.not_a_chat in sessions:
            database.write(_prune_made_up_chat, reading.not_a_chat)
        database.write(checkpoints.mark_read, sessions, path, registry.versions())


def _always_had_tool_output(db: Connection) -> bool:
    """Many turns show no sign of this option, but the ledger as a whole does."""
    query = """SELECT max(arguments IS NOT NULL) AND NOT max(withheld IS 'tool-output')
               FROM tool_calls"""
    return bool(sql.value(db, query))


def _store(database: Database, chat: Chat, had_tool_output: bool) -> None:
    terms, was_imported = database.read_apart(_terms, chat)
    if not was_imported:
        chat = replace(chat, title=None, workspace=None)  # Those are capture's to judge.
    elif chat.folder:  # This note outranks the older reader's, which may name a wrong folder.
        note = chat.workspace or Note(kind="workspace", value="", at=now())
        chat = replace(chat, workspace=replace(note, saved_at=note.saved_at + 1))
    for found, run in groupby(chat.observations, lambda seen: terms.get(seen.turn_key)):
        if found:
            options, trust = found
            options = replace(options, store_tool_output=True) if had_tool_output else options
            seen = [replace(each, trust=trust) for each in run]
            intake.chat(database, replace(chat, observations=seen), options)
    database.write(tombstones.place_again, chat)


def _prune_made_up_chat(db: Connection, session_key: str) -> None:
    """An older reader took a log for a chat that was none, such as that of Codex's reviewer."""
    query = """SELECT t.key FROM turn_index t JOIN conversation_index c ON c.key = conversation_key
               WHERE c.key = ? AND NOT pinned"""
    deletion.turns(db, sql.column(db, query, session_key), "prune", now())


def _terms(db: Connection, chat: Chat) -> tuple[dict[str, _Terms], bool]:
    """The terms of each turn that may be stored, and whether the log was ever imported."""
    query = "SELECT max(stored_at) FROM observations WHERE session_key = ? AND trust = 'unknown'"
    imported_at = sql.value(db, query, chat.session.key) or 0
    terms: dict[str, _Terms] = {}
    options = Privacy(store_tool_output=False)
    for seen in chat.observations:
        if stored := _stored(db, seen):
            options = policy.inferred([turns.content(db, header.id) for header in stored])
            terms[seen.turn_key] = (options, stored[0].trust)
        elif seen.content.asked_at is not None and 0 < imported_at >= seen.content.asked_at:
            terms[seen.turn_key] = (options, "unknown")
    return terms, bool(imported_at)


def _stored(db: Connection, seen: Observation) -> list[turn_index.Header]:
    """The best account under each key that an older reader may have given the turn or its parts."""
    found = (turn_index.headers(db, key) for key in (seen.turn_key, *seen.echoes))
    return [headers[0] for headers in found if headers]
