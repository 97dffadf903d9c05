"""Stores an MCP session's numbered drafts as one conversation."""

import json
from collections.abc import Callable
from pathlib import Path
from secrets import token_hex
from typing import Any

from chatledger.ledger import removal
from chatledger.ledger.write import intake
from chatledger.model.consent import Origin
from chatledger.rules.identity import identity
from chatledger.rules.programs import drafts, verbatim
from chatledger.rules.programs.drafts import DraftObject, Kind
from chatledger.store.db.database import Connection, Database
from chatledger.store.read import program_sessions, turns
from chatledger.store.recovery import legacy_drafts
from chatledger.store.removal import selection

_ORIGIN = Origin(source=verbatim.DRAFTS)
_Versions = dict[float, list[int]]


def adopt(path: Path) -> Path | None:
    """Converts the file of an earlier draft server to a ledger. Returns its backup, if it did."""

    def store(db: Connection, rows: list[Any]) -> None:
        for session_id, number, data, created_at in rows:
            turn = drafts.adopted(session_id, number, data, created_at, token_hex(8))
            intake.prepare_append(turn, _ORIGIN)(db)

    return legacy_drafts.adopt(path, store)


def _versions(db: Connection, session_id: str, kind: Kind) -> _Versions:
    """The observation ids for each draft number, oldest first.

    A session that went on in two ledgers has two branches after a merge. The drafts of both count.
    """
    found: _Versions = {}
    session = identity.session(verbatim.DRAFTS, session_id)
    for entry in program_sessions.entries(db, session.key, every_branch=True):
        if (name := drafts.named_by(entry.turn_id)) and name[0] == kind:
            found.setdefault(name[1], []).append(entry.observation_id)
    return found


def _texts(db: Connection, observation_ids: list[int]) -> list[str]:
    """The drafts' JSON. A draft whose text a reset could not save is left out."""
    sections = (s for row in observation_ids for s in turns.content(db, row).sections)
    return [section.original_text for section in sections if section.original_text]


class Drafts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, session_id: str, draft: DraftObject, kind: Kind = "draft") -> None:
        """A draft that equals the latest version of its number is not stored again."""
        number, text = drafts.encoded(draft)
        turn = drafts.as_turn(session_id, kind, number, text, token_hex(8))
        write = intake.prepare_append(turn, _ORIGIN)

        def work(db: Connection) -> None:
            if _texts(db, _versions(db, session_id, kind).get(number, [])[-1:]) != [text]:
                intake.raise_if_deleted(write(db))

        self._database.write(work)

    def numbers(self, session_id: str) -> list[float]:
        return sorted(self._database.read(_versions, session_id, "draft"))

    def get(self, session_id: str, number: float) -> DraftObject | None:
        key = drafts.number(number)
        found = self._read(session_id, "draft", lambda versions: versions.get(key, [])[-1:])
        return found[0] if found else None

    def recent(self, session_id: str, limit: int) -> list[DraftObject]:
        def latest(versions: _Versions) -> list[int]:
            return [versions[number][-1] for number in sorted(versions, reverse=True)[:limit]]

        return self._read(session_id, "draft", latest)

    def critiques(self, session_id: str, number: float) -> list[DraftObject]:
        key = drafts.number(number)
        return self._read(session_id, "critique", lambda versions: versions.get(key, []))

    def _read(self, session: str, kind: Kind, pick: Callable[[_Versions], list[int]]) -> list[Any]:
        texts = self._database.read(lambda db: _texts(db, pick(_versions(db, session, kind))))
        return list(map(json.loads, texts))

    def remove_idle(self, before: int) -> int:
        def choose(db: Connection) -> selection.Selection:
            return selection.of_idle(db, verbatim.DRAFTS, before)

        if not self._database.read(choose).turns:
            return 0
        return removal.remove(self._database, choose, "delete", False).conversations
