"""Turns what SQLite and the system raise into errors that name a cause and a next step."""

import errno
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

from chatledger import windows
from chatledger.model.errors import (
    BusyError,
    CannotOpenError,
    CorruptError,
    DiskFullError,
    InvalidInputError,
    LedgerError,
    bug,
)
from chatledger.store.db import connection

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FAILED_WRITES = (apsw.SQLITE_IOERR_WRITE, apsw.SQLITE_IOERR_SHMSIZE, apsw.SQLITE_IOERR_FSYNC)
_DAMAGE = (apsw.CorruptError, apsw.NotADBError)
UNREADABLE = (*_DAMAGE, apsw.SQLError)
"""What reading a damaged file can raise."""
_SUSPICIOUS = (apsw.SQLError, apsw.ConstraintError, UnicodeDecodeError)
"""Damage can cause these, but so can a statement of ours. Only a check of the file tells which."""


def corrupt(path: Path | str) -> CorruptError:
    return CorruptError(
        f"The ledger at {path} is damaged. Reset (chatledger reset) sets it aside and saves "
        "every turn that can still be read."
    )


def fails_integrity_check(path: Path) -> bool:
    with closing(connection.connect(path)) as db:
        return bool(db.pragma("integrity_check", 1) != "ok")


@contextmanager
def explained(
    path: Path, is_damaged: Callable[[Path], bool] = fails_integrity_check
) -> Iterator[None]:
    try:
        yield
    except (apsw.Error, OSError, UnicodeDecodeError) as error:
        if isinstance(error, _SUSPICIOUS):
            raise (corrupt(path) if _confirms(is_damaged, path) else bug(error)) from error
        raise _explain(error, path) from error


def _confirms(is_damaged: Callable[[Path], bool], path: Path) -> bool:
    try:
        return is_damaged(path)
    except (*UNREADABLE, UnicodeDecodeError):
        return True
    except (apsw.Error, OSError):
        return False


def _held_file(error: Exception, path: Path) -> str | None:
    """On Windows, a backup program or a viewer can keep others from a file of the ledger."""
    if isinstance(error, OSError) and windows.is_held_error(error):
        return str(error.filename or path)
    return next(filter(windows.is_held, (f"{path}{end}" for end in ("", "-wal", "-shm"))), None)


def _explain(error: Exception, path: Path) -> LedgerError:
    if isinstance(error, apsw.BusyError | apsw.LockedError | apsw.ProtocolError):
        return BusyError(f"Another program holds a lock on {path}. Close it, or try again later.")
    write_failed = getattr(error, "extendedresult", None) in _FAILED_WRITES
    if isinstance(error, apsw.FullError) or write_failed or getattr(error, "errno", None) in _FULL:
        message = f"The disk that holds {path} is full or refuses writes. Free some space."
        return DiskFullError(message)
    if isinstance(error, _DAMAGE):
        return corrupt(path)
    if isinstance(error, apsw.TooBigError):
        return InvalidInputError("A text is larger than SQLite's limit of 1 GB")
    if held := _held_file(error, path):
        return BusyError(f"Another program has {held} open. Close it, or try again later.")
    cause = error.strerror if isinstance(error, OSError) else str(error)
    return CannotOpenError(
        f"Cannot open {path} for writing: {cause}. Check that its folder is writable, "
        "or set CHATLEDGER_DB to another path."
    )
