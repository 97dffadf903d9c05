"""Reads another ledger's file as bytes, and recognises it. It takes no lock and makes no file."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import apsw

from chatledger.store import schema
from chatledger.store.db import connection

_MAGIC = b"SQLite format 3\0"
_HEADER, _CHUNK = 100, 1 << 16


def chunks(path: Path, size: int = _CHUNK) -> Iterator[bytes]:
    """Reads through SQLite. Closing the file in Python would drop this process's locks on it."""
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_MAIN_DB
    file = apsw.VFSFile("", str(path.resolve()), [flags, 0])
    try:
        end = file.xFileSize()
        for offset in range(0, end, size):
            wanted = min(size, end - offset)
            # apsw drops the zeros at the end of a short read.
            yield file.xRead(wanted, offset).ljust(wanted, b"\0")
    finally:
        file.xClose()


def is_ledger(path: Path) -> bool:
    """Judges by the header. That of a new ledger may still be blank, with the real one in its WAL."""
    with suppress(apsw.Error, OSError, ValueError):
        header = next(chunks(path, _HEADER), b"") if path.is_file() else b""
        if header[68:72] == schema.APPLICATION_ID.to_bytes(4):
            return True
        is_blank = header[:18] == _MAGIC + connection.PAGE_SIZE.to_bytes(2) and not any(
            header[40:44]
        )
        return is_blank and Path(f"{path.resolve()}-wal").exists()
    return False


def is_same(path: Path, other: Path) -> bool:
    with suppress(OSError, ValueError):
        return path.samefile(other)
    return False
