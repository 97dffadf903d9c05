"""Follows the agents' logs that an editor's consent periods cover, and their titles."""

from collections.abc import Sequence
from pathlib import Path

from chatledger.capture import file_stats
from chatledger.capture.file_reader import FileReader
from chatledger.capture.file_stats import Stamps
from chatledger.capture.polling import Poller
from chatledger.ledger import LedgerService
from chatledger.ledger.write.consent import Stored
from chatledger.ledger.write.growing_turn import GrowingTurn
from chatledger.model.consent import Period
from chatledger.model.observation import Chat
from chatledger.rules import consent
from chatledger.sources import discovery, read_file, worktrees
from chatledger.sources.agents import copilot_titles
from chatledger.sources.source import Source

_TITLES_AT_START = 200


class AgentLogs:
    """Other projects' logs are opened once, to see where they ran, and then left alone."""

    def __init__(self, editor: str, excluded: Sequence[str], folders: dict[str, str]) -> None:
        """`folders` caches each log's working folder, and may be shared between editors."""
        self._editor, self._excluded, self._folders = editor, excluded, folders
        self.reader = FileReader(editor)
        self._logs: list[tuple[Source, Poller]] = []
        titles = Path(editor).parent / copilot_titles.FOLDER
        self._title_files = Poller(titles, f"*/{copilot_titles.FILE}")
        self._followed: set[str] | None = None
        self._lasting: set[str] = set()
        self._periods: list[Period] = []
        self._distinct_periods: dict[object, Period] = {}
        """One period for each distinct pair of covered and excluded folders."""
        self._covering: dict[str, list[Period]] = {}
        self._waiting: Stamps = {}
        """Logs that have changed, until they have been stored."""
        self._titles: dict[str, Chat] = {}
        self._session_folders: dict[str, str] = {}

    def step(self, ledger: LedgerService, own: Period | None, everything: bool = False) -> None:
        """Stores new turns. After the first step, only the folders of open periods are followed."""
        self._refresh(ledger)
        folders = self._lasting | set(own.agent_folders if own else ())
        if self._followed is None or not folders <= self._followed:
            self._logs = [
                (p.source, Poller(p.folder, p.pattern))
                for p in discovery.agents(editors=[self._editor])
            ]
        self._followed = folders
        for source, poller in self._logs:
            changed = poller.poll(everything)
            unwanted = [path for path in changed if not self._queue(source, path, changed[path])]
            poller.settle(unwanted)
        # Read the newest logs first, since editing a prompt may truncate them at any moment.
        for path in sorted(self._waiting, key=lambda path: -self._waiting[path].modified_ns):
            self._read(ledger, path)
        self._follow_titles(ledger, everything)

    def _queue(self, source: Source, path: str, stamp: file_stats.Stamp) -> bool:
        """Queues a changed file if a period may cover it. Returns whether to keep watching it."""
        if source.folder_of is None:  # It holds the chats of many folders.
            self._waiting[path] = stamp
        elif folder := self._folders.get(path) or source.folder_of(Path(path)):
            self._folders[path] = folder
            if self._periods_of(folder):
                self._waiting[path] = stamp
            return consent.any_within(worktrees.both(folder), list(self._followed or ()))
        return True

    def _refresh(self, ledger: LedgerService) -> None:
        if (periods := ledger.consent.agent_periods(self._editor)) is not self._periods:
            self._periods, self._covering = periods, {}
            self._distinct_periods = {(p.agent_folders, p.excluded): p for p in periods}
            lasting = (p for p in periods if p.lasting and p.closed_at is None)
            self._lasting = {folder for period in lasting for folder in period.agent_folders}

    def _periods_of(self, folder: str) -> list[Period]:
        if folder not in self._covering:
            worked_in = worktrees.both(folder)
            distinct = self._distinct_periods.items()
            fitting = {key for key, p in distinct if consent.covers_agent(p, worked_in)}
            is_covered = fitting and not consent.any_within(worked_in, self._excluded)
            periods = self._periods if is_covered else []
            covering = [p for p in periods if (p.agent_folders, p.excluded) in fitting]
            self._covering[folder] = covering
        return self._covering[folder]

    def _read(self, ledger: LedgerService, path: str) -> None:
        def store(chat: Chat, growing: GrowingTurn) -> Stored:
            self._refresh(ledger)  # A period may have ended during the reading.
            return ledger.consent.store(chat, self._periods_of(chat.folder or ""), growing)

        stamp, folder = self._waiting[path], self._folders.get(path)
        periods = self._periods_of(folder) if folder else self._periods
        if file_stats.may_be_covered(stamp, periods):
            self.reader.read(ledger, read_file.Found(Path(path), True), stamp, store, periods)
            self._session_folders[Path(path).parent.name] = folder or ""
        del self._waiting[path]

    def _follow_titles(self, ledger: LedgerService, everything: bool) -> None:
        """Stores each title once its chat is stored. Copilot names a log's folder after the session."""
        changed = self._title_files.poll(everything)
        self._title_files.settle()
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
