"""One editor window's state: whether it may store, its ledger, and what has gone wrong."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from chatledger.ledger import LedgerService, Telemetry, default_path, recovery
from chatledger.ledger.history.scope import Scope
from chatledger.lsp import log
from chatledger.lsp.protocol import ConfigureParams, Fault, Status
from chatledger.mirror.actions import Pusher
from chatledger.model.consent import Agent, Origin, Period, Privacy, Switch, Trust
from chatledger.model.errors import (
    DelayedError,
    InvalidInputError,
    LedgerError,
    NotPermittedError,
    StoreError,
)
from chatledger.model.record import now
from chatledger.model.upkeep import Event, Salvage
from chatledger.rules import consent
from chatledger.sources import worktrees
from chatledger.sources.json.fields import as_workspace, path_of

if TYPE_CHECKING:
    from chatledger.capture.live import Live
    from chatledger.capture.watcher import Watcher

State = Literal["on", "disabled", "untrusted", "excluded", "unavailable"]

_STOP_SECONDS = 1.5
_NOT_PERMITTED = {
    "disabled": "it is off",
    "untrusted": "this workspace is not trusted",
    "excluded": "this folder is excluded",
}


class Window:
    def __init__(self, changed: Callable[[], None], want_snapshot: Callable[[], None]) -> None:
        self.facts = ConfigureParams(enabled=False)
        self._excluded = False
        self._period: Period | None = None
        """The consent period that this window opens when it may store. None without a chat folder."""
        self.changed, self._want_snapshot = changed, want_snapshot
        self.pusher = Pusher()
        self._telemetry = Telemetry(log.event)
        self._since: int | None = None
        self._switched_off = False
        """True if another window of this editor has turned persistence off since."""
        self._unrecorded: list[Callable[[LedgerService], None]] = []
        """Changes of consent that are still to be written to the ledger."""
        self._switching, self._opening = threading.RLock(), threading.Lock()
        self._ledger: LedgerService | None = None
        self._watcher: Watcher | None = None
        self._resets = recovery.resets(default_path())
        self.client_upgrades = False
        """True if the client runs the work after an upgrade, or has cancelled it."""
        self._delay: DelayedError | None = None
        self._failure: LedgerError | None = None
        """A fault that stops capture until the window reloads or the ledger is reset."""

    @property
    def state(self) -> State:
        facts = self.facts
        enabled = facts.enabled and not self._switched_off
        gate = consent.gate(enabled, facts.workspace_trusted, facts.allow_untrusted, self._excluded)
        return "unavailable" if gate == "on" and self._failure else gate

    @property
    def privacy(self) -> Privacy:
        return Privacy(**{name: getattr(self.facts, name) for name in Privacy.__struct_fields__})

    @property
    def trust(self) -> Trust:
        return "trusted" if self.facts.workspace_trusted else "untrusted"

    @property
    def origin(self) -> Origin:
        return Origin(privacy=self.privacy, trust=self.trust, workspace=self.facts.workspace)

    @property
    def fault(self) -> Fault | None:
        error = self._failure or self._delay
        return Fault(code=error.code, message=str(error)) if error else None

    @property
    def live(self) -> "Live | None":
        watcher = self._watcher
        return watcher.live if watcher else None

    @property
    def open_ledger(self) -> LedgerService | None:
        """The ledger, if it is on disk, open and not known to have failed."""
        ledger = self._ledger
        return ledger if ledger and ledger.on_disk and not self._failure else None

    def ledger(self) -> LedgerService:
        """The ledger, for reading and removing. The file is created only if persistence is on."""
        with self._opening:
            if self._ledger is None or not self._ledger.on_disk:
                if self._failure:
                    raise self._failure
                create = self.state == "on"
                self._ledger = LedgerService(create=create, telemetry=self._telemetry, reread=False)
            return self._ledger

    def upgrade(self) -> None:
        ledger = self.ledger()  # Opening the file migrates it.
        if self.state == "on":
            self.client_upgrades = True
            try:
                ledger.reread(self.permitted_ledger)
            except LedgerError:
                self.client_upgrades = False  # The background thread tries again.
                raise

    def editors(self) -> list[str]:
        """The `User` folders of this window's editor, and of those that have had persistence on."""
        own = [consent.editor_of(self.facts.chat_folder)] if self.facts.chat_folder else []
        return own + self.ledger().consent.editors()

    def _usable_ledger(self) -> LedgerService:
        if self._failure:
            raise self._failure
        return self.ledger()

    def permitted_ledger(self) -> LedgerService:
        """The ledger, for storing. Raises unless the user has consented."""
        self.follow_switch()
        if cause := _NOT_PERMITTED.get(self.state):
            raise NotPermittedError(f"Chat history is not being persisted: {cause}")
        return self._usable_ledger()

    def choose_agents(self, wanted: Mapping[str, bool]) -> None:
        from chatledger.sources import registry  # It loads every reader.

        if not self.facts.chat_folder:
            raise InvalidInputError("`configure` has named no `chatFolder`, so nothing is captured")
        if wanted.keys() - (known := registry.agent_names()):
            raise InvalidInputError(f"An agent is one of: {', '.join(known)}")
        editor = consent.editor_of(self.facts.chat_folder)
        self.permitted_ledger().consent.switch_agents(editor, wanted)
        self.changed()

    def history_scope(self) -> Scope:
        """The chats that this window's agents may read. Raises unless the user lets them read any."""
        facts = self.facts
        if facts.history_for_agents == "off":
            raise NotPermittedError("The setting chatledger.historyForAgents is off")
        if not facts.workspace_trusted:
            raise NotPermittedError("Agents in an untrusted workspace cannot read past chats")
        folders = filter(None, (facts.workspace, *facts.workspace_folders))
        return Scope(folders, everywhere=facts.history_for_agents == "all")

    def configure(self, given: ConfigureParams) -> None:
        folders = list(map(_path, filter(None, (given.workspace, *given.workspace_folders))))
        facts = replace(
            given,
            workspace=worktrees.main_folder(folders[0]) if given.workspace else None,
            # A local agent that works at the same path as a remote folder must not be captured.
            workspace_folders=tuple(map(_path, filter(_is_local, given.workspace_folders))),
            exclude_folders=_with_real_paths(map(_path, given.exclude_folders)),
        )
        with self._switching:
            before, is_first = self.facts, self._since is None
            if not is_first and replace(facts, since=before.since) == before:
                return
            self._stop_watching()
            # Only a new process has time to catch up on. Later changes count from now.
            self._since = min(facts.since, now()) if is_first and facts.since is not None else now()
            self.facts = facts
            every = (
                each for folder in _with_real_paths(folders) for each in worktrees.both(folder)
            )
            self._excluded = consent.any_within(every, facts.exclude_folders)
            self._period = self._period_from(self._since, is_empty_window=not folders)
            self._queue_consent(is_first, switched=is_first or facts.enabled != before.enabled)
            self._watch()

    def _period_from(self, since: int, is_empty_window: bool) -> Period | None:
        facts = self.facts
        if not facts.chat_folder:
            return None
        own = _with_real_paths(facts.workspace_folders)
        agents = worktrees.empty_window_folders() if is_empty_window else own
        return Period(
            chat_folder=facts.chat_folder,
            workspace=facts.workspace,
            trust=self.trust,
            privacy=self.privacy,
            agent_folders=agents if facts.workspace_trusted and not self._excluded else (),
            excluded=facts.exclude_folders,
            opened_at=since,
        )

    def _queue_consent(self, is_first: bool, switched: bool) -> None:
        """Saves this window's consent settings, for the editor's other windows and later sidecars."""
        facts, period = self.facts, self._period
        if period is None:
            return
        at = min(facts.enabled_since or period.opened_at, period.opened_at)
        switch = Switch(editor=consent.editor_of(period.chat_folder), enabled=facts.enabled, at=at)

        self._switched_off = False
        is_new_opt_in = self.state == "on" and not facts.opted_in_earlier

        def record(ledger: LedgerService) -> None:
            if is_new_opt_in:
                ledger.consent.opt_in(switch.editor)
            if switched:
                ledger.consent.switch(switch, just_now=not is_first)
            # A window whose setting is out of date must not change lasting consent. Switching off
            # at a known time need not end it either: no period covers the time that is off.
            is_current = facts.enabled != ledger.consent.is_switched_off(switch.editor)
            pauses = facts.capture_while_closed and not (facts.enabled or is_first)
            if is_current and not pauses:
                wanted = facts.enabled and facts.capture_while_closed
                ledger.consent.renew_lasting(period, wanted, just_now=not is_first)

        self._unrecorded.append(record)
        self.record_consent()

    def record_consent(self) -> None:
        """Writes the queued changes of consent. If that fails, the background thread tries again."""
        with self._switching:
            try:
                while self._unrecorded:
                    if (ledger := self._usable_ledger()).on_disk:
                        self._unrecorded[0](ledger)
                    del self._unrecorded[0]
            except StoreError as error:
                self.note_outcome(error)

    def follow_switch(self) -> None:
        """Learns whether any window of this editor has switched persistence off."""
        period, ledger = self._period, self.open_ledger
        if period and ledger and not self._unrecorded:
            with suppress(StoreError):
                editor = consent.editor_of(period.chat_folder)
                self._switched_off = ledger.consent.is_switched_off(editor)

    def _watch(self) -> None:
        """Starts the watcher, even if another window has switched off, to notice when that ends."""
        self._switched_off = False
        if self.state == "on" and self._since is not None:
            from chatledger.capture.watcher import Watcher  # It loads every reader.

            ledger, report = self._usable_ledger, self.report_background
            self._watcher = Watcher(ledger, self._period, report, self._want_snapshot)
        self.follow_switch()

    def _stop_watching(self) -> None:
        watcher, self._watcher = self._watcher, None
        if watcher:
            watcher.stop(_STOP_SECONDS)

    def report_background(self, error: Exception | None) -> None:
        if error and not isinstance(error, LedgerError):
            error = log.unexpected(error)
            self._failure = self._failure or error
        self.note_outcome(error)
        self.changed()

    def note_outcome(self, error: Exception | None) -> None:
        """Updates the window's fault after a use of the ledger. None means that the use succeeded."""
        before = self.fault
        if error is None:
            self._delay = None
        elif isinstance(error, DelayedError):
            self._delay = error
        elif isinstance(error, StoreError):
            self._failure = self._failure or error
        if (after := self.fault) and (before is None or before.code != after.code):
            self._telemetry.emit(Event(name="fault", at=now(), code=after.code))
        elif before and not after:
            self._telemetry.emit(Event(name="recovered", at=now(), code=before.code))

    def recover(self) -> None:
        """Clears a delay once the ledger takes writes. A delayed watcher clears its own."""
        if not (self._watcher and self._watcher.delayed):
            self.ledger().probe()
            self.report_background(None)

    def reset(self) -> Salvage:
        with self._switching:
            self._stop_watching()
            try:
                with self._opening:
                    self._close()
                    saved = recovery.reset(default_path(), self._telemetry)
            finally:
                self._start_over()
            return saved

    def follow_reset(self) -> None:
        """Reopens the ledger if any process has reset it."""
        with self._switching:
            if self._resets != recovery.resets(default_path()):
                self._stop_watching()
                with self._opening:
                    self._close()
                self._start_over()
                self.changed()

    def _close(self) -> None:
        ledger, self._ledger = self._ledger, None
        if ledger:
            ledger.close()

    def _start_over(self) -> None:
        """Resumes capture after a reset. The new consent period also covers the time of the fault."""
        if self._resets != (resets := recovery.resets(default_path())):
            self._resets, self._failure, self._delay = resets, None, None
        self._watch()

    def status(self, session_id: str | None = None) -> Status:
        self.follow_switch()
        conversation = totals = health = None
        live, agents = self.live, list[Agent]()
        events = list(self._telemetry.unsaved.copy())
        if self.state in ("untrusted", "excluded") and self.open_ledger:
            with suppress(StoreError):  # The replay view shows the mirror's status even here.
                health = self.ledger().upkeep.health()
        if self.state == "on" or session_id:
            try:
                ledger = self.ledger()
                wanted = session_id or (live.in_focus if live else None)
                conversation = ledger.find(wanted) if wanted else None
                if not (conversation or session_id):
                    conversation = ledger.latest(self.facts.workspace)
                totals, health, events = ledger.totals(), ledger.upkeep.health(), ledger.events()
                if self.state == "on" and self._period and not self._unrecorded:
                    agents = ledger.consent.agents(consent.editor_of(self._period.chat_folder))
            except StoreError as error:
                self.note_outcome(error)
        if health and live:
            health = replace(health, notices=health.notices + live.notices)
        return Status(
            state=self.state,
            persisted=self.state == "on" and (conversation is not None or session_id is None),
            turns=conversation.turns if conversation else 0,
            conversation=conversation,
            totals=totals,
            path=str(default_path()),
            fault=self.fault,
            problems=self._watcher.problems if self._watcher else [],
            health=health,
            events=events,
            agents=agents,
        )

    def leave(self) -> None:
        """Stops capture and closes the ledger. Closing checkpoints the WAL, so the wait is limited."""
        self._stop_watching()
        closing = threading.Thread(target=self._close, daemon=True)
        closing.start()
        closing.join(_STOP_SECONDS)


def _is_local(folder: str) -> bool:
    return not re.match(r"(?!file:)[a-zA-Z][\w+.-]+://", folder)


def _with_real_paths(folders: Iterable[str]) -> tuple[str, ...]:
    """The editor keeps a link in a path, such as macOS's /tmp, and an agent logs where it leads."""
    found = []
    for folder in folders:
        found.append(folder)
        # A share that is out of reach would keep the window waiting.
        if os.path.isabs(folder) and not folder.startswith("//") and os.path.isdir(folder):  # noqa: PTH112, PTH117
            found.append(_path(os.path.realpath(folder)))
    return tuple(dict.fromkeys(found))


def _path(folder: str) -> str:
    """Normalises a path or URI to the spelling that an import gives the same folder."""
    path = os.path.expanduser(path_of(folder) or "")  # noqa: PTH111 - Path raises for an unknown user.
    return as_workspace(path.replace(os.sep, "/"))
