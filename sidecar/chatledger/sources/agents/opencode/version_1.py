"""Gives a message of OpenCode 1 the form of version 2, so that one reader serves both."""

import re
from typing import Any

from chatledger.sources.json.fields import Object, at, number, text

EMBEDDED_FILE = re.compile(r"\[((?:/|[A-Za-z]:/|[a-z]+://)[^\n]{1,1000})\]\n")
"""A file from an editor such as Zed arrives as unmarked text that starts with its path."""
_BOOKKEEPING = ("step-start", "step-finish", "snapshot", "patch", "retry", "agent", "file")


def upgraded(info: Any, parts: list[Object]) -> Object:
    message = {"id": text(info, "id"), "time": at(info, "time")}
    if text(info, "role") == "user":
        return message | _user(parts) | {"model": {"id": text(info, "model", "modelID")}}
    if text(info, "role") != "assistant":
        return message
    # Early versions put all of a turn's model calls in one message, whose tokens are the last one's.
    calls = [part for part in parts if part.get("type") == "step-finish"]
    message |= {
        "type": "assistant",
        "model": {"id": text(info, "modelID")},
        "model calls": calls if len(calls) > 1 or not info.get("tokens") else [info],
        "finish": info.get("finish"),
        "error": _error(info["error"]) if info.get("error") else None,
    }
    if info.get("summary") is True:
        return message | {"type": "compaction", "summary": _joined(parts)}
    shown = (part for part in parts if part.get("type") not in _BOOKKEEPING)
    return message | {"content": [_tool(p) if p.get("type") == "tool" else p for p in shown]}


def _joined(parts: list[Object]) -> str:
    texts = (text(part, "text") for part in parts if part.get("type") == "text")
    return "\n\n".join(filter(None, texts))


def _user(parts: list[Object]) -> Object:
    """OpenCode marks the text that it adds as `synthetic`, and plugins' notices as `ignored`."""
    parts = list(map(_embedded, parts))
    typed = _joined([part for part in parts if not (part.get("synthetic") or part.get("ignored"))])
    added = _joined([part for part in parts if part.get("synthetic")])
    files = [_file(part) for part in parts if part.get("type") == "file"]
    for task in (part for part in parts if part.get("type") == "subtask"):
        command = text(task, "command")
        typed = typed or (f"/{command}" if command else text(task, "description") or "")
    if typed or files:
        return {"type": "user", "text": typed, "files": files, "added text": added}
    repeats = any(part.get("type") == "compaction" and part.get("overflow") for part in parts)
    return {"type": "synthetic", "text": added, "repeats the prompt": repeats}


def _embedded(part: Object) -> Object:
    return part | {"synthetic": True} if EMBEDDED_FILE.match(text(part, "text") or "") else part


def _file(part: Object) -> Object:
    url = text(part, "url") or ""
    data = url.partition(";base64,")[2] if url.startswith("data:") else None
    uri = url if url.startswith("file:") else text(part, "source", "path")
    return {"name": part.get("filename"), "mime": part.get("mime"), "data": data, "uri": uri}


def _tool(part: Object) -> Object:
    state = part["state"] if isinstance(part.get("state"), dict) else {}
    output = [{"text": state["output"]}] if "output" in state else []
    return {
        "type": "tool",
        "id": text(part, "callID") or part.get("id"),
        "name": part.get("tool"),
        "state": state | {"content": output, "error": {"message": state.get("error")}},
        "time": {"completed": number(state, "time", "end")},
    }


def _error(error: Any) -> Object:
    name = text(error, "name")
    kind = "aborted" if name == "MessageAbortedError" else name
    return {"type": kind, "message": text(error, "data", "message") or name}
