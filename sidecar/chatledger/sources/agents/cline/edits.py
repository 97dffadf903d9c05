"""Turns the edits of Cline's and Roo Code's tools into file changes."""

import re
from collections.abc import Iterator
from typing import Any

from chatledger.model.content import FileChange
from chatledger.sources.json.fields import at, objects, text
from chatledger.sources.steps import changes

_SEARCH = re.compile(r"(?:<{3,}|-{3,}) SEARCH>?\s*$", re.MULTILINE)
_DIVIDER = re.compile(r"={3,}\s*")
_REPLACE = re.compile(r"(?:>{3,}|\+{3,}) REPLACE")
_PLACE = re.compile(r":(?:start|end)_line:.*|-{7}\s*")
_UNIFIED = re.compile(r"(?:(?:Index: |===|--- |\+\+\+ ).*\n){0,4}(?=@@ )")
_NUMBERED_ADDITION = re.compile(r"^\+\d+: (.*)", re.MULTILINE)
_TEXT_PAIRS = (("old_string", "new_string"), ("old_text", "new_text"), ("search", "replace"))


def _path(arguments: Any) -> str | None:
    keys = ("path", "file_path", "absolutePath", "target_file")
    return next(filter(None, (text(arguments, key) for key in keys)), None)


def _blocks(diff: str) -> Iterator[tuple[str, str]]:
    """The old and the new text of each SEARCH and REPLACE block."""
    sides: list[list[str]] = []
    for line in diff.replace("<![CDATA[", "\n").replace("<content>", "\n").split("\n"):
        if _SEARCH.match(line):
            sides = [[]]
        elif len(sides) == 1 and _DIVIDER.fullmatch(line):
            sides.append([])
        elif len(sides) == 2 and _REPLACE.match(line):
            yield "\n".join(sides[0]), "\n".join(sides[1])
            sides = []
        elif sides and not (sides == [[]] and _PLACE.fullmatch(line)):
            sides[-1].append(line)


def of_text(file: str | None, edit: str, kind: changes.Kind) -> list[FileChange]:
    """Takes an edit in any of its spellings: blocks, a patch, a unified diff or the whole file."""
    if pairs := list(_blocks(edit)):
        return changes.replaced(file, pairs)
    if edit.startswith(("*** Begin Patch", "*** Update File", "%%bash")):
        return list(changes.of_patch(edit))
    if header := _UNIFIED.match(edit):
        return changes.from_diff(file, edit[header.end() :].splitlines(), kind)
    return changes.written(file, edit, kind)


def of_diff(arguments: Any) -> Iterator[FileChange]:
    for file in objects(arguments, "files") or [arguments]:
        diffs = [text(file, "diff"), *(text(each, "content") for each in objects(file, "diff"))]
        yield from changes.replaced(_path(file), _blocks("\n".join(filter(None, diffs))))


def of_write(arguments: Any) -> list[FileChange]:
    return changes.written(_path(arguments), text(arguments, "content"))


def of_insert(arguments: Any) -> list[FileChange]:
    return changes.written(_path(arguments), text(arguments, "content"), "changed")


def of_replacement(arguments: Any) -> list[FileChange]:
    """With no old text and no line to insert at, the edit creates the file."""
    pairs = [
        (text(each, old), text(each, new))
        for each in objects(arguments, "operations") or [arguments]
        for old, new in _TEXT_PAIRS
        if text(each, new) is not None
    ]
    if len(pairs) == 1 and not pairs[0][0] and at(arguments, "insert_line") is None:
        return changes.written(_path(arguments), pairs[0][1])
    return changes.replaced(_path(arguments), pairs)


def with_whole_lines(change: FileChange, result: str) -> FileChange:
    """The `editor` tool may be given a part of a line. Its result lists the line in whole.

    The result also lists lines that have only moved, so it cannot replace the diff.
    """
    listed = _NUMBERED_ADDITION.findall(result)[:500]

    def whole(line: str) -> str:
        if not line.startswith("+") or not line[1:].strip() or line[1:] in listed:
            return line
        return next((f"+{each}" for each in listed if line[1:] in each), line)

    lines = map(whole, (change.diff or "").split("\n"))
    return changes.from_diff(change.file, lines, change.kind)[0] if listed else change
