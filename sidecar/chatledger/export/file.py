"""Writes a file whole or not at all."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from chatledger.model.conversation import Summary
from chatledger.model.errors import CannotWriteError, WouldOverwriteError
from chatledger.model.reports import ExportFormat

_SUFFIXES = {"json": "json", "markdown": "md"}


def name_for(conversation: Summary, format: ExportFormat) -> str:
    """Letters and digits alone are safe on every system, and the id keeps names distinct."""
    words = re.findall(r"[^\W_]+", conversation.title.lower()[:48]) or ["chat"]
    return f"{'-'.join(words)}-{conversation.id}.{_SUFFIXES[format]}"


def check(path: Path, overwrite: bool) -> None:
    if os.path.lexists(path) and not (overwrite and path.is_file()):
        kind = "exists" if path.is_file() else "is not a regular file"
        raise WouldOverwriteError(f"{path} {kind}, and was left as it is")


@contextmanager
def replacing(path: Path, overwrite: bool) -> Iterator[Path]:
    """Gives a private scratch file, which takes the path's place if all goes well."""
    try:
        check(path, overwrite)
        handle, name = tempfile.mkstemp(dir=path.parent, prefix=".chatledger-", suffix=".tmp")
        os.close(handle)
        try:
            yield Path(name)
            Path(name).replace(path)
        finally:
            Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise CannotWriteError(f"Cannot write {path}: {error.strerror}") from None


def write(path: Path, pieces: Iterable[str], overwrite: bool = False) -> None:
    with replacing(path, overwrite) as scratch, scratch.open("wb") as file:
        file.writelines(piece.encode() for piece in pieces)
        file.flush()
        os.fsync(file.fileno())
