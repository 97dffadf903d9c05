"""Finds chat files, works out their encoding and format, and hands each to its reader."""

import codecs
import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from msgspec.structs import replace

from chatledger.model.errors import InvalidInputError
from chatledger.model.observation import Chat, Note
from chatledger.sources import event_log, formats, ledger_export, worktrees
from chatledger.sources.agents import copilot, copilot_titles
from chatledger.sources.copilot_chat import chat_replay
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import as_workspace, at, path_of, text
from chatledger.sources.result import Reading
from chatledger.sources.vscode import oplog, session

SUFFIXES = (".json", ".jsonl")

_CHAT_FOLDERS = ("chatSessions", "emptyWindowChatSessions")


class Found(NamedTuple):
    path: Path
    expected: bool
    """It ought to be a chat file. Any other is passed over in silence if it is none."""


def find(paths: Iterable[Path]) -> list[Found]:
    """The agent host's titles come last, since a title is kept only for a stored chat."""
    return sorted(_walk(paths), key=lambda found: copilot_titles.is_one(found.path))


def companions(path: str) -> list[str]:
    """The files beside this one that are read with it, so that their changes count as its own."""
    if path.endswith(f"{os.sep}events.jsonl"):
        return [path.removesuffix("events.jsonl") + copilot.TITLE_FILE]
    return [f"{path}-wal"] if path.endswith(f"{os.sep}{copilot_titles.FILE}") else []


def _walk(paths: Iterable[Path]) -> Iterator[Found]:
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a name that is too long.
            yield Found(path, expected=True)
            continue
        closed: list[OSError] = []
        for folder, folders, names in os.walk(path, onerror=closed.append):
            folders[:] = sorted(set(folders) - {".git", "node_modules"})
            for name in sorted(names):
                if name.lower().endswith(SUFFIXES) or copilot_titles.is_one(Path(folder, name)):
                    yield Found(Path(folder, name), Path(folder).name in _CHAT_FOLDERS)
        yield from (Found(Path(error.filename), expected=True) for error in closed)


def read(found: Found, resume: Any = None, growing: bool = False) -> Reading | None:
    """None for a file that is no chat and was not expected to be one."""
    path = found.path
    # A name that is not valid Unicode could be neither stored nor printed.
    reading = Reading(os.fsencode(path).decode("utf-8", "replace"), growing)
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise OSError(0, "it is not a regular file")
        if copilot_titles.is_one(path):
            copilot_titles.read(path, reading)
            return reading
        with path.open("rb") as raw, reading.contained():
            saved_at = os.fstat(raw.fileno()).st_mtime_ns // 1_000_000
            stream = _as_utf8(raw)
            head = stream.read(formats.HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
            form = formats.detect(head, path.name, path.parent.name)
            own_file = path.parent.name in _CHAT_FOLDERS or (
                isinstance(form, event_log.Format) and form.witness == "agent-log"
            )
            if form is None and not found.expected:
                return None
            if not head.strip():
                # The editor empties a file to rewrite it.
                if not (own_file or growing):
                    reading.report("the file is empty")
            elif isinstance(form, event_log.Format):
                event_log.read(form, stream, path, reading, resume)
            elif form == "operations" or (form is None and path.suffix.lower() == ".jsonl"):
                bookmark = resume if isinstance(resume, str) else None
                reading = oplog.read(stream, reading.file, bookmark, growing)
            else:
                _read_document(stream, reading)
    except OSError as error:
        reading.report(f"cannot be read: {error.strerror}")
        return reading
    workspace = _workspace_of(path)
    for index, chat in enumerate(reading.chats):
        if own_file:
            chat = replace(chat, file=os.path.abspath(reading.file))  # noqa: PTH100
        if chat.title and not chat.title.saved_at:
            chat = replace(chat, title=replace(chat.title, saved_at=saved_at))
        if workspace and not chat.workspace:
            asked = session.last_asked(chat.observations)
            note = Note(kind="workspace", value=workspace, at=asked, saved_at=saved_at)
            chat = replace(chat, workspace=note)
        reading.chats[index] = _placed(chat, saved_at) if own_file or workspace else chat
    return reading


def _placed(chat: Chat, saved_at: int) -> Chat:
    """Files a chat under the workspace that its folder belongs to."""
    if chat.workspace is None:
        return chat
    folder = chat.workspace.value
    workspace = worktrees.workspace_of(folder)
    note = replace(chat.workspace, value=workspace, saved_at=saved_at) if workspace else None
    return replace(chat, folder=folder, workspace=note)


def working_folder(path: str) -> str | None:
    """Where an agent worked, from the start of its log, so that other projects' logs stay unread."""
    with suppress(OSError, decoding.BadJSONError), Path(path).open("rb") as file:
        head = b""
        for size in (1 << 12, formats.HEAD_BYTES, 1 << 23):
            head += file.read(size)
            if found := formats.working_folder(head):
                return as_workspace(decoding.decode(found))
    return None


def _as_utf8(raw: BinaryIO) -> BinaryIO:
    """Windows tools save text as UTF-16, with a byte order mark or without."""
    start = raw.read(4)
    raw.seek(0)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif found := re.fullmatch(rb"(?:[^\x00]\x00){2}|(\x00[^\x00]){2}", start):
        encoding = "utf-16-be" if found[1] else "utf-16-le"
    else:
        return raw
    if os.fstat(raw.fileno()).st_size > decoding.MAX_RECORD_BYTES:
        raise InvalidInputError(f"this UTF-16 file {decoding.TOO_LARGE}")
    return io.BytesIO(raw.read().decode(encoding, "replace").encode())


def _read_document(stream: BinaryIO, reading: Reading) -> None:
    if stream.seek(0, os.SEEK_END) > decoding.MAX_RECORD_BYTES:
        reading.report(f"the file {decoding.TOO_LARGE}")
        return
    stream.seek(0)
    data = stream.read().removeprefix(codecs.BOM_UTF8).rstrip(b"\x00")
    try:
        document = decoding.decode(data)
    except decoding.BadJSONError as error:
        reading.report(str(error), error.line)
        damaged = data.decode("utf-8", "replace")
        document = ledger_export.salvage(damaged) or session.salvage(damaged)
    if at(document, "format") == "chatledger":
        ledger_export.read_document(document, reading)
    elif chat_replay.is_one(document):
        chat_replay.read_document(document, reading)
    else:
        session.read_document(document, reading)


def _workspace_of(file: Path) -> str | None:
    """VS Code names a storage folder's workspace in a file beside `chatSessions`."""
    inside = next(
        (
            folder
            for folder in file.parents[:3]
            if folder.name in ("chatSessions", "GitHub.copilot-chat")
        ),
        None,
    )
    named = decoding.file_beside(inside, "workspace.json") if inside else None
    return path_of(text(named, "folder") or text(named, "workspace"))
