"""Follows Copilot's `session-store.db`, which has the prompt and answer of every workspace's turns."""

import re
from contextlib import suppress
from pathlib import Path

from chatledger.capture import file_stats
from chatledger.ledger import LedgerService
from chatledger.model.errors import BusyError, InvalidInputError
from chatledger.model.observation import Chat
from chatledger.model.record import now
from chatledger.rules import consent
from chatledger.rules.identity import identity
from chatledger.sources.copilot_chat import session_db, without_id
from chatledger.sources.json import fields
from chatledger.sources.vscode.session import SOURCE

_SESSION_ID = re.compile(r"[\w-]{1,200}")
_WRITE_LAG_MS = 3_000
"""A row is dated when Copilot's timer writes it, and by then the next turn may have been asked."""


class SessionStore:
    def __init__(self, chat_folder: str) -> None:
        self._folder = Path(chat_folder)
        self._is_empty_window = self._folder.name == "emptyWindowChatSessions"
        user = Path(consent.editor_of(chat_folder))
        self._path = user / "globalStorage" / "github.copilot-chat" / "session-store.db"
        self._stamps: file_stats.Stamps = {}
        self._seen_rows: set[int] = set()
        self._latest = 0
        self._sessions: set[str] = set()
        """The ids of this workspace's sessions that have appeared in the store."""
        self._failures = 0

    @property
    def unreadable(self) -> bool:
        """Copilot may be creating its tables just now, so the first failures do not count."""
        return self._failures > 4

    @property
    def changed(self) -> bool:
        return self._present() != self._stamps

    def _present(self) -> file_stats.Stamps:
        return file_stats.of([self._path, f"{self._path}-wal"])

    def files_of(self, session_id: str) -> list[Path]:
        """A session's transcripts, then its chat files."""
        if not _SESSION_ID.fullmatch(session_id):
            return []
        copilot = file_stats.copilot_folders(str(self._folder))
        log, document = f"{session_id}.jsonl", f"{session_id}.json"
        transcripts = (Path(folder, "transcripts", log) for folder in copilot)
        return [*transcripts, self._folder / log, self._folder / document]

    def has_session(self, session_id: str) -> bool:
        return session_id in self._sessions or bool(file_stats.of(self.files_of(session_id)))

    def scan(self, ledger: LedgerService) -> set[str]:
        """Stores this workspace's new turns, and returns their sessions."""
        present = self._present()
        if present == self._stamps or not any(stamp.size for stamp in present.values()):
            return set()
        periods = ledger.consent.periods(str(self._folder))
        self._latest = self._latest if self._latest <= now() else 0  # The clock was set back.
        since = max(self._latest, min((period.opened_at for period in periods), default=0))
        try:
            rows = session_db.turns_since(self._path, since)
        except BusyError:
            return set()
        except InvalidInputError:
            self._failures += 1
            self._stamps = present if self.unreadable else {}
            return set()
        news = set()
        for session_id, folder, prompt, answer, ended, previous in rows:
            row = hash((session_id, ended, prompt, answer))  # Rows written together share a time.
            if row not in self._seen_rows and self._is_ours(session_id, folder):
                session = identity.session(SOURCE, session_id)
                written = fields.iso_time(previous)
                earlier = (written and written - _WRITE_LAG_MS, self.began(session_id))
                if seen := without_id.from_session_store(session, prompt, answer, ended, earlier):
                    ledger.consent.store(Chat(session=session, observations=[seen]), periods)
                    self._latest = max(self._latest, seen.content.asked_at or 0)
                self._seen_rows.add(row)
                news.add(session_id)
        self._stamps, self._failures = present, 0
        self._sessions |= news
        return news

    def _is_ours(self, session_id: object, folder: object) -> bool:
        if not isinstance(session_id, str):
            return False
        has_files = bool(file_stats.of(self.files_of(session_id)))
        return has_files or (self._is_empty_window and folder is None)

    def began(self, session_id: str) -> int | None:
        """When the session's first turn was asked, as its transcript's first line says."""
        with suppress(OSError, IndexError), self.files_of(session_id)[0].open("rb") as transcript:
            found = re.search(rb'"startTime":"([^"]{1,40})"', transcript.read(1000))
            return fields.iso_time(found[1].decode(errors="replace")) if found else None
        return None
