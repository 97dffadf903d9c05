"""Opens a ledger for writing, and creates or migrates it. A file that is refused is not changed."""

import os
import re
from contextlib import closing, suppress
from pathlib import Path

import apsw
from apsw import Connection

from chatledger.model.errors import MigrationError, StoreError
from chatledger.store import schema
from chatledger.store.db import connection, errors, sql
from chatledger.store.db.side_files import SideFiles, create_private
from chatledger.store.write import notes, turn_index

_LOG_BYTES = 4_000_000
_NETWORK_TYPES = (
    *("nfs", "cifs", "smb", "afpfs", "afs", "webdav", "davfs", "9p", "virtiofs", "vboxsf"),
    *("ceph", "glusterfs", "lustre", "gpfs", "sshfs", "rclone", "s3fs", "gcsfuse"),
)


def on_network_drive(path: Path) -> bool:
    """WAL mode needs shared memory between all users of a file, so a network drive cannot use it."""
    import psutil

    real = Path(os.path.realpath(path))
    around = [m for m in psutil.disk_partitions(all=True) if real.is_relative_to(m.mountpoint)]
    mount = max(reversed(around), key=lambda mount: len(mount.mountpoint), default=None)
    if mount is None:
        return real.drive.startswith("\\\\")
    file_system = mount.fstype.removeprefix("fuse.")
    return file_system.startswith(_NETWORK_TYPES) or "remote" in mount.opts.split(",")


def for_writing(path: Path) -> Connection:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    create_private(path)  # SQLite gives its side files the mode of this one.
    refuse_untouched(path)
    db = connection.connect(path)
    try:
        connection.retried(lambda: _prepare(db, path))
    except (StoreError, apsw.Error, OSError):
        db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        db.close()
        raise
    return db


def peek(path: Path) -> Connection:
    """Opens a database read-only, without rolling back its journal or creating side files."""
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    # SQLite refuses the server of a Windows share as a URI's host, but takes it in the path.
    uri = re.sub("^file://(?!/)", "file:////", path.absolute().as_uri())
    return Connection(f"{uri}?immutable=1", flags=flags)


def refuse_untouched(path: Path) -> None:
    with suppress(apsw.Error), closing(peek(path)) as db:
        schema.version_of(db, path)


def set_up_empty(db: Connection) -> None:
    """Applies the settings that SQLite ignores once the file has a table or a WAL."""
    db.pragma("page_size", connection.PAGE_SIZE)
    db.pragma("auto_vacuum", "incremental")


def _prepare(db: Connection, path: Path) -> None:
    if db.readonly("main"):
        raise apsw.ReadOnlyError("the file is read-only")
    version = schema.version_of(db, path)
    if version < schema.VERSION and SideFiles(path).is_being_reset():
        raise apsw.BusyError
    if version == 0:
        set_up_empty(db)
    db.pragma("journal_mode", "delete" if on_network_drive(path) else "wal")
    db.pragma("synchronous", "full")
    db.pragma("fullfsync", "on")  # macOS does not flush the drive's cache without it.
    db.pragma("secure_delete", "on")
    db.pragma("cache_spill", -8000)  # In KB. One transaction of an import fits.
    db.pragma("wal_autocheckpoint", _LOG_BYTES // connection.PAGE_SIZE)
    db.pragma("journal_size_limit", _LOG_BYTES + (256 << 10))
    if version < schema.VERSION:
        with connection.transaction(db, "IMMEDIATE"):
            _migrate(db, path)
    db.pragma("user_version")  # The first read in WAL mode creates the WAL.


def _migrate(db: Connection, path: Path) -> None:
    version = schema.version_of(db, path)  # Another process may have been first.
    if version in (0, schema.VERSION):
        schema.migrate(db)
        return
    side_files, name = SideFiles(path), "before-migration"
    try:
        # We hold the write lock, so a second connection reads exactly what we are about to change.
        with closing(connection.connect(path)) as reader:
            reader.execute("VACUUM INTO ?", (str(side_files.new_copy(name)),))
        schema.migrate(db)
        _split_forks(db)
        _derive_again(db)
    except (apsw.Error, OSError) as error:
        with suppress(OSError):
            side_files.remove_copies(name)
        if isinstance(error, apsw.CorruptError):
            raise errors.corrupt(path) from error
        cause = error.strerror if isinstance(error, OSError) else error
        raise MigrationError(
            f"Could not bring {path} from format {version} to {schema.VERSION}: {cause}. It was left as "
            "it is. Check that the disk has room for a copy of it, and try again."
        ) from error


def _split_forks(db: Connection) -> None:
    """Makes each fork its own conversation. Format 4 merged all sessions that share a turn."""
    query = "SELECT conversation_key FROM session_index GROUP BY 1 HAVING count(*) > 1"
    for key in sql.column(db, query):
        notes.spread_pin(db, key)
        turn_index.derive(db, key)


def _derive_again(db: Connection) -> None:
    """Format 4 ordered cut turns and gaps by the clock alone, and let a loose witness give a prompt."""
    query = """SELECT conversation_key FROM turn_index
               WHERE cut OR orphan OR key IN (SELECT turn_key FROM turn_aliases)
               UNION SELECT session_key FROM turn_tombstones"""
    turn_index.derive_turns(db, (), sql.column(db, query))
