"""A program's chat memory: an editable list of messages, stored in the append-only ledger."""

from collections.abc import Callable
from secrets import token_hex
from typing import TypeVar

from chatledger.ledger.write import intake
from chatledger.model.consent import Origin
from chatledger.model.content import fields_of
from chatledger.model.observation import NewTurn
from chatledger.rules.identity import identity
from chatledger.rules.programs import memory, verbatim
from chatledger.rules.programs.memory import MemoryMessage
from chatledger.store.db.database import Connection, Database
from chatledger.store.read import program_sessions, turns

T = TypeVar("T")
_ORIGIN = Origin(source=verbatim.MEMORY)
_CACHED_SESSIONS = 64


class Memory:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._cached: dict[str, dict[int, NewTurn]] = {}
        """Observations never change, so a long chat is not read again for each message."""

    def _turns(self, db: Connection, key: str) -> list[NewTurn]:
        known = self._cached.get(key, {})
        entries = program_sessions.entries(db, identity.session(verbatim.MEMORY, key).key)
        found = {
            row: known.get(row)
            or NewTurn(**fields_of(turns.content(db, row)), session_id=key, turn_id=turn_id)
            for turn_id, row in entries
        }
        if not known and len(self._cached) >= _CACHED_SESSIONS:
            self._cached = {}
        self._cached[key] = found
        return list(found.values())

    def keys(self) -> list[str]:
        """The keys of all memories, including those that have been emptied."""
        return self._database.read(program_sessions.session_ids, verbatim.MEMORY)

    def read(self, key: str) -> list[MemoryMessage]:
        return memory.messages(self._database.read(self._turns, key))

    def change(self, key: str, edit: Callable[[list[MemoryMessage]], T]) -> T:
        """Calls `edit` to change the list in place, inside one transaction, and returns its result."""

        def work(db: Connection) -> T:
            before = self._turns(db, key)
            wanted = memory.messages(before)
            result = edit(wanted)
            for turn in memory.changed(key, before, wanted, lambda: token_hex(12)):
                intake.raise_if_deleted(intake.prepare_append(turn, _ORIGIN)(db))
            return result

        return self._database.write(work)
