"""Writes a file whole or not at all."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from chatledger import windows
from chatledger.export import homes
from chatledger.model.conversation import Summary
from chatledger.model.errors import CannotWriteError, WouldOverwriteError
from chatledger.model.reports import ExportFormat

_SUFFIXES = {"json": "json", "markdown": "md", "html": "html"}
_NAMED_FILES = 3


def name_for(conversation: Summary, format: ExportFormat) -> str:
    """Letters and digits alone are safe on every system, and the id keeps names distinct."""
    title = homes.shortener(conversation.workspace)(conversation.title)
    words = re.findall(r"[^\W_]+", title.lower()[:48]) or ["chat"]
    return f"{'-'.join(words)}-{conversation.id}.{_SUFFIXES[format]}"


def check(path: Path, overwrite: bool) -> None:
    if os.path.lexists(path) and not (overwrite and path.is_file()):
        kind = "exists" if path.is_file() else "is not a regular file"
        raise WouldOverwriteError(f"{path} {kind}, and was left as it is")


def check_all(paths: Iterable[Path], overwrite: bool) -> None:
    """Checks the files of one folder. The error counts all that exist, and names the first few."""
    existing = []
    for path in paths:
        check(path, overwrite=True)
        if not overwrite and os.path.lexists(path):
            existing.append(path)
    if len(existing) == 1:
        check(existing[0], overwrite)
    elif existing:
        names = ", ".join(path.name for path in existing[:_NAMED_FILES])
        more = f" and {len(existing) - _NAMED_FILES:,} more" if existing[_NAMED_FILES:] else ""
        raise WouldOverwriteError(
            f"{len(existing):,} files exist in {existing[0].parent}, and were left as they are: "
            f"{names}{more}"
        )


@contextmanager
def replacing(path: Path, overwrite: bool) -> Iterator[Path]:
    """Gives a private scratch file, which takes the path's place if all goes well."""
    try:
        check(path, overwrite)
        # It is named before it is made, so that Ctrl+C at no moment leaves it behind.
        scratch = path.parent / f".chatledger-{os.urandom(8).hex()}.tmp"
        try:
            scratch.touch(0o600, exist_ok=False)
            yield scratch
            windows.replace(scratch, path)
        finally:
            windows.remove(scratch)
    except OSError as error:
        raise CannotWriteError(f"Cannot write {path}: {windows.cause(error)}") from None


def write(path: Path, pieces: Iterable[str], overwrite: bool = False) -> None:
    write_all([(path, pieces)], overwrite)


def write_all(files: Iterable[tuple[Path, Iterable[str]]], overwrite: bool) -> None:
    """No file takes its place until all are written."""
    with ExitStack() as written:
        for path, pieces in files:
            with written.enter_context(replacing(path, overwrite)).open("wb") as file:
                file.writelines(piece.encode() for piece in pieces)
                file.flush()
                os.fsync(file.fileno())
