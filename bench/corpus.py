"""Seeded chats of varied text, and a large ledger made of them."""

import json
import os
import random
import shutil
import tempfile
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from string import ascii_lowercase

from chatledger.ledger import LedgerService
from chatledger.model.observation import NewTurn

_ROOT = Path(__file__).parents[1]
_MASTERS = _ROOT / "build" / "bench"
_START = 1_700_000_000_000
_spelling = random.Random(0)
WORDS = [
    "".join(_spelling.choices(ascii_lowercase, k=_spelling.randint(2, 10))) for _ in range(20_000)
]
"""The most common first."""
CHINESE = ["".join(chr(0x4E00 + _spelling.randrange(3000)) for _ in "ab") for _ in WORDS]
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def text(rng: random.Random, median_words: int) -> str:
    """Words of Zipf frequency, with code among them. One text in twenty is Chinese."""
    count = 1 + int(median_words * min(50, rng.lognormvariate(0, 1)))
    if rng.random() < 0.05:
        return "".join(rng.choices(CHINESE, cum_weights=_ZIPF, k=count))
    words = rng.choices(WORDS, cum_weights=_ZIPF, k=count)
    for at in range(1, count, 50):
        first, second = words[at - 1 : at + 1]
        words[at] = rng.choice((f"{first}{second.title()}()", f"{first}_{second}", f"{second}.py"))
    return " ".join(words)


def new_turns(name: str, count: int) -> list[NewTurn]:
    rng = random.Random(name)
    return [
        NewTurn(
            session_id=f"{name} {n // 40}",
            turn_id=str(n),
            prompt=text(rng, 20),
            response=text(rng, 150),
        )
        for n in range(count)
    ]


def requests(rng: random.Random, numbers: range) -> list[dict[str, object]]:
    return [
        {
            "requestId": f"request_{uuid.UUID(int=rng.getrandbits(128))}",
            "timestamp": _START + number * 60_000,
            "message": {"text": text(rng, 20)},
            "response": [{"value": text(rng, 150)}],
            "modelState": {"value": 1},
        }
        for number in numbers
    ]


def _session(rng: random.Random, numbers: range) -> dict[str, object]:
    return {"version": 3, "sessionId": f"chat {numbers.start}", "requests": requests(rng, numbers)}


def _build(path: Path, turns: int) -> None:
    """Imports chats of 1 to 2,000 turns, most of them short."""
    rng, done = random.Random(1), 0
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        chat, unfinished = Path(folder, "chat.json"), Path(folder, "ledger.db")
        with LedgerService(unfinished) as ledger:
            while done < turns:
                length = min(1 + int(rng.lognormvariate(3, 1.3)), 2000, turns - done)
                chat.write_text(json.dumps(_session(rng, range(done, done + length))))
                done += length
                ledger.import_files([chat])
            assert ledger.totals().turns == turns
        unfinished.rename(path)


@contextmanager
def ledger_of(turns: int) -> Iterator[Path]:
    """A throw-away copy of a ledger that is built once for each schema and corpus."""
    schema = zlib.crc32((_ROOT / "schemas/ledger.sql").read_bytes() + Path(__file__).read_bytes())
    master = _MASTERS / f"{turns}-{schema:08x}.db"
    if not master.exists():
        print(f"Building a ledger of {turns:,} turns, once", flush=True)
        _build(master, turns)
    with tempfile.TemporaryDirectory(dir=_MASTERS) as folder:
        path = Path(shutil.copy(master, folder))
        with path.open("r+b") as file:
            os.fsync(file.fileno())  # Or the first commits would wait for the copy.
        yield path
