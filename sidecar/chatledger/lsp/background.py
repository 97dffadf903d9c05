"""A window's background threads: upkeep, pending purges, fault recovery and mirror pushes."""

import time
from typing import NoReturn

from chatledger.lsp import log
from chatledger.lsp.window import Window
from chatledger.model.errors import LedgerError, NotPermittedError

_TICK = 1.0
_UPKEEP_AFTER_WRITE = 3.0
_UPKEEP_WHEN_IDLE = 120.0
"""Upkeep is due even without writes: turns grow too old, and a warning's waiting time ends."""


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
                if not window.client_upgrades:
                    ledger.reread(window.permitted_ledger)
                ledger.upkeep.run(window.permitted_ledger)
        except NotPermittedError:
            pass  # Persistence was turned off during the upkeep.
        except Exception as error:
            window.report_background(error)


def push(window: Window) -> NoReturn:
    """Pushes to the mirror. It has its own thread, so that a slow server does not delay upkeep."""
    while True:
        time.sleep(_TICK)
        try:
            if window.state == "on" and (ledger := window.open_ledger):
                window.pusher.step(ledger, lambda _: window.permitted_ledger())
        except LedgerError:
            pass  # The thread in `run` meets the same fault, and reports it.
        except Exception as error:
            log.unexpected(error)
