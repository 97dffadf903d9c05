"""Opens a ledger for writing, and creates or migrates it. A file that is refused is not changed."""

import os
import re
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import apsw
from apsw import Connection

from chatledger import windows
from chatledger.model.errors import StoreError
from chatledger.store import schema
from chatledger.store.db import connection
from chatledger.store.db.side_files import SideFiles, create_private

_LOG_BYTES = 4_000_000
_NETWORK_TYPES = (
    *("nfs", "cifs", "smb", "afpfs", "afs", "webdav", "davfs", "9p", "virtiofs", "vboxsf"),
    *("ceph", "glusterfs", "lustre", "gpfs", "sshfs", "rclone", "s3fs", "gcsfuse"),
)


class Mount(NamedTuple):
    folder: str
    file_system: str
    options: str


def mounts() -> list[Mount]:
    """Linux lists them in a file, which is read in far less time than psutil takes to load."""
    if sys.platform == "linux":
        with suppress(OSError):
            lines = Path("/proc/self/mounts").read_bytes().splitlines()
            return [Mount(*map(_unescaped, line.split(b" ")[1:4])) for line in lines]
    import psutil

    return [Mount(m.mountpoint, m.fstype, m.opts) for m in psutil.disk_partitions(all=True)]


def _unescaped(field: bytes) -> str:
    """The mount table writes white space and backslashes in octal."""
    return os.fsdecode(re.sub(rb"\\([0-3][0-7]{2})", lambda code: bytes([int(code[1], 8)]), field))


def on_network_drive(path: Path) -> bool:
    """WAL mode needs shared memory between all users of a file, so a network drive cannot use it."""
    real = Path(os.path.realpath(path))
    if sys.platform == "win32":  # A list of all drives would wait for each that is disconnected.
        return windows.is_network_path(path.absolute()) or windows.is_network_path(real)
    around = [mount for mount in mounts() if real.is_relative_to(mount.folder)]
    mount = max(reversed(around), key=lambda mount: len(mount.folder), default=None)
    if mount is None:
        return False
    file_system = mount.file_system.removeprefix("fuse.")
    return file_system.startswith(_NETWORK_TYPES) or "remote" in mount.options.split(",")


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
    except BaseException:  # A cancelled migration. Closing removes its WAL.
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
        from chatledger.store.db import (
            migration,  # It loads the writer, which a reader never needs.
        )

        with connection.transaction(db, "IMMEDIATE"):
            migration.run(db, path)
    db.pragma("user_version")  # The first read in WAL mode creates the WAL.
