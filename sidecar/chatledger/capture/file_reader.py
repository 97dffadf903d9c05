"""The core of capture: reads what was added to a file, stores it, and saves the read position."""

import time
from collections.abc import Callable, Iterable, Sequence

from chatledger import windows
from chatledger.capture import file_stats
from chatledger.capture.file_stats import Stamp
from chatledger.ledger import LedgerService
from chatledger.ledger.write.consent import Stored
from chatledger.ledger.write.growing_turn import GrowingTurn
from chatledger.ledger.write.importer import Tally
from chatledger.model.consent import Period, ReadPosition, TurnMark
from chatledger.model.observation import Chat
from chatledger.model.record import now
from chatledger.model.reports import Problem
from chatledger.rules import undated
from chatledger.sources import read_file, registry
from chatledger.sources.result import Reading
from chatledger.sources.source import Wanted

_LOGS_IN_MEMORY = 20
PATIENCE = 5.0
"""How many seconds a program may take to rewrite a file, before its damage counts as real."""
_POSTDATED = (
    "a turn is dated ahead of this machine's clock, and was not captured. Import can store it"
)

Store = Callable[[Chat, GrowingTurn], Stored]
"""Stores those of a chat's turns that may be stored."""
LastSeen = Callable[[str, Stamp | None], int | None]
"""When a file last had this stamp or, for None, was last missing. None if that is not known."""


def any_held(problems: Iterable[Problem]) -> bool:
    """A file that another program holds open becomes readable with no change to its size or time."""
    return any(problem.message.endswith(windows.HELD) for problem in problems)


