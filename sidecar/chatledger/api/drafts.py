"""`chatledger.DraftStore`."""

import os
from pathlib import Path
from typing import Self

from chatledger.api.background_upkeep import LedgerWithUpkeep, log
from chatledger.api.handle import AnyPath, shared
from chatledger.api.threads import in_thread
from chatledger.ledger import default_path
from chatledger.ledger.programs import drafts
from chatledger.model.errors import InvalidInputError
from chatledger.model.record import Count, Name, checked, now
from chatledger.rules.programs.drafts import DraftObject
from chatledger.rules.removal.retention import DAY_MS


def _open(path: Path) -> LedgerWithUpkeep:
    if backup := drafts.adopt(path):
        log.warning("Took over the drafts in %s. The file as it was is at %s.", path, backup)
    return LedgerWithUpkeep(path)


class DraftStore:
    """Numbered drafts that outlive the process. A draft is any JSON object with a `draftNumber`.

    The file is `path`, or else `MCP_SQLITE_PATH`, or else the default ledger. Each method has an
    async twin whose name starts with `a`. Faults raise `LedgerError`.
    """

    def __init__(self, path: AnyPath | None = None) -> None:
        if not (path := path or os.environ.get("MCP_SQLITE_PATH")):
            path = default_path()
            log.warning("MCP_SQLITE_PATH is not set, so drafts go to the default ledger: %s", path)
        self._handle = shared(_open, path)

    def initialize(self) -> None:
        """Creates, opens or adopts the file now, which the first call would otherwise do."""
        with self._handle:
            pass

    def set_draft(self, session_id: str, draft: DraftObject) -> None:
        """Stores a draft durably. It supersedes one with the same number, which stays stored."""
        with self._handle as ledger:
            ledger.drafts.add(checked(session_id, Name), draft)
            ledger.written()

    def get_draft(self, session_id: str, number: float) -> DraftObject | None:
        with self._handle as ledger:
            return ledger.drafts.get(checked(session_id, Name), number)

    def get_recent_drafts(self, session_id: str, limit: int = 5) -> list[DraftObject]:
        """The session's drafts, the highest number first."""
        with self._handle as ledger:
            return ledger.drafts.recent(checked(session_id, Name), checked(limit, Count))

    def get_numbers(self, session_id: str) -> list[float]:
        """The numbers of the session's drafts, lowest first."""
        with self._handle as ledger:
            return ledger.drafts.numbers(checked(session_id, Name))

    def add_critique(self, session_id: str, critique: DraftObject) -> None:
        """Stores a critique of the draft with the same `draftNumber`. The draft is unchanged."""
        with self._handle as ledger:
            ledger.drafts.add(checked(session_id, Name), critique, "critique")
            ledger.written()

    def get_critiques(self, session_id: str, number: float) -> list[DraftObject]:
        """The critiques of a draft, oldest first."""
        with self._handle as ledger:
            return ledger.drafts.critiques(checked(session_id, Name), number)

    def cleanup(self, max_age_days: float) -> int:
        """Deletes the sessions with no draft in this many days, unless pinned. Returns how many."""
        if not (days := checked(max_age_days, float)) >= 0:
            raise InvalidInputError("`max_age_days` cannot be negative")
        with self._handle as ledger:
            return ledger.drafts.remove_idle(int(max(0, now() - days * DAY_MS)))

    def close(self) -> None:
        self._handle.close()

    ainitialize = in_thread(initialize)
    aset_draft = in_thread(set_draft)
    aget_draft = in_thread(get_draft)
    aget_recent_drafts = in_thread(get_recent_drafts)
    aget_numbers = in_thread(get_numbers)
    aadd_critique = in_thread(add_critique)
    aget_critiques = in_thread(get_critiques)
    acleanup = in_thread(cleanup)
    aclose = in_thread(close)

    def __enter__(self) -> Self:
        self.initialize()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        await self.ainitialize()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
