"""Gives the chats of a folder that has moved, or that was on another machine, their new folder."""

import os
import posixpath
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from chatledger.model.errors import InvalidInputError, NotFoundError
from chatledger.model.record import now
from chatledger.model.reports import FolderMove
from chatledger.sources.json.fields import as_workspace, path_of
from chatledger.store import moves
from chatledger.store.db.database import Connection, Database

_ABSOLUTE = re.compile(r"/|\\\\|[A-Za-z]:([/\\]|$)")
_URI = re.compile(r"[A-Za-z][\w+.-]+://")


def absolute(folder: str) -> str:
    """A path that is absolute on no system starts from the home or working folder."""
    if not folder or _ABSOLUTE.match(folder) or _URI.match(folder):
        return folder
    return Path(os.path.expanduser(folder)).absolute().as_posix()  # noqa: PTH111 - It never raises.


def from_user(old: str, new: str) -> FolderMove:
    return FolderMove(old=absolute(old), new=absolute(new))


def _spelt(folder: str) -> str:
    """As the ledger spells a workspace. That of a remote window is a URI."""
    if _URI.match(folder) and not folder.startswith("file:"):
        return folder.rstrip("/")
    folder = path_of(folder) or folder
    if not _ABSOLUTE.match(folder) or re.search("[\0\ud800-\udfff]", folder):
        raise InvalidInputError("Give the old and the new folder as absolute paths")
    return posixpath.normpath(as_workspace(folder))


def checked(given: Sequence[FolderMove]) -> list[FolderMove]:
    found = list(dict.fromkeys(FolderMove(old=_spelt(m.old), new=_spelt(m.new)) for m in given))
    if len({move.old for move in found}) < len(found):
        raise InvalidInputError("An old folder can be mapped to only one new folder")
    return found


def move(database: Database, given: FolderMove) -> int:
    (wanted,) = checked([given])
    if wanted.old == wanted.new:
        raise InvalidInputError("The old and the new folder are the same")
    if not (count := database.write(moves.add, [wanted], now())):
        raise NotFoundError(f"No stored conversation is in or below {wanted.old}")
    return count


def move_imported(
    database: Database,
    given: Sequence[FolderMove],
    after_id: int,
    sessions: Collection[str],
    files: Sequence[Path],
) -> int:
    """Moves the chats that an import read, and the stored ones whose old folder is gone."""
    names = [os.fsencode(os.path.abspath(f)).decode(errors="replace") for f in files]  # noqa: PTH100

    def work(db: Connection) -> int:
        return moves.add(db, given, now(), moves.imported(db, after_id, sessions, names))

    return database.write(work)
