"""An MCP session's numbered drafts, as one conversation."""

import json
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


def adopt(path: Path) -> Path | None:
    """Returns the backup, if the file was that of an earlier draft server."""

    def store(db: Connection, rows: list[Any]) -> None:
        for session_id, number, data, created_at in rows:
            turn = drafts.adopted(session_id, number, data, created_at, token_hex(8))
            intake.prepare_append(turn, _ORIGIN)(db)

    return legacy_drafts.adopt(path, store)


def _versions(db: Connection, session_id: str, kind: Kind) -> dict[float, list[int]]:
    """The observations of each number, oldest first."""
    found: dict[float, list[int]] = {}
    for entry in program_sessions.entries(db, identity.session(verbatim.DRAFTS, session_id).key):
        if (name := drafts.named_by(entry.turn_id)) and name[0] == kind:
            found.setdefault(name[1], []).append(entry.observation_id)
    return found


def _texts(db: Connection, observation_ids: list[int]) -> list[str]:
    """Without those that a reset could not save."""
    sections = (s for row in observation_ids for s in turns.content(db, row).sections)
    return [section.original_text for section in sections if section.original_text]


class Drafts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, session_id: str, draft: DraftObject, kind: Kind = "draft") -> None:
        """One that equals the latest of its number adds nothing."""
        number, text = drafts.encoded(draft)
        write = intake.prepare_append(
            drafts.as_turn(session_id, kind, number, text, token_hex(8)), _ORIGIN
        )

        def work(db: Connection) -> None:
            if _texts(db, _versions(db, session_id, kind).get(number, [])[-1:]) != [text]:
                intake.raise_if_deleted(write(db))

        self._database.write(work)

    def numbers(self, session_id: str) -> list[float]:
        return sorted(self._database.read(_versions, session_id, "draft"))

    def get(self, session_id: str, number: float) -> DraftObject | None:
        def work(db: Connection) -> list[str]:
            return _texts(
                db, _versions(db, session_id, "draft").get(drafts.number(number), [])[-1:]
            )

        return next(map(json.loads, self._database.read(work)), None)

    def recent(self, session_id: str, limit: int) -> list[DraftObject]:
        def work(db: Connection) -> list[str]:
            found = sorted(_versions(db, session_id, "draft").items(), reverse=True)
            return _texts(db, [versions[-1] for _, versions in found[:limit]])

        return list(map(json.loads, self._database.read(work)))

    def critiques(self, session_id: str, number: float) -> list[DraftObject]:
        def work(db: Connection) -> list[str]:
            return _texts(db, _versions(db, session_id, "critique").get(drafts.number(number), []))

        return list(map(json.loads, self._database.read(work)))

    def remove_idle(self, before: int) -> int:
        def choose(db: Connection) -> selection.Selection:
            return selection.of_idle(db, verbatim.DRAFTS, before)

        if not self._database.read(choose).turns:
            return 0
        return removal.remove(self._database, choose, "delete", False).conversations
