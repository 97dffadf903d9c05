"""Imports the files that the user names. Asking for an import is consent to all that they hold."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from chatledger import __version__
from chatledger.ledger.upkeep import indexing
from chatledger.ledger.upkeep.throttle import WAITED_FOR, Throttle
from chatledger.ledger.write import import_pool, import_worker, intake
from chatledger.ledger.write.import_worker import Job, PackedFile, Result, Rules
from chatledger.model.errors import StoreError
from chatledger.model.record import now
from chatledger.model.reports import ImportReport, Outcome, Problem
from chatledger.rules.identity import identity
from chatledger.rules.removal import retention
from chatledger.rules.search.terms import Terms
from chatledger.sources import read_file, registry
from chatledger.sources.agents import copilot_titles
from chatledger.sources.result import Reading
from chatledger.store import checkpoints
from chatledger.store.checkpoints import Memo
from chatledger.store.db.database import Database
from chatledger.store.removal import limits
from chatledger.store.write import append

_INDEX_BYTES, _INDEX_TURNS = 3 << 20, 2000
"""How much is indexed in one transaction. Fewer and larger segments need less merging."""
_SETTLED_MS = 2000
"""A file that changed more recently could change again and keep its modification time."""


_Outcomes = dict[tuple[str, str], Outcome]
"""By the keys of a session and a turn."""


class Tally:
    """Adds up the outcomes of many files' turns, for the import report."""

    def __init__(self) -> None:
        self._outcomes: Counter[Outcome] = Counter()
        self._problems: list[Problem] = []
        self._files = self._unknown = self._withheld = self.expired = 0

    def add(self, reading: Reading, outcomes: Iterable[Outcome]) -> None:
        self._outcomes.update(outcomes)
        self._files += reading.is_chat
        self._unknown += reading.unknown.total()
        self._withheld += reading.withheld_turns
        self._problems = [*self._problems, *reading.problems][-10_000:]

    def add_unchanged(self, memo: Memo) -> None:
        self._outcomes["duplicate"] += memo.stored_turns
        self._outcomes["deleted"] += memo.deleted_turns
        self._files += memo.is_chat
        self._unknown += memo.unknown_records

    def report(self) -> ImportReport:
        return ImportReport(
            files=self._files,
            new_turns=self._outcomes["new"],
            updated_turns=self._outcomes["updated"],
            duplicate_turns=self._outcomes["duplicate"],
            deleted_turns=self._outcomes["deleted"],
            unknown_records=self._unknown,
            problems=self._problems,
            withheld_turns=self._withheld,
            expired_turns=self.expired,
        )


def _store(
    database: Database, files: list[PackedFile], restore_deleted: bool, tally: Tally
) -> list[_Outcomes]:
    """Returns the outcomes of each file's turns."""
    try:
        chats = [chat for file in files for chat in file.chats]
        stored = intake.store(database, chats, restore_deleted)
    except StoreError:
        raise
    except Exception:
        if len(files) > 1:  # One file's fault must not keep the others out.
            return [_store(database, [file], restore_deleted, tally)[0] for file in files]
        with files[0].reading.contained():
            raise
        return [{}]
    if old := retention.too_old_before(database.read(limits.current), now()):
        for chat, outcomes in zip(chats, stored, strict=True):
            keys = {turn.turn_key for turn in chat.turns if (turn.asked_at or old) < old}
            tally.expired += sum(outcomes[key] == "new" for key in keys)
    each = iter(stored)
    return [
        {(c.about.session.key, key): how for c in file.chats for key, how in next(each).items()}
        for file in files
    ]


def of_readings(
    database: Database, readings: Iterable[Reading], rules: Rules, restore_deleted: bool
) -> ImportReport:
    tally = Tally()
    for reading in readings:
        file = import_worker.pack(reading, rules)
        tally.add(reading, _store(database, [file], restore_deleted, tally)[0].values())
    indexing.catch_up(Throttle(database, WAITED_FOR))
    return tally.report()


def of_files(
    database: Database,
    found: Sequence[read_file.Found],
    rules: Rules,
    restore_deleted: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> ImportReport:
    """A file that has not changed since an import with the same options is not read again."""
    run, jobs = _Run(database, restore_deleted, progress), []
    known = {} if restore_deleted else database.read(checkpoints.memos)
    options = f"{__version__} {registry.versions()} {rules}"
    for each in found:
        size, key = _size_and_memo_key(each, options)
        if key in known:
            run.tally.add_unchanged(known[key])
        else:
            jobs.append(Job(each, size))
            run.memo_keys.append(key)
    import_pool.read(jobs, rules, run.take)
    run.index()
    indexing.catch_up(Throttle(database, WAITED_FOR))
    return run.tally.report()


@dataclass
class _Run:
    """Stores what an import's readers give."""

    database: Database
    restore_deleted: bool
    progress: Callable[[int, int], None] | None
    tally: Tally = field(default_factory=Tally)
    memo_keys: list[tuple[str, str] | None] = field(default_factory=list)
    """One for each file to read."""
    _done: int = 0
    _outcomes: _Outcomes = field(default_factory=dict)
    """Those of the file at hand, which may come in pieces."""
    _terms: dict[bytes, Terms] = field(default_factory=dict)
    _memos: list[Memo] = field(default_factory=list)

    def take(self, result: Result) -> None:
        if self.progress:
            self.progress(self._done, len(self.memo_keys))
        stored = _store(self.database, result.files, self.restore_deleted, self.tally)
        for file, outcomes in zip(result.files, stored, strict=True):
            file.reading.is_chat |= bool(self._outcomes)
            for turn, outcome in outcomes.items():
                self._outcomes[turn] = append.stronger(outcome, self._outcomes.get(turn))
            self._terms |= file.terms
            if not result.is_piece:
                self._finish(file.reading)
        waiting = sum(sum(map(len, each.ranked)) for each in self._terms.values())
        if waiting > _INDEX_BYTES or len(self._terms) > _INDEX_TURNS:
            self.index()

    def _finish(self, reading: Reading) -> None:
        outcomes, self._outcomes = list(self._outcomes.values()), {}
        self.tally.add(reading, outcomes)
        if (key := self.memo_keys[self._done]) and not reading.problems:
            deleted, unknown = outcomes.count("deleted"), reading.unknown.total()
            self._memos.append(
                Memo(*key, reading.is_chat, len(outcomes) - deleted, deleted, unknown)
            )
        self._done += 1

    def index(self) -> None:
        if self._memos:
            self.database.write(checkpoints.remember, self._memos)
        indexing.add_imported(self.database, self._terms)
        self._terms, self._memos = {}, []


def _size_and_memo_key(found: read_file.Found, options: str) -> tuple[int, tuple[str, str] | None]:
    """The key is a hash of the path and a hash of the file's state. None means: always read it."""
    with suppress(OSError):
        stat = found.path.stat()
        # A title is stored only once its chat is, so files of titles are always read again.
        if stat.st_mtime_ns // 10**6 >= now() - _SETTLED_MS or copilot_titles.is_one(found.path):
            return stat.st_size, None
        companions = filter(Path.exists, map(Path, read_file.companions(str(found.path))))
        times = (stat.st_mtime_ns, stat.st_ctime_ns, *(c.stat().st_mtime_ns for c in companions))
        path = identity.key(os.fsencode(found.path.absolute()).hex())
        state = identity.key(stat.st_size, *times, found.expected, found.is_companion, options)
        return stat.st_size, (path, state)
    return 0, None
