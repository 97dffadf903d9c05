"""Imports a home folder with the real command line, and counts what the ledger then holds."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

_MARK = re.compile(rb"MARK(?:READ|SHELL|OLD|NEW|CREATED)", re.IGNORECASE)
_INPUT = ("inputTokens", "cacheReadTokens", "cacheWriteTokens")


class Counts(NamedTuple):
    """Totals over a ledger. What a fork shares with its original counts once."""

    conversations: int
    turns: int
    superseded: int
    tool_calls: int
    input_tokens: int
    """These include the tokens that were read from or written to the cache."""
    output_tokens: int


@dataclass(frozen=True)
class Found:
    counts: Counts
    leaks: list[str]
    """The words of file content that are in the ledger's bytes."""
    unknown_records: int
    problems: list[str]


class MeasureError(Exception):
    """chatledger failed, so there is nothing to count."""


def measure(home: Path) -> Found:
    with TemporaryDirectory(prefix="drift-") as scratch:
        # Variables such as CODEX_HOME are left out, because they lead to the user's own logs.
        env = {"HOME": str(home), "CHATLEDGER_DB": str(Path(scratch, "ledger.db"))}
        env["USERPROFILE"] = env["HOME"]
        env |= {name: os.environ.get(name, "") for name in ("PYTHONPATH", "SYSTEMROOT")}
        imported = _chatledger(env, "import", "--json")
        listed = _chatledger(env, "list", "--json")
        exported = _chatledger(env, "export", "--all", "--format", "json") if listed else {}
        return Found(
            count(listed, exported.get("conversations", [])),
            leaks(Path(scratch)),
            imported["unknownRecords"],
            [f"{Path(p['file']).name}: {p['message']}" for p in imported["problems"]],
        )


def count(listed: list[Any], exported: list[Any]) -> Counts:
    """Takes the conversations as `list` and `export` print them, without fields at their default."""
    turns = [turn for chat in exported for turn in chat["turns"] if not turn.get("shared")]
    usage = [entry for turn in turns for entry in turn.get("usage", [])]
    return Counts(
        conversations=len(listed),
        turns=sum(chat["turns"] - chat.get("sharedTurns", 0) for chat in listed),
        superseded=sum(chat["supersededTurns"] for chat in listed),
        tool_calls=sum(chat["toolCalls"] for chat in listed),
        input_tokens=sum(entry.get(name, 0) for entry in usage for name in _INPUT),
        output_tokens=sum(entry.get("outputTokens", 0) for entry in usage),
    )


def leaks(folder: Path) -> list[str]:
    """Searches every file of a ledger, and in any case, because its search index is lower-case."""
    contents = (path.read_bytes() for path in folder.rglob("*") if path.is_file())
    return sorted({word.decode().upper() for data in contents for word in _MARK.findall(data)})


def _chatledger(env: dict[str, str], *arguments: str) -> Any:
    done = subprocess.run(
        [sys.executable, "-P", "-m", "chatledger", *arguments],
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    try:
        # An import with problems exits with 1 and still prints its report.
        return json.loads(done.stdout)
    except ValueError:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise MeasureError(f"chatledger {arguments[0]} failed: {reason}") from None
