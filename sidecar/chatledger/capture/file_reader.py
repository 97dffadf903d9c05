"""Reads a file that has changed, and stores the turns in it that a consent period covers."""

from collections.abc import Callable
from pathlib import Path

from chatledger.capture.file_stats import Stamp, Stamps
from chatledger.ledger import LedgerService
from chatledger.ledger.write.growing_turn import GrowingTurn
from chatledger.model.observation import Period, ReadPosition
from chatledger.model.record import LAST_TIME
from chatledger.model.reports import Problem
from chatledger.sources import read_file

_CLOCK_SLACK_MS = 5_000
"""File times are coarse on some file systems."""
_LOGS_IN_MEMORY = 20


class FileReader:
    def __init__(self, scope: str) -> None:
        """`scope` is the chat folder or editor whose periods count. It has its own read positions."""
        self._scope = scope
        self._problems: dict[str, list[Problem]] = {}
        self._in_memory: dict[str, tuple[object, GrowingTurn]] = {}
        """For the logs that changed last, what it takes to read only their next lines."""

    @property
    def problems(self) -> list[Problem]:
        return [problem for problems in self._problems.values() for problem in problems]

    def scan(self, ledger: LedgerService, present: Stamps) -> None:
        """Reads what has changed among all the files of a chat folder."""
        self._problems = {}
        periods = ledger.consent.periods(self._scope)
        began = min((period.opened_at for period in periods), default=LAST_TIME)
        for path, stamp in present.items():
            if _changed_since(stamp, began):
                self.read(ledger, path, stamp, lambda: ledger.consent.periods(self._scope))

    def read(
        self, ledger: LedgerService, path: str, stamp: Stamp, periods: Callable[[], list[Period]]
    ) -> None:
        known = periods()
        if not any(_changed_since(stamp, period.opened_at) for period in known):
            return  # It can hold no consented turn, so it is not even opened.
        position = ledger.consent.position(self._scope, path)
        if position and _newly_covered(position, known):
            position = None
        if position is None or (position.size, position.modified_ns) != stamp:
            position = self._read(ledger, path, stamp, position, periods)
        self._problems.pop(path, None)
        if position.problems:
            self._problems[path] = position.problems

    def _read(
        self,
        ledger: LedgerService,
        path: str,
        stamp: Stamp,
        last: ReadPosition | None,
        periods: Callable[[], list[Period]],
    ) -> ReadPosition:
        # It is put back only once its turns are stored, so a failed write loses none of them.
        log, growing = self._in_memory.pop(path, (None, GrowingTurn()))
        resume = last and (last.resume or log)
        reading = read_file.read(read_file.Found(Path(path), expected=True), resume, growing=True)
        assert reading is not None
        # Asked only now, so that a period that ended during the reading is known to have ended.
        known = periods()
        times = [last.passed_over_at] if last else []
        with reading.contained():
            for chat in reading.chats:
                times.append(ledger.consent.store(chat, known, growing).passed_over_at)
            if not isinstance(reading.resume, str | None):
                self._in_memory[path] = (reading.resume, growing)
        if len(self._in_memory) > _LOGS_IN_MEMORY:
            del self._in_memory[next(iter(self._in_memory))]
        earlier = last.problems if last and reading.resumed else []
        position = ReadPosition(
            # A file that gave nothing but problems may be readable next time without changing.
            size=stamp.size if reading.chats or not reading.problems else -1,
            modified_ns=stamp.modified_ns,
            resume=reading.resume if isinstance(reading.resume, str) else None,
            last_period_id=max([period.id for period in known], default=0),
            passed_over_at=max(filter(None, times), default=None),
            problems=list(dict.fromkeys(earlier + reading.problems))[:20],
        )
        if position != last:
            ledger.consent.save_position(self._scope, path, position)
        return position


def _changed_since(stamp: Stamp, time: int) -> bool:
    return stamp.modified_ns // 10**6 >= time - _CLOCK_SLACK_MS


def _newly_covered(position: ReadPosition, periods: list[Period]) -> bool:
    """A restarted sidecar opens its period in the past, where another may have passed turns over."""
    return position.passed_over_at is not None and any(
        period.id > position.last_period_id and period.opened_at <= position.passed_over_at
        for period in periods
    )
