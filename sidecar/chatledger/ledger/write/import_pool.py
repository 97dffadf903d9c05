"""Reads an import's files side by side, here and in a worker process for each further core.

Results are given in the files' order, so an import stores the same on any machine.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from queue import Queue
from typing import Any

from chatledger.ledger.write import import_worker
from chatledger.ledger.write.import_worker import Job, Result, Rules
from chatledger.model.errors import LedgerError

_SMALLEST_BATCH, _LARGEST_BATCH, _BATCH_FILES = 2 << 20, 12 << 20, 200
_WORTH_A_PROCESS = 16 << 20
_MOST_WORKERS = 8
"""One process stores all, and could not keep up with more."""
_AHEAD = 3
"""How many batches each process may read before they are stored. It bounds the memory."""


def read(jobs: Sequence[Job], rules: Rules, take: Callable[[Result], None]) -> None:
    batches, sizes = deque(_batches(jobs)), [job.size for job in jobs]
    worth = (sum(sizes) - max(sizes, default=0)) // _WORTH_A_PROCESS
    waiting: deque[Result | _Worker] = deque()
    with ExitStack() as stack:
        count = min((os.cpu_count() or 1) - 1, worth, _MOST_WORKERS)
        workers = [stack.enter_context(closing(_Worker(rules))) for _ in range(count)]

        def take_first() -> None:
            result = waiting[0] if isinstance(waiting[0], Result) else waiting[0].receive()
            if result is waiting[0] or not result.is_piece:
                waiting.popleft()
            take(result)

        def line_up(result: Result) -> None:
            waiting.append(result)
            while result.is_piece and waiting:
                take_first()

        while batches or waiting:
            while batches and workers and (idlest := min(workers, key=len)).has_room():
                idlest.give(batches.popleft())
                waiting.append(idlest)
            is_ready = waiting and (isinstance(waiting[0], Result) or waiting[0].has_result())
            if is_ready or not batches or len(waiting) >= _AHEAD * (count + 1):
                take_first()
            else:
                import_worker.read(batches.popleft(), rules, line_up)


def _batches(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    """Large batches save commits, and smaller ones at the end let all processes finish together.

    A long file is alone in its batch.
    """
    batch: list[Job] = []
    left = sum(job.size for job in jobs)
    size, most = 0, min(_BATCH_FILES, 1 + len(jobs) // 20)
    for job in jobs:
        room = min(max(left // 10, _SMALLEST_BATCH), _LARGEST_BATCH)
        if batch and (size + job.size > room or len(batch) >= most):
            yield batch
            batch, size, left = [], 0, left - size
        batch.append(job)
        size += job.size
    if batch:
        yield batch


class _Worker:
    """A process that gets batches on its input, and gives results on its output, as pickles."""

    def __init__(self, rules: Rules) -> None:
        module = [] if getattr(sys, "frozen", False) else ["-P", "-m", "chatledger"]
        self._process: Any = subprocess.Popen(
            [sys.executable, *module, "--import-worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._rules, self._owed = rules, 0
        self._results: Queue[Result | None] = Queue(_AHEAD)
        self._listener = threading.Thread(target=self._listen, name="import worker", daemon=True)
        self._listener.start()

    def _listen(self) -> None:
        try:
            with suppress(EOFError, OSError, pickle.UnpicklingError):
                while True:
                    self._results.put(pickle.load(self._process.stdout))
        finally:
            self._results.put(None)

    def __len__(self) -> int:
        return self._owed

    def has_room(self) -> bool:
        return self._owed < _AHEAD

    def has_result(self) -> bool:
        return not self._results.empty()

    def give(self, batch: list[Job]) -> None:
        self._owed += 1
        with suppress(OSError):  # If it has died, `receive` says so.
            self._process.stdin.write(pickle.dumps((batch, self._rules)))
            self._process.stdin.flush()

    def receive(self) -> Result:
        if (result := self._results.get()) is None:
            raise LedgerError("A process that read the files has died. What it had read is stored.")
        self._owed -= not result.is_piece
        return result

    def close(self) -> None:
        self._process.kill()
        while self._listener.is_alive():
            self._results = Queue()
            self._listener.join(0.01)
        with suppress(OSError), self._process:
            pass
