"""Writes a file whole or not at all."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from chatledger.model.errors import CannotWriteError, WouldOverwriteError


@contextmanager
def replacing(path: Path, overwrite: bool) -> Iterator[Path]:
    """Gives a private scratch file, which takes the path's place if all goes well."""
    try:
        if path.exists() and not (overwrite and path.is_file()):
            kind = "exists" if path.is_file() else "is not a regular file"
            raise WouldOverwriteError(f"{path} {kind}, and was left as it is")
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
    with (
        replacing(path, overwrite) as scratch,
        scratch.open("w", encoding="utf-8", newline="") as file,
    ):
        file.writelines(pieces)
        file.flush()
        os.fsync(file.fileno())
