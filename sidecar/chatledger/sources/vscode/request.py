"""One entry of a session's `requests`, as a turn. Only the fields named here are ever read."""

import re
from collections import Counter
from typing import Any

from msgspec.structs import replace

from chatledger.model.content import Attachment, Content, Round, Section, TurnState, Usage
from chatledger.sources.json.fields import Object, at, items, number, objects, path_of, text
from chatledger.sources.vscode import answer, tool_calls

_STATES: dict[int | None, TurnState] = {
    0: "running",
    1: "done",
    2: "cancelled",
    3: "failed",
    4: "running",
}
_ATTACHED = re.compile(r"^<attachment ([^\n]*)>\n", re.MULTILINE)


def prompt_of(request: Object) -> str:
    parts = (text(part, "text") or "" for part in objects(request, "message", "parts"))
    return text(request, "message") or text(request, "message", "text") or "".join(parts)


def asked_at(request: Object) -> int | None:
    """A fork gives its copies a new `timestamp`, but not a new `responseTimestamp`."""
    times = (number(request, "timestamp"), number(request, "responseTimestamp"))
    return min((time for time in times if time), default=None)


def reported_session(request: Object) -> str | None:
    """The session as Copilot knows it: in a fork, the parent."""
    return text(request, "result", "metadata", "sessionId")


def runs_in_harness(request: Object) -> bool:
    """Whether VS Code's agent host ran it. The agent's own log is then the real record."""
    return (text(request, "agent", "id") or "").startswith("agent-host-")


def is_copy(request: Object) -> bool:
    """Whether a fork made it from another chat's turn."""
    made, answered = number(request, "timestamp"), number(request, "responseTimestamp")
    return bool(made and answered and made > answered)


def from_original(request: Any, field: str) -> str | None:
    """What Continue in Chat noted, on a turn that it copied, of the original."""
    return text(request, "result", "metadata", "replayParent", field)


def state_of(request: Object) -> TurnState:
    for restored in _STATES.values():
        if restored == from_original(request, "state"):
            return restored
    state = _STATES.get(number(request, "modelState", "value"))
    if state in (None, "done") and at(request, "result", "errorDetails"):
        state = "failed"
    if request.get("isCanceled") is True:
        return "cancelled"
    # Files from before `modelState` leave out the result of a running turn.
    return state or ("running" if "isCanceled" in request and "result" not in request else "done")


def content_of(request: Object, has_parent: bool, unknown: Counter[str]) -> Content:
    metadata = at(request, "result", "metadata")
    message = _rendered(metadata, "renderedUserMessage")
    # A chat that we restored names its parents itself.
    restored_from = from_original(request, "sessionId")
    parent_session = restored_from or (reported_session(request) if is_copy(request) else None)
    responses, calls, images = answer.read(request, unknown)
    prompt, sections = (
        prompt_of(request),
        _sections(_rendered(metadata, "renderedGlobalContext"), message, has_parent),
    )
    if request.get("isSystemInitiated") is True:  # The editor spoke, as with a terminal's output.
        notice = Section(
            kind="context", label="Added by VS Code", original_text=prompt, holds="file"
        )
        prompt, sections = "", (*sections, notice)
    return Content(
        prompt=prompt,
        state=state_of(request),
        error=from_original(request, "error") or text(request, "result", "errorDetails", "message"),
        asked_at=asked_at(request),
        completed_at=number(request, "modelState", "completedAt"),
        model=text(request, "modelId"),
        # Zero means that the provider reported nothing.
        prompt_tokens=number(request, "promptTokens") or None,
        completion_tokens=number(request, "completionTokens") or None,
        request_options=_options(request),
        usage=_usage(request),
        duration_ms=number(request, "elapsedMs")
        or number(request, "result", "timings", "totalElapsed"),
        sections=sections,
        attachments=(*_attachments(request, message), *images),
        tool_calls=calls,
        responses=responses,
        rounds=tuple(map(_round, objects(metadata, "toolCallRounds"))),
        replay_parent_session_id=(parent_session or "")[:1024] or None,
        replay_parent_turn_id=(from_original(request, "turnId") or "")[:1024] or None,
    )


