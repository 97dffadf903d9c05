"""Joins the two accounts of a turn's tool calls.

The view's parts say what the user saw. The model's rounds have the arguments and results. Newer
files share call ids between the two; in older ones only the tool and the order match.
"""

import json
import re
from collections import defaultdict
from typing import Any, NamedTuple

from msgspec.structs import replace

from chatledger.model.content import Attachment, ToolCall, ToolResult
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import Object, at, items, objects, path_of, text
from chatledger.sources.steps import tools
from chatledger.sources.vscode import builtin_tools

KIND = "toolInvocationSerialized"

_LINK = re.compile(r"\]\(([^()\s]+)\)")
_BARE_LINK = re.compile(r"\[\]\(([^()\s]+)\)")


class Calls(NamedTuple):
    shown: dict[int, ToolCall]
    """By the index of the part."""
    hidden: list[ToolCall]
    images: list[Attachment]


def join(parts: list[Object], metadata: Any) -> Calls:
    # A call can be listed again as it progresses. It keeps its first place and its last state.
    places: dict[str | int, int] = {}
    shown: dict[int, Object] = {}
    for index, part in enumerate(parts):
        if part.get("kind") == KIND:
            shown[places.setdefault(text(part, "toolCallId") or index, index)] = part

    images: list[Attachment] = []
    made = [
        _from_round(call, metadata, images)
        for model_call in objects(metadata, "toolCallRounds")
        for call in objects(model_call, "toolCalls")
    ]
    unpaired = dict(enumerate(made))
    paired: dict[int, ToolCall] = {}
    ids, names = [call.id for call in made], [builtin_tools.plain_name(call.name) for call in made]
    for of_part, keys in ((_call_id, ids), (_tool, names)):
        waiting = defaultdict(list)
        for n in reversed(unpaired):
            waiting[keys[n]].append(n)
        for index, part in shown.items():
            if index not in paired and (key := of_part(part)) and waiting[key]:
                paired[index] = unpaired.pop(waiting[key].pop())
    calls, delegation = {}, None
    for index, part in shown.items():
        call = _described(_from_part(part, paired.get(index)), part)
        # Older files do not say which sub-agent made a call, so it is taken for the latest.
        parent = text(part, "subAgentInvocationId") or (
            delegation if part.get("fromSubAgent") else None
        )
        calls[index] = replace(call, parent_call_id=parent if parent != call.id else None)
        delegation = call.id if call.action == "delegate" else delegation
    hidden = [_described(replace(call, hidden=True), {}) for call in unpaired.values()]
    return Calls(calls, hidden, images)


def _described(call: ToolCall, part: Object) -> ToolCall:
    """Adds the action. Where the file has no arguments, the view's label still quotes a pattern."""
    is_foreign = text(part, "source", "type") == "mcp"
    tool = None if is_foreign else builtin_tools.named(call.name, text(part, "toolId") or "")
    call = tools.described(call, tool, decoding.embedded_text(call.arguments))
    if (
        call.action == "search"
        and not call.subject
        and (quoted := re.search("`(.+?)`", call.label or ""))
    ):
        call = replace(call, subject=quoted[1])
    code = at(part, "toolSpecificData", "terminalCommandState", "exitCode")
    return replace(call, exit_code=code) if type(code) is int and abs(code) < 2**32 else call


def plain_id(call_id: str | None) -> str | None:
    """The id that the model gave, without what the editor adds to it."""
    return (call_id or "").partition("__vscode-")[0] or None


def _call_id(part: Object) -> str | None:
    return text(part, "toolCallId")


def _tool(part: Object) -> str | None:
    """A subagent's calls are in none of this turn's rounds."""
    if part.get("fromSubAgent") or part.get("subAgentInvocationId"):
        return None
    return builtin_tools.plain_name(text(part, "toolId") or "")


def _from_round(call: Object, metadata: Any, images: list[Attachment]) -> ToolCall:
    call_id, name = text(call, "id") or "", text(call, "name") or "unknown"
    outcome = at(metadata, "toolCallResults", call_id)
    content = objects(outcome, "content")
    for item in content:
        if (data := text(item, "data")) and (mime_type := text(item, "mimeType")):
            images.append(Attachment(name=name, kind="image", mime_type=mime_type, content=data))
    said = "\n".join(_flatten(item["value"]) for item in content if "value" in item)
    return ToolCall(
        id=plain_id(call_id),
        name=name,
        arguments=text(call, "arguments"),
        result=ToolResult(text=said) if outcome else None,
    )


def _flatten(value: Any) -> str:
    """A result is a string, or a tree of prompt elements whose leaves hold the text."""
    if isinstance(value, str):
        return value
    pieces: list[str] = []
    waiting = [at(value, "node")]
    while waiting:  # Most of a large file is these nodes, so this loop is kept free of calls.
        if type(node := waiting.pop()) is dict:
            if (leaf := node.get("text")) and type(leaf) is str:
                if pieces and node.get("lineBreakBefore") and pieces[-1][-1] != "\n":
                    pieces.append("\n")
                pieces.append(leaf)
            if type(children := node.get("children")) is list:
                waiting += children[::-1]
    return "".join(pieces)


def _from_part(part: Object, made: ToolCall | None) -> ToolCall:
    call = made or ToolCall(name=text(part, "toolId") or "unknown")
    message = part.get("pastTenseMessage") or part.get("invocationMessage")
    label = text(message) or text(message, "value") or ""
    links = [link.partition("#")[0] for link in _LINK.findall(label)]
    outputs = objects(part, "resultDetails", "output")
    links += (
        path_of(o["uri"]) or ""
        for o in outputs
        if at(o, "uri", "scheme") in ("file", "vscode-remote")
    )
    result = call.result or _shown_result(part)
    if at(part, "resultDetails", "isError") is True:
        result = replace(result or ToolResult(), is_error=True)
    confirmed = part.get("isConfirmed")
    return replace(
        call,
        id=text(part, "toolCallId") or call.id,
        label=_BARE_LINK.sub(lambda link: path_of(link[1]) or "", label).strip() or None,
        arguments=call.arguments or _shown_arguments(part),
        files=tuple(
            path_of(link) or link
            for link in links
            if link and not link.startswith(("http", "command:"))
        ),
        # 0 is denied and 5 is skipped.
        denied=confirmed is False or at(confirmed, "type") in (0, 5),
        result=result,
    )


def _shown_arguments(part: Object) -> str | None:
    data = part.get("toolSpecificData")
    if command := text(data, "commandLine", "original") or text(data, "command"):
        return json.dumps({"command": command}, ensure_ascii=False)
    return text(part, "resultDetails", "input")


def _shown_result(part: Object) -> ToolResult | None:
    outputs = [
        text(item, "value") or ""
        for item in items(part, "resultDetails", "output")
        if at(item, "isText") is True or at(item, "type") == "text"
    ]
    terminal = text(part, "toolSpecificData", "terminalCommandOutput", "text")
    said = terminal or text(part, "resultDetails", "output") or "\n".join(outputs)
    return ToolResult(text=said) if said else None
