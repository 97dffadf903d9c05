"""Consent periods: opening and closing them, and storing only the turns that they cover.

The sidecar that owns a period holds a lock file, which shows that it is alive, and touches a heartbeat
file once a minute, which shows when it died. Neither needs the database or free disk space.
"""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from chatledger.ledger.write import intake
from chatledger.ledger.write.growing_turn import GrowingTurn
from chatledger.model.consent import Agent, Period, Privacy, ReadPosition, Switch
from chatledger.model.observation import Chat, Note, Observation
from chatledger.model.record import now
from chatledger.model.reports import Outcome
from chatledger.rules import consent
from chatledger.rules.answers.missing import Editor
from chatledger.sources import registry
from chatledger.sources.vscode.session import SOURCE, note_if
from chatledger.store import checkpoints, consent_periods
from chatledger.store.db import errors
from chatledger.store.db.database import Connection, Database

if TYPE_CHECKING:
    from filelock import BaseFileLock

_FILE_CLOCK_LAG_MS = 20
_NO_PERIODS: list[Period] = []


class Stored(NamedTuple):
    outcomes: list[Outcome]
    passed_over_at: int | None
    """When the latest of the turns that were skipped for lack of consent was asked."""
    any_postdated: bool = False
    """Whether a turn was skipped because it is dated ahead of the clock."""


class _Cache(NamedTuple):
    """A cache of the periods. There can be thousands, and capture needs them at every change."""

    version: object
    open: list[Period]
    by_folder: dict[str, list[Period]]
    by_editor: dict[str, list[Period]]
    postdated: set[int]
    agent_switches: dict[str, dict[str, list[Switch]]]
    """By editor, and then by source."""


