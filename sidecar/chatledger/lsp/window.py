"""One editor window's state: whether it may store, its ledger, and its watcher."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from msgspec.structs import replace

from chatledger.capture.watcher import Watcher
from chatledger.ledger import Ledger, default_path
from chatledger.lsp import log
from chatledger.lsp.protocol import ConfigureParams, Fault, Status
from chatledger.model.errors import DelayedError, LedgerError, NotPermittedError, StoreError
from chatledger.model.observation import Period, Privacy, Trust
from chatledger.model.record import now
from chatledger.rules import consent

State = Literal["on", "disabled", "untrusted", "unavailable"]

_STOP_SECONDS = 1.5


class Window:
    def __init__(self, changed: Callable[[], None]) -> None:
        self.facts = ConfigureParams(enabled=False)
        self._changed = changed
        self._configured = False
        self._opening = threading.Lock()
        self._ledger: Ledger | None = None
        self._watcher: Watcher | None = None
        self._delay: DelayedError | None = None
        self._failure: LedgerError | None = None
        """Stays until the window reloads."""

    @property
    def state(self) -> State:
        gate = consent.gate(
            self.facts.enabled, self.facts.workspace_trusted, self.facts.allow_untrusted
        )
        return "unavailable" if gate == "on" and self._failure else gate

    @property
    def privacy(self) -> Privacy:
        return Privacy(**{name: getattr(self.facts, name) for name in Privacy.__struct_fields__})

    @property
    def trust(self) -> Trust:
        return "trusted" if self.facts.workspace_trusted else "untrusted"

    @property
    def fault(self) -> Fault | None:
        error = self._failure or self._delay
        return Fault(code=error.code, message=str(error)) if error else None

    def ledger(self) -> Ledger:
        """For reading and removing, which need no consent. Only consent creates the file."""
        with self._opening:
            if self._ledger is None or not self._ledger.on_disk:
                if self._failure:
                    raise self._failure
                self._ledger = Ledger(create=self.state == "on")
            return self._ledger

    def permitted_ledger(self) -> Ledger:
        """For storing."""
        if self._failure:
            raise self._failure
        if self.state != "on":
            cause = "it is off" if self.state == "disabled" else "this workspace is not trusted"
            raise NotPermittedError(f"Chat history is not being persisted: {cause}")
        return self.ledger()

    def configure(self, facts: ConfigureParams) -> None:
        if replace(facts, since=self.facts.since) == self.facts and self._configured:
            return
        self._stop_watching()
        # Only a process that has just started can have missed any time.
        since = now() if self._configured or facts.since is None else min(facts.since, now())
        self.facts, self._configured = facts, True
        self._watch(since)

    def _watch(self, since: int) -> None:
        if self.state != "on":
            return
        period = None
        if self.facts.chat_folder:
            period = Period(
                chat_folder=self.facts.chat_folder,
                workspace=self.facts.workspace,
                trust=self.trust,
                privacy=self.privacy,
                opened_at=since,
            )
        self._watcher = Watcher(self.ledger, period, self._watched)

    def _watched(self, error: Exception | None) -> None:
        if error and not isinstance(error, LedgerError):
            self._failure = log.unexpected(error)
        else:
            self.note(error)
        self._changed()

    def note(self, error: Exception | None) -> None:
        """Takes note of how a use of the ledger ended."""
        if error is None:
            self._delay = None
        elif isinstance(error, DelayedError):
            self._delay = error
        elif isinstance(error, StoreError):
            self._failure = self._failure or error

    def status(self, session_id: str | None = None) -> Status:
        conversation = totals = None
        if self.state == "on" or session_id:
            try:
                ledger = self.ledger()
                conversation = (
                    ledger.find(session_id) if session_id else ledger.latest(self.facts.workspace)
                )
                totals = ledger.totals()
            except StoreError as error:
                self.note(error)
        return Status(
            state=self.state,
            persisted=self.state == "on" and (conversation is not None or session_id is None),
            turns=conversation.turns if conversation else 0,
            conversation=conversation,
            totals=totals,
            path=str(default_path()),
            fault=self.fault,
            problems=self._watcher.problems if self._watcher else [],
        )

    def leave(self) -> None:
        """Closing folds the WAL into the file. That is not worth waiting long for."""
        self._stop_watching()
        if self._ledger:
            closing = threading.Thread(target=self._ledger.close, daemon=True)
            closing.start()
            closing.join(_STOP_SECONDS)

    def _stop_watching(self) -> None:
        watcher, self._watcher = self._watcher, None
        if watcher:
            with suppress(StoreError):
                watcher.stop(_STOP_SECONDS)
