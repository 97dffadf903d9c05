"""Maps paths below an old folder to a new one. Either may be spelt as on Windows."""

import json
import re
from collections.abc import Iterable, Sequence

from chatledger.model.observation import Note
from chatledger.model.reports import FolderMove

_ON_WINDOWS = re.compile(r"[A-Za-z]:|\\\\|//")


def _rest(path: str, folder: str) -> str | None:
    """What follows the folder in the path, from its slash on. None if the path lies elsewhere."""
    folder = folder.rstrip("/")
    if _ON_WINDOWS.match(path):
        path = path.replace("\\", "/")
        starts = path[: len(folder)].lower() == folder.lower()
    else:
        starts = path.startswith(folder)
    rest = path[len(folder) :]
    return rest.rstrip("/") if starts and rest[:1] in ("", "/") else None


def _target(path: str, move: FolderMove) -> str | None:
    rest = _rest(path, move.old)
    # A folder can move into its own subfolder. What is there already has moved.
    is_nested = _rest(move.new, move.old) and _rest(path, move.new) is not None
    if rest is None or is_nested:
        return None
    return move.new.rstrip("/") + rest if rest else move.new


def moved(path: str, history: Iterable[FolderMove]) -> str:
    """Where a path lies after these moves, which were made one after the other."""
    for move in history:
        path = _target(path, move) or path
    return path


def fitting(workspace: str, given: Sequence[FolderMove]) -> FolderMove | None:
    """Of several moves that are asked for at once, the one with the nearest folder applies."""
    around = (move for move in given if _rest(workspace, move.old) is not None)
    nearest = max(around, key=lambda move: len(move.old), default=None)
    return nearest if nearest and moved(workspace, [nearest]) != workspace else None


def with_old_names(folders: Sequence[str], given: Sequence[FolderMove]) -> list[str]:
    """The folders, and those that move into them. A chat that is to land in an excluded one stays out."""
    found = list(folders)
    for move in given:
        for folder in (each.replace("\\", "/") for each in folders):
            if _rest(move.new, folder) is not None:
                found.append(move.old)
            elif rest := _rest(folder, move.new):
                found.append(move.old.rstrip("/") + rest)
    return found


def as_note(move: FolderMove, at: int) -> Note:
    return Note(kind="move", value=json.dumps([move.old, move.new], ensure_ascii=False), at=at)


def history(notes: Iterable[Note]) -> list[FolderMove]:
    """A conversation's moves, oldest first."""
    pairs = (json.loads(note.value) for note in sorted(notes, key=lambda n: (n.at, n.value)))
    return [FolderMove(old=old, new=new) for old, new in pairs]
