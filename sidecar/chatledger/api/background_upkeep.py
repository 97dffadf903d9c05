"""Runs upkeep inside a program that uses the Python API, since no sidecar may be running."""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path

from chatledger.ledger import LedgerService
from chatledger.model.errors import LedgerError

log = logging.getLogger("chatledger")
_PAUSE_SECONDS = 60


class LedgerWithUpkeep(LedgerService):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._closing, self._due = False, 0.0
        self._upkeep_thread: threading.Thread | None = None
        self._starting = threading.Lock()
        self._logged_notices: set[str] = set()

    def written(self) -> None:
        """Starts the upkeep in the background, at most once a minute."""
        if time.monotonic() < self._due:
            return
        with self._starting:
            if time.monotonic() >= self._due:
                self._due = float("inf")
                self._upkeep_thread = threading.Thread(target=self._run_upkeep, daemon=True)
                self._upkeep_thread.start()

    def _run_upkeep(self) -> None:
        with suppress(LedgerError):  # The program's next call raises the same error.
            self.upkeep.run(self._raise_if_closing)
            for notice in self.upkeep.health().notices:
                if notice.code not in self._logged_notices:
                    self._logged_notices.add(notice.code)
                    log.warning(notice.message)
        self._due = time.monotonic() + _PAUSE_SECONDS

    def _raise_if_closing(self) -> None:
        if self._closing:
            raise LedgerError

    def close(self) -> None:
        self._closing = True
        if self._upkeep_thread:
            self._upkeep_thread.join()
        super().close()
