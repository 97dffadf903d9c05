"""A request's answer, from the parts that the chat view shows."""

import re
from collections import Counter
from typing import Any

from msgspec.structs import replace

from chatledger.model.content import Attachment, Response, ToolCall
from chatledger.sources.json.fields import Object, at, items, number, objects, path_of, text
from chatledger.sources.vscode import tool_calls

# These drive the view, and say nothing that the model said.
_VIEW_ONLY = frozenset(
    """
    autoModeResolution clearToPreviousToolInvocation codeblockUri command confirmation
    disabledClaudeHooks elicitationSerialized extensions externalEdit hook info mcpServersStarting
    multiDiffData prepareToolInvocation progressMessage progressTask
    progressTaskSerialized pullRequest systemNotification treeData undoStop
    warning workspaceEdit
    """.split()  # noqa: SIM905
)
_OPEN_FENCE = re.compile(r"(?:^|\n)`{3,}[\w+#-]*\s*\Z")
_EMPTY_FENCE = re.compile(r"(?:^|\n)(`{3,})[\w+#-]*\n\s*\1\s*\Z")
_CLOSE_FENCE = re.compile(r"\A\s*`{3,}[ \t]*(?:\n|\Z)")


def read(
    request: Object, unknown: Counter[str]
) -> tuple[tuple[Response, ...], tuple[ToolCall, ...], list[Attachment]]:
    """The responses, the tool calls, and the images that tools returned."""
    parts = [
        {"value": part} if isinstance(part, str) else part
        for part in items(request, "response") or [request.get("response")]
        if isinstance(part, str | dict)
    ]
    metadata = at(request, "result", "metadata")
    calls = tool_calls.join(parts, metadata)
    steps: list[Response | ToolCall] = []
    for index, part in enumerate(parts):
        step = calls.shown.get(index) or _response(part, unknown)
        match steps[-1:], step:
            case _, None:
                pass
            case [Response() as last], Response() if (last.kind, last.file) == (
                step.kind,
                step.file,
            ):
                gap = "" if step.kind == "text" else "\n"
                steps[-1] = replace(last, text=f"{last.text}{gap}{step.text}")
            case _:
                steps.append(step)
    steps = _without_edit_fences(steps)
    if not any(isinstance(step, Response) and step.kind == "text" for step in steps):
        said = (text(call, "response") for call in objects(metadata, "toolCallRounds"))
        steps += (Response(text=words) for words in said if words and words.strip())
    placed = [replace(step, position=n) for n, step in enumerate([*steps, *calls.hidden])]
    return (
        tuple(step for step in placed if isinstance(step, Response)),
        tuple(step for step in placed if isinstance(step, ToolCall)),
        calls.images,
    )


def _response(part: Object, unknown: Counter[str]) -> Response | None:
    match text(part, "kind"):
        case None | "markdownContent" | "markdownVuln":
            said = text(part, "value") or text(part, "content", "value")
            return Response(text=said) if said else None
        case "inlineReference":
            # The editor lifts names out of sentences. Without them, the text has holes.
            target = part.get("inlineReference")
            file_name = (path_of(target) or "").rstrip("/").rpartition("/")[2]
            name = text(part, "name") or text(target, "name") or file_name
            return Response(text=f"`{name}`") if name else None
        case "thinking":
            thought = text(part, "value") or "".join(
                v for v in items(part, "value") if isinstance(v, str)
            )
            return Response(kind="thinking", text=thought) if thought.strip() else None
        case "planReview":
            return Response(text=f"\n\n{plan}\n\n") if (plan := text(part, "content")) else None
        case "questionCarousel":
            asked = "\n".join(_answered(each, part) for each in objects(part, "questions"))
            return Response(text=f"\n\n{asked}\n\n") if asked else None
        case "textEditGroup" | "notebookEditGroup":
            return Response(kind="edit", file=path_of(part.get("uri")), text=_edited_text(part))
        case kind if kind not in _VIEW_ONLY and kind != tool_calls.KIND:
            unknown["answer part"] += 1
    return None


def _answered(question: Object, part: Object) -> str:
    """One of the agent's questions as a list item, with what the user chose or typed."""
    given = at(part, "data", text(question, "id") or "")
    keys = ("selectedValue", "freeformValue")
    chosen = [
        given,
        *items(given),
        *items(given, "selectedValues"),
        *(at(given, key) for key in keys),
    ]
    answer = ", ".join(each for each in chosen if isinstance(each, str))
    asked = text(question, "message") or text(question, "title") or "Question"
    return f"- {asked} Answer: {answer or 'none'}"


def _edited_text(part: Any) -> str:
    """A streamed edit goes on where the last one ended. An edit elsewhere begins a new line."""
    pieces: list[str] = []
    last_line = None
    for edit in (edit for group in items(part, "edits") for edit in objects(group)):
        if new := text(edit, "text") or text(edit, "edit", "text"):
            line = number(edit, "range", "startLineNumber")
            is_elsewhere = line and last_line and line != last_line
            if is_elsewhere and not pieces[-1].endswith("\n") and new[0] not in "\r\n":
                pieces.append("\n")
            pieces.append(new)
            last_line = line and line + new.count("\n")
    return "".join(pieces)


def _fences(said: str) -> int:
    return len(re.findall(r"(?m)^`{3}", said))


def _without_edit_fences(steps: list[Response | ToolCall]) -> list[Response | ToolCall]:
    """The view wraps each edit in a code fence, which would be left empty."""
    edits = {
        n for n, step in enumerate(steps) if isinstance(step, Response) and step.kind == "edit"
    }
    kept, fenced = [], False
    for n, step in enumerate(steps):
        if isinstance(step, Response) and step.kind == "text":
            said = step.text or ""
            if fenced and n - 1 in edits:
                said = _CLOSE_FENCE.sub("", said)
            if n + 1 in edits and _fences(said) % 2 == 0:
                said = _EMPTY_FENCE.sub("", said)
            fenced = n + 1 in edits and _fences(said) % 2 == 1
            if fenced:
                said, fenced = (cut := _OPEN_FENCE.sub("", said)), cut != said
            if not said.strip():
                continue
            step = replace(step, text=said)
        kept.append(step)
    return kept
