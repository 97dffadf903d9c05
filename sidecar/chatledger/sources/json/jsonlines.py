"""Reads one JSON value per line, and gets past damage."""

import hashlib
import itertools
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec
from msgspec.structs import replace

from chatledger.sources.json import decoding

_PADDING = b" \t\r\n\x00"
_BOM = b"\xef\xbb\xbf"
_LINE_FEED = ord("\n")
_PIECE = 1 << 22
_MAX_JOINED_LINES = 10_000
_RAN_TOGETHER = "several records have no line break between them; all were read"


class Line(msgspec.Struct, gc=False):
    number: int
    start: int
    """The offset in the stream at which the line starts."""
    value: Any = None
    damage: str | None = None
    text: str = ""
    """What a damaged line held, for salvage."""
    torn: bool = False
    """True for a last line that is cut off. Its writer may still be writing it."""
    end: int = 0
    next_number: int = 0


def read(stream: BinaryIO, first_number: int = 1) -> Iterator[Line]:
    """Lines end at the LF byte alone: U+2028 is legal inside a string."""
    number, end = first_number, stream.tell()
    most = min(_PIECE, decoding.MAX_RECORD_BYTES)
    while raw := stream.readline(most):
        try:
            value = msgspec.json.decode(raw) if raw[-1] == _LINE_FEED else None
        except (ValueError, RecursionError, MemoryError):
            value = None
        if value is not None:
            yield Line(number, end, value, end=(end := end + len(raw)), next_number=number + 1)
            number += 1
        else:
            line, breaks = _unusual(stream, raw, Line(number, end))
            end, number = stream.tell(), number + breaks
            if line:
                yield replace(line, end=end, next_number=number)


def _unusual(stream: BinaryIO, raw: bytes, line: Line) -> tuple[Line | None, int]:
    """Reads a line that is very long, blank, damaged or the last."""
    try:
        return _line(stream, raw, line)
    except MemoryError:
        stream.seek(line.start)
        _skip_line(stream, b"")
        return replace(line, damage=f"the line {decoding.NO_MEMORY}"), 1


def _line(stream: BinaryIO, raw: bytes, line: Line) -> tuple[Line | None, int]:
    """Reads the record that starts with `raw`, and counts its line breaks. A blank line gives None."""
    _skip_line(stream, raw)  # A long line is measured first, so that refusing it takes no memory.
    if (size := stream.tell() - line.start) > decoding.MAX_RECORD_BYTES:
        return replace(line, damage=f"the line {decoding.TOO_LARGE}"), 1
    if size > len(raw):
        stream.seek(line.start)
        raw = stream.read(size)
    if not (data := raw.removeprefix(_BOM).strip(_PADDING)):
        return None, raw.endswith(b"\n")
    try:
        return Line(line.number, line.start, decoding.decode(data)), raw.endswith(b"\n")
    except decoding.BadJSONError as error:
        raw += _continuation(stream)
        return _damaged(raw, replace(line, damage=str(error))), raw.count(b"\n")


def _skip_line(stream: BinaryIO, piece: bytes) -> None:
    """Moves to the end of the line, of which `piece` was read last."""
    while not piece.endswith(b"\n") and (piece := stream.readline(_PIECE)):
        pass


def _continuation(stream: BinaryIO) -> bytes:
    """The following lines that start no record, as when a string holds raw line breaks."""
    lines: list[bytes] = []
    size = 0
    while len(lines) < _MAX_JOINED_LINES and size < decoding.MAX_RECORD_BYTES:
        line = stream.readline(decoding.MAX_RECORD_BYTES)
        if not line or line.lstrip(_PADDING).startswith(b'{"'):
            stream.seek(-len(line), 1)
            break
        lines.append(line)
        size += len(line)
    return b"".join(lines)


def _damaged(raw: bytes, line: Line) -> Line:
    data = raw.removeprefix(_BOM).strip(_PADDING)
    try:
        return Line(line.number, line.start, decoding.decode(data))
    except decoding.BadJSONError:
        text = data.decode("utf-8", "replace")
        damage = line.damage if decoding.leading(text)[1] else _RAN_TOGETHER
        return replace(line, damage=damage, text=text, torn=not raw.endswith(b"\n"))


def records(line: Line) -> list[Any]:
    """A line's whole records. A damaged line has those that were written without a line break."""
    if not line.damage:
        return [line.value]
    before, torn = decoding.leading(line.text)
    for start in itertools.islice(re.finditer(r'(?<![:,\[])\{"', torn), 1, 20):
        after, rest = decoding.leading(torn[start.start() :])
        if not rest:
            return before + after
    return before


def fingerprint(stream: BinaryIO, offset: int) -> str:
    """A hash of the bytes before an offset, which shows whether a log was rewritten in place."""
    stream.seek(0)
    head = stream.read(min(offset, 4096))
    stream.seek(max(0, offset - 4096))
    return hashlib.sha256(head + stream.read(min(offset, 4096))).hexdigest()[:16]
