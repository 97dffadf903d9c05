"""Tells which workspace the folder that an agent worked in belongs to."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from chatledger.rules import consent
from chatledger.sources.json.fields import as_workspace

# Agents remove their worktrees, so those of VS Code and Claude Code are known by name too.
_BY_NAME = re.compile(r"(?<=[^/])(?:\.worktrees|/\.claude/worktrees)/[^/]+")
_NO_FOLDER = re.compile(r"/\.copilot/chats/[^/]+/?$")


def empty_window_folders() -> tuple[str, ...]:
    """Copilot's harness gives each chat of an empty window a scratch folder below one of these."""
    from chatledger.sources import homes
    from chatledger.sources.agents import copilot  # Other callers of this module need no reader.

    logs = (homes.path_of(copilot.HOME), homes.path_of(copilot.HOME, env={}))
    return tuple(dict.fromkeys(as_workspace(each.with_name("chats").as_posix()) for each in logs))


def workspace_of(folder: str) -> str | None:
    """None for the scratch folder that Copilot gives to a chat of an empty window."""
    is_scratch = "chats" in folder.lower() and (
        _NO_FOLDER.search(folder) or consent.is_within(folder, empty_window_folders())
    )
    return None if is_scratch else main_folder(folder)


def both(folder: str) -> tuple[str, ...]:
    """A folder and, if that is in a worktree, its place in the repository. Consent counts both."""
    return tuple(dict.fromkeys([folder, main_folder(folder)]))


@lru_cache(maxsize=1024)
def main_folder(folder: str) -> str:
    """The same place in the repository's main checkout. Any other folder is given back as it is."""
    path = Path(folder)
    with suppress(OSError, ValueError):
        root = next((each for each in (path, *path.parents) if (each / ".git").exists()), None)
        if path.is_absolute() and root and (main := _main_checkout(root / ".git")):
            return as_workspace((main / path.relative_to(root)).as_posix())
    return _BY_NAME.sub("", folder, count=1)


def _main_checkout(link: Path) -> Path | None:
    """A worktree's `.git` is a file. Any folder can hold one, so the repository must point back."""
    if not link.is_file():
        return None
    entry = _target(link, prefix="gitdir: ")
    if (entry.parent.name, entry.parent.parent.name) != ("worktrees", ".git"):
        return None
    return entry.parents[2] if _target(entry / "gitdir").samefile(link) else None


def _target(file: Path, prefix: str = "") -> Path:
    named = os.fsdecode(file.read_bytes()).removeprefix(prefix).strip()
    return Path(os.path.normpath(file.parent / named))
