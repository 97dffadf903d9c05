"""Tells which workspace a file in VS Code's storage belongs to, and which folders that has."""

import posixpath
import re
from pathlib import Path
from typing import Any

from chatledger.sources.json import decoding
from chatledger.sources.json.fields import as_workspace, path_of, text

# A workspace file may hold comments and trailing commas, so it is searched and not parsed.
_FOLDER = re.compile(rb'"(?:path|uri)"\s*:\s*("(?:[^"\\\n]|\\.)*")')


def of(file: Path) -> tuple[str | None, tuple[str, ...] | None]:
    """The folder or workspace file that `workspace.json` names, and the latter's `Chat.roots`."""
    names = ("chatSessions", "GitHub.copilot-chat")
    inside = next((folder for folder in file.parents[:3] if folder.name in names), None)
    named = _named_beside(inside) if inside else None
    if workspace_file := path_of(text(named, "workspace")):
        return workspace_file, roots(workspace_file)
    return path_of(text(named, "folder")), ()


def _named_beside(folder: Path) -> Any:
    """A second window's storage, `<id>-1`, has no `workspace.json`, so that of `<id>` is read."""
    return decoding.file_beside(folder, "workspace.json") or decoding.file_beside(
        Path(re.sub(r"-[1-9]\Z", "", str(folder.parent)), folder.name), "workspace.json"
    )


def roots(workspace_file: str) -> tuple[str, ...] | None:
    try:
        listed = _FOLDER.findall(Path(workspace_file).read_bytes())
        folders = [as_workspace(path_of(decoding.decode(each)) or "") for each in listed]
    except (OSError, ValueError, decoding.BadJSONError):
        return None
    base = posixpath.dirname(workspace_file)
    return tuple(each if each[1:2] == ":" else posixpath.join(base, each) for each in folders)
