"""`chatledger usage` beside agentsview's `usage daily`, each with the start of its process."""

import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from bench import figures
from bench.fixtures import corpus, programs

_TURNS, _RUNS = 100_000, 5
_PEER = ("agentsview", "usage", "daily", "--all", "--offline")


def run(rounds: int, logs: Path) -> bool:
    """`logs` is a `.claude` folder. The peer always reports on these logs."""
    programs.install_peers()
    with tempfile.TemporaryDirectory() as folder, corpus.ledger_of(_TURNS) as large:
        real, generated = Path(folder, "real"), Path(folder, "generated")
        shutil.copytree(logs, real / ".claude")
        importing = [programs.program("chatledger"), "import", str(real / ".claude")]
        # A damaged line in a real log makes it exit with 1.
        subprocess.run(importing, env=programs.environment(real), stderr=subprocess.DEVNULL)
        programs.run(real, "agentsview", "sync")
        (generated / "ours").mkdir(parents=True)
        shutil.copy(large, generated / "ours/ledger.db")
        homes = {"Usage of the real logs": real, f"Usage of {_TURNS:,} turns": generated}
        met = [
            figures.ratio_within(1, name, rounds, partial(_over_peer, home, real))
            for name, home in homes.items()
        ]
    return all(met)


def _over_peer(home: Path, peers_home: Path) -> float:
    ours, peer = [], []
    for _ in range(_RUNS):
        ours.append(programs.run(home, "chatledger", "usage").seconds)
        peer.append(programs.run(peers_home, *_PEER).seconds)
    figures.show("chatledger", ours)
    figures.show("agentsview", peer)
    return median(ours) / median(peer)
