"""Feeds pygls from standard input.

Stock pygls renames some keys, takes any object with a `jsonrpc` key for a message, and leaves bad
frames unanswered. So frames are read and decoded here, and our requests reach it as plain data.
"""

import asyncio
import json
import os
import queue
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from lsprotocol.types import ErrorCodes as Codes
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.protocol import JsonRPCRequestMessage

from chatledger.lsp import frames
from chatledger.sources.json import decoding

_ID = re.compile(rb'"id"\s*:\s*(\d{1,15}|"[\w-]{1,100}")')
_REQUESTS = ("initialize", "shutdown")
_NOTIFICATIONS = ("initialized", "exit", "$/cancelRequest")


class Server(LanguageServer):
    is_shut_down = False


def listen(server: Server, ended: Callable[[], object]) -> None:
    """Starts reading standard input. Messages are handled on the running event loop.

    A read of a pipe cannot time out on every system. So one thread only fills a queue, and the second
    waits on that queue with a timeout, which lets it answer a frame that never ends.
    """
    loop = asyncio.get_running_loop()
    chunks: queue.Queue[bytes] = queue.Queue(64)

    # On Windows, loading a library blocks while a thread reads descriptor 0, so read a duplicate.
    source = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def pump() -> None:
        while chunk := os.read(source, 1 << 20):
            chunks.put(chunk)
        chunks.put(b"")

    def read(wait: float | None) -> bytes | None:
        try:
            return chunks.get(timeout=wait)
        except queue.Empty:
            return None

    def decode() -> None:
        for frame in frames.split(read):
            try:
                loop.call_soon_threadsafe(_dispatch, server, _message(frame))
            except decoding.BadJSONError as error:
                found = _ID.search(frame.body, 0, 200)
                request_id = decoding.decode(found[1].lstrip(b"0") or b"0") if found else None
                loop.call_soon_threadsafe(_refuse, server, request_id, Codes.ParseError, str(error))
        loop.call_soon_threadsafe(ended)

    for target in (pump, decode):
        threading.Thread(target=target, daemon=True).start()


def _message(frame: frames.Frame) -> Any:
    if frame.damage:
        raise decoding.BadJSONError(frame.damage)
    try:
        frame.body.decode()
    except UnicodeDecodeError:
        raise decoding.BadJSONError("the frame is not UTF-8") from None
    return decoding.decode(frame.body)


def _refuse(server: Server, request_id: object, code: int, cause: str) -> None:
    message = cause[0].upper() + cause[1:]
    data = {"code": "invalid-input", "message": message}
    error = {"code": code, "message": message, "data": data}
    body = json.dumps({"jsonrpc": "2.0", "id": request_id, "error": error}).encode()
    assert server.protocol.writer is not None
    server.protocol.writer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))


def _dispatch(server: Server, message: Any) -> None:
    fields = message if isinstance(message, dict) else {}
    method, params = fields.get("method"), fields.get("params")
    request_id = fields.get("id") if type(fields.get("id")) in (int, str) else None
    if method is None and ("result" in fields or "error" in fields):
        return  # We send no requests, so there is nothing to answer.
    refuse = partial(_refuse, server, request_id)
    has_bad_id = "id" in fields and request_id is None
    if fields.get("jsonrpc") != "2.0" or not isinstance(method, str) or has_bad_id:
        cause = 'a request is an object with "jsonrpc": "2.0", a "method", and a number or string as "id"'
        refuse(Codes.InvalidRequest, cause)
    elif request_id is None:
        if method in _NOTIFICATIONS:
            with suppress(JsonRpcException):
                server.protocol.handle_message(server.protocol.structure_message(fields))
    elif server.is_shut_down:
        refuse(Codes.InvalidRequest, "the server was shut down")
    elif method in _REQUESTS:
        try:
            server.protocol.handle_message(server.protocol.structure_message(fields))
            server.is_shut_down = method == "shutdown"
        except JsonRpcException:
            refuse(Codes.InvalidParams, f"the parameters of {method} are not valid")
    elif method in server.protocol.fm.features:
        server.protocol.handle_message(JsonRPCRequestMessage(request_id, method, "2.0", params))
    else:
        refuse(Codes.MethodNotFound, f"there is no request {method[:100]}")
