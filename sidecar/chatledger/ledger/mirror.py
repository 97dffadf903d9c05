"""The ledger's side of a mirror: consent, batches going out, and conversations coming back."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import AbstractContextManager

import msgspec

from chatledger.ledger.upkeep.throttle import exclusive
from chatledger.ledger.write import importer
from chatledger.ledger.write.import_worker import Rules
from chatledger.model import record
from chatledger.model.consent import Privacy
from chatledger.model.mirror import (
    Choices,
    Cursor,
    Grant,
    MirrorBatch,
    Mirrored,
    MirrorStatus,
    Target,
    TurnRecord,
)
from chatledger.model.observation import Chat, Observation, Session
from chatledger.model.record import now
from chatledger.model.reports import ImportReport
from chatledger.rules import mirroring
from chatledger.sources.result import Reading
from chatledger.sources.vscode.session import note_if
from chatledger.store.db.database import Connection, Database
from chatledger.store.mirror import mirror_state
from chatledger.store.mirror.outbox import Outbox
from chatledger.store.read import queries
from chatledger.store.removal import tombstones

workspace_key = tombstones.workspace_key


class Mirroring:
    def __init__(self, database: Database) -> None:
        self._database = database

    def status(self) -> MirrorStatus | None:
        return self._database.read(mirror_state.status)

    def current(self) -> Grant | None:
        return self._database.read(mirror_state.current)

    def last_target(self) -> Target | None:
        """The server of the latest mirror, even if that has been turned off."""
        grant, _ = self._database.read(mirror_state.latest)
        return grant.target if grant else None

    def grant(self, target: Target, choices: Choices) -> None:
        """Records consent to a mirror, in place of any other. The next push reconsiders every turn."""

        def work(db: Connection) -> None:
            before, is_on = mirror_state.latest(db)
            earlier_start = before and is_on and str(before.target) == str(target) and before.since
            grant = Grant(
                target=target,
                choices=choices,
                since=0 if choices.earlier else earlier_start or now(),
                ledger_id=before.ledger_id if before else os.urandom(8).hex(),
            )
            mirror_state.add_consent(db, grant, True, now())
            pushed = mirror_state.progress(db, target)
            cursor = pushed.cursor._replace(observations=0, logged_payloads=0, notes=0)
            mirror_state.save(db, target, mirror_state.Progress(cursor, pushed.pushed_at, None))

        self._database.write(work)

    def revoke(self) -> None:
        if grant := self.current():
            self._database.write(mirror_state.add_consent, grant, False, now())

    def alone(self, wait: float) -> AbstractContextManager[None]:
        return exclusive(self._database, "mirror", wait, "pushing to the mirror")

    def cursor(self, grant: Grant) -> Cursor:
        return self._database.read(mirror_state.progress, grant.target).cursor

    def is_due(self, grant: Grant) -> bool:
        cursor, _, fault = self._database.read(mirror_state.progress, grant.target)
        return bool(fault) or any(map(int.__gt__, self._database.read(mirror_state.end), cursor))

    def batch(self, grant: Grant, after: Cursor) -> MirrorBatch | None:
        return self._database.read_apart(lambda db: Outbox(db, grant).after(after))

    def absent(self, turn_keys: list[str]) -> list[str]:
        return self._database.read_apart(queries.absent, turn_keys)

    def report(self, grant: Grant, cursor: Cursor | None = None, fault: str | None = None) -> None:
        """Saves how a push went, unless the consent has changed meanwhile."""

        def work(db: Connection) -> None:
            old = mirror_state.progress(db, grant.target)
            if mirror_state.current(db) == grant and (cursor or old.fault != fault):
                pushed_at = now() if cursor else old.pushed_at
                new = mirror_state.Progress(cursor or old.cursor, pushed_at, fault)
                mirror_state.save(db, grant.target, new)

        self._database.write(work)

    def restore(
        self, found: Iterable[Mirrored], privacy: Privacy, restore_deleted: bool
    ) -> ImportReport:
        readings = map(_reading, found)
        return importer.of_readings(self._database, readings, Rules(privacy), restore_deleted)


def _reading(found: Mirrored) -> Reading:
    reading, records = Reading(f"conversation {found.id} of the mirror"), []
    for text in found.records:
        try:
            records.append(record.stored(text, TurnRecord))
        except msgspec.DecodeError:
            reading.report("a turn's record has been altered, or was written by a newer chatledger")
    sessions: dict[Session, list[Observation]] = defaultdict(list)
    for account in mirroring.filled(account for each in records for account in each.accounts):
        sessions[account.session].append(account)
    for session, seen in sorted(sessions.items(), key=lambda each: each[0].key):
        asked = max(each.content.asked_at or 0 for each in seen)
        if session.key != found.id and any(each.key == found.id for each in sessions):
            # This session only shares turns with the conversation, so it gets no title or pin.
            reading.chats.append(Chat(session=session, observations=seen))
            continue
        reading.chats.append(
            Chat(
                session=session,
                observations=seen,
                title=note_if("title", found.title, asked),
                title_from_first_turn=False,
                workspace=note_if("workspace", found.workspace, asked),
                pin=note_if("pin", "pinned" if found.pinned else None, asked),
                logged=[logged for each in records for logged in each.logged],
                gaps=tuple(found.gaps),
                stored_at=None if asked else records[0].stored_at,
            )
        )
    reading.is_chat = bool(reading.chats)
    return reading
