"""A branch as VS Code's Import Chat command reads it, so that the user can carry on from it.

The view shows `response`. Copilot rebuilds the history that it sends from `toolCallRounds`.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from chatledger.export import escape
from chatledger.model.content import Response, ToolCall, failed, main_steps
from chatledger.model.conversation import Summary, Turn
from chatledger.model.fork import Restored

_TOOL_RESULT, _TEXT_PART = 20, 21
"""The `$mid` values that tell the editor which class to deserialise an object into."""
_NO_RESULT = "[The result of this call was not stored.]"
_MODEL_STATES = {"done": 1, "cancelled": 2, "failed": 3}
_AGENT = {
    "id": "github.copilot.editsAgent",
    "name": "agent",
    "fullName": "GitHub Copilot",
    "extensionId": {"value": "GitHub.copilot-chat", "_lower": "github.copilot-chat"},
    "isDefault": True,
    "locations": ["panel"],
    "modes": ["agent"],
    "slashCommands": [],
    "metadata": {},
}
"""The editor shows Copilot a turn's tool calls only if one of Copilot's own agents answered it."""
_LEFT_OUT = {
    "gap": "Turns that were deleted or never stored",
    "result": "Tool results that were not stored",
    "arguments": "Tool calls whose arguments were not stored whole",
    "attachment": "Attachments, which you can attach again",
    "edit": "Edits, which cannot be reviewed or undone from the restored chat",
    "thinking": "Runs of thinking",
    "section": "Sections of a fork that belong to no exchange",
}


def write(conversation: Summary, turns: list[Turn]) -> Restored:
    lost: Counter[str] = Counter()
    if conversation.source == "fork":
        turns = [each for turn in turns for each in exchanges(turn, lost)]
    requests = [_request(conversation, turn, n, lost) for n, turn in enumerate(turns)]
    chat = {
        "responderUsername": "Assistant",
        "initialLocation": "panel",
        "customTitle": conversation.title,
        "requests": requests,
    }
    return Restored(
        text=msgspec.json.encode(chat).decode(),
        turns=len(turns),
        left_out=[f"{what}: {lost[kind]}." for kind, what in _LEFT_OUT.items() if lost[kind]],
    )


def exchanges(fork: Turn, lost: Counter[str]) -> Iterator[Turn]:
    """A fork holds the earlier turns as sections, and the Chat view needs them as turns again."""
    bare = replace(fork, edited_prompt=None, attachments=(), tool_calls=(), follows_gap=False)
    asked: list[str] = []
    answers: list[Response] = []
    for section in fork.sections:
        text = section.original_text if section.edited_text is None else section.edited_text
        if section.deleted or not text:
            continue
        if section.kind in ("system", "context"):
            lost["section"] += 1
        elif section.role == "assistant":
            answers.append(Response(text=f"\n\n{text}" if answers else text))
        elif answers:
            earlier = replace(bare, state="done", error=None)
            yield replace(earlier, prompt="\n\n".join(asked), responses=tuple(answers))
            asked, answers = [text], []
        else:
            asked.append(text)
    responses = (*answers, *fork.responses)
    yield replace(bare, prompt="\n\n".join(asked), responses=responses)


def _request(conversation: Summary, turn: Turn, place: int, lost: Counter[str]) -> dict[str, Any]:
    lost.update(gap=int(turn.follows_gap), attachment=len(turn.attachments))
    shown: list[dict[str, Any]] = []
    rounds: list[dict[str, Any]] = []
    results: dict[str, object] = {}
    for step in main_steps(turn):
        if not isinstance(step, ToolCall) and (step.kind != "text" or not step.text):
            lost[step.kind] += 1
            continue
        if not rounds or (rounds[-1]["toolCalls"] and not isinstance(step, ToolCall)):
            round_id = f"{turn.id}-{place}-{len(rounds)}"
            rounds.append({"id": round_id, "response": "", "toolCalls": [], "toolInputRetry": 0})
        if isinstance(step, ToolCall):
            call_id = f"call_{turn.id}_{len(results)}"
            result = step.result.text if step.result else None
            lost["result"] += result is None
            text = {"$mid": _TEXT_PART, "value": _NO_RESULT if result is None else result}
            results[call_id] = {"$mid": _TOOL_RESULT, "content": [text]}
            lost["arguments"] += step.withheld is not None
            rounds[-1]["toolCalls"].append(_call(step, call_id))
            shown += [] if step.hidden else [_tool_part(step, call_id)]
        else:
            rounds[-1]["response"] += step.text
            shown.append({"value": escape.markdown(step.text or "")})
    session_id = conversation.session_id or conversation.id
    state = "cancelled" if turn.state == "running" else turn.state  # A copy will never finish.
    # Import Chat drops the title and `/fork` resets `modelState`, but both keep the metadata.
    parent = {"sessionId": session_id, "turnId": turn.turn_id or turn.id, "state": state}
    if turn.error:
        parent["error"] = turn.error  # The view is given it as escaped Markdown.
    if place == 0:
        parent["title"] = conversation.title
    metadata = {"toolCallRounds": rounds, "toolCallResults": results, "replayParent": parent}
    return {
        "message": turn.prompt if turn.edited_prompt is None else turn.edited_prompt,
        "variableData": {"variables": []},
        "agent": _AGENT,
        "response": shown,
        "modelId": turn.model,
        "modelState": {"value": _MODEL_STATES[state], "completedAt": turn.completed_at or 0},
        "result": {"metadata": metadata} | _error(turn),
    }


def _error(turn: Turn) -> dict[str, Any]:
    message = turn.error or ("This turn failed." if turn.state == "failed" else None)
    return {"errorDetails": {"message": escape.inline(message)}} if message else {}


def _call(call: ToolCall, call_id: str) -> dict[str, str]:
    """Providers refuse a history with an odd tool name, or arguments that are no JSON object."""
    arguments = msgspec.json.encode({"input": call.arguments} if call.arguments else {}).decode()
    with suppress(msgspec.DecodeError, RecursionError):
        msgspec.json.decode(call.arguments or "", type=dict)
        arguments = call.arguments or ""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64]
    return {"id": call_id, "name": name, "arguments": arguments}


def _tool_part(call: ToolCall, call_id: str) -> dict[str, Any]:
    part = {
        "kind": "toolInvocationSerialized",
        "toolId": call.name,
        "toolCallId": call_id,
        "invocationMessage": f"Ran {escape.inline(call.name)}",
        "isConfirmed": {"type": 0 if call.denied else 1},
        "isComplete": True,
    }
    if not failed(call):
        return part
    said = call.result and call.result.text
    output = [{"type": "embed", "isText": True, "value": said}] if said else []
    return part | {
        "invocationMessage": f"{escape.inline(call.name)} failed",
        "resultDetails": {"input": call.arguments or "", "output": output, "isError": True},
    }
