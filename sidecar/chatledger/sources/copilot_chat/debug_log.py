"""Copilot's debug log, which has what a turn really sent: system prompt, tools and options."""

import re
from pathlib import Path
from typing import Any

from chatledger.model.content import Message
from chatledger.sources.copilot_chat import model_call
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import Object, at, number, objects, text
from chatledger.sources.logs.log import Log
from chatledger.sources.logs.reader import Reader
from chatledger.sources.source import Source
from chatledger.sources.vscode import session


def _feed(log: Log, event: Object) -> bool:
    log.session_id = log.session_id or text(event, "sid")
    attributes, turn = event.get("attrs"), log.turn
    # Subagents and side jobs, such as making a title, call the model under other spans.
    own = text(event, "parentSpanId") == turn.id
    match text(event, "type"):
        case "user_message" if not text(event, "parentSpanId"):
            log.begin(text(event, "spanId"), text(attributes, "content") or "", number(event, "ts"))
        case "llm_request" if own:
            _request(log, event)
        case "agent_response" if own:
            messages = _embedded_objects(attributes, "response")
            parts = [part for message in messages for part in objects(message, "parts")]
            turn.say(_words(parts))
            turn.state = "running" if _of_type(parts, "tool_call") else "done"
        case None:
            return False
    return True


def _embedded_objects(attributes: Any, key: str) -> list[Object]:
    return objects(decoding.embedded_text(at(attributes, key)))


def _of_type(parts: Any, kind: str) -> list[Object]:
    return [part for part in objects(parts) if part.get("type") == kind]


def _words(parts: Any) -> str:
    return "".join(text(part, "content") or "" for part in _of_type(parts, "text"))


def _request(log: Log, event: Object) -> None:
    def side_file(key: str) -> str | None:
        name = text(attributes, key)
        return text(decoding.file_beside(log.path, name), "content") if name else None

    attributes, turn = event.get("attrs"), log.turn
    raw_system = side_file("systemPromptFile")
    system = _words(decoding.embedded_text(raw_system)) or raw_system
    more = decoding.embedded_text(at(attributes, "requestOptions"))
    turn.options = {name: at(attributes, name) for name in ("temperature", "topP", "maxTokens")}
    turn.options |= (more if isinstance(more, dict) else {}) | {"model": text(attributes, "model")}
    turn.sections = model_call.sections(system, side_file("toolsFile"))
    logged = _embedded_objects(attributes, "inputMessages")
    messages = [message for each in logged for message in _messages(each)]
    turn.sent = [Message(role="system", content=system), *messages] if system and messages else []
    turn.fields["last_logged_at"] = number(event, "ts") if turn.sent else None


def _messages(message: Object) -> list[Message]:
    parts = objects(message, "parts")
    results = []
    for part in _of_type(parts, "tool_call_response"):
        content = text(part, "response") or _words(part.get("response"))
        results.append(Message(role="tool", content=content, tool_call_id=text(part, "id")))
    calls = tuple(
        model_call.requested(part, part, model_call.as_text(part.get("arguments")))
        for part in _of_type(parts, "tool_call")
    )
    role = model_call.role(message.get("role"))
    return results or [Message(role=role, content=_words(parts), tool_calls=calls)]


def _signature(head: bytes, path: Path) -> bool:
    """Sub-agents and side jobs have logs of the same form beside the main one."""
    is_main = path.name == "main.jsonl" or b'"session_start"' in head[:500]
    pattern = rb'"spanId"\s*:\s*"session-start-|"type"\s*:\s*"llm_request"'
    return is_main and bool(re.search(pattern, head))


SOURCE = Source(
    id=session.SOURCE, name="VS Code", signature=_signature, read=Reader(_feed, "debug-log")
)
