"""Reads one JSON value per line, and gets past damage."""

import hashlib
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

from chatledger.sources.json import decoding

_PADDING = b" \t\r\n\x00"
_BOM = b"\xef\xbb\xbf"
_MAX_JOINED_LINES = 10_000


class Line(NamedTuple):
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
    number = first_number
    while raw := stream.readline(decoding.MAX_RECORD_BYTES + 1):
        start = stream.tell() - len(raw)
        line, following = None, number + raw.endswith(b"\n")
        if len(raw) > decoding.MAX_RECORD_BYTES:
            line = Line(number, start, damage=f"the line {decoding.TOO_LARGE}")
            following = number + 1
            while raw and not raw.endswith(b"\n"):
                raw = stream.readline(1 << 20)
        elif data := raw.removeprefix(_BOM).strip(_PADDING):
            try:
                value = decoding.decode(data)
                yield Line(number, start, value, end=start + len(raw), next_number=following)
            except decoding.BadJSONError as error:
                raw += _continuation(stream)
                line = _damaged(raw, Line(number, start, damage=str(error)))
                following = number + raw.count(b"\n")
        if line:
            yield line._replace(end=stream.tell(), next_number=following)
        number = following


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
        return line._replace(text=data.decode("utf-8", "replace"), torn=not raw.endswith(b"\n"))


def glued(line: Line) -> list[Any]:
    """Finds a whole record that a writer appended to a cut-off line, without a line break."""
    for start in itertools.islice(re.finditer(r'(?<![:,\[])\{"', line.text), 1, 20):
        with suppress(decoding.BadJSONError):
            return [decoding.decode(line.text[start.start() :].encode())]
    return []


def fingerprint(stream: BinaryIO, offset: int) -> str:
    """A hash of the bytes before an offset, which shows whether a log was rewritten in place."""
    stream.seek(0)
    head = stream.read(min(offset, 4096))
    stream.seek(max(0, offset - 4096))
    return hashlib.sha256(head + stream.read(min(offset, 4096))).hexdigest()[:16]
