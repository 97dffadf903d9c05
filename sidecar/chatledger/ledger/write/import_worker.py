"""Reads files and applies the privacy rules. For a large import, a second process does it."""

import gc
import os
import pickle
import signal
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple, cast

from chatledger.ledger.write import intake
from chatledger.model.errors import LedgerError
from chatledger.model.observation import Privacy
from chatledger.rules import consent
from chatledger.sources import read_file
from chatledger.sources.result import Reading
from chatledger.store.search import search_index
from chatledger.store.write.append import Ready

_BATCH_BYTES, _BATCH_FILES = 6 << 20, 200
_WORTH_A_PROCESS = 30 << 20
_AHEAD = 8


class Job(NamedTuple):
    found: read_file.Found
    size: int
    resume: object


class Rules(NamedTuple):
    privacy: Privacy
    excluded: Sequence[str] = ()
    growing: bool = False


class ReadBatch(NamedTuple):
    readings: list[Reading]
    """One for each job, in order. That of a file which is no chat is empty."""
    columns: search_index.Columns
    """What the second process had time to cut into tokens."""


def private(reading: Reading, rules: Rules) -> Reading:
    found, reading.chats = reading.chats, []
    for chat in found:
        folders = filter(None, (chat.folder, chat.workspace.value if chat.workspace else None))
        if not consent.any_within(folders, rules.excluded):
            with reading.contained():
                reading.chats.append(intake.private(chat, rules.privacy))
    return reading


def _here(jobs: Sequence[Job], rules: Rules) -> Iterator[ReadBatch]:
    """Progress is told, and a cancel heard, between batches. So there are many, of any number of files."""
    batch: list[Reading] = []
    size, most = 0, min(_BATCH_FILES, 1 + len(jobs) // 20)
    for job in jobs:
        reading = read_file.read(job.found, job.resume, rules.growing) or Reading("")
        batch.append(private(reading, rules))
        if (size := size + job.size) >= _BATCH_BYTES or len(batch) >= most or job is jobs[-1]:
            yield ReadBatch(batch, {})
            batch, size = [], 0


def _send(jobs: Sequence[Job], rules: Rules, pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(100_000)  # Decoded JSON has no cycles to look for.
    with ThreadPoolExecutor(1) as sender, suppress(OSError):  # The import has ended.
        waiting: deque[Future[None]] = deque()
        for batch in _here(jobs, rules):
            while waiting and (waiting[0].done() or len(waiting) >= _AHEAD):
                waiting.popleft().result()
            for found in (c.observations for r in batch.readings for c in r.chats):
                for n, seen in enumerate(cast("list[Ready]", found)):
                    # While the writer is behind, this process takes work off it.
                    if len(waiting) > 1 and not waiting[-2].done():
                        batch.columns[seen.packed.digest] = search_index.columns(seen.content)
                    found[n] = seen.light()  # Pickling records is slow.
            waiting.append(sender.submit(pipe.send_bytes, pickle.dumps(batch)))


def batches(jobs: Sequence[Job], rules: Rules) -> Iterator[ReadBatch]:
    sizes = [job.size for job in jobs]
    if sum(sizes) - max(sizes, default=0) < _WORTH_A_PROCESS or (os.cpu_count() or 1) < 2:
        yield from _here(jobs, rules)
        return
    import multiprocessing  # Slow to load.

    context = multiprocessing.get_context("spawn")
    taken, given = context.Pipe(duplex=False)
    reader = context.Process(target=_send, args=(jobs, rules, given), daemon=True)
    reader.start()
    given.close()
    try:
        left = len(jobs)
        while left:
            try:
                batch = pickle.loads(taken.recv_bytes())
            except (EOFError, OSError):
                raise LedgerError(
                    "The process that read the files has died. What it had read is stored."
                ) from None
            left -= len(batch.readings)
            yield batch
    finally:
        taken.close()
        reader.kill()
        reader.join()
