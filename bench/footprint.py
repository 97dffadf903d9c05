"""The sidecar's start and rest, and the cost of one new turn at the end of a long log."""

import json
import random
import sys
import tempfile
import time
from operator import truediv
from pathlib import Path
from statistics import median

import psutil

from bench import figures
from bench.fixtures import corpus
from bench.fixtures.sidecar import COMMAND, Sidecar
from chatledger.capture.watch_command import Follower
from chatledger.ledger import LedgerService
from chatledger.model.consent import Privacy

_EMPTY = "from pygls.lsp.server import LanguageServer; LanguageServer('empty', '1').start_io()"
_REST_SECONDS = 50
"""Less than the minute after which an open consent period touches its file."""


def run(rounds: int) -> bool:
    print(figures.load(), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        return all(
            [
                _start(Path(folder), 15 * rounds),
                _rest(Path(folder)),
                _tail(Path(folder), 15 * rounds),
            ]
        )


def _start(folder: Path, count: int) -> bool:
    commands = {"ours": COMMAND, "pygls": (sys.executable, "-c", _EMPTY)}
    times = {name: list[float]() for name in commands}
    for _ in range(count):
        for name, command in commands.items():
            began = time.perf_counter()
            with Sidecar(folder / "start.db", command):
                times[name].append(time.perf_counter() - began)
    for name, seconds in times.items():
        figures.show(name, seconds)
    # A shared core changes speed from second to second, so each start is held against the next.
    ratios = map(truediv, times["ours"], times["pygls"])
    return figures.within(1.15, "Start beside an empty pygls server", median(ratios))


def _rest(folder: Path) -> bool:
    with Sidecar(folder / "rest.db") as sidecar:
        where = {"chatFolder": str(folder / "chats"), "workspaceFolders": [str(folder)]}
        sidecar.request("chatledger/configure", enabled=True, workspaceTrusted=True, **where)
        sidecar.request("chatledger/appendTurn", sessionId="s", turnId="t", prompt="Hi")
        time.sleep(8)  # The upkeep that follows a write.
        process = psutil.Process(sidecar.process.pid)
        busy, written = sum(process.cpu_times()[:2]), process.io_counters().write_bytes
        time.sleep(_REST_SECONDS)
        share = (sum(process.cpu_times()[:2]) - busy) / _REST_SECONDS
        verdicts = [
            figures.within(70, "At rest, memory in MB", process.memory_info().rss / 1e6),
            figures.within(0.5, "At rest, % of a core", 100 * share),
            figures.within(
                0, "At rest, bytes written", process.io_counters().write_bytes - written
            ),
        ]
    return all(verdicts)


def _tail(folder: Path, count: int) -> bool:
    rng = random.Random(4)

    def line(number: int, filler: str = "") -> str:
        (request,) = corpus.requests(rng, range(number, number + 1))
        return (
            json.dumps({"kind": 2, "k": ["requests"], "v": [request | {"ignored": filler}]}) + "\n"
        )

    logs, times = {size: folder / f"{size}.jsonl" for size in (1, 100)}, {1: list[float](), 100: []}
    for size, log in logs.items():
        with log.open("w") as file:
            print(json.dumps({"kind": 0, "v": {"sessionId": log.stem, "requests": []}}), file=file)
            file.writelines(line(n, "x" * 38_000) for n in range(25 * size))
    with LedgerService(folder / "tail.db") as ledger:
        followers = {size: Follower(ledger, Privacy(), ()) for size in logs}
        for n in range(count + 1):
            for size, log in logs.items():
                with log.open("a") as file:
                    file.write(line(10_000 + n))
                began = time.perf_counter()
                report = followers[size].step([log])
                if n:
                    times[size].append(time.perf_counter() - began)
                    assert report.new_turns == 1
    for size, seconds in times.items():
        figures.show(f"{size} MB", seconds)
    return figures.within(
        2, "A new turn in 100 MB beside 1 MB", median(times[100]) / median(times[1])
    )
