"""Recognises Gemini CLI's files, and reads their records."""

import codecs
import io
import re
from pathlib import Path

import msgspec

from chatledger.sources.agents.gemini import files, prompts
from chatledger.sources.agents.gemini.history import History
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import Object, at, iso_time, items, objects, text
from chatledger.sources.logs.log import Log
from chatledger.sources.logs.reader import Reader
from chatledger.sources.result import Reading
from chatledger.sources.source import MEMBERS, Home, OpenFile, Source

_HEADER = re.compile(rb'\s*\{%s"projectHash"\s*:' % MEMBERS)
_DOCUMENT = re.compile(rb'\s*\{%s"messages"\s*:\s*\[' % MEMBERS)
_MESSAGE = re.compile(rb'(?m)^\{"id": ?"[^"]*", ?"timestamp": ?"[^"]*", ?"type": ?"gemini"')
"""It tells a log whose header is damaged."""
_LISTED_FOLDER = re.compile(r"(?m)^ *- (/.*|[A-Za-z]:\\.*)$")


def _signature(head: bytes, path: Path) -> bool:
    """Qwen Code began as a fork of Gemini CLI, and wrote the same header."""
    is_in_place = path.parent.name == "chats" and path.parent.parent.parent.name == "tmp"
    is_alike = (
        (is_in_place and path.name.startswith("session-"))
        or (_HEADER.match(head) and b'"sessionId"' in head)
        or (_DOCUMENT.match(head) and re.search(rb'"type"\s*:\s*"gemini"|"projectHash"', head))
        or (b'"gemini"' in head and _MESSAGE.search(head))
    )
    return bool(is_alike) and not (
        ".qwen" in path.parts or re.search(rb'"type"\s*:\s*"qwen"', head)
    )


def _feed(log: Log, record: Object) -> bool:
    history = log.notes.get("history") or log.notes.setdefault("history", History(log))
    if "sessionId" in record and "type" not in record:
        _header(log, record)
        record = {"$set": record} if objects(record, "messages") else {"$set": {}}
    if log.notes.get("is a sub-agent's"):
        return True  # It is read with its parent's file.
    history.waited += bool(history.undecided) or text(record, "type") == "user"
    if message_id := text(record, "$rewindTo"):
        history.rewind(message_id)
    elif isinstance(patch := record.get("$patch"), dict):
        # Its other changes shorten old results for the model, or reword what the ledger has.
        if removed := [each for each in items(patch, "removeIds") if isinstance(each, str)]:
            history.remove(removed)
    elif isinstance(changed := record.get("$set"), dict):
        log.title = text(changed, "summary") or log.title
        if isinstance(changed.get("messages"), list):
            history.replace(objects(changed, "messages"))
    else:
        log.folder = log.folder or _folder_named_in(record, log.notes.get("project hash"))
        return bool(history.add(record))
    return True


def _header(log: Log, header: Object) -> None:
    log.title = text(header, "summary") or log.title
    if log.session_id or not (session_id := text(header, "sessionId")):
        return
    log.session_id, log.folder = session_id, files.project_folder(log.path)
    log.began_at = began_at = iso_time(header.get("startTime"))
    log.notes["project hash"] = text(header, "projectHash")
    earlier = [e for e in files.same_session(log.path, session_id) if e.began_at < (began_at or 0)]
    own = files.load(log.path) if earlier else None
    if text(header, "kind") == "subagent" or (own and own.is_subagent):
        log.notes["is a sub-agent's"] = True
        log.notes["has a parent"] = earlier or files.has_a_parent(log.path)
        return
    # Older versions went on in a new file after each compression, with the same session id.
    for saved in (each for each in earlier if not each.is_subagent):
        log.began_at = min(log.began_at or 0, saved.began_at)
        for record in saved.records:
            _feed(log, record)
            log.turn.events += 1
    log.title = text(header, "summary") or log.title


def _folder_named_in(message: Object, project_hash: str | None) -> str | None:
    """For a file that has been copied away, or is too old to have its project's folder beside it."""
    arguments = (at(call, "args") for call in objects(message, "toolCalls"))
    keys = ("file_path", "absolute_path", "dir_path", "path")
    paths = [path for given in arguments for key in keys if (path := text(given, key))]
    if (words := "".join(prompts.texts(message.get("content")))).startswith("<session_context>"):
        paths += _LISTED_FOLDER.findall(words[:4000])
    return files.folder_with_hash(project_hash, paths)


def _finish(log: Log, reading: Reading) -> None:
    if log.notes.get("is a sub-agent's") and not log.notes["has a parent"]:
        reading.report("it is a sub-agent's log, and its parent's log was not found")
    if history := log.notes.get("history"):
        history.pause(reading.growing)


_read_log = Reader(_feed, finish=_finish)


def _is_a_log(file: OpenFile) -> bool:
    """A log's first line is whole JSON with no messages, whatever the file is called."""
    try:
        first = decoding.decode(file.stream.readline(1 << 16).removeprefix(codecs.BOM_UTF8))
    except decoding.BadJSONError:
        file.stream.seek(0)
        start = file.stream.read(1 << 16)
        is_document = _DOCUMENT.match(start.removeprefix(codecs.BOM_UTF8))
        return not is_document and (file.path.suffix == ".jsonl" or b'\n{"' in start)
    return at(first, "messages") is None or bool(file.stream.read(1 << 16).strip(b" \t\r\n\x00"))


def _read(file: OpenFile, reading: Reading) -> None:
    if _is_a_log(file):
        return _read_log(file, reading)
    document = decoding.whole(file.stream)
    if not isinstance(at(document, "messages"), list):
        return reading.report("it is in a format of Gemini CLI that chatledger does not know")
    lines = b"".join(msgspec.json.encode(each) + b"\n" for each in files.as_records(document))
    is_growing, reading.growing = reading.growing, False  # A document is rewritten whole.
    _read_log(file._replace(stream=io.BytesIO(lines), resume=None), reading)
    reading.growing = is_growing
    return None


def _is_an_index(path: Path) -> bool:
    """`logs.json` repeats the prompts, and a checkpoint repeats a chat."""
    is_in_a_project = path.parts[-4:-2] == (".gemini", "tmp")
    return path.parent.name == ".gemini" or (
        is_in_a_project and path.name.startswith(("logs.json", "checkpoint"))
    )


SOURCE = Source(
    id="gemini-cli",
    name="Gemini CLI",
    signature=_signature,
    read=_read,
    homes=(
        Home(
            "~/.gemini/tmp",
            ("*/chats/session-*.jsonl", "*/chats/session-*.json"),
            moved_by=("$GEMINI_CLI_HOME/.gemini/tmp",),
        ),
    ),
    folder_of=files.project_folder,
    ignores=_is_an_index,
)
