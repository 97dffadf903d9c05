"""What it costs a real sidecar to follow an agent's log: on a full machine, and in a long turn."""

import json
import random
import sqlite3
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from statistics import quantiles

import psutil

from bench import figures
from bench.fixtures.sidecar import Sidecar
from chatledger.ledger import LedgerService
from chatledger.model.consent import Period, Privacy
from chatledger.model.record import now

_PERIODS, _OTHER_LOGS = 1_000, 10_000
_REST_SECONDS = 30
_WORKSPACE = "/projects/shop"


def _event(kind: str, **data: object) -> str:
    stamp = datetime.now(UTC).isoformat(timespec="milliseconds")
    return (
        json.dumps({"type": kind, "id": str(uuid.uuid4()), "timestamp": stamp, "data": data}) + "\n"
    )


def _new_log(home: Path, folder: str) -> Path:
    session = str(uuid.uuid4())
    log = home / "session-state" / session / "events.jsonl"
    log.parent.mkdir(parents=True)
    log.write_text(_event("session.start", sessionId=session, context={"cwd": folder}) + _turn())
    return log


def _turn() -> str:
    return _event("user.message", content=f"Mend {uuid.uuid4()}") + _event(
        "assistant.message", content="Done. " * 100
    )


def _call() -> str:
    call_id, arguments = str(uuid.uuid4()), {"command": f"pytest -q tests/{uuid.uuid4()}.py"}
    started = _event(
        "tool.execution_start", toolCallId=call_id, toolName="bash", arguments=arguments
    )
    return started + _event(
        "tool.execution_complete", toolCallId=call_id, result={"content": "ok\n" * 300}
    )


class _Window:
    """A sidecar that follows one log, and what each write to that log has cost it."""

    def __init__(self, sidecar: Sidecar, ledger: sqlite3.Connection, home: Path) -> None:
        self._process, self._ledger = psutil.Process(sidecar.process.pid), ledger
        self._sidecar, self.home = sidecar, home
        self.log = _new_log(home, _WORKSPACE)
        self.delays: list[float] = []
        self.processor_time = 0.0
        self._await(0)

    def busy(self) -> float:
        """Seconds of processor time, to the nanosecond, which `cpu_times` is not."""
        tasks = Path(f"/proc/{self._process.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9

    def _newest(self) -> int:
        return int(self._ledger.execute("SELECT max(id) FROM observations").fetchone()[0] or 0)

    def _await(self, newer_than: int) -> None:
        while self._newest() <= newer_than:
            time.sleep(0.005)

    def write(self, lines: str | None) -> None:
        """None begins a new chat. Processor time runs until the sidecar has published its status."""
        time.sleep(random.uniform(0, 0.5))
        newest, busy, began = self._newest(), self.busy(), time.perf_counter()
        if lines is None:
            self.log = _new_log(self.home, _WORKSPACE)
        else:
            with self.log.open("a") as file:
                file.write(lines)
        self._await(newest)
        self.delays.append(time.perf_counter() - began)
        time.sleep(0.1)
        self.processor_time += self.busy() - busy
        self._sidecar.request("chatledger/workspaces")  # It empties the pipe of notifications.


@contextmanager
def _window(periods: int = 0, other_logs: int = 0) -> Iterator[_Window]:
    with tempfile.TemporaryDirectory() as scratch:
        path, home = Path(scratch, "ledger.db"), Path(scratch, "copilot")
        chats = str(Path(scratch, "User", "workspaceStorage", "1", "chatSessions"))
        with LedgerService(path) as ledger:
            for number in range(periods):
                at = now() - (periods - number) * 3_600_000
                period = Period(
                    chat_folder=chats,
                    workspace=_WORKSPACE,
                    trust="trusted",
                    privacy=Privacy(),
                    agent_folders=(_WORKSPACE,),
                    opened_at=at,
                )
                ledger.consent.close(ledger.consent.open(period), at + 1_800_000)
        for number in range(other_logs):
            _new_log(home, f"/projects/other-{number % 100}")
        with (
            Sidecar(path, HOME=scratch, COPILOT_HOME=str(home)) as sidecar,
            closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as reader,
        ):
            where = {"chatFolder": chats, "workspace": _WORKSPACE, "workspaceFolders": [_WORKSPACE]}
            sidecar.request("chatledger/configure", enabled=True, workspaceTrusted=True, **where)
            yield _Window(sidecar, reader, home)


def run(rounds: int) -> bool:
    print(figures.load(), flush=True)
    return all([_full_machine(20 * rounds), _long_turn(20 * rounds)])


def _full_machine(count: int) -> bool:
    """Every tenth turn is the first of a new chat."""
    with _window() as fresh, _window(_PERIODS, _OTHER_LOGS) as full:
        for number in range(count):
            for window in (fresh, full):
                window.write(_turn() if number % 10 else None)
        time.sleep(8)  # The upkeep that follows a write.
        busy = full.busy()
        time.sleep(_REST_SECONDS)
        idle = 100 * (full.busy() - busy) / _REST_SECONDS
    for name, window in {"fresh": fresh, "full": full}.items():
        figures.show(name, window.delays)
        print(f"  {name:10} {1000 * window.processor_time / count:.1f} ms of processor time a turn")
    return all(
        [
            figures.within(1, "Seconds until durable, p95", quantiles(full.delays, n=20)[-1]),
            figures.within(
                2,
                "Processor time over a fresh ledger's",
                full.processor_time / fresh.processor_time,
            ),
            figures.within(1, "At rest, per cent of a core", idle),
        ]
    )


def _long_turn(count: int) -> bool:
    with ExitStack() as stack:
        windows = {calls: stack.enter_context(_window()) for calls in (200, 2000)}
        for calls, window in windows.items():
            window.write(_event("user.message", content="Go on"))
            for _ in range(20):
                window.write("".join(_call() for _ in range(calls // 20)))
            window.processor_time = 0
        for _ in range(count):
            for window in windows.values():
                window.write(_call())
    for calls, window in windows.items():
        print(f"  {calls:5} calls: {1000 * window.processor_time / count:.1f} ms for one more")
    ratio = windows[2000].processor_time / windows[200].processor_time
    return figures.within(2, "One more call in a turn of 2,000 over that in one of 200", ratio)
