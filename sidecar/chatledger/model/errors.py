"""One error per cause. A message names the cause and a next step, and never quotes a chat."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar, Literal

Code = Literal[
    "invalid-input",
    "not-found",
    "not-permitted",
    "file-exists",
    "cannot-write",
    "busy",
    "disk-full",
    "cannot-open",
    "foreign-database",
    "newer-format",
    "migration-failed",
    "corrupt",
    "remote",
    "certificate",
    "cancelled",
    "internal",
]


class LedgerError(Exception):
    code: ClassVar[Code] = "internal"


class InvalidInputError(LedgerError):
    code = "invalid-input"


class NotFoundError(LedgerError):
    code = "not-found"


class NotPermittedError(LedgerError):
    code = "not-permitted"


class WouldOverwriteError(LedgerError):
    code = "file-exists"


class CannotWriteError(LedgerError):
    code = "cannot-write"


class CancelledError(LedgerError):
    code = "cancelled"


class RemoteError(LedgerError):
    """The mirror's server cannot be used. The ledger is not affected."""

    code: ClassVar[Code] = "remote"


class CertificateError(RemoteError):
    code = "certificate"


class MissingExtraError(LedgerError, ImportError):
    code = "not-found"


class StoreError(LedgerError):
    """The database cannot be used. Nothing was written."""


class DelayedError(StoreError):
    """A temporary failure. The same call may succeed later."""


class BusyError(DelayedError):
    code = "busy"


class DiskFullError(DelayedError):
    code = "disk-full"


class CannotOpenError(StoreError):
    code = "cannot-open"


class ForeignDatabaseError(StoreError):
    code = "foreign-database"


class NewerFormatError(StoreError):
    code = "newer-format"


class MigrationError(StoreError):
    code = "migration-failed"


class CorruptError(StoreError):
    code = "corrupt"


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Wraps the imports of an optional extra, and says how to install it if they fail."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs the {extra} extra ({error.name} is missing). "
            f"In chatledger's folder, run: pip install '.[{extra}]'"
        ) from None


def bug(error: BaseException) -> LedgerError:
    """Reports an unexpected exception by type and location only, since its message may quote a chat."""
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    where = f"{type(error).__name__} in {Path(frame.f_code.co_filename).name}:{line}"
    return LedgerError(f"chatledger has a bug ({where}). Please report it.")
