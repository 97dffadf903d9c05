"""How soon a turn is stored in real VS Code while its saves are held back, and at what cost."""

import base64
import json
import sys
import time
import uuid
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import Any

from bench.figures import load
from chatledger.ledger import LedgerService
from chatledger.model.conversation import Turn

_SIZES = {"30 KB": 30_000, "700 KB": 700_000, "10 MB": 10_000_000}
_FULL_UP_TO = 700_000
_TURNS, _SEEDED_TURNS = 7, 20
_DURABLE_P95, _FULL_MAX, _HOLD_MAX_MS = 3.0, 5.0, 100
_GIVE_UP = 20.0
_COPILOT_TICK_MS = 3_000

# An export is the only indented serialisation of a chat. The browser reports tasks of 50 ms or more.
_WATCH_EXPORTS = """() => {
  const stringify = JSON.stringify, exports = [], tasks = [];
  JSON.stringify = (value, replacer, indent) => {
    const start = performance.now(), text = stringify(value, replacer, indent);
    if (indent && value?.requests) exports.push([start, performance.now()]);
    return text;
  };
  new PerformanceObserver((list) => tasks.push(...list.getEntries())).observe({type: "longtask"});
  window.takeHolds = () => exports.splice(0).map(([start, end]) => [
    end - start,
    tasks.find((t) => t.startTime <= end && start <= t.startTime + t.duration)?.duration ?? 0,
  ]);
}"""


@dataclass
class _Figures:
    durable: list[float] = field(default_factory=list)
    full: list[float] = field(default_factory=list)
    holds: list[tuple[float, float]] = field(default_factory=list)
    """For each snapshot, the milliseconds of its serialisation and of the long task around it."""


def run(rounds: int) -> bool:
    sys.path.append(str(Path(__file__).parents[1] / "scripts"))
    launch = import_module("tests.editor.driver.launch")
    figures = {name: _Figures() for name in _SIZES}
    # Copilot writes on a timer, so the answers' ends are spread evenly between two of its ticks.
    waits = [1_000 + _COPILOT_TICK_MS * n // (_TURNS * rounds) for n in range(_TURNS * rounds)]
    with (
        TemporaryDirectory() as root,
        launch.chromium() as browser,
        launch.new_editor(browser, Path(root), settings={"chatledger.enabled": True}) as editor,
    ):
        editor.start()
        editor.chat.enable()
        editor.chat.ask("Look up the timeout")
        folder = editor.chat.saved("time out after").parent
        editor.command("workbench.action.chat.export", sample := Path(root, "sample.json"))
        editor.page.evaluate(_WATCH_EXPORTS)
        with editor.chat.saves_held(), LedgerService(editor.ledger) as ledger:
            for number in range(1, rounds + 1):
                for name, size in _SIZES.items():
                    print(f"Chat of {name}, round {number}. {load()}", flush=True)
                    session = _seed(folder, sample.read_text(), size)
                    _round(
                        editor, ledger, session, size, waits[number - 1 :: rounds], figures[name]
                    )
    verdicts = [_report(name, size, figures[name]) for name, size in _SIZES.items()]
    return all(verdicts)


def _seed(folder: Path, sample: str, size: int) -> str:
    """Saves a chat of copies of a real turn. Its bulk is tool calls, as in an agent's long chat."""
    session = str(uuid.uuid4())
    chat = json.loads(sample)
    original = json.dumps(chat["requests"][0])
    count = min(_SEEDED_TURNS, size // len(original))
    chat["requests"] = [json.loads(original) for _ in range(count)]
    for number, turn in enumerate(chat["requests"]):
        turn["requestId"], turn["responseId"] = (
            f"{k}_{uuid.uuid4()}" for k in ("request", "response")
        )
        turn["timestamp"] = int(time.time() * 1000) - count + number
        turn["result"]["metadata"] |= {"sessionId": session, "responseId": str(uuid.uuid4())}
        call = next(part for part in turn["response"] if "toolCallId" in part)
        turn["response"][:0] = (
            call | {"toolCallId": str(uuid.uuid4()), "presentation": "hidden"}
            for _ in range((size // count - len(original)) // len(json.dumps(call)))
        )
    chat |= {"version": 3, "sessionId": session, "creationDate": chat["requests"][0]["timestamp"]}
    (folder / f"{session}.jsonl").write_text(json.dumps({"kind": 0, "v": chat}) + "\n")
    return session


def _round(
    editor: Any, ledger: LedgerService, session: str, size: int, waits: list[int], figures: _Figures
) -> None:
    while not ledger.find(session):
        time.sleep(0.1)
    name = base64.urlsafe_b64encode(session.encode()).decode().rstrip("=")
    editor.command("vscode.open", {"$uri": f"vscode-chat-session://local/{name}"})
    editor.page.locator(".editor-instance .interactive-response").first.wait_for()
    for wait in waits:
        answer = f"Answer {uuid.uuid4().hex}"
        editor.chat.ask(f"DO_WAIT {wait} DO_SAY {answer}", wait=False)
        durable, full = _await(ledger, session, answer, size <= _FULL_UP_TO)
        ended = editor.call_api("chatledger.scripted-model", "repliedAt") / 1000
        figures.durable.append(durable - ended)
        if size <= _FULL_UP_TO:
            figures.full.append(full - ended)
        editor.page.locator(".chat-response-loading").wait_for(state="detached")
    figures.holds += editor.page.evaluate("takeHolds()")
    editor.command("workbench.action.closeActiveEditor")


def _await(ledger: LedgerService, session: str, answer: str, in_full: bool) -> tuple[float, float]:
    """When another process could first read the answer, and when the full turn."""
    durable, version, deadline = None, None, time.time() + 3 * _GIVE_UP
    while (at := time.time()) < deadline:
        turn = _last(ledger, session) if version != (version := ledger.version()) else None
        if turn and any(answer in (response.text or "") for response in turn.responses):
            durable = durable or time.time()
            deadline = durable + _GIVE_UP
            if not in_full or (not turn.partial and turn.state == "done"):
                return durable, time.time()
        time.sleep(0.02)
    return durable or at, at


def _last(ledger: LedgerService, session: str) -> Turn | None:
    summary = ledger.find(session)
    stored = summary.turns + summary.superseded_turns if summary else 0
    return ledger.conversation(session, stored - 1, 1).turns[0] if stored else None


def _report(name: str, size: int, figures: _Figures) -> bool:
    p95 = quantiles(figures.durable, n=20, method="inclusive")[-1]
    met = p95 < _DURABLE_P95
    print(f"{name}, {len(figures.durable)} turns")
    print(
        f"  durable    p50 {median(figures.durable):.2f}  p95 {p95:.2f}  max {max(figures.durable):.2f} s"
    )
    if size <= _FULL_UP_TO:
        met &= max(figures.full) <= _FULL_MAX
        print(f"  full turn  p50 {median(figures.full):.2f}  max {max(figures.full):.2f} s")
    serialising, task = (max((hold[n] for hold in figures.holds), default=0) for n in (0, 1))
    met &= max(serialising, task) <= _HOLD_MAX_MS
    # If the probe no longer sees exports, that must not pass for no cost.
    met &= bool(figures.holds) or size > _FULL_UP_TO
    longest = f"{task:.0f}" if task else "under 50"
    print(
        f"  snapshots  n {len(figures.holds)}  serialising max {serialising:.0f}  task {longest} ms"
    )
    print(f"  targets {'met' if met else 'MISSED'}")
    return met
