"""Copilot's `.chatreplay.json`: each model call with all its messages. It names no session."""

from typing import Any

from msgspec.structs import replace

from chatledger.model.content import (
    Content,
    Message,
    Requested,
    Response,
    Section,
    ToolCall,
    ToolResult,
)
from chatledger.model.observation import Chat, Observation, Session
from chatledger.rules.identity import identity
from chatledger.sources.copilot_chat import model_call, without_id
from chatledger.sources.json.fields import Object, at, iso_time, items, number, objects, text
from chatledger.sources.result import Reading
from chatledger.sources.vscode.session import SOURCE
from chatledger.sources.vscode.tool_calls import plain_id


def is_one(document: Any) -> bool:
    return (
        bool(objects(document, "prompts") or objects(document, "logs"))
        and at(document, "requests") is None
    )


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
    request = [message.content for message in messages if message.role == "user"][-1:]
    steps: list[Response | ToolCall] = []
    for log in logs:
        if log.get("kind") == "toolCall":
            call_id = plain_id(text(log, "id"))
            name, arguments = (
                text(log, "tool") or "unknown",
                model_call.as_text(log.get("args", {})),
            )
            result = ToolResult(text=_joined(log.get("response")))
            steps.append(
                ToolCall(
                    id=call_id, name=name, arguments=arguments, result=result, position=len(steps)
                )
            )
        elif any(log is call for call in main) and (
            said := _joined(at(log, "response", "message"))
        ):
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
        sections=(
            *model_call.sections(
                system, model_call.as_text(tools) if (tools := items(about, "tools")) else None
            ),
            *(
                Section(kind="user", label="Request", original_text=r, holds="rendered")
                for r in request
            ),
        ),
        tool_calls=tuple(step for step in steps if isinstance(step, ToolCall)),
        responses=tuple(step for step in steps if isinstance(step, Response)),
        last_logged_at=iso_time(at(about, "startTime")) if messages else None,
    )
    # The chat file knows this request id as the turn's response id.
    origin = identity.origin_key(request_id, prompt)
    seen = without_id.observation(session, "chat-replay", content, origin)
    return replace(seen, sent=tuple(messages), origin_key=origin)


def _joined(value: Any) -> str:
    return text(value) or "".join(item for item in items(value) if isinstance(item, str))


def _message(message: Object) -> Message:
    calls = tuple(
        Requested(
            id=text(call, "id") or "",
            name=text(call, "function", "name") or "",
            arguments=text(call, "function", "arguments") or "",
        )
        for call in objects(message, "toolCalls")
    )
    words = text(message, "content") or "".join(
        text(part, "text") or "" for part in objects(message, "content")
    )
    return Message(
        role=model_call.role(message.get("role")),
        content=words,
        tool_calls=calls,
        tool_call_id=text(message, "toolCallId"),
    )
