"""Finds the sessions that a session was restored from.

To restore a checkpoint or edit a prompt, Cline starts a new session with a copy of the earlier
messages. It records no link between the two, but the copies keep their ids and times.
"""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from chatledger.sources.agents.cline import files
from chatledger.sources.json.fields import Object, at, number, objects, text

_HEAD_BYTES = 2048


class Saved(NamedTuple):
    path: Path
    id: str | None
    messages: list[Object]


def began_at(session_id: str | None) -> int | None:
    """A session's id starts with its time. The manifest's time can be that of a later resume."""
    found = re.match(r"(\d{13})_", session_id or "")
    return int(found[1]) if found else None


def chain(session: Saved) -> list[Saved]:
    """The session, after those that it came from. Each has only what it held when it was left."""
    found = [session]
    while source := _source(found[0]):
        found.insert(0, source)
    return found


def _source(session: Saved) -> Saved | None:
    start = began_at(session.id) or 0
    copies = _before(session.messages, start)
    manifest = files.load(files.manifest_path(session.path, session.id)) if copies else None
    if not copies or at(manifest, "metadata", "fork") or session.path.parent.name != session.id:
        return None
    first, last = text(copies[0], "id"), number(copies[-1], "ts")
    candidates = []
    for folder in session.path.parent.parent.iterdir():
        path = folder / f"{folder.name}{files.MESSAGES}"
        if first and (began_at(folder.name) or start) < start and _starts_with(path, first):
            held = _before(objects(files.load(path), "messages"), start)
            if any(number(message, "ts") == last for message in held):
                candidates.append(Saved(path, folder.name, held))
    # Of several sessions with these messages, the user was in the one that was used last.
    return max(candidates, key=lambda s: (number(s.messages[-1], "ts"), s.id), default=None)


def _before(messages: list[Object], time: int) -> list[Object]:
    return [message for message in messages if (number(message, "ts") or time) < time]


def _starts_with(path: Path, message_id: str) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return f'"{message_id}"'.encode() in file.read(_HEAD_BYTES)
    return False
