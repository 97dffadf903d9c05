"""Follows the agents' logs that an editor's consent periods cover, and their titles."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from chatledger import windows
from chatledger.capture import file_stats
from chatledger.capture.agent_consent import AgentConsent
from chatledger.capture.file_reader import FileReader
from chatledger.capture.file_stats import Stamp
from chatledger.capture.listings import Listings
from chatledger.capture.polling import Poller
from chatledger.ledger import LedgerService
from chatledger.ledger.write.consent import Stored
from chatledger.ledger.write.growing_turn import GrowingTurn
from chatledger.model.consent import Period
from chatledger.model.observation import Chat
from chatledger.model.record import now
from chatledger.rules import consent
from chatledger.sources import discovery, read_file, worktrees
from chatledger.sources.agents import copilot, copilot_titles
from chatledger.sources.json.fields import as_workspace
from chatledger.sources.result import Reading
from chatledger.sources.source import Source

_TITLES_AT_START = 200
_DISCOVERY_SECONDS = 30
"""How often to look for new homes, such as those of an editor that was installed since."""
_QUIET_STEPS = 4
"""Most agents are not in use at any one time, so their homes are polled only at every fourth step."""
_FOLDER_PATIENCE_MS = 60_000
"""For this long after a chat file changes, the file that names its folder may still be written."""
_DATABASE_SHARE, _LONGEST_DATABASE_PAUSE = 0.01, 15.0
"""The share of one core that looking into a database may take while none of its chats is news."""


class _Home(NamedTuple):
    source: Source
    poller: Poller
    listings: Listings


class AgentLogs:
    """Other projects' logs are opened once, to see where they ran, and then left alone."""

    def __init__(self, editor: str, excluded: Sequence[str], folders: dict[str, str]) -> None:
        """`folders` caches each log's working folder, and may be shared between editors."""
        self._editor, self._folders = editor, folders
        self._consent = AgentConsent(editor, excluded)
        self.reader = FileReader(editor, is_patient=True)
        self._homes: dict[discovery.AgentPlace, _Home] = {}
        self._next_discovery, self._steps = 0.0, 0
        self._often: list[_Home] = []
        """The homes that are polled at every step."""
        titles = Path(editor).parent / copilot_titles.FOLDER
        self._title_files = Poller(titles, f"*/{copilot_titles.FILE}")
        self._followed: set[str] = set()
        self._listed_for: object = None
        """The consent that held when the homes of turns with no time were last listed."""
        self._waiting: dict[str, tuple[_Home, Stamp]] = {}
        """Logs that have changed, until they have been stored."""
        self._not_before: dict[str, float] = {}
        self._titles: dict[str, Chat] = {}
        self._session_folders: dict[str, str] = {}

    def step(self, ledger: LedgerService, own: Period | None, everything: bool = False) -> None:
        """Stores new turns. After the first step, only the folders of open periods are followed."""
        self.take_stock(ledger, own)
        self._steps += 1
        is_full = everything or self._steps % _QUIET_STEPS == 1
        self._follow(ledger, self._chosen() if is_full else self._often, everything)
        if is_full:
            self._plan()
        self._follow_titles(ledger, everything)

    def take_stock(self, ledger: LedgerService, own: Period | None) -> None:
        """When consent changes, notes which turns with no time exist, so that later ones count as new."""
        self._consent.refresh(ledger)
        folders = self._consent.lasting_folders | set(own.agent_folders if own else ())
        if not folders <= self._followed:  # Their logs may have been dropped as other projects'.
            for place, home in self._homes.items():
                self._homes[place] = home._replace(poller=Poller(place.folder, place.pattern))
            self._steps = 0
        self._followed = folders
        if time.monotonic() >= self._next_discovery:
            self._discover()
        if self._listed_for is not self._consent.version:
            version, undated = (
                self._consent.version,
                [h for h in self._chosen() if h.source.is_undated],
            )
            for home in undated:
                home.listings.take(ledger)
            self._listed_for, self._steps = version, 0  # The next step plans anew.
            self._follow(ledger, undated, everything=True)

    def _discover(self) -> None:
        self._next_discovery = time.monotonic() + _DISCOVERY_SECONDS
        for place in discovery.agents(editors=[self._editor]):
            if place not in self._homes:
                source, folder, pattern, _ = place
                listings = Listings(self._editor, folder, pattern)
                self._homes[place] = _Home(source, Poller(folder, pattern), listings)
                self._listed_for = None if source.is_undated else self._listed_for

    def _chosen(self) -> list[_Home]:
        """The files of any other agent are not even listed."""
        return [home for home in self._homes.values() if self._consent.is_chosen(home.source.id)]

    def _plan(self) -> None:
        """All homes together check fewer paths than one would alone, so that more agents cost no more."""
        homes = self._chosen()
        large = sum(home.poller.is_large for home in homes)
        for home in homes:
            home.poller.share = 1 / max(2 * large - 1, 1)
        self._often = list(filter(_is_urgent, homes))

    def _follow(self, ledger: LedgerService, homes: Sequence[_Home], everything: bool) -> None:
        for home in homes:
            changed = home.poller.poll(everything)
            home.poller.settle([p for p in changed if not self._queue(ledger, home, p, changed[p])])
        # Read the newest logs first, since editing a prompt may truncate them at any moment.
        for path in sorted(self._waiting, key=lambda path: -self._waiting[path][1].modified_ns):
            is_due = everything or time.monotonic() >= self._not_before.get(path, 0)
            if is_due and self._read(ledger, path, *self._waiting[path]):
                del self._waiting[path]

    def _queue(self, ledger: LedgerService, home: _Home, path: str, stamp: Stamp) -> bool:
        """Queues a changed file if a period may cover it. Returns whether to keep watching it."""
        if read_file.is_ignored(Path(path)):
            return False
        if folder := self._folder_of(home.source, path):
            self._not_before.pop(path, None)
        if not folder or self._consent.periods(home.source.id, folder):
            self._waiting[path] = (home, stamp)
            if home.source.is_undated:
                self.reader.recall(ledger, path)
        return not folder or consent.any_within(worktrees.both(folder), list(self._followed))

    def _folder_of(self, source: Source, path: str) -> str | None:
        if path not in self._folders and source.folder_of:
            # A bug that another program's file sets off must not end capture.
            with Reading(path).contained():
                if folder := source.folder_of(Path(path)):
                    self._folders[path] = as_workspace(folder)
        return self._folders.get(path)

    def _read(self, ledger: LedgerService, path: str, home: _Home, stamp: Stamp) -> bool:
        """False if the file is to be tried again."""
        source, has_news = home.source, False

        def store(chat: Chat, growing: GrowingTurn) -> Stored:
            nonlocal has_news
            has_news = True
            self._consent.refresh(ledger)  # A period may have ended during the reading.
            periods = self._consent.periods(chat.session.source, chat.folder or "")
            return ledger.consent.store(chat, periods, growing)

        def wanted(folder: str | None, changed_at: int | None) -> bool:
            periods = self._consent.periods(source.id, as_workspace(folder)) if folder else []
            return file_stats.began_by(changed_at or now(), periods)

        folder = self._folder_of(source, path)
        if source.folder_of and not folder:
            self._not_before[path] = time.monotonic() + 1
            is_overdue = abs(now() - stamp.modified_ns // 10**6) > _FOLDER_PATIENCE_MS
            return is_overdue and not windows.is_held(path, for_writing=False)
        periods = self._consent.periods(source.id, folder)
        needs_marks = source.is_undated and any(period.closed_at is None for period in periods)
        is_needed = needs_marks or file_stats.may_be_covered(stamp, periods)
        if not (is_needed and self._consent.is_chosen(source.id)):
            return True
        found, began = read_file.Found(Path(path), True), time.thread_time()
        is_read = self.reader.read(
            ledger, found, stamp, store, periods, wanted, home.listings.last_seen
        )
        if not (folder or has_news):
            pause = (time.thread_time() - began) / _DATABASE_SHARE
            self._not_before[path] = time.monotonic() + min(pause, _LONGEST_DATABASE_PAUSE)
        self._session_folders[Path(path).parent.name] = folder or ""
        return is_read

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
                folder = self._session_folders[session_id]
                ledger.consent.store(chat, self._consent.periods(chat.session.source, folder))
            if stored:
                del self._titles[session_id]
            else:
                del self._session_folders[session_id]  # Until its log changes again.


def _is_urgent(home: _Home) -> bool:
    """The status bar counts Copilot's chat on screen. A few small homes cost next to nothing."""
    is_cheap = home.source.id in consent.FIRST_AGENTS and not home.poller.is_large
    return home.poller.is_active or home.source.id == copilot.SOURCE.id or is_cheap
