"""Imports folders again and again, reading only what has changed. Needs no editor."""

from collections.abc import Sequence
from pathlib import Path

from chatledger.capture import file_stats
from chatledger.ledger import LedgerService
from chatledger.model.observation import Privacy
from chatledger.model.reports import ImportReport
from chatledger.sources import read_file


class Follower:
    def __init__(self, ledger: LedgerService, privacy: Privacy, excluded: Sequence[str]) -> None:
        self._ledger, self._privacy, self._excluded = ledger, privacy, excluded
        self._seen: file_stats.Stamps = {}
        self._bookmarks: dict[Path, object] = {}

    def step(self, paths: Sequence[Path]) -> ImportReport:
        found = {str(each.path): each for each in read_file.find(paths)}
        present = file_stats.of(found)
        changed = [found[path] for path, stamp in present.items() if self._seen.get(path) != stamp]
        report = self._ledger.import_found(
            changed, self._privacy, excluded=self._excluded, bookmarks=self._bookmarks
        )
        self._seen = present
        return report
