"""Runs chatledger and its peers as a user would, each with a home folder of its own."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

PEERS = Path(__file__).parents[1] / "build" / "bench" / "peers"
_PACKAGES = (
    "agentsview==0.46.1",
    "copilot-session-tools[cli]==0.19.1",
    "langgraph-checkpoint-sqlite",
    "llama-index-core",
    "llm",
    "openai-agents",
)
_QUIET = {
    "DO_NOT_TRACK": "1",
    "AGENTSVIEW_TELEMETRY_ENABLED": "0",
    "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
    "AGENTSVIEW_NO_DAEMON": "1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    # Nothing listens there, so no download gets out.
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), "http://127.0.0.1:9"),
}


def install_peers() -> None:
    """Into an environment of their own, with this checkout beside them. They need Python 3.12."""
    if not (PEERS / "installed").exists():
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        uv = cache / "chatledger-build/uv/bin/uv"
        subprocess.run([uv, "venv", "--quiet", "--clear", "--python", ">=3.12", PEERS], check=True)
        install = ["pip", "install", "--quiet", "--compile-bytecode", "--python", str(PEERS)]
        subprocess.run([uv, *install, *_PACKAGES, "--editable", PEERS.parents[2]], check=True)
        (PEERS / "installed").touch()


def environment(home: Path) -> dict[str, str]:
    checked = home / ".copilot-session-tools/.version-cache"
    checked.parent.mkdir(parents=True, exist_ok=True)
    checked.write_text(json.dumps({"latest_version": "0.19.1", "checked_at": time.time()}))
    return _QUIET | {
        "HOME": str(home),
        "PATH": os.defpath,
        "CHATLEDGER_DB": str(home / "ours/ledger.db"),
    }


def program(name: str) -> str:
    """agentsview's own binary is used, without its Python launcher."""
    return str(next(PEERS.glob(f"lib/*/site-packages/{name}/bin/{name}"), PEERS / "bin" / name))


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float
    """The peak of its processes' memory together, sampled."""


def run(home: Path, name: str, *arguments: str | Path) -> Cost:
    env, before, began, peak = environment(home), os.times(), time.perf_counter(), 0
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([program(name), *arguments], env=env, stdout=quiet, stderr=quiet)
    watched = psutil.Process(process.pid)
    with ThreadPoolExecutor(1) as pool:
        ended = pool.submit(lambda: (process.wait(), time.perf_counter()))
        while not wait([ended], 0.1).done:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (watched, *watched.children())))
    if process.returncode:
        sys.exit(f"{name} {arguments[0]} ended with status {process.returncode}")
    return Cost(ended.result()[1] - began, sum(os.times()[2:4]) - sum(before[2:4]), peak / 2**20)
