"""Whether the cost of views, writes, exports and prunes stays in step with their input.

Figures are processor time, except for a prune, whose user also waits for its rests and commits.
"""

import json
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from bench import figures
from bench.fixtures import corpus
from chatledger.ledger import LedgerService
from chatledger.model.observation import NewTurn
from chatledger.model.reports import Purge
from chatledger.model.upkeep import LimitChange

_VIEWS = (
    "conversations turns sections tool_calls tool_results file_changes usage responses attachments"
)
_QUERIES = [
    *_VIEWS.split(),
    "tool_calls JOIN tool_results USING (turn_id, position)",
    "tool_calls JOIN tool_results USING (turn_id, call_id)",
]
_ID = re.compile(rb"[0-9a-f]{8}(?=-[0-9a-f]{4}-)|(?<=msg_)\w{8}|(?<=toolu_)\w{8}")


def run(rounds: int, logs: Path) -> bool:
    met = _views(rounds, logs)
    pairs: dict[str, Callable[[bool], float]] = {
        "Appends after a missing parent": _appends_after_a_gap,
        "Appends that repeat a changed title": _appends_with_a_title,
        "An import after ten purges by text": _import_after_purges,
        "Markdown of a coloured terminal log": _markdown_of_a_log,
    }
    for name, case in pairs.items():
        met &= figures.ratio_within(2, name, rounds, partial(_over_plain, case))
    with tempfile.TemporaryDirectory() as folder:
        hashes = _write_chats(Path(folder), 2000, _hex_words)
        for name, files, limit in (("hex words", hashes, 16), ("the real logs", logs, None)):
            measure = partial(_prune_over_import, files, limit)
            met &= figures.ratio_within(2, f"A prune of {name}, over their import", rounds, measure)
    return met & _huge_line(1100, 512) & _huge_line(322, 300)


@contextmanager
def _ledger() -> Iterator[LedgerService]:
    with tempfile.TemporaryDirectory() as folder, LedgerService(Path(folder, "l.db")) as ledger:
        yield ledger


def _cpu(work: Callable[[], object]) -> float:
    """The processor time of this process and of the children that it waited for."""

    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    began = used()
    work()
    return used() - began


def _over_plain(case: Callable[[bool], float]) -> float:
    plain, hard = case(False), case(True)
    print(f"  {hard:.3f} s, plain {plain:.3f} s")
    return hard / plain


def _views(rounds: int, logs: Path) -> bool:
    """The large ledger has ten copies of the logs, each with its own ids."""

    def count(ledger: LedgerService, query: str) -> float:
        command = ["sqlite3", str(ledger.path), f"SELECT count(*) FROM {query}"]
        return _cpu(lambda: subprocess.run(command, check=True, capture_output=True))

    met = True
    with _ledger() as small, _ledger() as large:
        small.import_files([logs])
        for number in range(10):
            with tempfile.TemporaryDirectory() as folder:
                _copy_with_new_ids(logs, Path(folder), number)
                large.import_files([Path(folder)])
        sizes = f"{small.totals().turns:,} and {large.totals().turns:,} turns"
        print(f"Views of {sizes}. {figures.load()}")
        for query in _QUERIES:
            times = [(count(small, query), count(large, query)) for _ in range(3 * rounds)]
            met &= figures.within(1, f"{query}, seconds", median(one for one, _ in times))
            met &= figures.within(12, "  ten times the turns", median(b / a for a, b in times))
    return met


def _copy_with_new_ids(logs: Path, folder: Path, number: int) -> None:
    def renamed(found: re.Match[bytes]) -> bytes:
        return b"%08x" % zlib.crc32(found[0], number)

    for log in logs.rglob("*.jsonl"):
        copy = folder / _ID.sub(renamed, bytes(log.relative_to(logs))).decode()
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(_ID.sub(renamed, log.read_bytes()))


def _appends(first: NewTurn, count: int, title: str | None = None) -> float:
    rest = [
        NewTurn(session_id="s", turn_id=str(n), prompt=str(n), title=title) for n in range(count)
    ]
    with _ledger() as ledger:
        ledger.append(first)
        return _cpu(lambda: list(map(ledger.append, rest)))


def _appends_after_a_gap(hard: bool) -> float:
    parent = "missing" if hard else None
    return _appends(NewTurn(session_id="s", turn_id="t", prompt="p", parent_turn_id=parent), 800)


def _appends_with_a_title(hard: bool) -> float:
    first = NewTurn(session_id="s", turn_id="t", prompt="p", title="Old" if hard else "New")
    return _appends(first, 1000, "New")