class Consent:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._cache = _Cache(None, [], {}, {}, set(), {})
        self._held: dict[int, BaseFileLock] = {}

    def _heartbeat_file(self, period_id: int) -> Path:
        return self._database.side_files.file(f"period-{period_id}.alive")

    def _lock(self, period_id: int) -> "BaseFileLock":
        return self._database.side_files.lock(f"period-{period_id}")

    def open(self, period: Period) -> int:
        taken = {}

        def work(db: Connection) -> int:
            # Lock before the commit, or another sidecar would take the period for abandoned.
            period_id = consent_periods.open_period(db, period)
            editor = consent.editor_of(period.chat_folder)
            consent_periods.mark_if_rewound(db, period_id, editor, now())
            if period_id not in taken:
                taken[period_id] = self._lock(period_id)
                taken[period_id].acquire()
            self._heartbeat_file(period_id).touch(0o600)
            self.heartbeat(period_id, now())
            return period_id

        try:
            period_id = self._database.write(work)
            self._held[period_id] = taken.pop(period_id)
            return period_id
        finally:
            for lock in taken.values():
                lock.release()

    def heartbeat(self, period_id: int, at: int) -> None:
        with suppress(OSError):
            os.utime(self._heartbeat_file(period_id), ns=(at * 10**6, at * 10**6))

    def close(self, period_id: int, at: int) -> None:
        self.abandon(period_id, at)
        self._end(period_id, at)

    def abandon(self, period_id: int, at: int) -> None:
        """Releases a period without a database write. The next sidecar to see it closes it at `at`."""
        self.heartbeat(period_id, at - consent.GRACE_MS)
        if lock := self._held.pop(period_id, None):
            lock.release()

    def _end(self, period_id: int, at: int) -> None:
        self._database.write(consent_periods.close_period, period_id, at)
        for suffix in (".alive", ".lock"):
            with suppress(OSError):
                self._heartbeat_file(period_id).with_suffix(suffix).unlink()

    def periods(self, folder: str) -> list[Period]:
        """The periods that cover the editor's own files in a chat folder."""
        return self._current().by_folder.get(folder, [])

    def agent_periods(self, editor: str) -> list[Period]:
        """An editor's periods that cover agents' logs. The list object is reused until they change."""
        return self._current().by_editor.get(editor, _NO_PERIODS)

    def _current(self) -> _Cache:
        """Closes the periods of sidecars that were killed, and returns all periods."""
        cache = self._load()
        for period in cache.open:
            if not period.lasting and period.id not in self._held:
                path = self._database.path
                with errors.explained(path), suppress(TimeoutError), self._lock(period.id):
                    ended_at = consent.end_after_kill(self._last_heartbeat(period), now())
                    self._end(period.id, ended_at)
                    cache = self._load()
        return cache

    def _load(self) -> _Cache:
        if self._cache.version != self._database.read(consent_periods.version):
            self._cache = self._database.read(_read_cache)
        return self._cache

    def _last_heartbeat(self, period: Period) -> int:
        try:
            return self._heartbeat_file(period.id).stat().st_mtime_ns // 10**6
        except OSError:
            return period.opened_at

    def folders(self) -> list[str]:
        return list(self._current().by_folder)

    def editors(self) -> list[str]:
        return list(self._current().by_editor)

    def is_switched_off(self, editor: str) -> bool:
        latest = self._database.read(consent_periods.switches, editor, 1)
        return any(not switch.enabled for switch in latest)

    def switch(self, switch: Switch, just_now: bool) -> None:
        """Records that a window turned persistence on or off, unless another has done so since."""

        def is_news(db: Connection) -> bool:
            latest = consent_periods.switches(db, switch.editor, 1)
            return just_now or not any(switch.at <= each.at <= now() for each in latest)

        def work(db: Connection) -> None:
            if is_news(db):
                consent_periods.add_switch(db, switch)

        if self._database.read(is_news):
            self._database.write(work)

    def agent_switches(self, editor: str) -> Mapping[str, list[Switch]]:
        return self._load().agent_switches.get(editor, {})

    def agents(self, editor: str) -> list[Agent]:
        switches = self.agent_switches(editor)
        return [
            Agent(source=key, name=name, captured=consent.captures(key, switches.get(key, [])))
            for key, name in registry.agent_names().items()
        ]

    def switch_agents(self, editor: str, wanted: Mapping[str, bool]) -> None:
        """Records the user's answers, which hold from now on."""

        def work(db: Connection) -> None:
            earlier = consent_periods.agent_switches(db, editor)
            for source, enabled in wanted.items():
                if consent.captures(source, earlier.get(source, [])) != enabled:
                    switch = Switch(editor=editor, enabled=enabled, at=now())
                    consent_periods.add_agent_switch(db, source, switch)

        self._database.write(work)

    def opt_in(self, editor: str) -> None:
        """An editor's first opt-in covers the agents that are known by then. A later one adds none."""

        def is_first(db: Connection) -> bool:
            return not consent_periods.agent_switches(db, editor) and not any(
                consent.editor_of(period.chat_folder) == editor
                for period in consent_periods.every(db)
            )

        def work(db: Connection) -> None:
            # The editor has no earlier period, so its first one is what dates this consent.
            always = Switch(editor=editor, enabled=True, at=0)
            for source in registry.agent_names() if is_first(db) else ():
                consent_periods.add_agent_switch(db, source, always)

        if self._database.read(is_first):
            self._database.write(work)

    def renew_lasting(self, window: Period, wanted: bool, just_now: bool) -> None:
        """Makes the editor's lasting periods agree with one window's settings and trust.

        `window` has no agent folders if its workspace may not be captured. Consent that was
        withdrawn at an unknown time ends when a window of the editor was last open. If
        the options changed at an unknown time, the stricter ones hold from then until now.
        """
        editor, at = consent.editor_of(window.chat_folder), window.opened_at
        cache = self._current()
        held = [p for p in cache.open if p.lasting and consent.editor_of(p.chat_folder) == editor]
        due = [
            replace(p, privacy=window.privacy, excluded=window.excluded)
            for p in held
            if wanted and p.chat_folder != window.chat_folder
        ]
        if wanted and window.agent_folders:
            own = next((p for p in held if p.chat_folder == window.chat_folder), window)
            due.append(replace(window, lasting=True, id=own.id, opened_at=own.opened_at))
        ends = (p.closed_at or 0 for p in cache.by_editor.get(editor, ()) if not p.lasting)
        withdrawn_at = at if just_now else min(at, max(ends, default=0))
        renewed = {p.chat_folder for p in due}

        def work(db: Connection) -> None:
            for old in held:
                if old not in due:
                    end = max(withdrawn_at, old.opened_at)
                    consent_periods.close_period(db, old.id, end)
                    if old.chat_folder in renewed and end < at:
                        meanwhile = replace(consent.stricter(old, window), opened_at=end)
                        meanwhile_id = consent_periods.open_period(db, meanwhile)
                        consent_periods.close_period(db, meanwhile_id, at)
            for new in due:
                if new not in held:
                    consent_periods.open_period(db, replace(new, opened_at=at))

        if set(held) != set(due):
            self._database.write(work)

    def position(self, folder: str, path: str) -> ReadPosition | None:
        return self._database.read(checkpoints.position, folder, path)

    def save_position(self, folder: str, path: str, position: ReadPosition) -> None:
        self._database.write(checkpoints.save_position, folder, path, position)

    def store_all(
        self, privacy: Privacy, excluded: Sequence[str], chat: Chat, growing: GrowingTurn
    ) -> Stored:
        """Stores a chat without checking periods, since running a command is itself consent."""
        if consent.excludes(excluded, chat):
            return Stored([], None)
        return Stored(intake.chat(self._database, chat, privacy, growing), None)

    def store(
        self, chat: Chat, periods: list[Period], growing: GrowingTurn | None = None
    ) -> Stored:
        """Stores each turn under the options of its period, if it has one among these."""
        postdated = self._postdated(chat, periods)

        def period_of(seen: Observation) -> Period | None:
            if seen.content.asked_at in postdated:
                return None
            return consent.covering(periods, seen.content.asked_at, seen.earliest)

        outcomes, passed_over = list[Outcome](), list[int]()
        for period, run in groupby(chat.observations, period_of):
            seen = list(run)
            asked = max(s.content.asked_at or 0 for s in seen)
            if period is None:
                passed_over.append(asked)
                continue
            workspace = note_if("workspace", period.workspace, asked)
            permitted = [replace(s, trust=period.trust) for s in seen]
            part = replace(chat, observations=permitted, title=None, workspace=workspace)
            outcomes += intake.chat(self._database, part, period.privacy, growing)
        if chat.title and (period := _period_of_title(chat.title, chat.session.source, periods)):
            title_only = replace(chat, observations=[], workspace=None)
            intake.chat(self._database, title_only, period.privacy)
        is_ahead = any(at in postdated and at > now() for at in passed_over)
        return Stored(outcomes, max(passed_over, default=None), is_ahead)

    def _postdated(self, chat: Chat, periods: list[Period]) -> set[int]:
        """The times of turns that were seen before their time had come. It records this chat's."""
        known, moment = self._load().postdated, now()
        times = {seen.content.asked_at or 0 for seen in chat.observations} - known
        if max(times, default=0) <= moment + consent.SET_BACK_MS:
            return known

        def as_lived(period: Period) -> Period:
            alive_at = 0 if period.closed_at is not None else self._last_heartbeat(period)
            is_ahead = alive_at > moment + consent.SET_BACK_MS
            return replace(period, closed_at=alive_at + consent.GRACE_MS) if is_ahead else period

        if new := consent.postdated(list(map(as_lived, periods)), times, moment):
            self._database.write(consent_periods.add_postdated, new)
        return known | new


