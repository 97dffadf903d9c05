"""Reads a database of many chats one chat at a time, and only those that have changed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from chatledger.model.errors import BusyError, LedgerError
from chatledger.rules.identity import identity
from chatledger.sources import result, sqlite
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import Object
from chatledger.sources.logs import chats
from chatledger.sources.logs.log import Log
from chatledger.sources.result import Reading
from chatledger.sources.source import OpenFile


class Entry(NamedTuple):
    """A chat as the listing of a database knows it."""

    id: str
    state: str
    """A hash that changes whenever the chat, or one of its sub-agents, does."""
    details: Any = None


def entry(chat_id: str, facts: object, details: Any = None) -> Entry:
    return Entry(chat_id, identity.key(chat_id, repr(facts))[:12], details)


def families(parents: Mapping[str, str | None]) -> dict[str, list[str]]:
    """For each chat, itself and its sub-agents' sessions. One whose parent is gone is a chat."""
    found = defaultdict(list)
    for member in parents:
        line = [member]
        while (parent := parents[line[-1]]) and parent in parents and parent not in line:
            line.append(parent)
        found[line[-1]].append(member)
    return found


class Values:
    """Decodes the JSON values of one chat, and counts their bytes and the damaged ones."""

    def __init__(self) -> None:
        self.size = self.damaged = 0

    def decode(self, data: bytes | None) -> Object:
        """A damaged value, and NULL, give an empty object."""
        if not data:
            return {}
        self.size += len(data)
        try:
            value = decoding.decode(data)
        except decoding.BadJSONError:
            value = False
        self.damaged += not isinstance(value, dict | None)
        return value if isinstance(value, dict) else {}


@dataclass(frozen=True, eq=False)
class Reader:
    """A source's `read`. Its `resume` lists the states of the chats that have been read."""

    tables: sqlite.Tables
    listing: Callable[[sqlite.Database, OpenFile], Iterable[Entry]]
    """Gives the chats that are wanted. It makes its queries through `Database.read`."""
    chat: Callable[[sqlite.Database, OpenFile, Entry, Values, Reading], Log]

    def __call__(self, file: OpenFile, reading: Reading) -> None:
        if isinstance(file.resume, str):
            reading.resume = file.resume  # It still holds if the database cannot be read now.
        with sqlite.Database(file.path, self.tables) as db:
            try:
                waiting, read = self._changed(db, file)
            except LedgerError as error:
                reading.report(str(error))
                return
            size, saved_at = 0, _saved_at(file.path)
            for chat in waiting:
                if size >= result.PIECE_BYTES:
                    reading.hand_over()
                    size = 0
                try:
                    log, values, own = db.read(self._attempt, file, chat, reading.growing)
                except LedgerError as error:
                    # A database that is busy has changed, and so capture reads it again.
                    if not (reading.growing and isinstance(error, BusyError)):
                        reading.report(f"chat {chat.id[:100]}: {error}")
                    continue
                size += values.size
                reading.unknown += own.unknown
                if values.damaged:
                    reading.report(f"chat {chat.id[:100]}: damaged rows: {values.damaged}")
                else:
                    read.add(chat.state)
                if log.turns:
                    found = chats.of(log)
                    title = found.title and replace(found.title, saved_at=saved_at)
                    reading.chats.append(replace(found, title=title))
        reading.resume = " ".join(sorted(read))

    def _changed(self, db: sqlite.Database, file: OpenFile) -> tuple[list[Entry], set[str]]:
        """The chats to read, and the states of the others."""
        known = set(file.resume.split()) if isinstance(file.resume, str) else set()
        listed = list(self.listing(db, file))
        changed = [chat for chat in listed if chat.state not in known]
        return changed, known.intersection(chat.state for chat in listed)

    def _attempt(
        self, db: sqlite.Database, file: OpenFile, chat: Entry, growing: bool
    ) -> tuple[Log, Values, Reading]:
        """An attempt may be repeated, so each has counts of its own."""
        values, own = Values(), Reading("", growing)
        return self.chat(db, file, chat, values, own), values, own


def _saved_at(path: Path) -> int:
    """A rename has no date, and may have changed only the WAL."""
    files = filter(Path.exists, (path, Path(f"{path}-wal")))
    return max(file.stat().st_mtime_ns for file in files) // 10**6
