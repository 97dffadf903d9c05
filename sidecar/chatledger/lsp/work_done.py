"""Sends one request's progress as LSP's work-done progress, and passes its cancellation on."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from lsprotocol import types

from chatledger.model import progress
from chatledger.model.errors import CancelledError

_SECONDS_TO_STOP = 5


class WorkDone:
    def __init__(self, notify: Callable[[str, object], None]) -> None:
        self._notify = notify
        self._observer = progress.Observer(self._show)
        self._token: str | int | None = None
        self._shown = ("", 0)

    @contextmanager
    def following(self, token: str | int | None) -> Iterator[None]:
        """Wraps the work, on the thread that does it."""
        self._token = token
        self._send(kind="begin", title="Chat Ledger", cancellable=True, percentage=0)
        try:
            with self._observer:
                yield
        except progress.Cancelled as stop:
            raise CancelledError(progress.describe(stop)) from None
        finally:
            self._send(kind="end")

    async def outcome(self, work: asyncio.Future[Any]) -> Any:
        """A cancelled request is answered once its work has stopped, so that the answer is true.

        Work that was nearly done gives its result. Work that waits for a server or a lock stops later.
        """
        try:
            return await asyncio.shield(work)
        except asyncio.CancelledError:
            self._observer.cancel()
            await asyncio.wait([work], timeout=_SECONDS_TO_STOP)
            if not work.done():
                raise
            return work.result()

    def _show(self, message: str, percentage: int) -> None:
        percentage = max(percentage, self._shown[1])  # LSP wants it never to fall.
        if message and (message, percentage) != self._shown:
            self._shown = (message, percentage)
            self._send(kind="report", message=message, percentage=percentage)

    def _send(self, **value: object) -> None:
        if self._token is not None:
            self._notify(types.PROGRESS, types.ProgressParams(token=self._token, value=value))
