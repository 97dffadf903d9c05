"""Follows the agents' logs that an editor's consent periods cover, and their titles."""

from collections.abc import Sequence
from pathlib import Path

from chatledger.capture.file_reader import FileReader
from chatledger.capture.file_stats import Stamps
from chatledger.capture.polling import Poller
from chatledger.ledger import LedgerService
from chatledger.model.observation import Chat, Period
from chatledger.model.reports import Problem
from chatledger.rules import consent
from chatledger.sources import discovery, read_file, worktrees
from chatledger.sources.agents import copilot_titles

_TITLES_AT_START = 200


class AgentLogs:
    """Other projects' logs are opened once, to see where they ran, and then left alone."""

    def __init__(self, editor: str, excluded: Sequence[str], folders: dict[str, str]) -> None:
        """`folders` remembers where each log's agent worked, and may be shared between editors."""
        self._editor, self._excluded, self._folders = editor, excluded, folders
        self._reader = FileReader(editor)
        self._logs = self._host = Poller([])
        self._followed: set[str] | None = None
        self._lasting: set[str] = set()
        self._periods: list[Period] = []
        self._terms: dict[object, Period] = {}
        """One period for each distinct pair of covered and excluded folders."""
        self._covering: dict[str, list[Period]] = {}
        self._waiting: Stamps = {}
        """Logs that have changed, until they have been stored."""
        self._titles: dict[str, Chat] = {}
        self._session_folders: dict[str, str] = {}

    @property
    def problems(self) -> list[Problem]:
        return self._reader.problems

    def step(self, ledger: LedgerService, own: Period | None, everything: bool = False) -> None:
        """Stores what is new. After the first step, it follows only open periods' folders."""
        self._refresh(ledger)
        folders = self._lasting | set(own.agent_folders if own else ())
        if self._followed is None or not folders <= self._followed:
            self._start()
        self._followed, followed = folders, list(folders)
        changed = self._logs.poll(everything)
        unwanted = []
        for path, stamp in changed.items():
            if folder := self._folders.get(path) or read_file.working_folder(path):
                self._folders[path] = folder
                if self._periods_of(folder):
                    self._waiting[path] = stamp
                if not consent.any_within(worktrees.both(folder), followed):
                    unwanted.append(path)
        self._logs.settle(unwanted)
        # The newest come first: an edit may cut one of those at any moment.
        for path in sorted(self._waiting, key=lambda path: -self._waiting[path].modified_ns):
            self._read(ledger, path)
        self._follow_titles(ledger, everything)

    def _refresh(self, ledger: LedgerService) -> None:
        if (periods := ledger.consent.agent_periods(self._editor)) is not self._periods:
            self._periods, self._covering = periods, {}
            self._terms = {(p.agent_folders, p.excluded): p for p in periods}
            lasting = (p for p in periods if p.lasting and p.closed_at is None)
            self._lasting = {folder for period in lasting for folder in period.agent_folders}

    def _start(self) -> None:
        self._logs = Poller((logs.folder, logs.pattern) for logs in discovery.agents())
        host = Path(self._editor).parent / copilot_titles.FOLDER
        self._host = Poller([(host, f"*/{copilot_titles.FILE}")])

    def _periods_of(self, folder: str) -> list[Period]:
        if folder not in self._covering:
            worked_in = worktrees.both(folder)
            fitting = {key for key, p in self._terms.items() if consent.covers_agent(p, worked_in)}
            is_covered = fitting and not consent.any_within(worked_in, self._excluded)
            self._covering[folder] = [
                p
                for p in (self._periods if is_covered else ())
                if (p.agent_folders, p.excluded) in fitting
            ]
        return self._covering[folder]

    def _read(self, ledger: LedgerService, path: str) -> None:
        def periods() -> list[Period]:
            self._refresh(ledger)
            return self._periods_of(self._folders[path])

        self._reader.read(ledger, path, self._waiting[path], periods)
        self._session_folders[Path(path).parent.name] = self._folders[path]
        del self._waiting[path]

    def _follow_titles(self, ledger: LedgerService, everything: bool) -> None:
        """A title waits until its chat is stored. Copilot names a log's folder after the session."""
        changed = self._host.poll(everything)
        self._host.settle()
        for path in sorted(changed, key=lambda path: changed[path].modified_ns)[-_TITLES_AT_START:]:
            reading = read_file.read(read_file.Found(Path(path), expected=True))
            for chat in reading.chats if reading else ():
                self._titles[chat.session.session_id or ""] = chat
        for session_id in self._titles.keys() & self._session_folders.keys():
            chat, stored = self._titles[session_id], ledger.find(session_id)
            if stored and chat.title and chat.title.value != stored.title:
                ledger.consent.store(chat, self._periods_of(self._session_folders[session_id]))
            if stored:
                del self._titles[session_id]
            else:
                del self._session_folders[session_id]  # Until its log changes again.
