"""Runs the request handlers under pygls, with ordering, errors and exit."""

import asyncio
import logging
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from typing import Any

import msgspec
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.io_ import StdoutWriter

from chatledger import __version__
from chatledger.lsp import background, log, protocol, requests, transport
from chatledger.lsp.window import Window
from chatledger.lsp.work_done import WorkDone
from chatledger.model.errors import LedgerError
from chatledger.model.record import Record, parse

_CODES: dict[str, int] = {
    "invalid-input": types.ErrorCodes.InvalidParams,
    "cancelled": types.LSPErrorCodes.RequestCancelled,
}


class Sidecar(transport.Server):
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        no_documents = types.TextDocumentSyncKind.None_
        super().__init__("chatledger", __version__, text_document_sync_kind=no_documents)
        self._loop = loop
        self._in_order = ThreadPoolExecutor(1)
        self._published: protocol.Status | None = None
        self._publishing = threading.Lock()
        self.window = Window(self._publish, lambda: self._notify(protocol.SNAPSHOT_WANTED, {}))
        for job in (background.run, background.push):
            threading.Thread(target=job, args=[self.window], daemon=True).start()
        for verb, request in requests.REQUESTS.items():
            self.feature(protocol.PREFIX + verb)(self._handler(request))

    def report_server_error(self, error: Exception, source: object) -> None:
        """The caller already has the error. pygls would show it to the user a second time."""

    def _notify(self, method: str, params: object) -> None:
        with suppress(RuntimeError):  # The loop has ended.
            self._loop.call_soon_threadsafe(self.protocol.notify, method, params)

    def _publish(self) -> None:
        with self._publishing:
            self._published = self.window.status()
            self._notify(protocol.STATUS_CHANGED, msgspec.to_builtins(self._published))

    def _handler(self, request: requests.Request) -> Callable[[Any], Awaitable[Any]]:
        async def handle(params: Any) -> Any:
            reports, in_thread = WorkDone(self._notify), self._loop.run_in_executor
            try:
                if request.slow:  # It waits for earlier requests, then runs on another thread.
                    await in_thread(self._in_order, lambda: None)
                executor = None if request.slow else self._in_order
                work = in_thread(executor, self._run, request, params, reports)
                return await (reports.outcome(work) if request.cancellable else work)
            except LedgerError as error:
                code = _CODES.get(error.code, types.LSPErrorCodes.RequestFailed)
                data = {"code": error.code, "message": str(error)}
                raise JsonRpcException(str(error), int(code), data) from None

        return handle

    def _run(self, request: requests.Request, data: Any, reports: WorkDone) -> Any:
        params: Record = parse({} if data is None else data, request.params)
        token = getattr(params, "work_done_token", None)
        try:
            with reports.following(token) if request.cancellable else nullcontext():
                return msgspec.to_builtins(request.handle(requests.Call(self.window), params))
        except LedgerError as error:
            self.window.note_outcome(error)
            raise
        except Exception as error:
            raise log.unexpected(error) from None
        finally:
            last, state, fault = self._published, self.window.state, self.window.fault
            state_changed = last is None or (last.state, last.fault) != (state, fault)
            # The watcher publishes after a write, but it runs only while the window may store.
            if state_changed or (request.writes and state != "on"):
                self._publish()

    async def parent_died(self) -> None:
        """Returns when the editor has died. One of its children may still hold our input open."""
        seen = False
        while True:
            await asyncio.sleep(2)
            try:
                _raise_if_gone(self.process_id or os.getpid())
                seen = bool(self.process_id)
            except ProcessLookupError:
                if seen:  # An id that never existed here belongs to another container.
                    return
            except (OSError, OverflowError):
                break
        await asyncio.Future()


def _raise_if_gone(process_id: int) -> None:
    if sys.platform == "win32":  # There, signal 0 is Ctrl+C.
        import psutil

        if not psutil.pid_exists(process_id):
            raise ProcessLookupError
    else:
        os.kill(process_id, 0)


async def _serve(sidecar: Sidecar) -> None:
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
    loop = asyncio.new_event_loop()
    sidecar = Sidecar(loop)
    code: object = 0
    try:
        loop.run_until_complete(_serve(sidecar))
    except SystemExit as leaving:
        code = leaving.code
    except (KeyboardInterrupt, BrokenPipeError):
        pass
    sidecar.window.leave()
    # Do not join threads, which may be blocked. Every acknowledged write is already durable.
    os._exit(code if isinstance(code, int) else 0)
