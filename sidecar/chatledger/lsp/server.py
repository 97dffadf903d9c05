"""Runs the handlers under pygls: order, errors, progress, cancellation and the end of life."""

import asyncio
import logging
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import msgspec
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.io_ import StdoutWriter

from chatledger import __version__
from chatledger.lsp import background, log, protocol, requests, transport
from chatledger.lsp.window import Window
from chatledger.model.errors import InvalidInputError, LedgerError
from chatledger.model.record import Record, parse


class _CancelledError(LedgerError):
    pass


class Sidecar(transport.Server):
    def __init__(self) -> None:
        super().__init__(
            "chatledger", __version__, text_document_sync_kind=types.TextDocumentSyncKind.None_
        )
        self._loop = asyncio.get_running_loop()
        self._in_order = ThreadPoolExecutor(1)
        self._published: protocol.Status | None = None
        self._publishing = threading.Lock()
        self.window = Window(self._publish, lambda: self._notify(protocol.SNAPSHOT_WANTED, {}))
        for job in (background.run, background.push):
            threading.Thread(target=job, args=[self.window], daemon=True).start()
        for verb in requests.REQUESTS:
            self.feature(protocol.PREFIX + verb)(self._handler(verb))

    def report_server_error(self, error: Exception, source: object) -> None:
        """The caller already has the error. pygls would show it to the user a second time."""

    def _notify(self, method: str, params: object) -> None:
        with suppress(RuntimeError):  # The loop has ended.
            self._loop.call_soon_threadsafe(self.protocol.notify, method, params)

    def _publish(self) -> None:
        with self._publishing:
            status = self.window.status()
            self._published = status
            self._notify(protocol.STATUS_CHANGED, msgspec.to_builtins(status))

    def _handler(self, verb: str) -> Callable[[Any], Awaitable[Any]]:
        async def handle(params: Any) -> Any:
            cancelled = threading.Event()
            try:
                if requests.REQUESTS[verb].slow:
                    await self._loop.run_in_executor(self._in_order, lambda: None)
                executor = None if requests.REQUESTS[verb].slow else self._in_order
                return await self._loop.run_in_executor(
                    executor, self._run, verb, params, cancelled
                )
            except LedgerError as error:
                invalid = isinstance(error, InvalidInputError)
                code = (
                    types.ErrorCodes.InvalidParams if invalid else types.LSPErrorCodes.RequestFailed
                )
                data = {"code": error.code, "message": str(error)}
                raise JsonRpcException(str(error), int(code), data) from None
            finally:
                cancelled.set()

        return handle

    def _run(self, verb: str, data: Any, cancelled: threading.Event) -> Any:
        params: Record = parse({} if data is None else data, requests.REQUESTS[verb].params)
        token = getattr(params, "work_done_token", None)
        shown = -1

        def report(value: dict[str, object]) -> None:
            if token is not None:
                self._notify(types.PROGRESS, types.ProgressParams(token=token, value=value))

        def progress(done: int, total: int) -> None:
            nonlocal shown
            if cancelled.is_set():
                raise _CancelledError
            if shown < (percentage := 100 * done // total):
                shown = percentage
                report(
                    {
                        "kind": "report",
                        "percentage": percentage,
                        "message": f"{done} of {total}",
                    }
                )

        report({"kind": "begin", "title": "Chat Ledger", "cancellable": True, "percentage": 0})
        try:
            return msgspec.to_builtins(
                requests.REQUESTS[verb].handle(requests.Call(self.window, progress), params)
            )
        except LedgerError as error:
            self.window.note(error)
            raise
        except Exception as error:
            raise log.unexpected(error) from None
        finally:
            report({"kind": "end"})
            self._publish_unwatched(verb)

    def _publish_unwatched(self, verb: str) -> None:
        """The watcher reports what is stored, but it runs only while the window may store."""
        last = self._published
        state_changed = last is None or (last.state, last.fault) != (
            self.window.state,
            self.window.fault,
        )
        if state_changed or (requests.REQUESTS[verb].writes and self.window.state != "on"):
            self._publish()

    async def parent_died(self) -> None:
        """A child of the editor may hold our input open after the editor itself is gone."""
        seen = False
        while True:
            await asyncio.sleep(2)
            try:
                _probe(self.process_id or os.getpid())
                seen = bool(self.process_id)
            except ProcessLookupError:
                if seen:  # An id that we never saw belongs to another container.
                    return
            except (OSError, OverflowError):
                break
        await asyncio.Future()


def _probe(process_id: int) -> None:
    if sys.platform == "win32":  # There, signal 0 is Ctrl+C.
        import psutil

        if not psutil.pid_exists(process_id):
            raise ProcessLookupError
    else:
        os.kill(process_id, 0)


async def _serve(started: list[Sidecar]) -> None:
    sidecar = Sidecar()
    started.append(sidecar)
    sidecar.protocol.set_writer(StdoutWriter(sys.stdout.buffer))
    ended = asyncio.Event()
    transport.listen(sidecar, ended.set)
    waits = [asyncio.create_task(ended.wait()), asyncio.create_task(sidecar.parent_died())]
    await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    if unanswered := asyncio.all_tasks() - {*waits, asyncio.current_task()}:
        await asyncio.wait(unanswered, timeout=10)


def serve() -> None:
    logging.disable()  # pygls and asyncio log whole messages.
    threading.excepthook = lambda caught: caught.exc_value and log.unexpected(caught.exc_value)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    started: list[Sidecar] = []
    code: object = 0
    try:
        asyncio.new_event_loop().run_until_complete(_serve(started))
    except SystemExit as leaving:
        code = leaving.code
    except (KeyboardInterrupt, BrokenPipeError):
        pass
    for sidecar in started:
        sidecar.window.leave()
    # Threads may be waiting for input or a lock. All that was acknowledged is already durable.
    os._exit(code if isinstance(code, int) else 0)
