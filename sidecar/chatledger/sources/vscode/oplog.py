"""Reads VS Code's `.jsonl` chat file by replaying its operations, which also finds edited-away turns.

Reading can resume from a bookmark. A bookmark holds no chat text, so if the last turn is unfinished, it
points at the line that added that turn. If a later line changes a turn from before the bookmark, as an
edit does, the file is read again from the top.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import msgspec
from msgspec.structs import replace

from chatledger.model.observation import Chat, Note, Session
from chatledger.rules.identity import identity
from chatledger.sources import result
from chatledger.sources.json import decoding, jsonlines
from chatledger.sources.json.fields import at, items, number, text
from chatledger.sources.result import Reading
from chatledger.sources.source import Source
from chatledger.sources.vscode import request as requests
from chatledger.sources.vscode import session as sessions
from chatledger.sources.vscode.session import ChainedRequest

_OPERATION_START = re.compile(r'\{\s*"kind"\s*:\s*[0-3]\s*,\s*"[kv]"\s*:')
_OPERATION_LINE = re.compile(
    rb'\n[ \t\r\x00]*+\{\s*"(?:kind"\s*:\s*[0-3][.0]*\s*,\s*"[kvi]"\s*:|v"\s*:\s*\{|k"\s*:\s*\[)'
)
_ADDS_REQUESTS = re.compile(r'"k"\s*:\s*\[\s*"requests"\s*\]')
_MAX_LOST_REQUESTS = 1000


class _Bookmark(msgspec.Struct, frozen=True):
    offset: int = 0
    line: int = 1
    settled: int = 0
    """How many requests the session had before the offset."""
    renames: int = 0
    last_key: str | None = None
    first_key: str | None = None
    first_title_key: str | None = None
    last_asked: int = 0
    session: Session | None = None
    fingerprint: str = ""


class _BeforeBookmarkError(Exception):
    pass


@dataclass
class _Replay:
    start: _Bookmark
    session_id: str | None = None
    title: str | None = None
    first_title_key: str | None = None
    renames: int = 0
    current: list[ChainedRequest] = field(default_factory=list)
    """The requests after the settled ones."""
    seen: list[ChainedRequest] = field(default_factory=list)
    added_at: dict[ChainedRequest, _Bookmark] = field(default_factory=dict)
    damaged_at: int | None = None
    """Where in `current` the last damaged line may have added requests."""

    def apply(self, operation: Any, line: jsonlines.Line) -> bool:
        """Applies one operation: kind 0 is a snapshot, 1 sets, 2 splices, 3 deletes. False if unknown."""
        kind, path, value = at(operation, "kind"), items(operation, "k"), at(operation, "v")
        path = [int(key) if isinstance(key, float) and key.is_integer() else key for key in path]
        match kind, path:
            case 0, _ if isinstance(at(value, "requests"), list):
                self.session_id = self.session_id or text(value, "sessionId")
                self.title, self.renames = sessions.title_of(value), 0
                self.first_title_key = identity.key(self.title)
                self._splice(0, value["requests"], line, explicit=False)
            case 1, ["requests"]:
                self._splice(0, items(value), line, explicit=False)
            case 2, ["requests"]:
                self._splice(_cut_at(operation), items(value), line)
            case 1, ["requests", int(index)]:
                self._entry(index, line).request = value if isinstance(value, dict) else None
            case 1 | 2 | 3, ["requests", int(index), *inner] if inner:
                if (request := self._entry(index, line).request) is not None:
                    _change(request, inner, operation)
            case 1, ["customTitle" | "computedTitle"]:
                self.title, self.renames = text(value), self.renames + 1
            case 1, ["sessionId"] if not self.start.offset:
                self.session_id = self.session_id or text(value)
            case 1 | 2 | 3, [str(), *_]:
                pass  # The input box and the like: unsent drafts are never read.
            case _:
                return False
        return True

    def _splice(
        self, keep: int | None, values: list[Any], line: jsonlines.Line, explicit: bool = True
    ) -> None:
        if keep is not None:
            if keep < self.start.settled:
                raise _BeforeBookmarkError
            if keep > self.start.settled and self.damaged_at is not None:
                self._entry(keep - 1, line)
            for entry in self.current[keep - self.start.settled :]:
                entry.cut = explicit
            del self.current[keep - self.start.settled :]
        before = ChainedRequest(None, key=self.start.last_key) if self.start.settled else None
        added = sessions.chain(values, self.current[-1] if self.current else before)
        count = self.start.settled + len(self.current)
        here = _Bookmark(line.start, line.number, count, self.renames)
        self.added_at.update(dict.fromkeys(added, here))
        self.current += added
        self.seen += added

    def _entry(self, index: int, line: jsonlines.Line) -> ChainedRequest:
        """The request at an index. Adds placeholders for requests that were lost on a damaged line."""
        if index < self.start.settled:
            raise _BeforeBookmarkError
        missing = index + 1 - self.start.settled - len(self.current)
        if missing > _MAX_LOST_REQUESTS:
            raise LookupError
        if missing > 0:
            place = len(self.current) if self.damaged_at is None else self.damaged_at
            later = self.current[place:]
            del self.current[place:]
            self._splice(None, [None] * missing, line)
            if later:
                later[0].previous = self.current[-1]
            self.current += later
        return self.current[index - self.start.settled]

    def can_pause(self) -> bool:
        """Whether a bookmark can be set here that lies beyond the last one."""
        added_at = self.added_at[self.current[-1]] if self.current else self.start
        return self.damaged_at is None and added_at.offset > self.start.offset

    def salvage(self, line: jsonlines.Line) -> Iterator[Any]:
        """Operations for what is still whole in a damaged line, or is glued to either end of it."""
        before, rest = decoding.leading(line.text)
        yield from before
        self.damaged_at = len(self.current)
        glued = _OPERATION_START.search(rest, 1)
        torn = rest[: glued.start()] if glued else rest
        whole = sessions.salvage(torn, "v" if _ADDS_REQUESTS.search(torn[:100]) else "requests")
        if line.start == 0 and not before and ("sessionId" in whole or whole["requests"]):
            yield {"kind": 0, "v": whole}
        elif whole["requests"] or _ADDS_REQUESTS.search(torn[:100]):
            # The cut index is the line's last field. If that is lost, append the requests.
            cut = re.search(r'"i"\s*:\s*(\d{1,9})\s*\}\s*$', torn)
            added = whole["requests"] or [None]
            yield {"kind": 2, "k": ["requests"], "v": added, "i": cut and int(cut[1])}
        yield from decoding.embedded(rest[len(torn) :], _OPERATION_START)


def _cut_at(operation: dict[str, Any]) -> int | None:
    keep = number(operation, "i")
    if keep != operation.get("i"):
        raise TypeError
    return keep


def _change(node: Any, path: list[Any], operation: dict[str, Any]) -> None:
    for key in path[:-1]:
        node = node.setdefault(key, {}) if isinstance(node, dict) else node[key]
    last, value = path[-1], operation.get("v")
    if operation["kind"] == 2:
        array = items(node.get(last) if isinstance(node, dict) else node[last])
        keep = _cut_at(operation)
        array[len(array) if keep is None else keep :] = items(value)
        value = array
    if isinstance(node, list) and last == len(node):
        node.append(None)
    node[last] = None if operation["kind"] == 3 else value


def read(stream: BinaryIO, reading: Reading, resume: object = None) -> None:
    """Continues from the bookmark in `resume` if that still fits the file, else from the top."""
    if isinstance(resume, str):
        try:
            bookmark = msgspec.json.decode(resume, type=_Bookmark)
            if bookmark.fingerprint == jsonlines.fingerprint(stream, bookmark.offset):
                _read_from(bookmark, stream, reading)
                reading.resumed = True
                return
        except (_BeforeBookmarkError, msgspec.DecodeError):
            reading.problems.clear()
            reading.unknown.clear()
    if reading.receiver and not reading.growing:
        _read_in_pieces(stream, reading)
    else:
        _read_from(_Bookmark(), stream, reading)


def _read_in_pieces(stream: BinaryIO, reading: Reading) -> None:
    """Hands over a long log's turns at each bookmark. An edit takes it back to an earlier bookmark."""
    bookmarks, reached = [_Bookmark()], 0
    while True:
        # What is read again is at most half of a piece, so the time stays linear.
        pause_at = reached + max(result.PIECE_BYTES, reached - bookmarks[-1].offset)
        try:
            paused = _read_from(bookmarks[-1], stream, reading, pause_at)
        except _BeforeBookmarkError:
            bookmarks.pop()
        else:
            reading.problems = list(dict.fromkeys(reading.problems))
            if not paused:
                return
            reading.hand_over()
            bookmarks.append(msgspec.json.decode(reading.resume, type=_Bookmark))
        reached = max(reached, stream.tell())  # Each pause lies beyond the one before it.


