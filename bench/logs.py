"""The import of real agents' logs beside agentsview, and the memory that one very long log takes."""

import json
import random
import shutil
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any
from uuid import UUID

from bench import figures
from bench.fixtures import corpus, programs
from chatledger import Ledger

_LONG_BYTES = 300_000_000
Words = Callable[[int], str]


def run(rounds: int, logs: Path) -> bool:
    """`logs` is a `.claude` folder."""
    programs.install_peers()
    with tempfile.TemporaryDirectory(dir=programs.PEERS.parent) as folder:
        home = Path(folder)
        shutil.copytree(logs, home / ".claude")
        name = "Import of the real logs beside agentsview"
        met = [figures.ratio_within(0.25, name, rounds, partial(_over_peer, home))]
        for name, records in (("Claude Code", _claude_code), ("VS Code", _vscode)):
            log = _write_long(home / "long.jsonl", records)
            peak = max(_imported(home, log).megabytes for _ in range(rounds))
            met.append(figures.within(150, f"MB of memory for a 300 MB log of {name}", peak))
    return all(met)


def _imported(home: Path, path: Path) -> programs.Cost:
    shutil.rmtree(home / "ours", ignore_errors=True)
    # A damaged line in a real log makes it exit with 1.
    cost = programs.run(home, "chatledger", "import", path, worst_status=1)
    with Ledger(home / "ours/ledger.db") as ledger:
        turns = sum(each.turns for each in ledger.conversations())
    if not turns:
        raise SystemExit("The import stored nothing")
    print(f"  chatledger {cost}  {turns:,} turns", flush=True)
    return cost


def _over_peer(home: Path) -> float:
    shutil.rmtree(home / ".agentsview", ignore_errors=True)
    print(f"  agentsview {(peer := programs.run(home, 'agentsview', 'sync'))}")
    return _imported(home, home / ".claude").seconds / peer.seconds


def _write_long(path: Path, records: Callable[[Words], Iterator[Any]]) -> Path:
    rng = random.Random(1)
    with path.open("w", encoding="utf-8") as file:
        for record in records(lambda k: " ".join(rng.choices(corpus.WORDS, k=k))):
            if file.write(json.dumps(record) + "\n") and file.tell() > _LONG_BYTES:
                break
    return path


def _claude_code(words: Words) -> Iterator[Any]:
    """Each turn has a prompt, three files read and an answer, and takes about 15 KB."""
    ids = count(1)

    def record(role: str, content: Any) -> Any:
        n = next(ids)
        used = {"input_tokens": 900, "output_tokens": 90} if role == "assistant" else None
        return {
            "parentUuid": str(UUID(int=n - 1)) if n > 1 else None,
            "uuid": str(UUID(int=n)),
            "sessionId": str(UUID(int=0)),
            "cwd": "/project",
            "type": role,
            "timestamp": datetime.fromtimestamp(1_700_000_000 + n, UTC).isoformat(),
            "message": {"id": f"m{n}", "model": "m", "content": content, "usage": used},
        }

    for turn in count():
        yield record("user", words(50))
        for call in (f"call-{turn}-{n}" for n in range(3)):
            use = {"type": "tool_use", "id": call, "name": "Read", "input": {"file_path": "/a.py"}}
            yield record("assistant", [use])
            yield record(
                "user", [{"type": "tool_result", "tool_use_id": call, "content": words(450)}]
            )
        yield record("assistant", [{"type": "text", "text": words(400)}])


def _vscode(words: Words) -> Iterator[Any]:
    """Each turn has a prompt and a long answer, all of which is stored, and takes about 15 KB."""
    yield {"kind": 0, "v": {"version": 3, "sessionId": str(UUID(int=0)), "requests": []}}
    for n in count():
        asked = {"requestId": f"request_{UUID(int=n)}", "timestamp": 1_700_000_000_000 + 1000 * n}
        yield {"kind": 2, "k": ["requests"], "v": [asked | {"message": {"text": words(50)}}]}
        yield {"kind": 2, "k": ["requests", n, "response"], "v": [{"value": words(2000)}]}
        yield {"kind": 1, "k": ["requests", n, "modelState"], "v": {"value": 1}}
