"""Finds where a fork's turns came from. The CLI copies a history, and names no original."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from chatledger.sources.json import decoding
from chatledger.sources.json.fields import at, number, objects, text

_HEAD_BYTES = 4096


def owners(path: Path, session: Any) -> list[str]:
    """For each copied item at the start of the history, the id of the session that first had it."""
    if not (count := _copied(session)) or path.parent.name != "sessions":
        return []
    copies = [item.get("message") for item in objects(session, "history")[:count]]
    opening = (text(copies[0], "content") or "")[:40]
    start = opening.encode() if opening.isprintable() and not {'"', "\\"} & set(opening) else b""
    for other in sorted(path.parent.glob("*.json")):
        original = decoding.file_beside(other, other.name) if _holds(other, start) else None
        its_own = [item.get("message") for item in objects(original, "history")[:count]]
        name = text(original, "sessionId")
        if name and name != session.get("sessionId") and its_own == copies:  # noqa: SIM102
            if _copied(original) < count:  # Otherwise it is another fork of the same chat.
                earlier = owners(other, original)
                return earlier + [name] * (count - len(earlier))
    return []


def _copied(session: Any) -> int:
    """A fork's total of tokens starts at zero, so the answers that exceed it are copies."""
    history, left = objects(session, "history"), number(session, "usage", "completionTokens")
    first_own = len(history)
    for index in reversed(range(len(history) if left is not None else 0)):
        message = at(history[index], "message")
        left = (left or 0) - (number(message, "usage", "completion_tokens") or 0)
        if left < 0:
            return first_own
        if text(message, "role") == "user":
            first_own = index
    return 0


def _holds(path: Path, start: bytes) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return start in file.read(_HEAD_BYTES)
    return False
