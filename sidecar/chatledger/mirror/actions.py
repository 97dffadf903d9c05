"""What a user can do with a mirror. Nothing here opens a socket without consent or a command."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from chatledger.ledger import LedgerService
from chatledger.model import progress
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
"""Looks up a target's password. If it returns None, libpq looks in its own files."""


def schema() -> str:
    return Path(__file__).with_name("schema.sql").read_text("utf-8")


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
    password: Password = lambda _: None,
    wait: float = 600,
    pushed: Callable[[int], object] = lambda _: None,
) -> int:
    """Sends all that is waiting, and returns the number of turns. `pushed` is called after each batch."""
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
                    # Either side may have been restored from a backup, so start from the lower cursor.
                    theirs = writing.cursor_of(server, grant.ledger_id)
                start = Cursor._make(map(min, theirs, mirror.cursor(grant)))
                for batch in _batches(ledger, grant, start):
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
    """Yields the batches to send, building the next while the server applies the current one."""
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
) -> ImportReport:
    """Imports a mirror's chats into the ledger. It sends no chat, so it needs no stored consent."""
    with needing("remote"):
        from chatledger.mirror import link, reading
    state = "The chats that were read are stored."
    restoring = progress.stage("restoring", unit="conversations", if_cancelled=state)
    with restoring, link.opened(target, password) as server:
        if not link.has_tables(server):
            raise NotFoundError(f"The database at {target} holds no mirror")
        conversations = reading.conversations(server)
        return ledger.mirror.restore(conversations, privacy, restore_deleted)


def erase(target: Target, password: str | None = None) -> int:
    """Deletes all of this role's rows on the server, from any ledger. Returns the number of turns."""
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
        """Keeps a password in memory only, and uses it only for this target."""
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
        except LedgerError:  # `push` has recorded the cause in the mirror's status.
            self._pause = min(2 * self._pause, self._LONGEST_PAUSE)
        self._due = time.monotonic() + self._pause
