"""A model on loopback that answers from scripts.

A prompt holds a tag such as `[shell]`. The script of that name is a list of replies, and the number
of tool results since the prompt picks one. Every reply costs the same tokens.
"""

import json
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

INPUT_TOKENS = 1000
CACHED_TOKENS = 400
"""These are among the input tokens."""
OUTPUT_TOKENS = 50

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: Json | str
    """A string is the input of a tool that takes free text."""


@dataclass(frozen=True)
class Reply:
    text: str = ""
    thought: str = ""
    call: Call | None = None
    status: int = 200
    delay: float = 0
    """The seconds that pass before the reply is sent."""


Scripts = Mapping[str, Sequence[Reply]]


@dataclass(frozen=True)
class Api:
    """The wire format in which an agent talks to its model."""

    path: str
    """A pattern that matches the whole path of a request."""
    history: str
    """The key of a request that lists the messages so far."""
    tool_result: str
    """A pattern that matches the JSON of a message with a tool's result."""
    events: Callable[[Reply, int, Json], Iterator[Json]]
    """Takes a reply, a number for its ids and the request. A request for no stream gets the last."""
    end_of_stream: str = ""


_ANSWERING = ("assistant", "model")
_TAG = re.compile(r"\[(\w+)\]")
_COMPACTION = re.compile(
    "context checkpoint compaction|detailed summary of the conversation"
    "|concise summary of our conversation|<state_snapshot>|the <template> tags",
    re.I,
)


class ScriptedModel(ThreadingHTTPServer):
    """Serves on a free port from the moment it is made, and appends each request to `log`."""

    def __init__(self, api: Api, scripts: Scripts, log: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.api = api
        self.asked: list[str] = []
        """The name of the script that answered each request."""
        self._scripts, self._log, self._lock = scripts, log, threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, request: Json) -> tuple[Reply, int]:
        """The reply to a request, and a number that no other reply has."""
        script, reply = self._choose(request)
        with self._lock, self._log.open("a") as file:
            print(json.dumps({"script": script, "request": request}), file=file)
            self.asked.append(script)
            return reply, len(self.asked)

    def _choose(self, request: Json) -> tuple[str, Reply]:
        messages = request[self.api.history]
        texts = [json.dumps(message) for message in messages]
        if any(_COMPACTION.search(text) for text in texts[-2:] if '"role": "user"' in text):
            return "summary", Reply("<summary>\n## Objective\nSUMMARY so far.\n</summary>")
        has_tools = request.get("tools") or any('"additional_tools"' in text for text in texts)
        if not has_tools or "single-line task title" in texts[-1]:
            return "title", Reply('{"title": "Generated title"}')
        results = 0
        for message, text in zip(reversed(messages), reversed(texts), strict=True):
            if re.search(self.api.tool_result, text):
                results += 1
            elif message.get("role") in _ANSWERING or message.get("type", "").endswith("_call"):
                continue
            elif tags := [tag for tag in _TAG.findall(text) if tag in self._scripts]:
                replies = self._scripts[tags[-1]]
                return tags[-1], replies[min(results, len(replies) - 1)]
        return "untagged", Reply("Untagged.")


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_GET(self) -> None:
        self._send(404, "{}")

    do_HEAD = do_GET

    def do_POST(self) -> None:
        api, body = self.server.api, self.rfile.read(int(self.headers["Content-Length"]))
        if not re.fullmatch(api.path, self.path.partition("?")[0]):
            self._send(404, "{}")
            return
        request = json.loads(body)
        reply, number = self.server.answer(request)
        time.sleep(reply.delay)
        if reply.status != 200:
            error = {"type": "invalid_request_error", "message": "Scripted failure"}
            self._send(reply.status, json.dumps({"error": error}))
            return
        events = list(api.events(reply, number, request))
        if request.get("stream") or self.path.endswith("?alt=sse"):
            stream = "".join(map(_server_sent, events)) + api.end_of_stream
            self._send(200, stream, "text/event-stream")
        else:
            self._send(200, json.dumps(events[-1]))

    def log_message(self, format: str, *args: Any) -> None:
        """The model's own log holds the requests, so none goes to standard error."""

    def _send(self, status: int, text: str, content_type: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


def _server_sent(event: Json) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
