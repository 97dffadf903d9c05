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

Read = Callable[[float | None], bytes | None]
"""Waits that long at most for more bytes. None means that none came, and empty the end."""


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
    lost = False
    """The bytes up to the next header belong to a frame that was already refused."""
    while source.data or source.more(wait=None):
        frame = _next(source)
        if frame and not (lost and frame.damage == _NO_LENGTH):
            yield frame
        if frame:
            lost = bool(frame.damage) or not frame.body.rstrip().endswith(b"}")


_NO_LENGTH = "the frame has no Content-Length header"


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
            return Frame(b"", "the frame's header does not end in a blank line")
    if b"{" in rest[0]:
        return Frame(b"", "the frame's header does not end in a blank line")
    source.take(rest.end())
    return _body(source, int(length))


def _body(source: _Input, length: int) -> Frame:
    """A length that is too long must not swallow the next frame. JSON cannot hold its header."""
    searched = 0
    while True:
        carriage_return = source.data.find(b"\r", searched, length + 40)
        following = carriage_return >= 0 and _NEXT_FRAME.search(
            source.data, max(0, carriage_return - 100), length + 40
        )
        if following and following.start() < length:
            return Frame(
                source.take(following.start()), "the frame is shorter than its Content-Length"
            )
        if len(source.data) >= length and not _ends_inside_a_header(source.data, length):
            return Frame(source.take(length))
        searched = max(0, len(source.data) - 1)
        if not source.more():
            return Frame(source.take(length), "the frame is shorter than its Content-Length")


def _ends_inside_a_header(data: bytearray, length: int) -> bool:
    """Whether the last bytes of a body may be the first of a header that is still arriving."""
    if len(data) > length + 40:
        return False
    _, c, rest = data[-40:].lower().rpartition(b"c")
    name, number = (c + rest)[:15], rest[14:].strip(b" \t\r")
    return (
        len(data) - len(rest) <= length
        and bool(c)
        and b"content-length:".startswith(name)
        and (not number or number.isdigit())
    )
