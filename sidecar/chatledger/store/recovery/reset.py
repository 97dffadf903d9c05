"""Sets a ledger's file aside, and rebuilds it in place from what can be read.

It is rebuilt in place because a process that has the file open would keep writing to a moved one.
"""

import io
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import apsw
from apsw import Connection

from chatledger import windows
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
    """Close this process's connections first: reading the file as bytes releases their locks."""
    if not path.is_file():
        raise NotFoundError(f"There is no ledger at {path}")
    side_files = SideFiles(path)
    with errors.explained(path):
        opening.refuse_untouched(path)
        if windows.is_held(path):  # It could be copied, but not rebuilt.
            raise apsw.ReadOnlyError
        with _without_other_writers(path, side_files):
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
def _without_other_writers(path: Path, side_files: SideFiles) -> Iterator[None]:
    """Blocks other writers during a reset, since a turn that they stored meanwhile would be lost."""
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
            except (*errors.UNREADABLE, apsw.ReadOnlyError):
                # The file is too damaged to lock, so give a write in progress time to finish.
                time.sleep(connection.BUSY_TIMEOUT)
        yield
    finally:
        windows.remove(side_files.resetting)
        lock.release()


def _set_aside(path: Path, side_files: SideFiles, now: int) -> Path:
    name = f"before-reset-{now}"
    aside = side_files.new_copy(name)
    try:
        # Copy the WAL first. A checkpoint in between then duplicates pages and loses none.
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
    with ExitStack() as stack, connection.transaction(db, "IMMEDIATE"):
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
        except (*errors.UNREADABLE, apsw.ReadOnlyError):
            db.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 1)
            connection.retried(lambda: db.execute("VACUUM"))
            db.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 0)
            connection.retried(lambda: overwrite(db))