def _period_of_title(title: Note, source: str, periods: list[Period]) -> Period | None:
    # Copilot's title can outlive the prompt that it was made from, so that needs consent too.
    if source != SOURCE and not consent.covering(periods, title.at + _FILE_CLOCK_LAG_MS):
        return None
    # A rename has no time of its own, but it makes the editor save the file at once.
    return consent.covering(periods, title.saved_at + _FILE_CLOCK_LAG_MS)


def recorded(db: Connection) -> tuple[list[Editor], set[int]]:
    """Each editor's consent, and the postdated times. Unlike `Consent`, this closes no period."""
    cache = _read_cache(db)
    editors: dict[str, set[Period]] = {e: set() for e in consent_periods.switched_editors(db)}
    for periods in (*cache.by_folder.values(), *cache.by_editor.values()):
        editors.setdefault(consent.editor_of(periods[0].chat_folder), set()).update(periods)
    found = [
        Editor(e, list(own), consent_periods.switches(db, e), cache.agent_switches.get(e, {}))
        for e, own in editors.items()
    ]
    return found, cache.postdated


def _read_cache(db: Connection) -> _Cache:
    every, editors = consent_periods.every(db), defaultdict(list)
    for period in every:
        editors[consent.editor_of(period.chat_folder)].append(period)
    still_open, rewound = [p for p in every if p.closed_at is None], consent_periods.rewound(db)
    agents = {
        e: consent_periods.agent_switches(db, e) for e in consent_periods.switched_editors(db)
    }
    postdated = consent_periods.postdated(db)
    cache = _Cache(consent_periods.version(db), still_open, {}, {}, postdated, agents)
    for editor, own in editors.items():
        switches = consent_periods.switches(db, editor)
        runs = groupby(own, lambda period: rewound.get(period.id, 0))
        for period in (p for past, run in runs for p in consent.while_on(run, switches[past:])):
            if not period.lasting:
                cache.by_folder.setdefault(period.chat_folder, []).append(period)
            if period.agent_folders:
                cache.by_editor.setdefault(editor, []).append(period)
    return cache
