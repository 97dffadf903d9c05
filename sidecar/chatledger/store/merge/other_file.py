"""Opens another ledger by way of a private copy, so that its own files are only ever read.

SQLite cannot read a WAL without writing beside it, and an older format has to be migrated.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import apsw
from apsw import Connection

from chatledger import windows
from chatledger.model.errors import CannotWriteError, InvalidInputError, NotFoundError
from chatledger.store import schema
from chatledger.store.db import connection, errors, migration, sql
from chatledger.store.db.side_files import create_private
from chatledger.store.merge import raw_file
from chatledger.store.recovery import verify

_WAL_HEADER, _ATTEMPTS = 32, 3
_NOT_A_LEDGER = "it is not a chatledger ledger"
_DAMAGED = (
    "the ledger is damaged, and nothing was merged. To save what can be read, copy it, run "
    "`chatledger reset` with CHATLEDGER_DB set to the copy, and import that"
)


@contextmanager
def opened(path: Path, folder: Path, carry_on: Callable[[], object]) -> Iterator[Connection]:
    """A sound copy in `folder`, in today's format, which the caller may change."""
    if not os.path.lexists(path):
        raise NotFoundError("there is no such file")
    if not raw_file.is_ledger(path):
        raise InvalidInputError(_NOT_A_LEDGER if os.access(path, os.R_OK) else "it cannot be read")
    copy = folder / "other.db"
    _copy(path.resolve(), copy, carry_on)
    with closing(Connection(str(copy))) as db:
        try:
            _prepare(db, carry_on)
        except apsw.FullError:
            raise _no_room(copy) from None
        except (*errors.UNREADABLE, apsw.ConstraintError, apsw.ReadOnlyError, UnicodeDecodeError):
            raise InvalidInputError(_DAMAGED) from None
        yield db


def _no_room(copy: Path) -> CannotWriteError:
    return CannotWriteError(f"a merge needs room for a copy of it in {copy.parent.parent}")


def _state(path: Path) -> object:
    """While a WAL keeps its header, it holds every page that a checkpoint changes in the database."""
    with suppress(FileNotFoundError), Path(f"{path}-wal").open("rb") as wal:
        if header := wal.read(_WAL_HEADER):
            return header
    return path.stat().st_mtime_ns


def _copy(path: Path, copy: Path, carry_on: Callable[[], object]) -> None:
    """Copies the database before its WAL, and starts over if a writer has made the two disagree."""
    for _ in range(_ATTEMPTS):
        try:
            before = _state(path)
            for suffix in ("", "-wal", "-journal"):
                source, target = Path(f"{path}{suffix}"), Path(f"{copy}{suffix}")
                windows.remove(target)
                if source.exists():
                    _copy_file(source, target, carry_on)
            if _state(path) == before:
                return
        except (apsw.Error, OSError):
            if _is_readable(path):
                continue  # Its last user has closed it, which deletes the WAL.
            raise InvalidInputError("it, or the -wal file beside it, cannot be read") from None
    raise InvalidInputError(
        "another program keeps writing to it. Close that, or import a backup of it"
    )


def _is_readable(path: Path) -> bool:
    files = (Path(f"{path}{suffix}") for suffix in ("-wal", "-journal"))
    return path.exists() and all(os.access(f, os.R_OK) for f in files if f.exists())


def _copy_file(source: Path, target: Path, carry_on: Callable[[], object]) -> None:
    try:
        with create_private(target).open("wb") as file:
            for number, chunk in enumerate(raw_file.chunks(source)):
                if number % 256 == 0:
                    carry_on()
                file.write(chunk)
    except OSError:
        raise _no_room(target) from None


def _prepare(db: Connection, carry_on: Callable[[], object]) -> None:
    db.config(apsw.SQLITE_DBCONFIG_ENABLE_TRIGGER, 0)
    db.execute("PRAGMA synchronous = off; PRAGMA temp_store = memory")
    db.pragma("journal_mode", "off")
    version = db.pragma("user_version")
    if db.pragma("application_id") != schema.APPLICATION_ID or version < 1:
        raise InvalidInputError(_NOT_A_LEDGER)
    if version > schema.VERSION:
        raise InvalidInputError(
            f"the ledger has format {version} and this chatledger knows up to {schema.VERSION}. "
            "Update chatledger"
        )
    db.set_progress_handler(lambda: bool(carry_on()), 200_000)
    if not verify.facts_are_sound(db):
        raise InvalidInputError(_DAMAGED)
    if version < schema.VERSION:
        with connection.transaction(db, "IMMEDIATE"):
            migration.upgrade(db)
    with closing(Connection(":memory:")) as sound:
        schema.migrate(sound)
        names = "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')"
        if not set(sql.column(db, names)) >= set(sql.column(sound, names)):
            raise InvalidInputError(_DAMAGED)
    db.set_progress_handler(None)
