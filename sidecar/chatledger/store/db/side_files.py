"""The folder next to the ledger file, which holds locks, flag files, backups and transcripts."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from chatledger import windows

if TYPE_CHECKING:
    from filelock import BaseFileLock


def create_private(path: Path) -> Path:
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    return path


class SideFiles:
    def __init__(self, ledger: Path) -> None:
        self._folder = Path(f"{os.path.realpath(ledger)}.d")
        self._beside_link = Path(f"{ledger}.d")
        """An earlier release kept its copies here, if the ledger was reached through a symlink."""
        self.resetting = self._folder / "resetting"
        """A flag file. While it exists and the reset lock is held, no other process writes."""
        self.last_reset = self._folder / "last-reset"
        self.purge_pending = self._folder / "purge-pending"
        """This file exists until a removal has cleared its text from the search index and the WAL.
        It is empty at first, and holds one byte once another connection has delayed that."""
        self._transcripts = self._folder / "transcripts"
        self._merge_folder = self._folder / "merging"

    def file(self, name: str) -> Path:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        return self._folder / name

    def flag(self, flag: Path) -> None:
        self.file(flag.name).touch(0o600)

    def is_purge_held_up(self) -> bool:
        try:
            return self.purge_pending.stat().st_size > 0
        except OSError:
            return False

    def mark_purge_held_up(self) -> None:
        with suppress(OSError):  # Another process has finished the purge, or the disk is full.
            if not self.is_purge_held_up():
                os.truncate(self.purge_pending, 1)

    def lock(self, name: str) -> "BaseFileLock":
        """A lock that raises TimeoutError instead of waiting. The system frees it if its holder dies."""
        from filelock import FileLock  # Slow to load, and most commands take no lock.

        return FileLock(self.file(f"{name}.lock"), mode=0o600, blocking=False, thread_local=False)

    def is_being_reset(self) -> bool:
        if not os.access(self.resetting, os.F_OK):
            return False
        try:
            with self.lock("reset"):
                windows.remove(self.resetting)
                return False
        except TimeoutError:
            return True

    @contextmanager
    def removing(self, reason: str) -> Iterator[None]:
        """Leaves a flag file until a removal ends. One that ends clears those of its kind that did not."""
        name = f"removing-{reason}-{os.urandom(4).hex()}"
        with self.lock(name):
            self.flag(self._folder / f"{name}.flag")
            yield
        for flag in self.interrupted_removals(reason):
            for path in (flag, flag.with_suffix(".lock")):
                windows.remove(path)

    def interrupted_removals(self, reason: str = "*") -> list[Path]:
        """The flag files of removals that no process is working on."""
        found = []
        for flag in self._folder.glob(f"removing-{reason}-*.flag"):
            with suppress(TimeoutError), self.lock(flag.stem):
                found += [flag] if flag.exists() else []
        return found

    def resets(self) -> int:
        """A number that changes with each reset of the ledger."""
        try:
            return self.last_reset.stat().st_mtime_ns
        except OSError:
            return 0

    def new_copy(self, name: str) -> Path:
        self.remove_copies(name)
        return create_private(self.file(f"copy-{name}.db"))

    def new_transcript(self, name: str) -> Path:
        """Transcripts have a folder to themselves, since the user may let an agent read it."""
        self.file(self._transcripts.name).mkdir(mode=0o700, exist_ok=True)
        return create_private(self._transcripts / name)

    def remove_transcripts(self, written_before: float = math.inf) -> None:
        for path in self._transcripts.glob("*"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime * 1000 < written_before:
                    windows.remove(path)

    def new_merge_folder(self) -> Path:
        """A folder for the copy of another ledger. Hold the merge lock while it is in use."""
        self.remove_merge_folder()
        self.file(self._merge_folder.name).mkdir(mode=0o700, exist_ok=True)
        return self._merge_folder

    def remove_merge_folder(self) -> None:
        with suppress(OSError):
            for path in self._merge_folder.iterdir():
                windows.remove(path)
            self._merge_folder.rmdir()

    def remove_abandoned_merge(self) -> None:
        """Deletes the copy that a killed merge left, since it may hold what the merge withheld."""
        if os.access(self._merge_folder, os.F_OK):
            with suppress(OSError), self.lock("merge"):  # A TimeoutError is an OSError.
                self.remove_merge_folder()

    def _named(self, pattern: str) -> list[Path]:
        folders = (self._folder, self._beside_link)
        return sorted({path.resolve() for folder in folders for path in folder.glob(pattern)})

    def copies(self) -> list[Path]:
        return self._named("copy-*.db")

    def remove_copies(self, name: str = "*") -> None:
        for path in self._named(f"copy-{name}.db*"):
            windows.remove(path)
