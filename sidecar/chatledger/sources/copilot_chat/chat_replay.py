"""Copilot's `.chatreplay.json`: each model call with all its messages. It names no session."""

from typing import Any

from msgspec.structs import replace

from chatledger.model.content import Content, Message, Response, Section, ToolCall, ToolResult
from chatledger.model.observation import Chat, Observation, Session
from chatledger.rules.identity import identity
from chatledger.sources.copilot_chat import model_call, without_id
from chatledger.sources.json.fields import Object, at, iso_time, items, number, objects, text
from chatledger.sources.result import Reading
from chatledger.sources.vscode.session import SOURCE
from chatledger.sources.vscode.tool_calls import plain_id


def is_one(document: Any) -> bool:
    has_calls = objects(document, "prompts") or objects(document, "logs")
    return bool(has_calls) and at(document, "requests") is None


def read_document(document: Any, reading: Reading) -> None:
    """One turn can be spread over several entries, whose calls share a request id."""
    turns: dict[str, tuple[str, list[Object]]] = {}
    request_id = None
    for entry in objects(document, "prompts") or [document]:
        logs = objects(entry, "logs")
        ids = (text(log, "metadata", "requestId") for log in logs if log.get("kind") == "request")
        request_id = next(filter(None, ids), request_id)
        if request_id:
            turns.setdefault(request_id, (text(entry, "prompt") or "", []))[1].extend(logs)
    if not turns:
        reading.report("the chat replay file holds no model call")
        return
    session = identity.unnamed_session(SOURCE, next(iter(turns)), "", None)
    observations = [_observe(session, found, *turn) for found, turn in turns.items()]
    reading.chats.append(Chat(session=session, observations=observations))


def _observe(session: Session, request_id: str, prompt: str, logs: list[Object]) -> Observation:
    calls = [log for log in logs if log.get("kind") == "request"]
    main = [call for call in calls if text(call, "name") == text(calls[0], "name")]
    about = main[-1].get("metadata")
    messages = list(map(_message, objects(main[-1], "requestMessages", "messages")))
    system = "\n".join(message.content for message in messages if message.role == "system")
    tools = model_call.as_text(listed) if (listed := items(about, "tools")) else None
    sections = model_call.sections(system, tools)
    for last in [message.content for message in messages if message.role == "user"][-1:]:
        sections.append(Section(kind="user", label="Request", original_text=last, holds="rendered"))
    steps: list[Response | ToolCall] = []
    for log in logs:
        is_main = any(log is call for call in main)
        if log.get("kind") == "toolCall":
            steps.append(_tool_call(log, position=len(steps)))
        elif is_main and (said := _joined(at(log, "response", "message"))):
            steps.append(Response(text=said, position=len(steps)))
    options = {
        "model": text(about, "model"),
        "maxTokens": number(about, "maxResponseTokens"),
        "reasoning": at(about, "reasoning"),
    }
    content = Content(
        prompt=prompt,
        asked_at=iso_time(at(main[0], "metadata", "startTime")),
        completed_at=iso_time(at(about, "endTime")),
        model=text(about, "model"),
        prompt_tokens=number(about, "usage", "prompt_tokens"),
        completion_tokens=number(about, "usage", "completion_tokens"),
        request_options={name: value for name, value in options.items() if value is not None},
        sections=tuple(sections),
        tool_calls=tuple(step for step in steps if isinstance(step, ToolCall)),
        responses=tuple(step for step in steps if isinstance(step, Response)),
        last_logged_at=iso_time(at(about, "startTime")) if messages else None,
    )
    # The chat file knows this request id as the turn's response id.
    origin = identity.origin_key(request_id, prompt)
    seen = without_id.observation(session, "chat-replay", content, origin)
    return replace(seen, sent=tuple(messages), origin_key=origin)


def _tool_call(log: Object, position: int) -> ToolCall:
    call_id, name = plain_id(text(log, "id")), text(log, "tool") or "unknown"
    arguments = model_call.as_text(log.get("args", {}))
    result = ToolResult(text=_joined(log.get("response")))
    return ToolCall(id=call_id, name=name, arguments=arguments, result=result, position=position)


def _joined(value: Any) -> str:
    return text(value) or "".join(item for item in items(value) if isinstance(item, str))


def _message(message: Object) -> Message:
    calls = tuple(
        model_call.requested(call, call.get("function"), text(call, "function", "arguments") or "")
        for call in objects(message, "toolCalls")
    )
    parts = (text(part, "text") or "" for part in objects(message, "content"))
    words = text(message, "content") or "".join(parts)
    role, call_id = model_call.role(message.get("role")), text(message, "toolCallId")
    return Message(role=role, content=words, tool_calls=calls, tool_call_id=call_id)
