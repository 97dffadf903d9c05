"""The core of capture: reads what was added to a file, stores it, and saves the read position."""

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
from chatledger.sources.result import Reading

_LOGS_IN_MEMORY = 20
_POSTDATED = (
    "a turn is dated ahead of this machine's clock, and was not captured. Import can store it"
)

Store = Callable[[Chat, GrowingTurn], Stored]
"""Stores those of a chat's turns that may be stored."""


class FileReader:
    def __init__(self, scope: str) -> None:
        """Read positions are saved per `scope`: the chat folder, editor or command whose consent counts."""
        self._scope = scope
        self.tally = Tally()
        self._problems: dict[str, list[Problem]] = {}
        self._in_memory: dict[str, tuple[object, GrowingTurn]] = {}
        """The parser state of the agents' logs that changed last, so that only new lines are read."""

    @property
    def problems(self) -> list[Problem]:
        return [problem for problems in self._problems.values() for problem in problems]

    def read(
        self,
        ledger: LedgerService,
        found: read_file.Found,
        stamp: Stamp,
        store: Store,
        periods: Sequence[Period] = (),
    ) -> None:
        """Skips an unchanged file, unless a new period covers turns that had lacked consent."""
        path, versions = str(found.path), sum(registry.versions().values())
        last = ledger.consent.position(self._scope, path)
        if last and (last.reader_versions != versions or _newly_covered(last, periods)):
            last = None
        position = last
        if last is None or (last.size, last.modified_ns) != stamp:
            # The parser state is put back only once its turns are stored, so a failure loses none.
            log, growing = self._in_memory.pop(path, (None, GrowingTurn()))
            resume = last and (last.resume or log)
            stored: list[Stored] = []

            def store_all(piece: Reading) -> None:
                stored.extend(store(chat, growing) for chat in piece.chats)

            if not (reading := read_file.read(found, resume, growing=True, receiver=store_all)):
                return
            with reading.contained():
                store_all(reading)
                if not isinstance(reading.resume, str | None):
                    self._remember(path, reading.resume, growing)
            if any(each.any_postdated for each in stored):
                reading.report(_POSTDATED)
            self.tally.add(reading, [outcome for each in stored for outcome in each.outcomes])
            passed_over = [each.passed_over_at for each in stored]
            passed_over.append(last.passed_over_at if last else None)
            earlier = last.problems if last and reading.resumed else []
            position = ReadPosition(
                # A file that gave nothing but problems may be readable next time without changing.
                size=stamp.size if stored or not reading.problems else -1,
                modified_ns=stamp.modified_ns,
                resume=reading.resume if isinstance(reading.resume, str) else None,
                reader_versions=versions,
                last_period_id=max([period.id for period in periods], default=0),
                passed_over_at=max(filter(None, passed_over), default=None),
                problems=list(dict.fromkeys(earlier + reading.problems))[:20],
            )
            if position != last:
                ledger.consent.save_position(self._scope, path, position)
        self._problems.pop(path, None)
        if position and position.problems:
            self._problems[path] = position.problems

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
