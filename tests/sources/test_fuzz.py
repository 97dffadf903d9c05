"""Damaged files go through an import and an export, and never set off a bug."""

import json
import random
from pathlib import Path

import pytest

from chatledger.ledger import LedgerService, recovery
from chatledger.model.consent import Privacy
from chatledger.model.observation import NewTurn
from chatledger.model.record import parse
from tests import mutation
from tests.chats import exported, lines, push, request, session, snapshot, tool_request, turn, write
from tests.sources.agents import cline_chats, continue_sessions, gemini_logs
from tests.whole_turn import WHOLE_TURN

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples" / "chats"
REQUESTS = [
    request("one", 1),
    tool_request("two", "read_file", {"filePath": "/a.txt"}, "Text", at=2),
    request("three", 3, state=0),
]
TASKS = [cline_chats.busy_task(), cline_chats.busy_task(native=True)]
LOG = [
    snapshot(*REQUESTS[:2], customTitle="Named"),
    push(REQUESTS[2]),
    {"kind": 2, "k": ["requests", 2, "response"], "v": [{"value": "More"}], "i": 1},
    {"kind": 1, "k": ["requests", 2, "modelState"], "v": {"value": 1}},
    {"kind": 3, "k": ["requests", 0, "result"]},
    push(request("edit", 4), cut=1),
    {"kind": 1, "k": ["customTitle"], "v": "Renamed"},
]


def originals(folder):
    """Sound inputs for each reader, as lists of the JSON values in a file."""
    with LedgerService(folder / "original.db") as ledger:
        ledger.import_files([write(folder / "original.jsonl", lines(*LOG))])
        ledger.append(parse(WHOLE_TURN, NewTurn), Privacy(store_attachments=True))
        for name in ("deleted", "last"):
            ledger.append(turn(name, asked_at=WHOLE_TURN["askedAt"] + 1))
        ledger.delete("s", "deleted")
        ledger.pin("s")
        export = json.loads(exported(ledger))
    real_log = (EXAMPLES / "edited-prompt.jsonl").read_bytes().splitlines()
    return {
        "log": [LOG, list(map(json.loads, real_log))],
        "session": [[session(*REQUESTS)], [json.loads((EXAMPLES / "export.json").read_bytes())]],
        "export": [[export]],
        "gemini": [gemini_logs.LOG, [gemini_logs.document(*gemini_logs.LOG)]],
        "continue": [[continue_sessions.EXTENSION]],
        "cline": [[cline_chats.document("s", cline_chats.SESSION)]],
        "roo": [[part] for task in TASKS for part in (task.shown, task.history)],
    }


def damaged(rng, original):
    values = mutation.of_values(rng, original) if rng.random() < 0.8 else original
    data = "".join(json.dumps(value) + "\n" for value in values).encode()
    return mutation.of_bytes(rng, data) if values is original or rng.random() < 0.2 else data


def survives(folder, *contents):
    """Returns the problems that the import of these files reported."""
    files = [write(folder / f"{n}.json", data) for n, data in enumerate(contents)]
    with LedgerService(folder / "ledger.db") as ledger:
        problems = [problem.message for problem in ledger.import_files(files).problems]
        assert not [message for message in problems if "has a bug" in message]
        exported(ledger, "markdown").encode()
        export = write(folder / "export.json", exported(ledger).encode())
        stored = ledger.totals().turns
    assert recovery.verify(folder / "ledger.db").findings == []
    with LedgerService(folder / "missing.db", create=False) as in_memory:
        report = in_memory.import_files([export])
    assert (report.problems, report.new_turns) == ([], stored)
    return problems


@pytest.mark.parametrize(
    "reader", ["log", "session", "export", "gemini", "continue", "cline", "roo"]
)
def test_mutated_files(tmp_path, reader):
    sound, reported = originals(tmp_path)[reader], 0
    for seed in range(60):
        rng = random.Random(seed)
        original, copies = rng.choice(sound), 2 if seed < 40 else 1
        reported += bool(
            survives(tmp_path / str(seed), *(damaged(rng, original) for _ in range(copies)))
        )
    assert 0 < reported < 60, "The damage is too slight or too heavy to test much"
