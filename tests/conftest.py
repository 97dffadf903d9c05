import os
import subprocess
import sys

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


@pytest.fixture(autouse=True)
def db(tmp_path, monkeypatch):
    """No test can reach the user's own ledger or agents' logs."""
    path = tmp_path / "ledger" / "ledger.db"
    monkeypatch.setenv("CHATLEDGER_DB", str(path))
    monkeypatch.delenv("MCP_SQLITE_PATH", raising=False)
    for _, home in registry.agents():
        monkeypatch.setenv(home.variable, str(tmp_path / home.variable))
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
