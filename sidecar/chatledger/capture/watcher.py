"""Holds a window's consent period open, and captures its chats while it lasts.

It polls file sizes and times twice a second. Unlike file system events, polling needs no watch quota,
and works on a network drive and for a folder that does not exist yet.
"""

import threading
import time
from collections.abc import Callable
from functools import partial
from itertools import filterfalse

from msgspec.structs import replace

from chatledger.capture import editor_files, file_stats
from chatledger.capture.agent_logs import AgentLogs
from chatledger.capture.file_reader import any_held
from chatledger.capture.live import Live
from chatledger.capture.session_store import SessionStore
from chatledger.ledger import LedgerService
from chatledger.model.consent import Period
from chatledger.model.errors import DelayedError
from chatledger.model.record import now
from chatledger.model.reports import Problem
from chatledger.rules import consent

_INTERVAL = 0.5
_STOCK_SECONDS = 1.0
"""How long a start waits for the turns with no time to be noted. One that comes sooner counts as old."""
_CHECKS_WHILE_AWAITING = 20
_LISTING_SHARE = 0.002
"""The share of one core that listing the chat folder may take. A large one is listed less often."""


class Watcher:
    def __init__(
        self,
        ledger: Callable[[], LedgerService],
        period: Period | None,
        changed: Callable[[Exception | None], None],
        want_snapshot: Callable[[], None],
    ) -> None:
        """`changed` is called after any process wrote, and when a fault comes or goes."""
        self.problems: list[Problem] = []
        self._ledger, self._period, self._changed = ledger, period, changed
        self.delayed = False
        self._period_id: int | None = None
        self._abandon: Callable[[int], None] = lambda _: None
        self._closed_at = 0
        self._stopping, self._started = threading.Event(), threading.Event()
        self._stocked = threading.Event()
        self.live = Live(period, want_snapshot) if period else None
        self._seen: file_stats.Stamps | None = None
        self._present: file_stats.Stamps = {}
        self._next_listing = 0.0
        self._editor = consent.editor_of(period.chat_folder) if period else ""
        self._excluded = period.excluded if period else ()
        self._working_folders: dict[str, str] = {}
        self._file_problems: list[Problem] = []
        self._agents = AgentLogs(self._editor, self._excluded, self._working_folders)
        self._caught_up = self._is_off = False
        self._heartbeat_at = now()
        self._last_step = (now(), time.monotonic())
        self._version: object = None
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)
        self._thread.start()
        self._started.wait()
        self._stocked.wait(_STOCK_SECONDS)

    def stop(self, wait: float) -> None:
        """Ends the period now. The thread goes on until it has stored what the period covers."""
        self._closed_at = self._closed_at or now()
        self._abandon(self._closed_at)
        self._stopping.set()
        self._thread.join(wait)

    def _run(self) -> None:
        while True:
            last = self._stopping.is_set()
            try:
                wrote = self._step(last)
                if wrote or self.delayed:
                    self.delayed = False
                    self._changed(None)
                if last:
                    return
            except DelayedError as error:
                self.delayed = True
                self._changed(error)
                time.sleep(_INTERVAL)
            except Exception as error:
                self._changed(error)
                self._abandon(self._closed_at or now())
                return
            finally:
                self._started.set()
                self._stocked.set()
            self._pause()

    def _pause(self) -> None:
        """Sleeps until the next step, but wakes as soon as Copilot stores an awaited answer."""
        if not (self.live and self.live.awaits_answer):
            self._stopping.wait(_INTERVAL)
            return
        for _ in range(_CHECKS_WHILE_AWAITING):
            if self._stopping.wait(_INTERVAL / _CHECKS_WHILE_AWAITING) or self.live.store.changed:
                return

    def _step(self, last: bool) -> bool:
        """True if anything changed."""
        ledger = self._ledger()
        self._follow_clock(ledger)
        if self._period and self._period_id is None:
            self._period = replace(self._period, opened_at=min(self._period.opened_at, now()))
            self._period_id = ledger.consent.open(self._period)
            self._abandon = partial(ledger.consent.abandon, self._period_id)
        self._started.set()
        if self._period and self._period_id is not None:
            if last:
                ledger.consent.close(self._period_id, self._closed_at)
            elif now() - self._heartbeat_at >= consent.HEARTBEAT_MS:
                self._heartbeat_at = now()
                ledger.consent.heartbeat(self._period_id, self._heartbeat_at)
            # Another window may have switched persistence off for the whole editor.
            self._is_off = self._is_off if last else ledger.consent.is_switched_off(self._editor)
            if not self._is_off:
                self._follow(ledger, self._period, last)
        self._stocked.set()
        if not (self._caught_up or last or self._is_off):
            self._catch_up(ledger)
            self._caught_up = True
        before = self._version
        self._version = (ledger.version(), self.problems, self.live and self.live.summary)
        return before != self._version

    def _follow_clock(self, ledger: LedgerService) -> None:
        """When the clock is set back, ends the period by the old time and starts one by the new."""
        (then, ticks_then), (moment, ticks) = self._last_step, (now(), time.monotonic())
        elapsed = max(0, int((ticks - ticks_then) * 1000))
        if self._period and moment < then + elapsed - consent.SET_BACK_MS:
            if self._period_id is not None:
                ledger.consent.close(self._period_id, then + elapsed)
            self._period, self._period_id = replace(self._period, opened_at=moment - elapsed), None
            # Every file is looked at again, to note which turns now lie ahead of the clock.
            self._heartbeat_at, self._seen, self._next_listing = moment, None, 0.0
            self._agents = AgentLogs(self._editor, self._excluded, self._working_folders)
        self._last_step = (moment, ticks)

    def _follow(self, ledger: LedgerService, period: Period, last: bool) -> None:
        if not self._stocked.is_set() and period.agent_folders:
            self._agents.take_stock(ledger, period)
        self._stocked.set()
        if self.live:
            self.live.step(ledger)
        if last or time.monotonic() >= self._next_listing:
            began = time.thread_time()
            self._present = file_stats.editor(period.chat_folder)
            cost = time.thread_time() - began
            self._next_listing = time.monotonic() + max(_INTERVAL, cost / _LISTING_SHARE)
        if self._present != self._seen:
            self._file_problems = editor_files.scan(ledger, period.chat_folder, self._present)
            self._seen = None if any_held(self._file_problems) else self._present
        if ledger.consent.agent_periods(self._editor):
            self._agents.step(ledger, period, everything=last)
        self.problems = self._file_problems + self._agents.reader.problems

    def _catch_up(self, ledger: LedgerService) -> None:
        """Scans every workspace once, since the editor saves its last turns after extensions stop."""
        is_off = ledger.consent.is_switched_off
        for folder in (f for f in ledger.consent.folders() if not is_off(consent.editor_of(f))):
            editor_files.scan(ledger, folder, file_stats.editor(folder))
            SessionStore(folder).scan(ledger)
        for editor in filterfalse(is_off, set(ledger.consent.editors()) - {self._editor}):
            # Only an editor's own sidecar knows whether its lasting consent still stands.
            if not any(p.lasting and not p.closed_at for p in ledger.consent.agent_periods(editor)):
                AgentLogs(editor, self._excluded, self._working_folders).step(ledger, None)
