"""Reads rows straight from a file's pages, as https://sqlite.org/fileformat2.html lays them out.

SQLite finds rows by walking down from the header and each table's root, so one bad page can hide
them all. This module reads each page on its own. Rows may be garbage, so verify their checksums.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

from chatledger.store.db.connection import PAGE_SIZE

_TABLE_LEAF, _INDEX_LEAF, _INDEX_INTERIOR = 13, 10, 2
_INTEGER_SIZES = (0, 1, 2, 3, 4, 6, 8)
_WAL_HEADER, _FRAME_HEADER = 32, 24
_GARBAGE = (LookupError, ValueError, struct.error)


class Row(NamedTuple):
    rowid: int | None
    """None for an entry of an index."""
    values: list[Any]


class Pages:
    def __init__(self, file: BinaryIO, wal: BinaryIO) -> None:
        self._file, self._wal = file, wal
        self._count = -(-file.seek(0, 2) // PAGE_SIZE)
        self._logged: dict[int, int] = {}
        """The offset in the WAL of each page's latest committed version."""
        salts = wal.read(_WAL_HEADER)[16:24]
        pending = {}
        while len(frame := wal.read(_FRAME_HEADER + PAGE_SIZE)) == _FRAME_HEADER + PAGE_SIZE:
            number, size_after_commit = struct.unpack_from(">II", frame)
            if frame[8:16] == salts:
                pending[number] = wal.tell() - PAGE_SIZE
                if size_after_commit:
                    self._logged |= pending
                    self._count = min(size_after_commit, max(self._count, *self._logged))
                    pending = {}

    def _page(self, number: int) -> bytes:
        if not 1 <= number <= self._count:
            raise LookupError
        source = self._wal if number in self._logged else self._file
        source.seek(self._logged.get(number, (number - 1) * PAGE_SIZE))
        return source.read(PAGE_SIZE)

    def rows(self) -> Iterator[Row]:
        for number in range(2, min(self._count, 2**32) + 1):  # Page 1 holds only the schema.
            page = self._page(number)
            if len(page) < PAGE_SIZE or page[0] not in (_TABLE_LEAF, _INDEX_LEAF, _INDEX_INTERIOR):
                continue
            cells = min(int.from_bytes(page[3:5]), PAGE_SIZE // 6)
            header_size = 12 if page[0] == _INDEX_INTERIOR else 8
            for offset in struct.unpack_from(f">{cells}H", page, header_size):
                with suppress(*_GARBAGE):
                    yield self._cell(page, offset)

    def _cell(self, page: bytes, offset: int) -> Row:
        size, offset = _varint(page, offset + (4 if page[0] == _INDEX_INTERIOR else 0))
        if page[0] != _TABLE_LEAF:
            return Row(None, _record(page[offset : offset + size]))
        rowid, offset = _varint(page, offset)
        most, least = PAGE_SIZE - 35, (PAGE_SIZE - 12) * 32 // 255 - 23
        if size <= most:
            return Row(rowid, _record(page[offset : offset + size]))
        if size > self._count * PAGE_SIZE:
            raise ValueError
        here = least + (size - least) % (PAGE_SIZE - 4)
        here = here if here <= most else least
        payload = bytearray(page[offset : offset + here])
        following = page[offset + here : offset + here + 4]
        for _ in range(-((here - size) // (PAGE_SIZE - 4))):
            overflow = self._page(int.from_bytes(following))
            following = overflow[:4]
            payload += overflow[4:]
        return Row(rowid, _record(bytes(payload[:size])))


def _varint(data: bytes, offset: int) -> tuple[int, int]:
    value = 0
    for position in range(offset, offset + 8):
        value = value << 7 | data[position] & 0x7F
        if data[position] < 0x80:
            return value, position + 1
    raise ValueError  # Nine bytes are legal, but no size or id of ours needs them.


def _record(payload: bytes) -> list[Any]:
    body, position = _varint(payload, 0)
    header_end = body
    values: list[Any] = []
    while position < header_end:
        kind, position = _varint(payload, position)
        size = (kind - 12) // 2 if kind >= 12 else 0 if kind in (8, 9) else _INTEGER_SIZES[kind]
        data, body = payload[body : body + size], body + size
        if kind >= 12:
            values.append(data.decode() if kind % 2 else data)
        elif kind in (8, 9):  # These two types stand for the constants 0 and 1.
            values.append(kind - 8)
        else:
            values.append(int.from_bytes(data, signed=True) if kind else None)
    if body != len(payload):
        raise ValueError
    return values