def _usage(request: Object) -> tuple[Usage, ...]:
    """`promptTokens` is that of the last model call alone, where `completionTokens` sums them all."""
    credits = request.get("copilotCredits")
    found = [
        Usage(
            model=text(totals, "model") or text(totals, "modelId"),
            input_tokens=max(
                0, (number(totals, "inputTokens") or 0) - (number(totals, "cachedTokens") or 0)
            ),
            cache_read_tokens=number(totals, "cachedTokens"),
            output_tokens=number(totals, "outputTokens"),
        )
        for totals in objects(request, "modelTotals")
    ]
    given, said = (
        number(request, key) or number(request, "result", "usage", key) or None
        for key in ("promptTokens", "completionTokens")
    )
    if not found and (given or said or credits):
        calls = len(items(request, "result", "metadata", "toolCallRounds"))
        partial = bool(given and calls > 1) or not (given and said)
        found = [
            Usage(
                model=text(request, "modelId"),
                input_tokens=given,
                output_tokens=said,
                partial=partial,
            )
        ]
    if found and isinstance(credits, int | float) and credits > 0:
        found[0] = replace(found[0], credits=float(credits))
    return tuple(found)


def _round(model_call: Object) -> Round:
    ids = (tool_calls.plain_id(text(call, "id")) for call in objects(model_call, "toolCalls"))
    return Round(
        text=text(model_call, "response") or "",
        tool_call_ids=tuple(call_id or "" for call_id in ids),
    )


def _options(request: Object) -> dict[str, Any]:
    configuration = request.get("modelConfiguration")
    options = {
        **(configuration if isinstance(configuration, dict) else {}),
        "model": text(request, "modelId"),
        "agent": text(request, "agent", "id"),
        "command": text(request, "slashCommand", "name"),
        "mode": text(request, "modeInfo", "kind"),
        "permissionLevel": text(request, "modeInfo", "permissionLevel"),
    }
    return {name: value for name, value in options.items() if value is not None}


def _rendered(metadata: Any, key: str) -> str:
    parts = (part if isinstance(part, str) else text(part, "text") for part in items(metadata, key))
    return text(metadata, key) or "".join(part or "" for part in parts)


def _sections(context: str, message: str, has_parent: bool) -> tuple[Section, ...]:
    """The file has no system prompt, and no sections at all for other participants than Copilot."""
    sections = []
    if context:
        sections.append(
            Section(kind="context", label="Workspace", original_text=context, holds="rendered")
        )
    if message and has_parent:
        sections.append(Section(kind="history", label="Earlier turns", earlier_turns=True))
    if message:
        sections.append(
            Section(kind="user", label="Request", original_text=message, holds="rendered")
        )
    return tuple(sections)


def _attachments(request: Object, message: str) -> list[Attachment]:
    """A variable names a file, and the rendered message holds its text."""
    pieces = _ATTACHED.split(message)[1:]
    bodies = {
        tag: rest.rpartition("</attachment>")[0]
        for tag, rest in zip(pieces[::2], pieces[1::2], strict=True)
    }
    attachments = []
    for variable in objects(request, "variableData", "variables"):
        kind, value = text(variable, "kind"), variable.get("value")
        if kind in ("tool", "toolset"):
            continue
        file = None if isinstance(value, str) else path_of(value)
        # The name of a pasted text or a terminal command can be its first line.
        named = file or kind in ("file", "image", "directory", "promptFile", "promptText")
        name = (text(variable, "name") if named else kind) or "attachment"
        start = number(value, "range", "startLineNumber")
        marks = (f'id="{name}"', f'filePath="{file}"')
        body = next((b for mark in marks for tag, b in bodies.items() if mark in tag), None)
        attachments.append(
            Attachment(
                name=name,
                kind="image"
                if kind == "image"
                else "selection"
                if start
                else "file"
                if file
                else "text",
                file=file,
                start_line=start,
                end_line=number(value, "range", "endLineNumber"),
                mime_type=text(variable, "mimeType"),
                content=text(value, "$base64") or text(variable, "code") or text(value) or body,
            )
        )
    return attachments
