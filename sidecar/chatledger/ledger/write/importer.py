"""Explicit imports, which are their own consent."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from chatledger import __version__
from chatledger.ledger.upkeep import indexing
from chatledger.ledger.upkeep.throttle import WAITED_FOR, Throttle
from chatledger.ledger.write import import_worker, intake
from chatledger.ledger.write.import_worker import Job, Rules
from chatledger.model.errors import StoreError
from chatledger.model.record import now
from chatledger.model.reports import ImportReport, Outcome, Problem
from chatledger.rules.identity import identity
from chatledger.sources import formats, read_file
from chatledger.sources.agents import copilot_titles
from chatledger.sources.result import Reading
from chatledger.store import checkpoints
from chatledger.store.checkpoints import Memo
from chatledger.store.db.database import Database

_SETTLED_MS = 2000
"""A file that is younger could change again and keep its time."""
_BOOKMARKS = 50
"""That of an agent's log holds its last turns, so only those of the latest files are kept."""


class _Import:
    def __init__(self, database: Database, restore_deleted: bool) -> None:
        self._database, self._restore_deleted = database, restore_deleted
        self._outcomes: Counter[Outcome] = Counter()
        self._problems: list[Problem] = []
        self._files = self._unknown = 0

    def store(self, readings: list[Reading]) -> list[Counter[Outcome]]:
        """Their chats must be private. Returns each one's outcomes."""
        counts = self._counts(readings)
        for reading, count in zip(readings, counts, strict=True):
            self._outcomes += count
            self._files += any(chat.observations or not chat.title for chat in reading.chats)
            self._unknown += reading.unknown.total()
            self._problems += reading.problems
        return counts

    def _counts(self, readings: list[Reading]) -> list[Counter[Outcome]]:
        chats = [chat for reading in readings for chat in reading.chats]
        try:
            stored = iter(intake.chats(self._database, chats, self._restore_deleted))
        except StoreError:
            raise
        except Exception:
            if len(readings) > 1:  # One file's fault must not keep the others out.
                return [count for reading in readings for count in self._counts([reading])]
            with readings[0].contained():
                raise
            return [Counter()]
        return [Counter(o for _ in r.chats for o in next(stored).values()) for r in readings]

    def pass_over(self, memo: Memo) -> None:
        self._outcomes["duplicate"] += memo.stored_turns
        self._outcomes["deleted"] += memo.deleted_turns
        self._files += memo.is_chat
        self._unknown += memo.unknown_records

    def finish(self) -> ImportReport:
        indexing.catch_up(Throttle(self._database, WAITED_FOR))
        return ImportReport(
            files=self._files,
            new_turns=self._outcomes["new"],
            updated_turns=self._outcomes["updated"],
            duplicate_turns=self._outcomes["duplicate"],
            deleted_turns=self._outcomes["deleted"],
            unknown_records=self._unknown,
            problems=self._problems,
        )


def of_readings(
    database: Database, readings: Iterable[Reading], rules: Rules, restore_deleted: bool
) -> ImportReport:
    running = _Import(database, restore_deleted)
    for reading in readings:
        running.store([import_worker.private(reading, rules)])
    return running.finish()


def of_files(
    database: Database,
    found: Sequence[read_file.Found],
    rules: Rules,
    restore_deleted: bool = False,
    progress: Callable[[int, int], None] | None = None,
    bookmarks: dict[Path, object] | None = None,
) -> ImportReport:
    """A file that has not changed since an import with the same options is not read again."""
    running, jobs, keys = _Import(database, restore_deleted), [], []
    known = {} if restore_deleted or rules.growing else database.read(checkpoints.memos)
    options = f"{__version__} {formats.READER_VERSIONS} {rules}"
    for each in found:
        size, key = _state(each, options)
        if key in known:
            running.pass_over(known[key])
        else:
            jobs.append(Job(each, size, (bookmarks or {}).pop(each.path, None)))
            keys.append(None if rules.growing else key)
    done = 0
    for batch in import_worker.batches(jobs, rules):
        if progress:
            progress(done, len(jobs))
        readings, memos = batch.readings, []
        for n, (reading, count) in enumerate(
            zip(readings, running.store(readings), strict=True), done
        ):
            if bookmarks is not None:
                bookmarks[jobs[n].found.path] = reading.resume
                if len(bookmarks) > _BOOKMARKS:
                    del bookmarks[next(iter(bookmarks))]
            if (key := keys[n]) and not reading.problems:
                counts = (
                    count.total() - count["deleted"],
                    count["deleted"],
                    reading.unknown.total(),
                )
                memos.append(Memo(*key, bool(reading.chats), *counts))
        if memos:
            database.write(checkpoints.remember, memos)
        done += len(readings)
        indexing.keep_up(database, batch.columns)  # While the next batch is read.
    return running.finish()


def _state(found: read_file.Found, options: str) -> tuple[int, tuple[str, str] | None]:
    """The file's size, and the keys of its memo."""
    with suppress(OSError):
        stat = found.path.stat()
        companions = (Path(path) for path in read_file.companions(str(found.path)))
        stamp: tuple[int | str, ...] = (
            stat.st_size,
            stat.st_mtime_ns,
            stat.st_ctime_ns,
            found.expected,
            options,
        )
        stamp += tuple(path.stat().st_mtime_ns for path in companions if path.exists())
        path = os.fsencode(found.path.absolute()).hex()
        settled = stat.st_mtime_ns // 10**6 < now() - _SETTLED_MS
        # A title counts only once its chat is stored, so the host's files are always read.
        if settled and not copilot_titles.is_one(found.path):
            return stat.st_size, (identity.key(path), identity.key(*stamp))
        return stat.st_size, None
    return 0, None
