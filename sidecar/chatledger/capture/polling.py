"""Notices changes among very many files, at a cost that does not grow with their number.

A folder's time changes when it gets a new entry, so only then is it listed. Each poll looks at the
paths that changed last, and at a few of the others in turn.
"""

import os
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatch
from math import ceil
from pathlib import Path

from chatledger.capture import file_stats
from chatledger.capture.file_stats import Stamp, Stamps

_RECENT, _OTHERS = 50, 100
"""One poll checks this many recently changed paths, and this many of the others."""
_ACTIVE_NS = 300 * 10**9
"""For this long after a change, more are likely."""

_Pattern = tuple[str, ...]


class Poller:
    def __init__(self, root: Path, pattern: str) -> None:
        """Watches the files that match the pattern below a folder, which need not exist yet."""
        self._root = str(root)
        self._below: dict[str, _Pattern] = {self._root: tuple(pattern.split("/"))}
        """For each watched path, the part of the pattern below it, which is empty for a file."""
        self._stamps: dict[str, Stamp | None] = {}
        self._listed: dict[str, set[str]] = {}
        self._recent: dict[str, None] = {}
        self._others: deque[str] = deque()
        self._changed_ns = 0
        self.share = 1.0
        """The part of the usual number of paths that a poll checks."""

    @property
    def is_large(self) -> bool:
        return len(self._below) > _RECENT // 5

    @property
    def is_active(self) -> bool:
        return abs(time.time_ns() - self._changed_ns) < _ACTIVE_NS

    def poll(self, everything: bool = False) -> Stamps:
        """The files that are new or have changed. The first poll gives all."""
        due = (
            len(self._others) if everything else min(ceil(_OTHERS * self.share), len(self._others))
        )
        in_turn = [path for _ in range(due) if (path := self._others.popleft()) in self._below]
        waiting = [self._root, *self._recent, *in_turn]
        changed: Stamps = {}
        touched: dict[str, int] = {}
        while waiting:
            path = waiting.pop()
            stamp, is_new = file_stats.one(path), path not in self._stamps
            if is_new or stamp != self._stamps[path]:
                self._stamps[path] = stamp
                # Copilot makes a chat's folder first, and its log with the first prompt.
                dated = stamp or file_stats.one(os.path.dirname(path))  # noqa: PTH120
                touched[path] = dated.modified_ns if dated else 0
                if self._below[path]:
                    waiting += self._list(path, stamp)
                elif stamp:
                    changed[path] = stamp
                    if _may_change_unseen(stamp):  # It may be caught half written.
                        self._stamps[path] = None
        self._changed_ns = max([self._changed_ns, *touched.values()])
        self._others += (path for path in in_turn if path not in touched)
        for path in sorted(touched.keys() - {self._root}, key=touched.__getitem__):
            self._recent.pop(path, None)
            self._recent[path] = None
        return changed

    def settle(self, unwanted: Iterable[str] = ()) -> None:
        """Call it after each poll. Stops watching the unwanted files, and trims the recent paths."""
        for path in unwanted:
            del self._below[path], self._stamps[path]
            self._recent.pop(path, None)
        for path in list(self._recent)[: -ceil(_RECENT * self.share)]:
            del self._recent[path]
            self._others.append(path)

    def _list(self, folder: str, stamp: Stamp | None) -> list[str]:
        """Starts to watch a folder's new entries, and returns them."""
        names: set[str] = set()
        with suppress(OSError):
            names = set(os.listdir(folder))  # noqa: PTH208 - Path is slow for 10,000 names.
        if stamp and _may_change_unseen(stamp):
            self._stamps[folder] = None
        (wanted, *below), listed = self._below[folder], self._listed.setdefault(folder, set())
        fixed = [below.pop()] if len(below) == 1 and "*" not in below[0] else []
        new = [
            os.path.join(folder, name, *fixed)  # noqa: PTH118
            for name in names - listed
            if name.isprintable() and fnmatch(name, wanted)
        ]
        listed |= names
        self._below |= dict.fromkeys(new, tuple(below))
        return new


def _may_change_unseen(stamp: Stamp) -> bool:
    """A second change within one tick of the file system's clock leaves the time as it is."""
    return abs(time.time_ns() - stamp.modified_ns) < file_stats.tick_ns(stamp)
