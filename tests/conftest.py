import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from chatledger.ledger import LedgerService
from chatledger.sources import registry
from tests.wire import Wire

# Containers often set it, and each process of a test would then compile all that it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Each test has a home folder of its own, but installs with the user's caches and npm's settings.
os.environ["XDG_CACHE_HOME"] = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
os.environ.setdefault("NPM_CONFIG_USERCONFIG", str(Path.home() / ".npmrc"))

_EDITORS = ("APPDATA", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "VSCODE_APPDATA", "VSCODE_PORTABLE")
"""The variables through which editors' folders are found."""


@pytest.fixture(autouse=True)
def db(tmp_path, monkeypatch):
    """No test can reach the user's own ledger or agents' logs."""
    path = tmp_path / "ledger" / "ledger.db"
    monkeypatch.setenv("CHATLEDGER_DB", str(path))
    monkeypatch.delenv("MCP_SQLITE_PATH", raising=False)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "HOME"))
    for variable in (*_EDITORS, *(v for _, home in registry.agents() for v in home.variables)):
        monkeypatch.delenv(variable, raising=False)
    for variable in ("COPILOT_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    return path


@pytest.fixture
def ledger(db):
    with LedgerService(db) as opened:
        yield opened


@pytest.fixture
def cli():
    """Runs the real command, with no terminal. `status` is the exit status to expect."""

    def run(*arguments, status=0, input="", **env):
        done = subprocess.run(
            [sys.executable, "-m", "chatledger", *map(str, arguments)],
            capture_output=True,
            encoding="utf-8",
            input=input,
            env=os.environ | env,
        )
        assert "Traceback" not in done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def start_sidecar():
    started = []

    def start(**facts):
        started.append(Wire())
        if facts:
            started[-1].call("configure", **{"enabled": True, "workspaceTrusted": True} | facts)
        return started[-1]

    yield start
    for sidecar in started:
        sidecar.kill()


@pytest.fixture
def sidecar(start_sidecar):
    return start_sidecar(enabled=True)
