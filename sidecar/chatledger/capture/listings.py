"""Remembers which files a folder held at a moment, to tell later that a turn came after it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from chatledger.capture import file_stats
from chatledger.capture.file_stats import Stamp
from chatledger.ledger import LedgerService
from chatledger.model.consent import ReadPosition
from chatledger.model.record import now
from chatledger.rules.identity import identity


class _Listing(NamedTuple):
    at: int
    files: dict[str, str]
    """Hashes of each file's path and stamp. A path can name an excluded project."""


class Listings:
    def __init__(self, scope: str, folder: Path, pattern: str) -> None:
        self._scope, self._folder, self._pattern = scope, folder, pattern
        self._latest: list[_Listing] = []

    def take(self, ledger: LedgerService) -> None:
        """The listing before it is kept too, for the changes that came between the two."""
        name = str(self._folder / self._pattern)
        if not self._latest and (saved := ledger.consent.position(self._scope, name)):
            files = dict(each.split(":") for each in (saved.resume or "").split())
            self._latest = [_Listing(saved.marked_at, files)]
        at, stamps = now(), {}
        with suppress(OSError):
            stamps = file_stats.of(self._folder.glob(self._pattern))
        files = {_hash(path): _hash(stamp) for path, stamp in stamps.items()}
        position = ReadPosition(
            size=0,
            modified_ns=0,
            resume=" ".join(map(":".join, files.items())),
            reader_versions=0,
            last_period_id=0,
            passed_over_at=None,
            problems=[],
            marked_at=at,
        )
        ledger.consent.save_position(self._scope, name, position)
        self._latest = [*self._latest[-1:], _Listing(at, files)]

    def last_seen(self, path: str, stamp: Stamp | None) -> int | None:
        """When the file last had this stamp or, for None, was last missing."""
        state = stamp and _hash(stamp)
        times = (at for at, files in self._latest if files.get(_hash(path)) == state)
        return max(times, default=None)


def _hash(value: str | Stamp) -> str:
    return identity.key(os.fsencode(str(value)).hex())[:8]
