"""Import, rescan and search beside agentsview and copilot-session-tools, and growth with the input."""

import shutil
import socket
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

from bench import figures
from bench.fixtures import chat_files, programs
from bench.fixtures.programs import Cost

OURS, AGENTSVIEW, TOOLS = "chatledger", "agentsview", "copilot-session-tools"
_DATA = {OURS: "ours", AGENTSVIEW: ".agentsview", TOOLS: ".copilot"}
_WORD = "bootstrap"


def run(rounds: int) -> bool:
    programs.install_peers()
    costs: dict[str, dict[str, list[Cost]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory(dir=programs.PEERS.parent) as folder:
        home, tenth = Path(folder, "whole"), Path(folder, "tenth")
        chats, few = chat_files.stage(home, 250), chat_files.stage(tenth, 25)
        more = _megabytes(chats) / _megabytes(few)
        imports = {OURS: ("import", str(chats)), AGENTSVIEW: ("sync",), TOOLS: ("scan",)}
        time.sleep(2)  # A file that was written just now is always read again.
        for _ in range(rounds):
            print(figures.load(), flush=True)
            for name, command in imports.items():
                shutil.rmtree(home / _DATA[name], ignore_errors=True)
                for work in ("Import", "Rescan"):
                    costs[work][name].append(programs.run(home, name, *command))
                print(f"  {name:22}{costs['Import'][name][-1]}", flush=True)
            shutil.rmtree(tenth / _DATA[OURS], ignore_errors=True)
            costs["Import a tenth"][OURS].append(programs.run(tenth, OURS, "import", few))
            for work, where in (("Export", home), ("Export a tenth", tenth)):
                costs[work][OURS].append(programs.run(where, OURS, "export", "--all"))
        sizes = {name: _megabytes(home / data) for name, data in _DATA.items()}
        with _agentsview_server(home) as url:
            searches = {
                OURS: ["search", _WORD, "--json"],
                AGENTSVIEW: ["session", "search", _WORD, "--json", "--fts", "--server", url],
                TOOLS: ["search", _WORD],
            }
            searches[AGENTSVIEW] += [
                "--include-one-shot",
                "--include-automated",
                "--include-children",
            ]
            for _ in range(5 * rounds):
                for name, arguments in searches.items():
                    costs["Search"][name].append(programs.run(home, name, *arguments))
    typical = {
        work: {name: Cost(*map(median, zip(*runs, strict=True))) for name, runs in each.items()}
        for work, each in costs.items()
    }
    return _judge(typical, sizes, more)


def _judge(cost: dict[str, dict[str, Cost]], sizes: dict[str, float], more: float) -> bool:
    for work, each in cost.items():
        for name, figure in each.items():
            size = f"  database {sizes[name]:.0f} MB" if work == "Import" else ""
            print(f"{work:15}{name:22}{figure}{size}")

    def beside_peers(work: str) -> float:
        return cost[work][OURS].seconds / min(
            cost[work][peer].seconds for peer in (AGENTSVIEW, TOOLS)
        )

    def growth(work: str) -> float:
        return 10 / more * cost[work][OURS].seconds / cost[f"{work} a tenth"][OURS].seconds

    ours, peer = cost["Import"][OURS], cost["Import"][TOOLS]
    memory, processor = (
        ours.megabytes / peer.megabytes,
        ours.processor_seconds / peer.processor_seconds,
    )
    verdicts = [
        figures.within(1, "Import beside the quicker peer (floor)", beside_peers("Import")),
        figures.within(0.5, "Import beside the quicker peer", beside_peers("Import")),
        figures.within(1, f"Processor time beside {TOOLS}", processor),
        figures.within(1, f"Memory beside {TOOLS}", memory),
        figures.within(1, f"Database beside {TOOLS}", sizes[OURS] / sizes[TOOLS]),
        *(
            figures.within(1, f"{w} beside the quicker peer", beside_peers(w))
            for w in ("Rescan", "Search")
        ),
        *(
            figures.within(12, f"{w} of ten times the input", growth(w))
            for w in ("Import", "Export")
        ),
    ]
    return all(verdicts)


def _megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 2**20


@contextmanager
def _agentsview_server(home: Path) -> Iterator[str]:
    """Its search needs one. Starting it is not counted."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--no-browser", "--no-update-check", "--no-sync", "--port", str(port)]
    with subprocess.Popen(
        [programs.program(AGENTSVIEW), "serve", *options],
        env=programs.environment(home),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as server:
        try:
            while server.poll() is None:
                time.sleep(1)
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()
