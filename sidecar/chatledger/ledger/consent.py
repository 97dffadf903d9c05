"""Consent periods: opening and closing them, and storing only the turns that they cover.

A period's sidecar holds a lock file, which tells the others that it lives, and touches a second
file once a minute, which tells them when it died. Neither needs the database or free disk space.
"""

import os
from contextlib import suppress
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from chatledger.ledger import intake
from chatledger.model.observation import Chat, Note, Observation, Period, ReadPosition
from chatledger.model.record import now
from chatledger.rules import consent
from chatledger.sources.vscode.session import SOURCE
from chatledger.store import copilot, faults, periods
from chatledger.store.database import Connection, Database

if TYPE_CHECKING:
    from filelock import BaseFileLock

_FILE_CLOCK_LAG_MS = 20


class Stored(NamedTuple):
    saved: int
    """How many turns were new or updated."""
    passed_over_at: int | None
    """When the last turn that no period covered was asked."""


class Consent:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._held: dict[int, BaseFileLock] = {}

    def _alive(self, period_id: int) -> Path:
        return self._database.beside.file(f"period-{period_id}.alive")

    def _lock(self, period_id: int) -> "BaseFileLock":
        return self._database.beside.lock(f"period-{period_id}")

    def open(self, period: Period) -> int:
        taken = {}

        def work(db: Connection) -> int:
            # The lock is held before anyone can see the period, or it would pass for a dead one.
            period_id = periods.open_period(db, period)
            if period_id not in taken:
                taken[period_id] = self._lock(period_id)
                taken[period_id].acquire()
            self._alive(period_id).touch(0o600)
            return period_id

        try:
            period_id = self._database.write(work)
            self._held[period_id] = taken.pop(period_id)
            return period_id
        finally:
            for lock in taken.values():
                lock.release()

    def sign_of_life(self, period_id: int, at: int) -> None:
        with suppress(OSError):
            os.utime(self._alive(period_id), ns=(at * 10**6, at * 10**6))

    def close(self, period_id: int, at: int) -> None:
        self.abandon(period_id, at)
        self._end(period_id, at)

    def abandon(self, period_id: int, at: int) -> None:
        """Lets go without a write. Whoever finds the period dead ends it at this time."""
        self.sign_of_life(period_id, at - consent.GRACE_MS)
        if lock := self._held.pop(period_id, None):
            lock.release()

    def _end(self, period_id: int, at: int) -> None:
        self._database.write(periods.close_period, period_id, at)
        for suffix in (".alive", ".lock"):
            with suppress(OSError):
                self._alive(period_id).with_suffix(suffix).unlink()

    def periods(self, folder: str) -> list[Period]:
        """A folder's periods, once those of killed sidecars have been given their end."""
        for period in self._database.read(periods.of_folder, folder):
            if period.closed_at is None and period.id not in self._held:
                with (
                    faults.explained(self._database.path),
                    suppress(TimeoutError),
                    self._lock(period.id),
                ):
                    self._end(period.id, consent.end_after_kill(self._last_sign(period), now()))
        return self._database.read(periods.of_folder, folder)

    def _last_sign(self, period: Period) -> int:
        try:
            return self._alive(period.id).stat().st_mtime_ns // 10**6
        except OSError:
            return period.opened_at

    def folders(self) -> list[str]:
        return self._database.read(periods.folders)

    def positions(self, folder: str) -> dict[str, ReadPosition]:
        return self._database.read(periods.positions, folder)

    def save_position(self, folder: str, path: str, position: ReadPosition) -> None:
        self._database.write(periods.save_position, folder, path, position)

    def copilot_turns(self, session_store: Path, since: int) -> list[Any]:
        moment = datetime.fromtimestamp(since / 1000, UTC).isoformat(timespec="milliseconds")
        return copilot.turns_since(session_store, moment.removesuffix("+00:00"))

    def store(self, chat: Chat, periods: list[Period]) -> Stored:
        """Stores each turn under the options of its period, if it has one."""
        if chat.session.source != SOURCE:
            folder = chat.workspace.value if chat.workspace else None
            periods = [period for period in periods if consent.covers_agent(period, folder)]

        def period_of(seen: Observation) -> Period | None:
            return consent.covering(periods, seen.content.asked_at, seen.earliest)

        saved, passed_over = 0, list[int]()
        for period, run in groupby(chat.observations, period_of):
            seen = list(run)
            asked = max(s.content.asked_at or 0 for s in seen)
            if period is None:
                passed_over.append(asked)
                continue
            workspace = (
                Note(kind="workspace", value=period.workspace, at=asked)
                if period.workspace
                else None
            )
            permitted = [replace(s, trust=period.trust) for s in seen]
            part = replace(chat, observations=permitted, title=None, workspace=workspace)
            outcomes = intake.chat(self._database, part, period.privacy).values()
            saved += sum(outcome in ("new", "updated") for outcome in outcomes)
        # A rename has no time of its own, but makes the editor save the file at once.
        if chat.title and (
            period := consent.covering(periods, chat.title.saved_at + _FILE_CLOCK_LAG_MS)
        ):
            intake.chat(
                self._database, replace(chat, observations=[], workspace=None), period.privacy
            )
        return Stored(saved, max(passed_over, default=None))
