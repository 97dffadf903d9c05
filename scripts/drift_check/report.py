"""Compares what was found with what was expected, and lays it out as a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from drift_check.measure import Counts, Found

_COLUMNS = ("chats", "turns", "superseded", "tools", "input", "output")


@dataclass(frozen=True)
class Result:
    scenario: str
    counts: Counts | None
    """None if the scenario could not be recorded or imported."""
    differences: list[str]


def differences(expected: Counts, found: Found) -> list[str]:
    lines = [
        f"{name.replace('_', ' ')}: {actual}, expected {wanted}"
        for name, actual, wanted in zip(Counts._fields, found.counts, expected, strict=True)
        if actual != wanted
    ]
    if found.leaks:
        lines.append(f"file content in the ledger: {', '.join(found.leaks)}")
    if found.unknown_records:
        lines.append(f"unknown records: {found.unknown_records}")
    return lines + [f"problem: {problem}" for problem in found.problems]


def heading(title: str) -> str:
    return f"{title}\n{_line('scenario', _COLUMNS)}"


def row(result: Result, recording: Path | None) -> str:
    """A line of the table, with a line under it for each difference and for a kept recording."""
    line = _line(result.scenario, result.counts or ["-"] * len(_COLUMNS))
    if not result.differences:
        return f"{line}  ok"
    notes = result.differences + ([f"recording: {recording}"] if recording else [])
    return "\n    ".join([f"{line}  DIFFERS", *notes])


def summary(results: Sequence[Result]) -> str:
    same = sum(not result.differences for result in results)
    return f"As expected: {same} of {len(results)}."


def exit_status(results: Sequence[Result]) -> int:
    return int(any(result.differences for result in results))


def _line(first: str, cells: Iterable[object]) -> str:
    columns = zip(cells, _COLUMNS, strict=True)
    return f"{first:<14}" + "".join(f"{cell!s:>{len(name) + 2}}" for cell, name in columns)
