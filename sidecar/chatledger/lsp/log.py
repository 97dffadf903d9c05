"""The sidecar's log, on standard error. No line of it holds anything from a chat."""

import sys
import traceback
from contextlib import suppress
from pathlib import Path

import msgspec

from chatledger.model.errors import LedgerError
from chatledger.model.upkeep import Event


def unexpected(error: BaseException) -> LedgerError:
    """An exception's own message may quote a chat, so only its type and place are passed on."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{type(error).__name__} in {Path(frame.filename).name}:{frame.lineno}"
    print(f"internal error: {where}", file=sys.stderr, flush=True)
    return LedgerError(f"chatledger has a bug ({where}). Please report it.")


def event(what: Event) -> None:
    with suppress(OSError):
        print(f"event {msgspec.json.encode(what).decode()}", file=sys.stderr, flush=True)