def _read_from(
    start: _Bookmark, stream: BinaryIO, reading: Reading, pause_at: float = math.inf
) -> bool:
    """Returns whether it stopped before the end, at the first good place after `pause_at`."""
    replay = _Replay(start, first_title_key=start.first_title_key, renames=start.renames)
    stream.seek(start.offset)
    last, understood, paused = None, 0, False
    for line in jsonlines.read(stream, start.line):
        if line.torn and reading.growing:
            break
        if line.damage:
            reading.report("the last line is cut off" if line.torn else line.damage, line.number)
        for operation in replay.salvage(line) if line.damage else [line.value]:
            try:
                known = replay.apply(operation, line)
            except _BeforeBookmarkError:
                if start.settled:
                    raise
                reading.report("the operation has a negative index", line.number)
            except (LookupError, TypeError):
                reading.report("the operation does not fit the lines before it", line.number)
            else:
                understood += known
                reading.unknown["line"] += not known
        last = (line.number, line.end)
        if paused := line.end >= pause_at and replay.can_pause():
            break
    if last and not understood and not start.offset and not reading.problems:
        reading.report("not a chat file: no line is an operation of a VS Code chat log", 1)
    elif replay.first_title_key is None and (replay.seen or understood) and not reading.problems:
        reading.report("the log does not start with a snapshot of its session", 1)

    chat = _chat(replay, reading)
    reading.chats.append(chat)
    if last is None:
        reading.resume = msgspec.json.encode(start).decode() if start.offset else None
    elif replay.damaged_at is None and (chat.observations or start.session or replay.session_id):
        bookmark = _bookmark(replay, chat, *last, paused)
        bookmark = replace(bookmark, fingerprint=jsonlines.fingerprint(stream, bookmark.offset))
        reading.resume = msgspec.json.encode(bookmark).decode() if bookmark.offset else None
    stream.seek(last[1] if last else start.offset)
    return paused