class FileReader:
    def __init__(self, scope: str, is_patient: bool = False) -> None:
        """Read positions are saved per `scope`: the chat folder, editor or command whose consent counts.

        A patient reader gives a file that may be half rewritten some time to become whole.
        """
        self._scope, self._is_patient = scope, is_patient
        self.tally = Tally()
        self._problems: dict[str, list[Problem]] = {}
        self._in_memory: dict[str, tuple[object, GrowingTurn]] = {}
        """The parser state of the agents' logs that changed last, so that only new lines are read."""
        self._unsettled: dict[str, tuple[Stamp, float]] = {}
        """The files that may be half rewritten, each with when to stop waiting for it."""
        self._marks: dict[tuple[str, str], TurnMark] = {}
        """The marks of all files' answered turns, by their hashes."""

    @property
    def problems(self) -> list[Problem]:
        return [problem for problems in self._problems.values() for problem in problems]

    def recall(self, ledger: LedgerService, path: str) -> ReadPosition | None:
        """Gives a file's position, and learns its marks, so that a fork of it is known for one."""
        position = ledger.consent.position(self._scope, path)
        self._learn(position.marks or () if position else ())
        return position

    def read(
        self,
        ledger: LedgerService,
        found: read_file.Found,
        stamp: Stamp,
        store: Store,
        periods: Sequence[Period] = (),
        wanted: Wanted | None = None,
        last_seen: LastSeen = lambda *_: None,
    ) -> bool:
        """Skips an unchanged file, unless a new period covers turns that had lacked consent.

        False means that the file may be half rewritten or is held open, and is to be given again.
        """
        path, versions = str(found.path), sum(registry.versions().values())
        if (
            path in self._unsettled
            and self._unsettled[path][0] == stamp
            and self._waits(path, stamp)
        ):
            return False
        position = saved = last = self.recall(ledger, path)
        if last and (last.reader_versions != versions or _newly_covered(last, periods)):
            last = None
        if last is None or (last.size, last.modified_ns) != stamp:
            passed_over = [last.passed_over_at if last else None]

            def is_wanted(folder: str | None, changed_at: int | None) -> bool:
                if wanted and not wanted(folder, changed_at):
                    passed_over.append(changed_at or stamp.modified_ns // 10**6)
                    return False
                return True

            # The parser state is put back only once its turns are stored, so a failure loses none.
            log, growing = self._in_memory.pop(path, (None, GrowingTurn()))
            began, resume = now(), last and (last.resume or log)
            stored: list[Stored] = []

            def store_all(piece: Reading) -> None:
                stored.extend(store(chat, growing) for chat in piece.chats)

            reading = read_file.read(found, resume, True, is_wanted, receiver=store_all)
            if reading and any_held(reading.problems):
                self._problems[path] = reading.problems
                return False
            may_be_torn = reading and not stored and _may_be_torn(reading, saved, stamp)
            if may_be_torn and self._waits(path, stamp):
                return False
            self._unsettled.pop(path, None)
            if not reading:
                return True
            has_failed = bool(reading.problems) and not (reading.chats or stored)
            marks, marked_at = saved.marks if saved else None, _marked_at(path, saved, last_seen)
            with reading.contained():
                if reading.is_undated and stamp.size and not has_failed:
                    # A newer reader may spell an old prompt differently.
                    is_comparable = not (saved and marks and saved.reader_versions != versions)
                    absent_at, marked_at = marked_at if is_comparable else 0, began
                    marks = self._date(reading, marks, absent_at, _written_at(path, stamp))
                store_all(reading)
                is_placed = all(chat.folder for chat in reading.chats)  # Or else none was stored.
                if is_placed and not isinstance(reading.resume, str | None):
                    self._remember(path, reading.resume, growing)
            if any(each.any_postdated for each in stored):
                reading.report(_POSTDATED)
            self.tally.add(reading, [outcome for each in stored for outcome in each.outcomes])
            if periods and not file_stats.may_be_covered(stamp, periods):
                reading.problems.clear()  # It was read only for its marks.
            passed_over += (each.passed_over_at for each in stored)
            earlier = last.problems if last and reading.resumed else []
            resume = resume if has_failed and reading.resume is None else reading.resume
            position = ReadPosition(
                # A file that gave nothing but problems may be readable next time without changing.
                size=-1 if has_failed else stamp.size,
                modified_ns=stamp.modified_ns,
                resume=resume if isinstance(resume, str) else None,
                reader_versions=versions,
                last_period_id=max([period.id for period in periods], default=0),
                passed_over_at=max(filter(None, passed_over), default=None),
                problems=list(dict.fromkeys(earlier + reading.problems))[:20],
                marks=marks,
                marked_at=0 if marks is None else marked_at,
            )
            if position != last and (stored or not _is_stamp_only(last, position)):
                ledger.consent.save_position(self._scope, path, position)
        self._problems.pop(path, None)
        if position and position.problems:
            self._problems[path] = position.problems
        return True

    def _date(
        self, reading: Reading, known: list[TurnMark] | None, marked_at: int, written_at: int
    ) -> list[TurnMark]:
        """Gives the reading's turns their times, and returns the file's marks."""
        absent_at = marked_at if 0 < marked_at <= written_at else None
        chats, marks = undated.date(reading.chats, known or (), absent_at, written_at, self._marks)
        reading.chats, reading.resume = chats, None  # Only a whole file can be compared.
        self._learn(marks)
        return marks

    def _waits(self, path: str, stamp: Stamp) -> bool:
        _, until = self._unsettled.get(path, (None, time.monotonic() + PATIENCE))
        self._unsettled[path] = (stamp, until)
        return self._is_patient and time.monotonic() < until

    def _learn(self, marks: Iterable[TurnMark]) -> None:
        for mark in marks:
            other = self._marks.get(mark[:2], mark)
            if mark.answer and (mark.earliest or 0) <= (other.earliest or 0):
                self._marks[mark[:2]] = mark

    def _remember(self, path: str, log: object, growing: GrowingTurn) -> None:
        self._in_memory[path] = (log, growing)
        if len(self._in_memory) > _LOGS_IN_MEMORY:
            del self._in_memory[next(iter(self._in_memory))]


def _newly_covered(position: ReadPosition, periods: Sequence[Period]) -> bool:
    """A restarted sidecar backdates its period, which may then cover turns that another skipped."""
    return position.passed_over_at is not None and any(
        period.id > position.last_period_id and period.opened_at <= position.passed_over_at
        for period in periods
    )


def _may_be_torn(reading: Reading, last: ReadPosition | None, stamp: Stamp) -> bool:
    """Whether a file that was written just now has a new problem. A log only grows, and cannot tear."""
    is_log = bool(reading.chats) and not isinstance(reading.resume, str | None)
    is_fresh = abs(time.time() - stamp.modified_ns / 1e9) < PATIENCE
    return (
        is_fresh and not is_log and bool(set(reading.problems) - set(last.problems if last else ()))
    )


def _is_stamp_only(last: ReadPosition | None, position: ReadPosition) -> bool:
    """A database changes for many reasons besides chats, and those are not worth a write."""
    if last is None or last.size < 0 or position.resume is None:
        return False
    return (position.resume, position.problems) == (last.resume, last.problems)


def _marked_at(path: str, last: ReadPosition | None, last_seen: LastSeen) -> int:
    """The last time that the file is known to have held no turn without a mark, or 0."""
    if last is None or last.marks is None:
        return last_seen(path, None) or 0
    return max(last.marked_at, last_seen(path, Stamp(last.size, last.modified_ns)) or 0)


def _written_at(path: str, stamp: Stamp) -> int:
    stamp = file_stats.one(path) or stamp  # The file may have changed again while it was read.
    return min(now(), (stamp.modified_ns + file_stats.tick_ns(stamp)) // 10**6)
