"""What a user can do with a mirror. Nothing here opens a socket without consent or a command."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from chatledger.ledger import LedgerService
from chatledger.model.consent import Privacy
from chatledger.model.errors import (
    BusyError,
    LedgerError,
    NotFoundError,
    NotPermittedError,
    RemoteError,
    needing,
)
from chatledger.model.mirror import Choices, Cursor, Grant, MirrorBatch, Target
from chatledger.model.reports import ImportReport

Password = Callable[[Target], str | None]
"""With none, libpq looks in its own files."""


def schema() -> str:
    return Path(__file__).with_name("schema.sql").read_text("utf-8")


def _no_password(_: Target) -> None:
    return None


def connect(
    ledger: LedgerService, target: Target, choices: Choices, password: str | None = None
) -> None:
    """Call it once the user has agreed. The consent is stored only if the server can be used."""
    with needing("remote"):
        from chatledger.mirror import link
    with link.opened(target, password) as server:
        link.prepare(server)
    ledger.mirror.grant(target, choices)


def push(
    ledger: LedgerService,
    password: Password = _no_password,
    wait: float = 600,
    pushed: Callable[[int], object] = lambda _: None,
) -> int:
    """Sends all that is waiting, and returns the number of turns. `pushed` hears of each batch."""
    with needing("remote"):
        from chatledger.mirror import link, writing
    mirror, sent = ledger.mirror, 0
    with mirror.alone(wait):
        if (grant := mirror.current()) is None:
            raise NotPermittedError("No mirror is connected. Try: chatledger remote connect URL")

        def raise_if_revoked() -> None:
            if mirror.current() != grant:
                raise NotPermittedError("The mirror was turned off or changed")

        try:
            with link.opened(grant.target, password(grant.target)) as server:
                link.prepare(server)
                with link.in_time(server):
                    # Either side may have been set back to a backup.
                    theirs = writing.cursor_of(server, grant.ledger_id)
                for batch in _batches(
                    ledger, grant, Cursor._make(map(min, theirs, mirror.cursor(grant)))
                ):
                    with link.writing(server):
                        raise_if_revoked()
                        writing.apply(server, batch, grant.ledger_id, mirror.absent)
                        raise_if_revoked()
                    mirror.report(grant, batch.cursor)
                    sent += len(batch.turns)
                    pushed(len(batch.turns))
        except RemoteError as error:
            mirror.report(grant, fault=str(error))
            raise
        mirror.report(grant)
    return sent


def _batches(ledger: LedgerService, grant: Grant, start: Cursor) -> Iterator[MirrorBatch]:
    """The next is made while the server takes the last."""
    with ThreadPoolExecutor(1) as ahead:
        batch = ledger.mirror.batch(grant, start)
        while batch:
            following = ahead.submit(ledger.mirror.batch, grant, batch.cursor)
            yield batch
            batch = following.result()


def restore(
    ledger: LedgerService,
    target: Target,
    password: str | None,
    privacy: Privacy,
    restore_deleted: bool = False,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> ImportReport:
    """It only reads, so it needs no consent beyond the command."""
    with needing("remote"):
        from chatledger.mirror import link, reading
    with link.opened(target, password) as server:
        if not link.has_tables(server):
            raise NotFoundError(f"The database at {target} holds no mirror")
        return ledger.mirror.restore(
            reading.conversations(server, progress), privacy, restore_deleted
        )


def erase(target: Target, password: str | None = None) -> int:
    """Removes all that the role has there, from any ledger. Returns the number of turns."""
    with needing("remote"):
        from chatledger.mirror import link, writing
    with link.opened(target, password) as server:
        if not link.has_tables(server):
            return 0
        with link.writing(server):
            return writing.erase(server)


class Pusher:
    """Pushes whenever it is asked to and something is waiting, and backs off after a fault."""

    _FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 120.0

    def __init__(self) -> None:
        self._passwords: dict[str, str | None] = {}
        self._due, self._pause = 0.0, self._FIRST_PAUSE

    def password(self, target: Target) -> str | None:
        return self._passwords.get(str(target))

    def remember(self, target: Target, password: str | None) -> None:
        """In memory alone, and for that target alone."""
        self._passwords[str(target)] = password
        self._due, self._pause = 0.0, self._FIRST_PAUSE

    def step(self, ledger: LedgerService, pushed: Callable[[int], object] = lambda _: None) -> None:
        if time.monotonic() < self._due:
            return
        if (grant := ledger.mirror.current()) is None or not ledger.mirror.is_due(grant):
            return
        try:
            with suppress(BusyError, NotPermittedError):
                push(ledger, self.password, 0, pushed)
            self._pause = self._FIRST_PAUSE
        except LedgerError:  # The status says why.
            self._pause = min(2 * self._pause, self._LONGEST_PAUSE)
        self._due = time.monotonic() + self._pause
