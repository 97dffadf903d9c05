"""Finds what lies around a chat's file: the session's other files, and the project's folder."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, NamedTuple

from chatledger.model.errors import InvalidInputError
from chatledger.sources import streams
from chatledger.sources.agents.gemini import prompts
from chatledger.sources.json import decoding, jsonlines
from chatledger.sources.json.fields import Object, as_workspace, at, iso_time, items, objects, text

_SAFE_NAME = re.compile(r"[\w-]+")
_BUILT_IN_TASK = "Your task is to "


class Saved(NamedTuple):
    """Another file of the session."""

    path: Path
    records: list[Object]
    """The header comes first."""

    @property
    def began_at(self) -> int:
        return iso_time(self.records[0].get("startTime")) or 0

    @property
    def is_subagent(self) -> bool:
        """Old versions gave a sub-agent its parent's session id, and did not mark its file."""
        asked = (each for each in self.records if text(each, "type") == "user")
        task = "".join(prompts.texts(at(next(asked, None), "content")))
        calls = (call for each in self.records for call in objects(each, "toolCalls"))
        return (
            text(self.records[0], "kind") == "subagent"
            or any(text(call, "name") == "complete_task" for call in calls)
            or ("kind" not in self.records[0] and task.startswith(_BUILT_IN_TASK))
        )


def as_records(document: Any) -> list[Any]:
    """A document as the lines of a log, which is how Gemini CLI converts one that is resumed."""
    return [document | {"messages": []}, *items(document, "messages")]


def load(path: Path) -> Saved | None:
    with suppress(OSError, InvalidInputError), path.open("rb") as raw:
        stream = streams.as_utf8(raw)
        if path.suffix == ".jsonl":
            found = [each for line in jsonlines.read(stream) for each in jsonlines.records(line)]
        else:
            document = decoding.whole(stream)
            found = as_records(document) if isinstance(document, dict) else []
        if records := [each for each in found if isinstance(each, dict)]:
            return Saved(path, records)
    return None


def _load_all(paths: Iterable[Path]) -> list[Saved]:
    """Of a document and the log that it was converted to, only the log is read."""
    newest = {path.stem: path for path in sorted(paths) if path.suffix in (".json", ".jsonl")}
    regular = (path for path in newest.values() if path.is_file())
    return sorted(filter(None, map(load, regular)), key=lambda saved: saved.began_at)


def _chats_folder(path: Path) -> Path:
    return path.parent.parent if path.parent.parent.name == "chats" else path.parent


def same_session(path: Path, session_id: str) -> list[Saved]:
    """The other files with this session's id, oldest first. Their names end in its start."""
    if path.parent.name != "chats" or not _SAFE_NAME.fullmatch(session_id):
        return []
    named = path.parent.glob(f"session-*-{session_id[:8]}.json*")
    others = _load_all(other for other in named if other.stem != path.stem)
    return [saved for saved in others if text(saved.records[0], "sessionId") == session_id]


def subagents(path: Path, session_id: str, agent_id: str | None) -> list[Saved]:
    """The file of the sub-agent with this id or, with no id, those of all the session's sub-agents."""
    if not all(_SAFE_NAME.fullmatch(name) for name in (session_id, agent_id or "any")):
        return []
    folder = _chats_folder(path) / session_id
    with suppress(OSError):
        found = _load_all(folder.glob(f"{agent_id or '*'}.json*"))
        beside = () if agent_id else same_session(path, session_id)
        return [*found, *(saved for saved in beside if saved.is_subagent)]
    return []


def has_a_parent(path: Path) -> bool:
    """A sub-agent's file is in a folder that is named for the chat or the agent that started it."""
    name = path.parent.name
    patterns = (
        (f"session-*-{name[:8]}.json*", f"*/{name}.json*") if _SAFE_NAME.fullmatch(name) else ()
    )
    return any(any(_chats_folder(path).glob(pattern)) for pattern in patterns)


def project_folder(path: Path) -> str | None:
    """A project's chats are in `tmp/NAME/chats`. NAME was once the hash of the project's folder."""
    chats = _chats_folder(path.absolute())
    if chats.name != "chats":
        return None
    project = chats.parent
    with suppress(OSError, ValueError):
        marker = project / ".project_root"
        if marker.is_file() and (folder := marker.read_text("utf-8-sig").strip()):
            return as_workspace(folder)
    known = at(decoding.file_beside(project.parent, "projects.json"), "projects")
    for folder, name in known.items() if isinstance(known, dict) else ():
        if project.name in (name, _hash(folder)):
            return as_workspace(folder)
    return None


def folder_with_hash(project_hash: str | None, paths: Iterable[str]) -> str | None:
    """A file names its project only by a hash, which a folder above one of these paths may have."""
    return next((f for path in paths for f in _upwards(path) if _hash(f) == project_hash), None)


def _upwards(path: str) -> Iterator[str]:
    pure = (PureWindowsPath if path[1:2] == ":" else PurePosixPath)(path[:1000])
    return map(str, (pure, *pure.parents) if pure.is_absolute() else ())


def _hash(folder: str) -> str:
    return hashlib.sha256(folder.encode()).hexdigest()
