"""Finds and opens the files of a task or a session, and those that lie around it."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from chatledger.model.errors import InvalidInputError
from chatledger.sources import streams
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import as_workspace, objects, text
from chatledger.sources.source import Home

SHOWN, HISTORY = "ui_messages.json", "api_conversation_history.json"
ROO_ITEM = "history_item.json"
MESSAGES = ".messages.json"

SESSIONS = Home(
    "~/.cline/data/sessions",
    (f"*/*{MESSAGES}",),
    ("$CLINE_SESSION_DATA_DIR", "$CLINE_DATA_DIR/sessions", "$CLINE_DIR/data/sessions"),
)
_TASKS = (f"*/{SHOWN}",)
CLINE_TASKS = (
    Home("User/globalStorage/saoudrizwan.claude-dev/tasks", _TASKS),
    Home("~/.cline/data/tasks", _TASKS, ("$CLINE_DATA_DIR/tasks", "$CLINE_DIR/data/tasks")),
)
ROO_TASKS = Home(
    "User/globalStorage/rooveterinaryinc.roo-cline/tasks",
    _TASKS,
    setting="roo-cline.customStoragePath/tasks",
)

_TASK_ID = re.compile(r"\d{13}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SESSION_FILE = re.compile(r"\d{13}_\w{5}\.json|.+\.compaction\.json")
_INDEXES = (ROO_ITEM, "task_metadata.json", "context_history.json", "taskHistory.json")
_FOLDER = re.compile(
    rb"\\n# Current Work(?:ing|space) Directory \(((?:[A-Za-z]:)?\\?/[^\"\n]{0,2000}?)\) Files"
)


def load(path: Path) -> Any:
    """None if the file is missing or damaged."""
    with suppress(OSError, ValueError, InvalidInputError):
        if path.is_file():
            with path.open("rb") as raw:
                return decoding.whole(streams.as_utf8(raw))
    return None


def is_index(path: Path) -> bool:
    name = path.name
    if name == "_index.json":
        return path.parent.name == "tasks"
    is_manifest = name == f"{path.parent.name}.json" and path.with_suffix(MESSAGES).is_file()
    return name in _INDEXES or is_manifest or bool(_SESSION_FILE.fullmatch(name))


def is_task_id(name: str | None) -> bool:
    return bool(_TASK_ID.fullmatch(name or ""))


def task_id(folder: Path) -> str | None:
    """Apart from Roo Code's item, only the folder's name says which task it is."""
    return text(load(folder / ROO_ITEM), "id") or (folder.name if is_task_id(folder.name) else None)


def task_workspace(path: Path) -> str | None:
    """From the program's index, or else from the list of files that went with the first prompt."""
    folder = path.absolute().parent
    found = text(load(folder / ROO_ITEM), "workspace")
    with suppress(OSError):
        index = folder.parent.parent / "state" / "taskHistory.json"
        found = found or _workspaces(index, index.stat().st_mtime_ns).get(folder.name)
    for file in (folder / HISTORY, path) if path.name == SHOWN else (path,):
        found = found or _listed_folder(file)
    return as_workspace(found) if found else None


@lru_cache(maxsize=4)
def _workspaces(index: Path, modified_ns: int) -> dict[str | None, str | None]:
    return {
        text(each, "id"): text(each, "cwdOnTaskInitialization") for each in objects(load(index))
    }


def _listed_folder(path: Path) -> str | None:
    with suppress(OSError, InvalidInputError):
        if path.is_file():
            with path.open("rb") as raw:
                stream, head = streams.as_utf8(raw), b""
                for size in (1 << 16, 1 << 20, 1 << 25):
                    head += stream.read(size)
                    if found := _FOLDER.search(head):
                        return str(decoding.decode(b'"%s"' % found[1]))
    return None


def manifest_path(path: Path, session_id: str | None = None) -> Path:
    """The file that has a session's title and folder. A sub-agent has only its session's."""
    names = (path.name.removesuffix(MESSAGES), session_id, path.parent.name)
    paths = [
        path.with_name(f"{name}.json")
        for name in names
        if re.fullmatch(r"[\w-]{1,200}", name or "")
    ]
    return next((each for each in paths if each.is_file()), path.with_name("session.json"))


def session_workspace(path: Path, session_id: str | None = None) -> str | None:
    manifest = load(manifest_path(path, session_id))
    found = text(manifest, "cwd") or text(manifest, "workspace_root")
    return as_workspace(found) if found else None