def _chat(replay: _Replay, reading: Reading) -> Chat:
    start = replay.start
    session = start.session or sessions.name(replay.session_id, replay.seen)
    # A turn that was cut and added again, as when one before it is removed, was not removed.
    standing = {text(entry.request, "requestId") for entry in replay.current} - {None}
    for entry in replay.seen:
        entry.cut = entry.cut and text(entry.request, "requestId") not in standing
    observations = sessions.observe(session, replay.seen, reading)
    if (unread := len(replay.seen) - len(observations)) and not reading.problems:
        reading.report(f"{unread} of its requests are missing or have an unknown form")
    title = None
    if replay.title:
        title = Note(
            kind="title",
            value=replay.title,
            at=max(start.last_asked, sessions.last_asked(observations)),
            renames=replay.renames,
            replaces_key=replay.first_title_key if replay.renames else None,
        )
    first_key = start.first_key or (replay.seen[0].key if replay.seen else None)
    return Chat(session=session, observations=observations, first_turn_key=first_key, title=title)


def _bookmark(replay: _Replay, chat: Chat, last_line: int, end: int, paused: bool) -> _Bookmark:
    """After a pause, the next lines may well change the last request, even a finished one."""
    start, current = replay.start, replay.current
    place = _Bookmark(end, last_line + 1, start.settled + len(current), replay.renames)
    if current and (paused or requests.state_of(current[-1].request or {}) == "running"):
        place = replay.added_at[current[-1]]
    index = place.settled - start.settled
    return replace(
        place,
        last_key=current[index - 1].key if index else start.last_key,
        first_key=chat.first_turn_key,
        first_title_key=replay.first_title_key,
        last_asked=max(start.last_asked, sessions.last_asked(chat.observations)),
        session=chat.session,
    )


SOURCE = Source(
    id=sessions.SOURCE,
    name="VS Code",
    signature=lambda head, _: _OPERATION_LINE.search(b"\n" + head),
    read=lambda file, reading: read(file.stream, reading, file.resume),
    version=sessions.VERSION,
)
