"""A chat completions service on loopback, which keeps the body of every turn's request."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = {"vendor": "customendpoint", "id": "loopback-1"}
# The tool that a keyword in a prompt calls. The second starts a sub-agent of Copilot CLI.
CALLS = {
    "DO_TOOL": ("lookup", {"key": "TOOL_INPUT_MARK"}),
    "DO_DELEGATE": (
        "task",
        {
            "name": "scout",
            "description": "Look around",
            "agent_type": "general-purpose",
            "mode": "sync",
            "prompt": "DO_GLOB",
        },
    ),
    "DO_GLOB": ("glob", {"pattern": "*.txt"}),
}


class Endpoint(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.bodies = []
        self.other_bodies = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server_port}/v1"

    @property
    def group(self):
        """Its entry in the editor's list of model providers."""
        model = {
            "id": MODEL["id"],
            "name": "Loopback",
            "url": f"{self.url}/chat/completions",
            "toolCalling": True,
            "vision": False,
            "maxInputTokens": 128_000,
            "maxOutputTokens": 4_000,
        }
        return {
            "name": "Loopback",
            "vendor": MODEL["vendor"],
            "apiType": "chat-completions",
            "models": [model],
        }


def _next_call(body):
    """DO_RECALL searches past chats, if that tool is offered, and then reads the first hit.

    DO_CALL is followed by a tool's name and its arguments.
    """
    last = body["messages"][-1]
    said = str(last["content"])
    names = (tool.get("function", {}).get("name", "") for tool in body["tools"])
    offered = {re.split("[-_]", name)[-1]: name for name in names}
    if last["role"] != "user":
        hit = re.search(r"Turn .*: readChat (\{.*?\})", said)
        return hit and (offered["readChat"], json.loads(hit[1]))
    if "DO_RECALL" in said and "searchChats" in offered:
        return offered["searchChats"], {"query": "zebras"}
    if edit := re.search(r"DO_CALL (\w+) (\{.*\})", said):
        return edit[1], json.loads(edit[2])
    keyword = re.search("|".join(CALLS), said)
    return keyword and CALLS[keyword[0]]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        # Copilot also asks for titles and the like, but offers tools only for a turn.
        if body.get("tools"):
            self.server.bodies.append(body)
        else:
            self.server.other_bodies.append(body)
        number = len(self.server.bodies)
        if body.get("tools") and (wanted := _next_call(body)):
            name, arguments = wanted
            function = {"name": name, "arguments": json.dumps(arguments, separators=(",", ":"))}
            call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
            deltas, reason = [{"content": "Let me check."}, {"tool_calls": [call]}], "tool_calls"
        else:
            deltas, reason = [{"content": f"Reply {number}."}], "stop"
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for choice in (
            *({"delta": delta} for delta in deltas),
            {"delta": {}, "finish_reason": reason},
        ):
            chunk = {"id": f"reply-{number}", "choices": [{"index": 0, **choice}]}
            self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *_):
        pass