def _write_chats(folder: Path, turns: int, answer: Callable[[random.Random], str]) -> Path:
    """VS Code chat files of 20 turns each, asked long ago."""
    rng = random.Random(0)
    for start in range(0, turns, 20):
        requests = [
            {
                "requestId": f"request_{uuid.UUID(int=rng.getrandbits(128), version=4)}",
                "timestamp": 1_700_000_000_000 + 1000 * number,
                "message": {"text": f"Question {number}"},
                "response": [{"value": answer(rng)}],
            }
            for number in range(start, start + 20)
        ]
        chat = {"version": 3, "sessionId": f"chat-{start}", "requests": requests}
        (folder / f"{start}.json").write_text(json.dumps(chat))
    return folder


def _hex_words(rng: random.Random) -> str:
    return rng.randbytes(1200 * 6).hex(" ", 6)


def _import_after_purges(hard: bool) -> float:
    """About 8 MB of text. Each purged text has its own length, so each needs its own search."""
    with _ledger() as ledger, tempfile.TemporaryDirectory() as folder:
        chats = _write_chats(Path(folder), 1000, lambda rng: corpus.text(rng, 6000)[:8000])
        for number in range(10 if hard else 0):
            ledger.purge(Purge(text=random.Random(number).randbytes(8 + number).hex()))
        return _cpu(lambda: ledger.import_files([chats]))


def _markdown_of_a_log(hard: bool) -> float:
    """Through the command, as a user meets it."""
    line = "\x1b[32mPASS\x1b[0m tests/test_upload.py \x1b[2m(12 ms)\x1b[0m\n"
    text = (line if hard else re.sub(r"\x1b\[", "  ", line)) * (100_000 // len(line))
    with _ledger() as ledger:
        ledger.append(NewTurn(session_id="s", turn_id="t", prompt=text, response=text))
        return _cpu(
            lambda: _command(ledger, "export", "s", "--format", "markdown").check_returncode()
        )


def _command(
    ledger: LedgerService, *arguments: str, first: Callable[[], object] | None = None
) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "chatledger", *arguments]
    env = {"CHATLEDGER_DB": str(ledger.path)}
    return subprocess.run(command, env=env, preexec_fn=first, capture_output=True, text=True)


def _prune_over_import(files: Path, limit: int | None) -> float:
    """Elapsed time. Without a limit in MB, half of the ledger goes."""

    def timed(work: Callable[[], object]) -> tuple[float, float]:
        began = time.perf_counter()
        return _cpu(work), time.perf_counter() - began

    with _ledger() as ledger:
        import_cpu, importing = timed(lambda: ledger.import_files([files]))
        before = ledger.totals()
        limit = limit or max(1, ledger.path.stat().st_size >> 21)
        ledger.upkeep.set_limits(LimitChange(max_size_mb=limit, approved=True))
        prune_cpu, pruning = timed(ledger.upkeep.prune)
        pruned = before.turns - ledger.totals().turns
    print(
        f"  {pruned} of {before.turns} turns, to {limit} MB: {pruning:.1f} s, import {importing:.1f} s;"
        f" processor {prune_cpu:.1f} s, import {import_cpu:.1f} s"
    )
    return pruning / importing


def _huge_line(megabytes: int, cap_megabytes: int) -> bool:
    """Imports a log with one whole turn and then a huge line, under a cap on the process's memory."""
    message = {"role": "user", "content": "Hi"}
    prompt = {"type": "user", "sessionId": "s", "uuid": "u", "parentUuid": None, "message": message}
    cap = partial(resource.setrlimit, resource.RLIMIT_AS, (cap_megabytes << 20,) * 2)
    with _ledger() as ledger, tempfile.NamedTemporaryFile(suffix=".jsonl") as log:
        log.write(json.dumps(prompt).encode() + b'\n{"text": "')
        log.writelines([b"x" * 2**20] * megabytes + [b'"}\n'])
        log.flush()
        said = []
        seconds = _cpu(lambda: said.append(_command(ledger, "import", log.name, first=cap).stderr))
        kept = ledger.totals().turns
    print(f"A line of {megabytes} MB under a cap of {cap_megabytes} MB kept {kept} of 1 turn")
    print(f"  {said[0].strip()}")
    names_a_limit = bool(re.search("limit of|more memory than", said[0]))
    return figures.within(5, "  its refusal, seconds", seconds) and kept == 1 and names_a_limit
