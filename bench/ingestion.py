"""LlamaIndex ingestion of 200 documents: first, unchanged, and with one changed."""

import multiprocessing
import random
import tempfile
import time
from pathlib import Path

from llama_index.core import Document
from llama_index.core.node_parser import SentenceSplitter

from bench import figures
from bench.fixtures import corpus, embedding
from chatledger.llamaindex import ingest


def run(rounds: int) -> bool:
    changed = []

    def unchanged() -> float:
        with tempfile.TemporaryDirectory() as folder:
            first, same, other = (_in_new_process(Path(folder, "app.db"), n) for n in (0, 0, 1))
        changed.append(100 * other / first)
        return 100 * same / first

    met = figures.ratio_within(10, "Unchanged, in % of the first run", rounds, unchanged)
    return (
        figures.ratio_within(20, "One changed, in % of the first run", rounds, changed.pop) and met
    )


def _in_new_process(path: Path, edits: int) -> float:
    began = time.perf_counter()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        seconds, nodes = pool.apply(_ingest, (path, edits))
    print(
        f"  {nodes:5} nodes in {seconds:6.2f} s, {time.perf_counter() - began:.1f} s with the imports"
    )
    return seconds


def _ingest(path: Path, edits: int) -> tuple[float, int]:
    rng = random.Random(3)
    texts = [". ".join(corpus.text(rng, 8) for _ in range(25)) for _ in range(200)]
    documents = [
        Document(id_=str(n), text=text + " edited" * (n < edits)) for n, text in enumerate(texts)
    ]
    splitter = SentenceSplitter(chunk_size=256, chunk_overlap=20)
    began = time.perf_counter()
    nodes = ingest(path, documents, [splitter, embedding.MiniLM()])
    return time.perf_counter() - began, len(nodes)
