"""Reads files and applies the privacy rules. For a large import, a second process does it."""

import gc
import os
import pickle
import signal
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from chatledger.ledger.write import intake
from chatledger.model.consent import Privacy
from chatledger.model.errors import LedgerError
from chatledger.model.observation import Chat
from chatledger.rules import consent
from chatledger.rules.privacy import policy
from chatledger.rules.programs import verbatim
from chatledger.sources import read_file
from chatledger.sources.result import Reading
from chatledger.store.write import parts

_BATCH_BYTES, _BATCH_FILES = 6 << 20, 200
_WORTH_A_PROCESS = 30 << 20
_MAX_UNSENT_BATCHES = 8


class Job(NamedTuple):
    found: read_file.Found
    size: int


class Rules(NamedTuple):
    privacy: Privacy
    excluded: Sequence[str] = ()


class PackedFile(NamedTuple):
    reading: Reading
    """What is left of the reading once its chats are packed: its counts and problems."""
    chats: list[parts.PackedChat]


ReadBatch = list[PackedFile]
"""One entry for each job, in order. A file that holds no chat has an empty one."""


def pack(reading: Reading, rules: Rules) -> PackedFile:
    chats, reading.chats, packed = reading.chats, [], []
    for chat in chats:
        if not consent.excludes(rules.excluded, chat):
            with reading.contained():
                packed.append(intake.pack(chat, rules.privacy))
                if reading.is_export and not rules.privacy.store_attachments:
                    reading.withheld_turns += _withheld_turns(chat, rules.privacy)
    reading.is_chat &= bool(packed)
    return PackedFile(reading, packed)


def _withheld_turns(chat: Chat, privacy: Privacy) -> int:
    """The owner of an export chose to store what it holds, and should hear what is left out."""
    privacy = verbatim.privacy_for(chat.session.source, privacy)
    whole = replace(privacy, store_attachments=True)
    contents = (seen.content for seen in chat.observations)
    return sum(policy.apply(each, privacy) != policy.apply(each, whole) for each in contents)


def _read_batches(jobs: Sequence[Job], rules: Rules) -> Iterator[ReadBatch]:
    """Progress and cancellation are checked between batches, so batches are kept small."""
    batch: list[PackedFile] = []
    size, most = 0, min(_BATCH_FILES, 1 + len(jobs) // 20)
    for job in jobs:
        batch.append(pack(read_file.read(job.found, in_parts=True) or Reading(""), rules))
        if (size := size + job.size) >= _BATCH_BYTES or len(batch) >= most or job is jobs[-1]:
            yield batch
            batch, size = [], 0


def _run_worker(jobs: Sequence[Job], rules: Rules, pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(100_000)  # Decoded JSON has no cycles to look for.
    with ThreadPoolExecutor(1) as sender, suppress(OSError):  # The importer has closed the pipe.
        waiting: deque[Future[None]] = deque()
        for batch in _read_batches(jobs, rules):
            while waiting and (waiting[0].done() or len(waiting) >= _MAX_UNSENT_BATCHES):
                waiting.popleft().result()
            waiting.append(sender.submit(pipe.send_bytes, pickle.dumps(batch)))


def batches(jobs: Sequence[Job], rules: Rules) -> Iterator[ReadBatch]:
    sizes = [job.size for job in jobs]
    if sum(sizes) - max(sizes, default=0) < _WORTH_A_PROCESS or (os.cpu_count() or 1) < 2:
        yield from _read_batches(jobs, rules)
        return
    import multiprocessing  # Slow to load.

    context = multiprocessing.get_context("spawn")
    receiving, sending = context.Pipe(duplex=False)
    reader = context.Process(target=_run_worker, args=(jobs, rules, sending), daemon=True)
    reader.start()
    sending.close()
    try:
        left = len(jobs)
        while left:
            try:
                batch = pickle.loads(receiving.recv_bytes())
            except (EOFError, OSError):
                raise LedgerError(
                    "The process that read the files has died. What it had read is stored."
                ) from None
            left -= len(batch)
            yield batch
    finally:
        receiving.close()
        reader.kill()
        reader.join()
