"""Finds chat files, works out their encoding and format, and hands each to its reader."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from chatledger import windows
from chatledger.model.errors import InvalidInputError
from chatledger.model.observation import Chat, Note
from chatledger.sources import documents, registry, sqlite, streams, worktrees
from chatledger.sources.agents import copilot_titles
from chatledger.sources.result import Reading, ReceiverFailed
from chatledger.sources.source import OpenFile, Source, Wanted
from chatledger.sources.vscode import oplog, session
from chatledger.sources.vscode import workspace as vscode_workspace

_HEAD_BYTES = 1 << 16
_DATABASES = (".db", ".sqlite", ".sqlite3", ".vscdb")
_CHAT_FOLDERS = ("chatSessions", "emptyWindowChatSessions")


class Found(NamedTuple):
    path: Path
    expected: bool
    """It ought to be a chat file. Any other is passed over in silence if it is none."""
    is_companion: bool = False
    """Another file that was found is read together with this one."""


def find(paths: Iterable[Path], ledger: Path | None = None) -> list[Found]:
    """The agent host's titles come last, since a title is kept only for a stored chat.

    The open `ledger` is left out. To close any handle of a file drops SQLite's locks on it.
    """
    others = [each for each in _walk(paths) if not (ledger and _is_database(each.path, ledger))]
    beside = {path for each in others for path in companions(str(each.path))}
    marked = (f._replace(is_companion=True) if str(f.path) in beside else f for f in others)
    return sorted(marked, key=lambda found: copilot_titles.is_one(found.path))


def _is_database(path: Path, database: Path) -> bool:
    with suppress(OSError):
        return path.name.lower().endswith(_DATABASES) and path.samefile(database)
    return False


@lru_cache(maxsize=4096)
def companions(path: str) -> tuple[str, ...]:
    """The files that are read with this one, so that their changes count as its own."""
    wal = [f"{path}-wal"] if path.endswith(_DATABASES) else []
    declared = (each for s in registry.SOURCES if s.companions for each in s.companions(path))
    return tuple(dict.fromkeys([*wal, *declared]))


def is_ignored(path: Path) -> bool:
    return any(source.ignores(path) for source in registry.SOURCES if source.ignores)


def _walk(paths: Iterable[Path]) -> Iterator[Found]:
    suffixes = tuple(suffix for source in registry.SOURCES for suffix in source.suffixes)
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a name that is too long.
            yield Found(path, expected=True)
            continue
        closed: list[OSError] = []
        for folder, folders, names in os.walk(path, onerror=closed.append):
            folders[:] = sorted(set(folders) - {".git", "node_modules"})
            for name in sorted(names):
                if name.lower().endswith(suffixes):
                    yield Found(Path(folder, name), Path(folder).name in _CHAT_FOLDERS)
        yield from (Found(Path(error.filename), expected=True) for error in closed)


def read(
    found: Found,
    resume: object = None,
    growing: bool = False,
    wanted: Wanted = lambda *_: True,
    receiver: Callable[[Reading], None] | None = None,
) -> Reading | None:
    """None for a file that is no chat and was not expected to be one."""
    path = found.path
    if is_ignored(path):
        return None
    # A name that is not valid Unicode could be neither stored nor printed.
    reading = Reading(os.fsencode(path).decode("utf-8", "replace"), growing)
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise OSError(0, "it is not a regular file")
        with windows.open_shared(path, _HEAD_BYTES) as raw, reading.contained():
            saved_at = os.fstat(raw.fileno()).st_mtime_ns // 1_000_000
            stream = streams.as_utf8(raw)
            head = stream.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
            stream.seek(0)
            source = registry.detect(head, path)
            if source is None and not found.expected:
                return None
            is_database = head.startswith(sqlite.MAGIC) or (head and path.suffix in _DATABASES)
            if source is None and is_database:
                raise InvalidInputError(
                    "the database is damaged, or holds no chats of a known kind"
                )
            # An unknown file goes to the likeliest reader, which says what is wrong with it.
            source = source or (oplog if path.suffix.lower() == ".jsonl" else documents).SOURCE
            reading.is_undated = source.is_undated
            place = partial(_place, source=source, saved_at=saved_at)
            if (
                receiver and not source.is_undated
            ):  # Only a whole file can be compared with its marks.
                reading.receiver = lambda piece: receiver(place(piece))
            if head.strip():
                source.read(
                    OpenFile(source, path, stream, resume, wanted, found.is_companion), reading
                )
            elif not (growing or path.parent.name in _CHAT_FOLDERS):
                reading.report("the file is empty")  # The editor empties its own to rewrite them.
            place(reading)
    except ReceiverFailed as carrier:
        raise carrier.__cause__ or carrier from None
    except OSError as error:
        reading.report(f"cannot be read: {windows.cause(error)}")
    reading.receiver = None
    return reading


def _place(reading: Reading, source: Source, saved_at: int) -> Reading:
    reading.chats = [_placed(chat, source, reading.file, saved_at) for chat in reading.chats]
    reading.is_chat |= any(chat.observations or not chat.title for chat in reading.chats)
    return reading


def _placed(chat: Chat, source: Source, file: str, saved_at: int) -> Chat:
    """Adds what only the file's place and time tell: whose file it is, and the workspace."""
    if is_own := bool(source.homes) or Path(file).parent.name in _CHAT_FOLDERS:
        chat = replace(chat, file=os.path.abspath(file), reader_version=source.version)  # noqa: PTH100
    if chat.title and not chat.title.saved_at:
        chat = replace(chat, title=replace(chat.title, saved_at=saved_at))
    named = chat.workspace.value if is_own and chat.workspace else None
    folder, roots = (named, ()) if chat.workspace else vscode_workspace.of(Path(file))
    if not folder:
        return chat
    workspace = worktrees.workspace_of(folder)
    at = chat.workspace.at if chat.workspace else session.last_asked(chat.observations)
    note = Note(kind="workspace", value=workspace, at=at, saved_at=saved_at) if workspace else None
    return replace(chat, folder=folder, roots=roots, workspace=note)
