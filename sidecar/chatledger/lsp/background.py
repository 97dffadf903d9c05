"""A window's work that nobody waits for: upkeep, pending purges, and getting over faults."""

import time
from typing import NoReturn

from chatledger.lsp import log
from chatledger.lsp.window import Window
from chatledger.model.errors import LedgerError, NotPermittedError

_TICK = 1.0
_UPKEEP_AFTER_WRITE = 3.0
_UPKEEP_WHEN_IDLE = 120.0
"""Time alone can make a turn too old, or end the wait after a warning."""


def run(window: Window) -> NoReturn:
    version: object = None
    last_upkeep = time.monotonic()
    while True:
        time.sleep(_TICK)
        try:
            window.follow_reset()
            window.record_consent()
            if (ledger := window.open_ledger) is None:
                continue
            if ledger.finish_purge():
                window.changed()
            if window.state != "on":
                continue
            pause = _UPKEEP_WHEN_IDLE if version == ledger.version() else _UPKEEP_AFTER_WRITE
            if window.fault:
                window.recover()
            elif time.monotonic() - last_upkeep >= pause:
                version, last_upkeep = ledger.version(), time.monotonic()
                ledger.reread(window.permitted_ledger)
                ledger.upkeep.run(window.permitted_ledger)
        except NotPermittedError:
            pass  # Persistence was turned off during the upkeep.
        except Exception as error:
            window.background_ended(error)


def push(window: Window) -> NoReturn:
    """On a thread of its own, so that a slow server holds nothing else up."""
    while True:
        time.sleep(_TICK)
        try:
            if window.state == "on" and (ledger := window.open_ledger):
                window.pusher.step(ledger, lambda _: window.permitted_ledger())
        except LedgerError:
            pass  # The other chores meet the same fault, and report it.
        except Exception as error:
            log.unexpected(error)
