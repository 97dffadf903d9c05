"""Turns the ways in which agents spell an edit into file changes."""

import difflib
import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from chatledger.model.content import FileChange
from chatledger.sources.json.fields import text

Kind = Literal["created", "changed", "deleted"]

_PATCH_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+?)\r?$", re.MULTILINE)
_MOVED = re.compile(r"^\*\*\* Move to: (.+?)\r?$", re.MULTILINE)
_KINDS: dict[str, Kind] = {"add": "created", "update": "changed", "delete": "deleted"}
_MOST_LINE_PAIRS = 1_000_000
"""Comparing two texts can take time in proportion to this. Above it, all lines count as changed."""


def from_diff(file: str | None, lines: Iterable[str], kind: Kind = "changed") -> list[FileChange]:
    """The lines are those of a unified diff without its file headers."""
    lines = list(lines)
    added, removed = (sum(line.startswith(sign) for line in lines) for sign in "+-")
    diff = "\n".join(lines) or None
    change = FileChange(file=file or "", kind=kind, added=added, removed=removed, diff=diff)
    return [change] if file else []


def replaced(file: str | None, pairs: Iterable[tuple[str | None, str | None]]) -> list[FileChange]:
    """Each pair is an old text and the new one that takes its place."""
    lines: list[str] = []
    for old, new in pairs:
        before, after = _split(old), _split(new)
        if len(before) * len(after) > _MOST_LINE_PAIRS:
            lines += ["@@", *(f"-{line}" for line in before), *(f"+{line}" for line in after)]
        else:  # The texts are excerpts, so the line numbers in a hunk's header would be wrong.
            hunks = list(difflib.unified_diff(before, after, lineterm=""))[2:]
            lines += ("@@" if line.startswith("@@") else line for line in hunks)
    return from_diff(file, lines)


def with_whole_lines(change: FileChange, result: str) -> FileChange:
    """An edit's arguments may hold only a part of a line. The diff in its result has all of it.

    A result with fewer added lines may have been cut short, and is not used.
    """
    _, start, hunks = result.partition("\n@@")
    [whole] = from_diff(change.file, _split(f"@@{hunks}"))
    is_complete = (whole.added or 0) >= (change.added or 0)
    return whole if start and change.kind == "changed" and is_complete else change


def written(file: str | None, content: str | None, kind: Kind = "created") -> list[FileChange]:
    sign = "-" if kind == "deleted" else "+"
    return from_diff(file, (sign + line for line in _split(content)), kind)


def of_patch(arguments: Any) -> Iterator[FileChange]:
    """The `apply_patch` format, which Codex, Copilot and VS Code all use."""
    patch = text(arguments) or text(arguments, "input") or text(arguments, "patch") or ""
    pieces = _PATCH_FILE.split(patch)[1:]
    for verb, file, body in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        lines = [line for line in _split(body) if line.startswith((" ", "+", "-", "@@"))]
        moved = _MOVED.search(body)
        if verb == "Delete" or moved:
            yield FileChange(file=file, kind="deleted")
        if verb != "Delete":
            yield from from_diff(moved[1] if moved else file, lines, _KINDS[verb.lower()])


def of_codex_item(file: str, change: Any) -> list[FileChange]:
    kind = _KINDS.get(text(change, "type") or "", "changed")
    if kind != "changed":
        return written(file, text(change, "content"), kind)
    moved_to, lines = text(change, "move_path"), _split(text(change, "unified_diff"))
    gone = [FileChange(file=file, kind="deleted")] if moved_to else []
    first_hunk = next((n for n, line in enumerate(lines) if line.startswith("@@")), 0)
    return gone + from_diff(moved_to or file, lines[first_hunk:])


def _split(content: str | None) -> list[str]:
    return content.replace("\r\n", "\n").removesuffix("\n").split("\n") if content else []
