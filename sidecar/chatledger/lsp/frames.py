"""Cuts a byte stream into LSP frames. After a bad frame it finds the start of the next."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

MAX_FRAME_BYTES = 512 * 1024**2
STALL_SECONDS = 5.0

_LENGTH = re.compile(rb"content-length[ \t]*:[ \t]*([^\r\n]{0,100})\r?\n", re.IGNORECASE)
_BLANK_LINE = re.compile(rb"(?:[^\r\n]++\r?\n)*+\r?\n")
_NEXT_FRAME = re.compile(rb"content-length[ \t]*:[ \t]*\d{1,20}\r\n", re.IGNORECASE)
_MAX_HEADER_BYTES = 8192
_LOOKAHEAD = 40
"""The most bytes that a well-formed Content-Length line takes."""
_NO_LENGTH = "the frame has no Content-Length header"
_TOO_SHORT = "the frame is shorter than its Content-Length"

Read = Callable[[float | None], bytes | None]
"""Reads more bytes, with a timeout in seconds. Returns None on a timeout, and b"" at the end."""


class Frame(NamedTuple):
    body: bytes
    damage: str | None = None


class _Input:
    def __init__(self, read: Read) -> None:
        self.data = bytearray()
        self.ended = False
        self._read = read

    def more(self, wait: float | None = STALL_SECONDS) -> bool:
        chunk = None if self.ended else self._read(wait)
        self.ended = self.ended or chunk == b""
        self.data += chunk or b""
        return bool(chunk)

    def take(self, count: int) -> bytes:
        taken = bytes(self.data[:count])
        del self.data[:count]
        return taken


def split(read: Read) -> Iterator[Frame]:
    source = _Input(read)
    after_damage = False  # If so, stray bytes belong to the frame that was already refused.
    while source.data or source.more(wait=None):
        if frame := _next(source):
            if not (after_damage and frame.damage == _NO_LENGTH):
                yield frame
            after_damage = bool(frame.damage) or not frame.body.rstrip().endswith(b"}")


def _next(source: _Input) -> Frame | None:
    while not (header := _LENGTH.search(source.data)):
        if len(source.data) > _MAX_HEADER_BYTES:
            return Frame(source.take(len(source.data) - 200), _NO_LENGTH)
        if not source.more():
            stray = source.take(len(source.data))
            return Frame(stray, _NO_LENGTH) if stray.strip() else None
    start, end, length = header.start(), header.end(), header[1].strip()
    if b"{" in source.data[:start]:
        return Frame(source.take(start), _NO_LENGTH)
    source.take(end)
    if not length.isdigit():
        return Frame(b"", "Content-Length is not a number")
    if int(length) > MAX_FRAME_BYTES:
        return Frame(b"", "the frame is larger than the limit of 512 MB")
    while not (rest := _BLANK_LINE.match(source.data, 0, _MAX_HEADER_BYTES)):
        if len(source.data) > _MAX_HEADER_BYTES or not source.more():
            break
    if not rest or b"{" in rest[0]:
        return Frame(b"", "the frame's header does not end in a blank line")
    source.take(rest.end())
    return _body(source, int(length))


def _body(source: _Input, length: int) -> Frame:
    """Stops at a header inside the body, so that a wrong length cannot swallow the next frame."""
    searched, end = 0, length + _LOOKAHEAD
    while True:
        # A header ends in a carriage return, which is rare in JSON and quick to find.
        found = source.data.find(b"\r", searched, end)
        following = found >= 0 and _NEXT_FRAME.search(source.data, max(0, found - 100), end)
        if following and following.start() < length:
            return Frame(source.take(following.start()), _TOO_SHORT)
        if len(source.data) >= length and not _ends_inside_a_header(source.data, length):
            return Frame(source.take(length))
        searched = max(0, len(source.data) - 1)
        if not source.more():
            return Frame(source.take(length), _TOO_SHORT)


def _ends_inside_a_header(data: bytearray, length: int) -> bool:
    """Whether the last bytes of a body may be the first of a header that is still arriving."""
    if len(data) > length + _LOOKAHEAD:
        return False
    _, c, rest = data[-_LOOKAHEAD:].lower().rpartition(b"c")
    name, number = (c + rest)[:15], rest[14:].strip(b" \t\r")
    is_header = b"content-length:".startswith(name) and (not number or number.isdigit())
    return bool(c) and is_header and len(data) - len(rest) <= length
