"""The sidecar's log, on standard error. No line of it holds anything from a chat."""

import sys
from contextlib import suppress

import msgspec

from chatledger.model.errors import LedgerError, bug
from chatledger.model.upkeep import Event


def unexpected(error: BaseException) -> LedgerError:
    _write(str(described := bug(error)))
    return described


def event(what: Event) -> None:
    _write(f"event {msgspec.json.encode(what).decode()}")


def _write(line: str) -> None:
    with suppress(OSError):
        print(line, file=sys.stderr, flush=True)
