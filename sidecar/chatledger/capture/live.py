"""Catches turns before the editor saves them, from Copilot's signals and snapshots of the chat."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from chatledger.capture import file_stats, snapshot_policy
from chatledger.capture.session_store import SessionStore
from chatledger.ledger import LedgerService
from chatledger.model.consent import Period
from chatledger.model.content import steps
from chatledger.model.conversation import Summary
from chatledger.model.upkeep import Notice
from chatledger.rules.identity import matching
from chatledger.sources.vscode import snapshot

_LONGEST_CALL = 120.0


class Live:
    def __init__(self, period: Period, want_snapshot: Callable[[], None]) -> None:
        self.store = SessionStore(period.chat_folder)
        self.in_focus: str | None = None
        """The conversation of the last snapshot."""
        self._folder, self._want_snapshot = period.chat_folder, want_snapshot
        self._lock = threading.Lock()
        self._transcripts: file_stats.Stamps | None = None
        self._due = False
        self._not_before = 0.0
        self._sizes: dict[str, int] = {}
        self._signalled: set[str] = set()
        self._failed = False
        self._under_way: dict[str, float] = {}
        """For each session with a model call under way, when to stop waiting for its answer."""

    @property
    def summary(self) -> object:
        """A value that changes whenever this object's part of the window's status does."""
        return self.in_focus, self.notices

    @property
    def notices(self) -> list[Notice]:
        causes = {
            "The editor gave no snapshot of the chat": self._failed,
            "Copilot's session store has a new form": self.store.unreadable,
        }
        return [
            Notice(
                code="live-capture-off",
                message=f"{cause}, so turns may be stored only once the editor saves them.",
            )
            for cause, holds in causes.items()
            if holds
        ]

    @property
    def awaits_answer(self) -> bool:
        """True from when Copilot touches a transcript until its session store has the turn."""
        return bool(self._under_way)

    def step(self, ledger: LedgerService) -> None:
        before, self._transcripts = self._transcripts, file_stats.transcripts(self._folder)
        changes = self._transcripts.items() - (before or {}).items()
        touched = {Path(path).stem for path, _ in changes}
        ended = self.store.scan(ledger)
        signals = touched | ended
        self._under_way = {
            session: until
            for session, until in self._under_way.items()
            if session not in ended and time.monotonic() < until
        }
        if before is not None:
            self._under_way |= dict.fromkeys(touched, time.monotonic() + _LONGEST_CALL)
        with self._lock:
            if before is not None:
                small = {s for s in signals if snapshot_policy.affordable(self._size_of(s))}
                self._signalled |= small
                self._due = self._due or bool(small)
                if signals - small and (large := ledger.find(min(signals - small))):
                    self.in_focus = large.id
            if self._due and time.monotonic() >= self._not_before:
                self._due, self._not_before = False, time.monotonic() + snapshot_policy.PATIENCE
                self._want_snapshot()

    def _size_of(self, session_id: str) -> int:
        """The size of the session's last snapshot, or else of its chat file."""
        saved = file_stats.of(self.store.files_of(session_id)[-2:]).values()
        return self._sizes.get(session_id) or max((stamp.size for stamp in saved), default=0)

    def take(
        self, ledger: LedgerService, exported: str | None, manual: bool
    ) -> tuple[Summary | None, int]:
        """Stores a snapshot. Returns its conversation, and how many turns were new or updated."""

        def begun_by(asked_at: int) -> str | None:
            with self._lock:
                began = {session: self.store.began(session) for session in self._signalled}
            return snapshot_policy.session_begun_by(asked_at, began)

        self._failed = exported != ""
        if not exported:
            return None, 0
        chat, confirmed = snapshot.read(exported, self.store.has_session, begun_by)
        self._failed = False
        with self._lock:
            self._not_before = time.monotonic() + snapshot_policy.pause(len(exported))
            # Only the chat in focus can be exported, so its size counts for all that signalled.
            too_large = set() if snapshot_policy.affordable(len(exported)) else self._signalled
            self._sizes |= dict.fromkeys({chat.session.session_id or "", *too_large}, len(exported))
            self._signalled = set()
        keys = [seen.turn_key for seen in chat.observations]
        in_harness = list(filter(matching.is_harness_export, chat.observations))
        saved, conversation = 0, ledger.showing(in_harness) if in_harness else None
        if in_harness:
            # A chat that an agent harness runs is stored from the agent's log. A manual snapshot is
            # the fallback, without the turns that failed at once, which would be in no log.
            reached = [s for s in in_harness if s.content.state != "failed" or steps(s.content)]
            chat = replace(chat, observations=reached if manual and not conversation else [])
        # The chat in focus may have been imported into the editor from elsewhere. Store it only
        # if it is this workspace's, the user asked, or the ledger already has part of it.
        if confirmed or manual or ledger.holding(keys):
            outcomes = ledger.consent.store(chat, ledger.consent.periods(self._folder)).outcomes
            saved = outcomes.count("new") + outcomes.count("updated")
        conversation = conversation or ledger.holding(keys)
        self.in_focus = conversation.id if conversation else None
        return conversation, saved
