"""Copilot CLI's `events.jsonl`, and the transcripts that Copilot Chat writes in the same form."""

import json

from chatledger.model.content import Attachment, Section, ToolCall
from chatledger.sources.events.log import Format, Log
from chatledger.sources.fields import Object, at, iso_time, objects, text
from chatledger.sources.vscode.session import SOURCE

_UNUSED = (
    "session.",
    "hook.",
    "subagent.",
    "assistant.",
    "permission.",
    "skill.",
    "system.",
    "tool.",
)


def _cli(log: Log, event: Object) -> bool:
    kind, data, turn = text(event, "type") or "", event.get("data"), log.turn
    match kind:
        case "session.start" | "session.resume":
            log.session_id = log.session_id or text(data, "sessionId")
            log.folder = log.folder or text(data, "context", "cwd")
            log.options["model"] = text(data, "selectedModel") or log.options.get("model")
        case "session.model_change":
            log.options |= {
                "model": text(data, "newModel"),
                "reasoningEffort": text(data, "reasoningEffort"),
            }
        case "user.message":
            _prompt(log, event)
        case "assistant.message" if not text(data, "parentToolCallId"):
            turn.say(text(data, "reasoningText"), thinking=True)
            turn.say(text(data, "content"))
            turn.state = "running" if objects(data, "toolRequests") else "done"
        case "tool.execution_start":
            turn.call(text(data, "toolCallId"), text(data, "toolName"), at(data, "arguments"))
        case "tool.execution_complete":
            said = text(data, "result", "content") or text(data, "error", "message")
            turn.result(text(data, "toolCallId"), said, at(data, "success") is False)
        case "abort":
            turn.state = "cancelled"
        case "session.error":
            turn.state, turn.error = "failed", text(data, "message")
        case _:
            return kind.startswith(_UNUSED)
    return True


def _prompt(log: Log, event: Object) -> None:
    data = event.get("data")
    turn = log.begin(
        text(event, "id"), text(data, "content") or "", iso_time(event.get("timestamp"))
    )
    if sent := text(data, "transformedContent"):
        turn.sections.append(
            Section(kind="user", label="Request", original_text=sent, holds="rendered")
        )
    for item in objects(data, "attachments"):
        file = text(item, "path") or text(item, "filePath")
        name = text(item, "displayName") or file or "attachment"
        turn.attachments.append(Attachment(name=name, file=file, content=text(item, "text")))


def _transcript(log: Log, event: Object) -> bool:
    kind, data = text(event, "type"), event.get("data")
    if kind == "user.message":
        if _is_subagent_prompt(log, text(data, "content") or ""):
            return True
        _prompt(log, event)
        log.turn.dropped = True
        return True
    # A reopened chat's history is written again, with made-up times and round ids such as "0.1".
    if kind == "assistant.turn_start" and text(data, "turnId") == "0":
        log.turn.dropped = False
    if kind == "assistant.message":
        _cli(log, event)
        for request in objects(data, "toolRequests"):
            log.turn.call(
                text(request, "toolCallId"), text(request, "name"), request.get("arguments")
            )
        return True
    return _cli(log, event)


def _is_subagent_prompt(log: Log, content: str) -> bool:
    """A subagent's prompt is logged like the user's, but is the argument of a call under way."""
    quoted = json.dumps(content, ensure_ascii=False)[1:-1][:200]
    open_calls = (
        step for step in log.turn.steps if isinstance(step, ToolCall) and step.result is None
    )
    return bool(quoted) and any(
        "agent" in call.name.lower() and quoted in (call.arguments or "") for call in open_calls
    )


CLI = Format("copilot-cli", "agent-log", _cli)
TRANSCRIPT = Format(SOURCE, "transcript", _transcript)
