"""`chatledger blame` of a file of 1,000 lines beside `chatledger search`, each from its start."""

import os
import random
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

from bench import figures
from bench.fixtures import corpus
from chatledger.ledger import LedgerService
from chatledger.model.content import FileChange, ToolCall
from chatledger.model.observation import NewTurn

_TURNS, _EDITING_TURNS, _RUNS = 100_000, 5000, 9
_EDITS_OF_THE_FILE, _LINES_PER_EDIT, _COMMITS = 50, 20, 25


def run(rounds: int) -> bool:
    with corpus.ledger_of(_TURNS) as path:
        return measure(path, rounds)


def measure(path: Path, rounds: int) -> bool:
    file = path.with_name("project") / "module0.py"
    _commit(file, _add_edits(path, file.parent))
    return figures.ratio_within(2, "Blame of 1,000 lines", rounds, partial(_ratio, path, file))


def _add_edits(path: Path, folder: Path) -> list[str]:
    """Adds turns that edit ten files, with one common line in every edit. Returns the first's lines."""
    rng, kept = random.Random(3), []
    with LedgerService(path) as ledger:
        for n in range(_EDITING_TURNS):
            lines = [" ".join(rng.choices(corpus.WORDS, k=6)) for _ in range(_LINES_PER_EDIT - 1)]
            lines.append("except ValueError:")
            if n % (_EDITING_TURNS // _EDITS_OF_THE_FILE) == 0:
                kept += lines
            diff = "\n".join(f"+{line}" for line in lines)
            change = FileChange(file=str(folder / f"module{n % 10}.py"), diff=diff)
            runs = [ToolCall(name="bash", action="run", subject=f"make {n}-{m}") for m in range(9)]
            calls = (*runs, ToolCall(name="edit", action="edit", changes=(change,)))
            session, prompt = f"edits {n // 20}", corpus.text(rng, 20)
            ledger.append(
                NewTurn(session_id=session, turn_id=str(n), prompt=prompt, tool_calls=calls)
            )
        ledger.upkeep.run()
    return kept


def _commit(file: Path, lines: list[str]) -> None:
    file.parent.mkdir()
    git = ["git", "-C", str(file.parent), "-c", "user.name=Bench", "-c", "user.email=b@invalid"]
    subprocess.run([*git, "init", "--quiet"], check=True)
    for n in range(1, _COMMITS + 1):
        file.write_text("\n".join(lines[: len(lines) * n // _COMMITS]) + "\n")
        subprocess.run([*git, "add", file.name], check=True)
        subprocess.run([*git, "commit", "--quiet", "--message=More"], check=True)


def _ratio(path: Path, file: Path) -> float:
    times: dict[str, list[float]] = {"search": [], "blame": []}
    env = os.environ | {"CHATLEDGER_DB": str(path)}
    for n in range(_RUNS):
        for name, argument in (("search", corpus.WORDS[500 + n]), ("blame", str(file))):
            began = time.perf_counter()
            command = [sys.executable, "-m", "chatledger", name, argument]
            said = subprocess.check_output(command, env=env, encoding="utf-8")
            times[name].append(time.perf_counter() - began)
        assert "1,000 of 1,000 lines matched" in said
    for name, seconds in times.items():
        figures.show(name, seconds)
    return median(times["blame"]) / median(times["search"])
