"""The one step of all capture: read what a file has gained, store it, and remember how far it got."""

from collections.abc import Callable, Sequence

from chatledger.capture.file_stats import Stamp
from chatledger.ledger import LedgerService
from chatledger.ledger.write.consent import Stored
from chatledger.ledger.write.growing_turn import GrowingTurn
from chatledger.ledger.write.importer import Tally
from chatledger.model.consent import Period, ReadPosition
from chatledger.model.observation import Chat
from chatledger.model.reports import Problem
from chatledger.sources import read_file, registry

_LOGS_IN_MEMORY = 20

Store = Callable[[Chat, GrowingTurn], Stored]
"""Stores those of a chat's turns that may be stored."""


class FileReader:
    def __init__(self, scope: str) -> None:
        """`scope` names whose consent counts, such as a chat folder. It has its own positions."""
        self._scope = scope
        self.tally = Tally()
        self.problems: dict[str, list[Problem]] = {}
        self._in_memory: dict[str, tuple[object, GrowingTurn]] = {}
        """For the agents' logs that changed last, what it takes to read only their next lines."""

    def read(
        self,
        ledger: LedgerService,
        found: read_file.Found,
        stamp: Stamp,
        store: Store,
        periods: Sequence[Period] = (),
    ) -> None:
        """Does nothing if the file is unchanged, and no new period covers what was passed over."""
        path, versions = str(found.path), sum(registry.versions().values())
        last = ledger.consent.position(self._scope, path)
        if last and (last.reader_versions != versions or _newly_covered(last, periods)):
            last = None
        position = last
        if last is None or (last.size, last.modified_ns) != stamp:
            # The log is put back only once its turns are stored, so a failed write loses none.
            log, growing = self._in_memory.pop(path, (None, GrowingTurn()))
            if not (reading := read_file.read(found, last and (last.resume or log), growing=True)):
                return
            stored: list[Stored] = []
            with reading.contained():
                stored += (store(chat, growing) for chat in reading.chats)
                if not isinstance(reading.resume, str | None):
                    self._remember(path, reading.resume, growing)
            self.tally.add(reading, [outcome for each in stored for outcome in each.outcomes])
            passed_over = [
                last.passed_over_at if last else None,
                *(s.passed_over_at for s in stored),
            ]
            earlier = last.problems if last and reading.resumed else []
            position = ReadPosition(
                # A file that gave nothing but problems may be readable next time without changing.
                size=stamp.size if reading.chats or not reading.problems else -1,
                modified_ns=stamp.modified_ns,
                resume=reading.resume if isinstance(reading.resume, str) else None,
                reader_versions=versions,
                last_period_id=max([period.id for period in periods], default=0),
                passed_over_at=max(filter(None, passed_over), default=None),
                problems=list(dict.fromkeys(earlier + reading.problems))[:20],
            )
            if position != last:
                ledger.consent.save_position(self._scope, path, position)
        self.problems.pop(path, None)
        if position and position.problems:
            self.problems[path] = position.problems

    def _remember(self, path: str, log: object, growing: GrowingTurn) -> None:
        self._in_memory[path] = (log, growing)
        if len(self._in_memory) > _LOGS_IN_MEMORY:
            del self._in_memory[next(iter(self._in_memory))]


def _newly_covered(position: ReadPosition, periods: Sequence[Period]) -> bool:
    """A restarted sidecar opens its period in the past, where another may have passed turns over."""
    return position.passed_over_at is not None and any(
        period.id > position.last_period_id and period.opened_at <= position.passed_over_at
        for period in periods
    )
