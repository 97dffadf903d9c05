"""Sets a ledger's file aside, and rebuilds it in place from what can be read.

In place, because a process that has the file open would go on writing to one that was moved.
"""

import io
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import apsw
from apsw import Connection

from chatledger.model.errors import BusyError, NotFoundError
from chatledger.model.upkeep import Salvage
from chatledger.store import schema
from chatledger.store.db import connection, errors, opening, sql
from chatledger.store.db.side_files import SideFiles, create_private
from chatledger.store.read import queries
from chatledger.store.recovery import salvage
from chatledger.store.recovery.raw_pages import Pages

_REBUILT = "rebuilt"


def reset(path: Path, now: int) -> Salvage:
    """No connection of this process may be open: reading the file as bytes drops its locks."""
    if not path.is_file():
        raise NotFoundError(f"There is no ledger at {path}")
    side_files = SideFiles(path)
    with errors.explained(path):
        opening.refuse_untouched(path)
        with _alone(path, side_files):
            aside = _set_aside(path, side_files, now)
            try:
                with closing(connection.connect(side_files.new_copy(_REBUILT))) as rebuilt:
                    report = _rebuild(rebuilt, aside)
                    _install(rebuilt, path)
            finally:
                side_files.remove_copies(_REBUILT)
            side_files.flag(side_files.last_reset)
    return report


@contextmanager
def _alone(path: Path, side_files: SideFiles) -> Iterator[None]:
    """Keeps other writers out, or a turn that they acknowledged meanwhile would be lost."""
    lock = side_files.lock("reset")
    try:
        lock.acquire(timeout=2, blocking=True)
    except TimeoutError:
        raise BusyError("Another reset is running. Wait for it to finish.") from None
    try:
        side_files.flag(side_files.resetting)
        with closing(connection.connect(path)) as db:
            db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
            try:
                connection.retried(lambda: sql.rows(db, "BEGIN IMMEDIATE; ROLLBACK"))
            except (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, apsw.ReadOnlyError):
                time.sleep(
                    connection.BUSY_TIMEOUT
                )  # No lock is to be had, so let a write under way end.
        yield
    finally:
        side_files.resetting.unlink(missing_ok=True)
        lock.release()


def _set_aside(path: Path, side_files: SideFiles, now: int) -> Path:
    name = f"damaged-{now}"
    aside = side_files.new_copy(name)
    try:
        # The WAL first: if it is folded into the file meanwhile, we then have its pages twice.
        with (
            suppress(FileNotFoundError),
            Path(f"{path}-wal").open("rb") as wal,
            create_private(Path(f"{aside}-wal")).open("wb") as copy,
        ):
            shutil.copyfileobj(wal, copy)
        shutil.copyfile(path, aside)
    except OSError:
        side_files.remove_copies(name)
        raise
    return aside


def _rebuild(db: Connection, aside: Path) -> Salvage:
    opening.set_up_empty(db)
    db.pragma("secure_delete", "on")
    db.pragma("journal_mode", "memory")
    wal = Path(f"{aside}-wal")
    with ExitStack() as stack, connection.Transaction(db, "IMMEDIATE"):
        schema.migrate(db)
        log = stack.enter_context(wal.open("rb")) if wal.exists() else io.BytesIO()
        losses = salvage.fill(db, Pages(stack.enter_context(aside.open("rb")), log).rows())
    conversations, turns = queries.totals(db)
    tables = ("turn_tombstones", "scope_tombstones", "text_tombstones")
    return Salvage(
        conversations=conversations,
        turns=turns,
        partial_turns=losses.partial,
        lost_turns=losses.lost,
        tombstones=sum(sql.value(db, f"SELECT count(*) FROM {table}") for table in tables),
        set_aside=str(aside),
    )


def _install(rebuilt: Connection, path: Path) -> None:
    def overwrite(db: Connection) -> None:
        with db.backup("main", rebuilt, "main") as backup:
            backup.step()

    with closing(connection.connect(path)) as db:
        try:
            connection.retried(lambda: overwrite(db))  # One transaction, so a crash loses nothing.
        except (apsw.CorruptError, apsw.NotADBError, apsw.ReadOnlyError, apsw.SQLError):
            db.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 1)
            connection.retried(lambda: db.execute("VACUUM"))
            db.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 0)
            connection.retried(lambda: overwrite(db))
