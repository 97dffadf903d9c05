"""Finds chat files, works out their encoding and format, and hands each to its reader."""

import codecs
import io
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from msgspec.structs import replace

from chatledger.model.errors import InvalidInputError
from chatledger.model.observation import Note
from chatledger.sources import decoding, ledger_export
from chatledger.sources.fields import at, path_of, text
from chatledger.sources.reading import Reading
from chatledger.sources.vscode import oplog, session

SUFFIXES = (".json", ".jsonl")

_CHAT_FOLDERS = ("chatSessions", "emptyWindowChatSessions")
_HEAD_BYTES = 1 << 16
_LOG = re.compile(
    rb'^[ \t\r\x00]*+\{\s*"(?:kind"\s*:\s*[0-3][.0]*\s*,\s*"[kvi]"\s*:|v"\s*:\s*\{|k"\s*:\s*\[)',
    re.MULTILINE,
)
_DOCUMENT = re.compile(
    rb'"(?:responder|requester)Username"\s*:|"format"\s*:\s*"chatledger"|"supersededTurns"\s*:'
    rb'|"requests"\s*:\s*\[\s*\{\s*"(?:requestId|message|agent)"'
)


class Found(NamedTuple):
    path: Path
    expected: bool
    """It ought to be a chat file. Any other is passed over in silence if it is none."""


def find(paths: Iterable[Path]) -> Iterator[Found]:
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a name that is too long.
            yield Found(path, expected=True)
            continue
        closed: list[OSError] = []
        for folder, folders, names in os.walk(path, onerror=closed.append):
            folders[:] = sorted(set(folders) - {".git", "node_modules"})
            for name in sorted(names):
                if name.lower().endswith(SUFFIXES):
                    yield Found(Path(folder, name), Path(folder).name in _CHAT_FOLDERS)
        yield from (Found(Path(error.filename), expected=True) for error in closed)


def read(found: Found, resume: str | None = None, growing: bool = False) -> Reading | None:
    """None for a file that is no chat and was not expected to be one."""
    path = found.path
    # A name that is not valid Unicode could be neither stored nor printed.
    reading = Reading(os.fsencode(path).decode("utf-8", "replace"))
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise OSError(0, "it is not a regular file")
        with path.open("rb") as raw, reading.contained():
            saved_at = os.fstat(raw.fileno()).st_mtime_ns // 1_000_000
            stream = _as_utf8(raw)
            head = stream.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
            is_log = _LOG.search(head) is not None
            if not (found.expected or is_log or _DOCUMENT.search(head)):
                return None
            if not head.strip():
                if (
                    path.parent.name not in _CHAT_FOLDERS
                ):  # The editor empties a file to rewrite it.
                    reading.report("the file is empty")
            elif is_log or (path.suffix.lower() == ".jsonl" and not _is_document(head)):
                reading = oplog.read(stream, reading.file, resume, growing)
            else:
                _read_document(stream, reading)
    except OSError as error:
        reading.report(f"cannot be read: {error.strerror}")
        return reading
    workspace = _workspace_of(path)
    for index, chat in enumerate(reading.chats):
        if chat.title:
            chat = replace(chat, title=replace(chat.title, saved_at=saved_at))
        if workspace and not chat.workspace:
            asked = session.last_asked(chat.observations)
            note = Note(kind="workspace", value=workspace, at=asked, saved_at=saved_at)
            chat = replace(chat, workspace=note)
        reading.chats[index] = chat
    return reading


def _is_document(head: bytes) -> bool:
    return b'"kind"' not in head[:200] and _DOCUMENT.search(head[:2000]) is not None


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
    else:
        session.read_document(document, reading)


def _workspace_of(chat_file: Path) -> str | None:
    """VS Code names a storage folder's workspace in a file beside `chatSessions`."""
    if chat_file.parent.name != "chatSessions":
        return None
    try:
        named = decoding.decode((chat_file.parent.parent / "workspace.json").read_bytes())
    except (OSError, decoding.BadJSONError):
        return None
    return path_of(text(named, "folder") or text(named, "workspace"))
