"""Search over LSP beside a bare FTS5 query, and opening a long chat beside a short one."""

import random
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from statistics import median, quantiles

import apsw

from bench import figures
from bench.fixtures import corpus
from bench.fixtures.corpus import CHINESE, WORDS
from bench.fixtures.sidecar import Sidecar
from chatledger.ledger import LedgerService
from chatledger.model.observation import NewTurn

_TURNS, _QUERIES = 100_000, 60
_LONG = [word for word in WORDS if len(word) > 6]
_KINDS: dict[str, Callable[[random.Random], str]] = {
    "rare": lambda rng: rng.choice(_LONG[-2000:]),
    "common": lambda rng: rng.choice(WORDS[:10]),
    "prefix": lambda rng: rng.choice(_LONG[:500])[: rng.randint(3, 5)],
    "substring": lambda rng: rng.choice(_LONG[:2000])[2 : rng.randint(5, 7)],
    "CJK": lambda rng: rng.choice(CHINESE[:2000]),
    "eight words": lambda rng: " ".join(rng.choices(WORDS, cum_weights=corpus.ZIPF, k=8)),
}
_BARE = """SELECT rowid FROM bare WHERE bare MATCH ?1 AND rowid >= (
             SELECT rowid FROM bare WHERE bare MATCH ?1 ORDER BY rowid DESC LIMIT 1 OFFSET 999)
           ORDER BY rank LIMIT 20"""


def run(rounds: int) -> bool:
    with corpus.ledger_of(_TURNS) as path, closing(apsw.Connection(f"{path}.bare")) as bare:
        with LedgerService(path) as ledger:
            rng = random.Random(2)
            for name, count in (("short", 50), ("long", 5000)):
                for n in range(count):
                    prompt, answer = corpus.text(rng, 20), corpus.text(rng, 150)
                    ledger.append(
                        NewTurn(session_id=name, turn_id=str(n), prompt=prompt, response=answer)
                    )
            ledger.upkeep.run()
        bare.execute(
            """ATTACH ? AS ours; CREATE VIRTUAL TABLE bare USING fts5 (text, content = '');
               INSERT INTO bare (rowid, text) SELECT (id + 1) / 2, group_concat(text, ' ') FROM ours.texts
               GROUP BY 1;
               INSERT INTO bare (bare) VALUES ('optimize'); DETACH ours""",
            (str(path),),
        )
        with Sidecar(path) as sidecar:
            met = [
                figures.ratio_within(
                    5, f"p95 of {kind}", rounds, partial(_search, sidecar, bare, kind, rng)
                )
                for kind in list(_KINDS)[:-1]
            ]
            ranked = partial(_search, sidecar, bare, "eight words", rng)
            met.append(figures.ratio_within(10, "p95 of eight words", rounds, ranked))
            met.append(
                figures.ratio_within(2, "Opening 5,000 turns", rounds, partial(_open, sidecar))
            )
    return all(met)


def _search(sidecar: Sidecar, bare: apsw.Connection, kind: str, rng: random.Random) -> float:
    ours, peer, hits = [], [], 0
    for _ in range(_QUERIES):
        query, began = _KINDS[kind](rng), time.perf_counter()
        hits += len(sidecar.request("chatledger/search", query=query, any=True)["hits"])
        between = time.perf_counter()
        assert len(bare.execute(_BARE, (WORDS[0],)).fetchall()) == 20
        ours.append(between - began)
        peer.append(time.perf_counter() - between)
    figures.show("bare FTS5", peer)
    figures.show(kind, ours)
    print(f"  {hits / _QUERIES:.1f} hits per query")
    return quantiles(ours, n=20)[-1] / quantiles(peer, n=20)[-1]


def _open(sidecar: Sidecar) -> float:
    times: dict[str, list[float]] = {"short": [], "long": []}
    for _ in range(30):
        for name, seconds in times.items():
            began = time.perf_counter()
            assert len(sidecar.request("chatledger/page", id=name)["turns"]) == 50
            seconds.append(time.perf_counter() - began)
    for name, seconds in times.items():
        figures.show(name, seconds)
    return median(times["long"]) / median(times["short"])
