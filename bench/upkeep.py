"""How long an append waits for a prune and vacuum, and for seven other writers."""

import fcntl
import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from itertools import islice
from pathlib import Path
from threading import Barrier

import apsw

from bench import figures
from bench.fixtures import corpus
from chatledger.ledger import LedgerService
from chatledger.model.observation import NewTurn
from chatledger.model.upkeep import LimitChange

_TURNS = 100_000
_PAUSE, _IDLE_APPENDS = 0.004, 600
_WRITERS, _APPENDS = 8, 500

Append = Callable[[NewTurn], object]
Writer = Callable[[Path], AbstractContextManager[Append]]


def run(rounds: int) -> bool:
    pruning = figures.ratio_within(6, "p99 while pruning", rounds, _pruning_round)
    writers = figures.ratio_within(10, "Worst wait of eight writers", rounds, _writers_round)
    return pruning and writers


def _pruning_round() -> float:
    with corpus.ledger_of(_TURNS) as path:
        return _beside_prune(path)


def _writers_round() -> float:
    with corpus.ledger_of(_TURNS) as path:
        bare, ours = _race(_bare, path), _race(_through_ledger, path)
    figures.show("flock", bare)
    figures.show("ledger", ours)
    return max(ours) / max(bare)


def _appends(ledger: LedgerService, turns: list[NewTurn]) -> Iterator[float]:
    for turn in turns:
        time.sleep(_PAUSE)
        began = time.perf_counter()
        ledger.append(turn)
        yield time.perf_counter() - began
    raise RuntimeError("The prune outlasted the turns that were made for it")


def _prune(path: Path, phase: Barrier) -> None:
    """A ledger that has just grown to 95% of its limit, as in real use."""
    with LedgerService(path) as ledger:
        limit = int(path.stat().st_size / 2**20 / 0.95)
        ledger.upkeep.set_limits(LimitChange(max_size_mb=limit, approved=True))
        phase.wait()
        phase.wait()
        ledger.upkeep.run()


def _beside_prune(path: Path) -> float:
    """Half of the idle appends come before the prune and half after, so that drift cancels."""
    context = multiprocessing.get_context("spawn")
    phase = context.Barrier(2, timeout=120)
    pruner = context.Process(target=_prune, args=(path, phase), daemon=True)
    pruner.start()
    with LedgerService(path) as ledger:
        appends = _appends(ledger, corpus.new_turns("appender", 20_000))
        phase.wait()
        list(islice(appends, 50))  # Warms the caches.
        idle, busy = list(islice(appends, _IDLE_APPENDS)), []
        phase.wait()
        while pruner.is_alive():
            busy.append(next(appends))
        idle += islice(appends, _IDLE_APPENDS)
        events = {event.name: event for event in ledger.events()}
    figures.show("idle", idle)
    figures.show("pruning", busy)
    vacuumed = (events["vacuumed"].bytes or 0) / 2**20
    print(f"  pruned {events['pruned'].turns} turns, vacuumed {vacuumed:.1f} MB")
    return figures.p99(busy) / figures.p99(idle)


@contextmanager
def _through_ledger(path: Path) -> Iterator[Append]:
    with LedgerService(path) as ledger:
        yield ledger.append


@contextmanager
def _bare(path: Path) -> Iterator[Append]:
    """One row with the same text in a table with no index: as durable, and nothing else."""
    with Path(f"{path}.flock").open("w") as lock, closing(apsw.Connection(str(path))) as db:

        def locked(statement: str, *values: str | None) -> None:
            fcntl.flock(lock, fcntl.LOCK_EX)
            db.execute(statement, values)
            fcntl.flock(lock, fcntl.LOCK_UN)

        db.set_busy_timeout(10_000)
        locked("PRAGMA synchronous = full; CREATE TABLE IF NOT EXISTS bare (prompt, response)")
        yield lambda turn: locked("INSERT INTO bare VALUES (?, ?)", turn.prompt, turn.response)


def _write(writer: Writer, path: Path, number: int, together: Barrier) -> list[float]:
    turns, times = corpus.new_turns(f"writer {number}", _APPENDS), []
    with writer(path) as append:
        together.wait()
        for turn in turns:
            began = time.perf_counter()
            append(turn)
            times.append(time.perf_counter() - began)
        together.wait()  # A process that ends would take a core from those that still write.
    return times


def _race(writer: Writer, path: Path) -> list[float]:
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(_WRITERS, context) as pool:
        together = manager.Barrier(_WRITERS, timeout=120)
        running = [pool.submit(_write, writer, path, n, together) for n in range(_WRITERS)]
        return [seconds for each in running for seconds in each.result()]
