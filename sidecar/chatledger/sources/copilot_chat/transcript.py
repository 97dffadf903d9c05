"""The transcripts of VS Code's Local harness, which have the form of Copilot's event log."""

import json
from pathlib import Path
from typing import Any

from chatledger.model.content import ToolCall
from chatledger.sources.agents import copilot
from chatledger.sources.json.fields import Object, at, iso_time, objects, text
from chatledger.sources.logs.log import Log
from chatledger.sources.logs.reader import Reader
from chatledger.sources.source import Source
from chatledger.sources.vscode import builtin_tools, session


def _feed(log: Log, event: Object) -> bool:
    kind, data = text(event, "type"), event.get("data")
    if kind == "user.message":
        prompt = text(data, "content") or ""
        if not _is_subagent_prompt(log, prompt):
            turn = log.begin(text(event, "id"), prompt, iso_time(event.get("timestamp")))
            turn.sections += copilot.rendered_prompt(data)
            turn.attachments += map(copilot.attachment, objects(data, "attachments"))
            turn.dropped = True
        return True
    # A reopened chat's history is written again, with made-up times and round ids such as "0.1".
    if kind == "assistant.turn_start" and text(data, "turnId") == "0":
        log.turn.dropped = False
    if kind == "tool.execution_start":  # The tools are those of VS Code, not of Copilot's harness.
        _call(log, data, text(data, "toolName"))
        return True
    known = copilot.feed(log, event)
    for request in objects(data, "toolRequests"):
        _call(log, request, text(request, "name"))
    return known


def _call(log: Log, call: Any, name: str | None) -> None:
    tool = builtin_tools.named(name or "")
    log.turn.call(text(call, "toolCallId"), name, at(call, "arguments"), tool)


def _is_subagent_prompt(log: Log, content: str) -> bool:
    """A subagent's prompt is logged like the user's, but is the argument of a call under way."""
    quoted = json.dumps(content, ensure_ascii=False)[1:-1][:200]
    calls = (step for step in log.turn.steps if isinstance(step, ToolCall))
    running = (call for call in calls if call.result is None and "agent" in call.name.lower())
    return bool(quoted) and any(quoted in (call.arguments or "") for call in running)


def _signature(head: bytes, path: Path) -> bool:
    in_editor = path.parent.name == "transcripts" or b'"vscodeVersion"' in head.partition(b"\n")[0]
    return bool(in_editor and copilot.SOURCE.signature(head, path))


SOURCE = Source(
    id=session.SOURCE, name="VS Code", signature=_signature, read=Reader(_feed, "transcript")
)
