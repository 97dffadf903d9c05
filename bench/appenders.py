"""One durable 4 KB turn, through each library. It runs in the peers' environment."""

import asyncio
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import cache
from importlib import import_module
from inspect import isawaitable
from pathlib import Path
from statistics import mean, median

import apsw

from bench import figures
from bench.fixtures import corpus, programs
from chatledger import Ledger

Append = Callable[[str, str, str], Awaitable[object] | object]
"""Takes a session, a prompt and an answer."""
_TURNS, _AT_A_TIME = 1000, 40
_OURS, _BARE = "chatledger", "bare APSW"
_RIVALS = ("openai-agents", "llm", "LlamaIndex")


def run(rounds: int) -> bool:
    programs.install_peers()
    with tempfile.TemporaryDirectory(dir=programs.PEERS.parent) as folder:
        command = [programs.program("python"), "-m", __name__, folder, str(rounds)]
        return not subprocess.call(command, env=programs.environment(Path(folder)))


def _bare(path: Path) -> Append:
    db = apsw.Connection(str(path))
    db.execute(
        """PRAGMA journal_mode = wal; PRAGMA synchronous = full;
           CREATE TABLE turns (id INTEGER PRIMARY KEY, session, key, at, prompt, answer);
           CREATE INDEX by_session ON turns (session, at); CREATE UNIQUE INDEX by_key ON turns (key)"""
    ).fetchall()
    statement = "INSERT INTO turns VALUES (NULL, ?, ?, ?, ?, ?)"
    return lambda session, *texts: db.execute(
        statement, (session, os.urandom(12).hex(), time.time(), *texts)
    )


def _messages(prompt: str, answer: str) -> list[dict[str, str]]:
    return [{"role": "user", "content": prompt}, {"role": "assistant", "content": answer}]


def _agents(path: Path) -> Append:
    session_of = cache(lambda session: import_module("agents").SQLiteSession(session, path))
    return lambda session, *texts: session_of(session).add_items(_messages(*texts))


def _llamaindex(path: Path) -> Append:
    stores = import_module("llama_index.core.storage.chat_store.sql")
    store = stores.SQLAlchemyChatStore("turns", f"sqlite+aiosqlite:///{path}")
    return lambda session, *texts: store.add_messages(
        session, [stores.ChatMessage(**message) for message in _messages(*texts)]
    )


def _langgraph(path: Path) -> Append:
    saver = import_module("langgraph.checkpoint.sqlite").SqliteSaver(sqlite3.connect(path))
    new = import_module("langgraph.checkpoint.base").empty_checkpoint

    def append(session: str, *texts: str) -> object:
        config = {"configurable": {"thread_id": session, "checkpoint_ns": ""}}
        return saver.put(
            config, new() | {"channel_values": {"messages": _messages(*texts)}}, {}, {}
        )

    return append


def _llm(path: Path) -> Append:
    llm, db = import_module("llm"), import_module("sqlite_utils").Database(path)
    import_module("llm.migrations").migrate(db)
    answers: list[str] = []
    model = type(
        "Scripted", (llm.Model,), {"model_id": "m", "execute": lambda *_, **__: [answers.pop()]}
    )()

    def append(session: str, prompt: str, answer: str) -> None:
        answers.append(answer)
        response = model.prompt(prompt)
        response.text()
        response.log_to_db(db)

    return append


async def _round(folder: Path, seed: int) -> dict[str, list[float]]:
    """Each writes a session's turns, and then the next does. All commit with synchronous=FULL."""
    makers: dict[str, Callable[[Path], Append]] = {
        _OURS: lambda path: Ledger(path).append,
        _BARE: _bare,
        **dict(zip(_RIVALS, (_agents, _llm, _llamaindex), strict=True)),
        "LangGraph": _langgraph,
    }
    writers = {name: make(folder / f"{seed} {name}.db") for name, make in makers.items()}
    rng, times = random.Random(seed), {name: list[float]() for name in writers}
    for session in range(_TURNS // _AT_A_TIME):
        texts = [" ".join(rng.choices(corpus.WORDS, k=800))[:4096] for _ in range(_AT_A_TIME)]
        for name, append in writers.items():
            for text in texts:
                began = time.perf_counter()
                if isawaitable(done := append(f"s{session}", text[:400], text[400:])):
                    await done
                times[name].append(time.perf_counter() - began)
    return times


async def _main(folder: Path, rounds: int) -> bool:
    print(figures.load(), flush=True)
    each = [await _round(folder, seed) for seed in range(rounds)]
    times = {name: [seconds for one in each for seconds in one[name]] for name in each[0]}
    for name, seconds in times.items():
        p50, average, high = (1000 * pick(seconds) for pick in (median, mean, figures.p99))
        print(f"  {name:14} p50 {p50:5.2f}  mean {average:5.2f}  p99 {high:6.2f} ms")
    ratio = {name: median(times[_OURS]) / median(seconds) for name, seconds in times.items()}
    floor = figures.within(3, f"Append beside {_BARE} (floor)", ratio[_BARE])
    return all(
        [floor, *(figures.within(1, f"Append beside {name}", ratio[name]) for name in _RIVALS)]
    )


if __name__ == "__main__":
    met = asyncio.run(_main(Path(sys.argv[1]), int(sys.argv[2])))
    sys.stdout.flush()
    os._exit(not met)  # The peers leave threads running.
