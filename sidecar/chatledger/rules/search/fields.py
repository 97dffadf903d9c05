"""Picks the text of a turn that a search looks at."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from chatledger.model.content import Content, ToolCall

WEIGHTS = {"prompt": 1.5, "answer": 1.0, "edited": 2.0, "thinking": 0.5, "tool": 0.3}
"""The columns of text, and how much a match in each counts."""
FILTERED = ("model", "tool_name", "file", "branch")
"""The columns that only filters look at."""


def texts(turn: Content) -> dict[str, str]:
    """The text of each column in `WEIGHTS`. Sections that repeat the prompt or history are left out."""
    said = turn.responses
    edited = [
        *(change.file for call in turn.tool_calls for change in call.changes),
        *(response.file for response in said if response.file),
    ]
    return {
        "prompt": _joined(
            [turn.prompt, turn.edited_prompt, *(s.edited_text for s in turn.sections)]
        ),
        "answer": _joined([*(r.text for r in said if r.kind == "text"), turn.error]),
        "edited": _joined(path.replace("\\", "/").rpartition("/")[2] for path in edited),
        "thinking": _joined(r.text for r in said if r.kind == "thinking"),
        "tool": _joined(
            [
                *(text for call in turn.tool_calls for text in _of_call(call)),
                *(r.text for r in said if r.kind == "edit"),
                *(a.content for a in turn.attachments if a.kind != "image"),
                *_files(turn),
            ]
        ),
    }


def said(turn: Content) -> list[str]:
    """The words of the prompt and the answer, which a copy of the turn shares with it."""
    answers = (r.text or "" for r in turn.responses if r.kind == "text" and not r.parent_call_id)
    edits = [section.edited_text for section in turn.sections if section.edited_text]
    return [turn.edited_prompt or turn.prompt, *edits, re.sub(r"\W|&\w+;", "", "".join(answers))]


def filtered(turn: Content) -> dict[str, str]:
    """The text of each column in `FILTERED`."""
    return {
        "model": _joined([turn.model, *(usage.model for usage in turn.usage)]),
        "tool_name": _joined(call.name for call in turn.tool_calls),
        "file": _joined(_files(turn)).replace("\\", "/"),
        "branch": _joined([turn.git.branch if turn.git else None]),
    }


def _joined(pieces: Iterable[str | None]) -> str:
    return "\n".join(dict.fromkeys(filter(None, pieces)))


def _files(turn: Content) -> list[str | None]:
    return [
        *(file for call in turn.tool_calls for file in call.files),
        *(response.file for response in turn.responses),
        *(attachment.file or attachment.name for attachment in turn.attachments),
    ]


def _of_call(call: ToolCall) -> Iterator[str | None]:
    result = call.result.text if call.result else None
    yield from (call.subject, call.label, *_values(result), result)
    yield from _values(call.arguments)
    yield from (change.diff for change in call.changes)


def _values(value: object) -> list[str]:
    """The values in JSON text, as they were before it escaped their quotes. Other text stays whole."""
    found, left = [], [value]
    while left:
        value = left.pop()
        if isinstance(value, str) and value[:1] in ("{", "["):
            with suppress(msgspec.DecodeError, RecursionError):
                value = msgspec.json.decode(value)
        if isinstance(value, dict | list):
            left.extend(reversed(value.values() if isinstance(value, dict) else value))
        elif value is not None:
            found.append(str(value))
    return found
