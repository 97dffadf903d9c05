"""Queries the chat tables of another program's SQLite file, and leaves no trace there.

Even a read-only SQLite connection takes locks, and creates or writes the `-wal` and `-shm` files. So
the file is read through a VFS that has no locks and cannot write, and the WAL's index is built in
memory. Without a lock, the owner may move pages during a query. `Database.read` notices that, and
starts again.
"""

import io
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar

import apsw

from chatledger import windows
from chatledger.model.errors import BusyError, InvalidInputError, LedgerError

T = TypeVar("T")

Tables = Mapping[str, tuple[str, ...]]
"""The tables that may be read. For a key-value table, also the GLOB patterns of the keys that may."""

MAGIC = b"SQLite format 3\0"
UNKNOWN_FORM = "the database has a form that chatledger does not know"

_ATTEMPTS = 5
_WAL_HEADER_BYTES = 32
_BUSY = "another program is in the middle of writing the database"


class _File:
    """The methods that SQLite calls to read a file. There is none to write."""

    def __init__(self, path: str) -> None:
        try:
            self._file: BinaryIO = windows.open_shared(path, buffering=0)
        except FileNotFoundError:  # A database has no WAL while its program is closed.
            self._file = io.BytesIO()

    def xRead(self, amount: int, offset: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(amount)

    def xFileSize(self) -> int:
        return self._file.seek(0, os.SEEK_END)

    def xClose(self) -> None:
        self._file.close()

    def _nothing(self, *_: object) -> bool:
        return False

    xLock = xUnlock = xCheckReservedLock = xFileControl = _nothing
    xSectorSize = xDeviceCharacteristics = _nothing


class _ReadOnlyVFS(apsw.VFS):
    NAME = "chatledger-read-only"

    def xOpen(self, name: Any, flags: list[int]) -> Any:
        flags[1] = apsw.SQLITE_OPEN_READONLY
        return _File(name if isinstance(name, str) else name.filename())

    def xDelete(self, filename: str, syncdir: bool) -> None:
        """SQLite would delete a WAL or a journal that it takes to be left over."""


@cache
def _vfs() -> _ReadOnlyVFS:
    return _ReadOnlyVFS(_ReadOnlyVFS.NAME, base="")


class Database:
    def __init__(self, path: Path, tables: Tables) -> None:
        self.path, self._tables = path, tables
        self.columns: dict[str, set[str]] = {}
        """The columns of each allowed table that exists. It is filled in by `read`."""
        self._connection: apsw.Connection | None = None
        self._opened_at: object = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def read(self, work: Callable[..., T], *arguments: Any) -> T:
        """Calls `work(self, *arguments)`, whose queries all see the database at one moment."""
        for _ in range(_ATTEMPTS):
            try:
                if not self._connection:
                    self._open()
                result = work(self, *arguments)
                if self._state() == self._opened_at:
                    return result
            except (apsw.Error, UnicodeDecodeError, LedgerError) as error:
                if self._state() == self._opened_at:
                    raise _explained(error) from None
            self.close()
        raise BusyError(_BUSY)

    def rows(self, query: str, *values: Any) -> list[Any]:
        assert self._connection, "Queries run inside `read`"
        return self._connection.execute(query, values).fetchall()

    def _state(self) -> object:
        """Changes when pages move: at a checkpoint or a new start of the WAL, but not as it grows."""
        path, header = self.path.resolve(), b""
        with suppress(OSError), windows.open_shared(f"{path}-wal") as wal:
            header = wal.read(_WAL_HEADER_BYTES)
        stat = path.stat()
        return stat.st_ino, stat.st_size, stat.st_mtime_ns, header

    def _open(self) -> None:
        self._opened_at = self._state()
        # A VFS in Python refuses a path with a symbolic link in it.
        db = apsw.Connection(str(self.path.resolve()), apsw.SQLITE_OPEN_READONLY, _vfs().NAME)
        db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        db.config(apsw.SQLITE_DBCONFIG_ENABLE_VIEW, 0)  # This leaves our temporary views on.
        try:
            # In exclusive mode, SQLite keeps the WAL's index in memory. The VFS locks nothing.
            db.execute("PRAGMA locking_mode = EXCLUSIVE; PRAGMA temp_store = MEMORY").fetchall()
            query = "SELECT name FROM pragma_table_info(?)"
            found = {name: {row[0] for row in db.execute(query, (name,))} for name in self._tables}
            self.columns = {name: columns for name, columns in found.items() if columns}
            for name in filter(self._tables.__getitem__, self.columns):
                # The view hides the table of the same name. The + keeps its test off the index.
                keys = " OR ".join(f"+key GLOB '{pattern}'" for pattern in self._tables[name])
                rows = f"SELECT rowid AS rowid, key, value FROM main.{name} WHERE {keys}"
                db.execute(f"CREATE TEMP VIEW {name} AS {rows}")
        except BaseException:
            db.close()
            raise
        db.authorizer, self._connection = self._authorize, db

    def _authorize(self, action: int, table: Any, _: Any, schema: Any, view: Any) -> int:
        allowed = action in (apsw.SQLITE_SELECT, apsw.SQLITE_FUNCTION)
        if action == apsw.SQLITE_READ and table in self._tables:
            allowed = not self._tables[table] or schema == "temp" or view == table
        return apsw.SQLITE_OK if allowed else apsw.SQLITE_DENY


def _explained(error: Exception) -> LedgerError:
    if isinstance(error, LedgerError):
        return error
    if isinstance(error, apsw.ReadOnlyError):  # It has a journal, which only a writer can undo.
        return BusyError(_BUSY)
    if isinstance(error, apsw.CorruptError | apsw.NotADBError | UnicodeDecodeError):
        return InvalidInputError("the database is damaged")
    return InvalidInputError(UNKNOWN_FORM)


def rows(path: Path, tables: str, query: str, *values: Any) -> list[Any]:
    """Runs one query. `tables` names those that it may read, with spaces between them."""
    try:
        with Database(path, dict.fromkeys(tables.split(), ())) as db:
            return db.read(Database.rows, query, *values)
    except OSError as error:
        raise InvalidInputError(f"cannot be read: {windows.cause(error)}") from None


def tables_in(head: bytes, path: Path, tables: Tables) -> set[str]:
    """For a signature: which of these tables a file has. None, if it is not a sound database."""
    if head.startswith(MAGIC):
        with suppress(LedgerError), Database(path, tables) as db:
            return db.read(lambda _: set(db.columns))
    return set()
