"""A branch as VS Code's Import Chat command reads it, so that the user can carry on from it.

The view shows `response`. Copilot rebuilds the history that it sends from `toolCallRounds`.
"""

from collections import Counter
from typing import Any

import msgspec

from chatledger.export import inert
from chatledger.model.content import ToolCall, steps
from chatledger.model.conversation import Summary, Turn
from chatledger.model.fork import Restored

_TOOL_RESULT, _TEXT_PART = 20, 21
"""The editor revives an object by its `$mid`."""
_NO_RESULT = "[The result of this call was not stored.]"
_LEFT_OUT = {
    "gap": "Turns that were deleted or never stored",
    "result": "Tool results that were not stored",
    "attachment": "Attachments, which you can attach again",
    "edit": "Edits, which cannot be reviewed or undone from the restored chat",
    "thinking": "Runs of thinking",
    "section": "Sections of a fork beside its prompt",
}


def write(conversation: Summary, turns: list[Turn]) -> Restored:
    lost: Counter[str] = Counter()
    requests = [_request(conversation, turn, lost) for turn in turns]
    chat = {"responderUsername": "Assistant", "initialLocation": "panel", "requests": requests}
    return Restored(
        text=msgspec.json.encode(chat).decode(),
        turns=len(turns),
        left_out=[f"{what}: {lost[kind]}." for kind, what in _LEFT_OUT.items() if lost[kind]],
    )


def _request(conversation: Summary, turn: Turn, lost: Counter[str]) -> dict[str, Any]:
    lost.update(gap=int(turn.follows_gap), attachment=len(turn.attachments))
    if conversation.source == "fork":
        lost["section"] += sum(not section.deleted for section in turn.sections[:-1])
    shown: list[dict[str, Any]] = []
    rounds: list[dict[str, Any]] = []
    results: dict[str, object] = {}
    for step in steps(turn):
        if not isinstance(step, ToolCall) and (step.kind != "text" or not step.text):
            lost[step.kind] += 1
            continue
        if not rounds or (rounds[-1]["toolCalls"] and not isinstance(step, ToolCall)):
            rounds.append(
                {
                    "id": f"{turn.id}-{len(rounds)}",
                    "response": "",
                    "toolCalls": [],
                    "toolInputRetry": 0,
                }
            )
        if isinstance(step, ToolCall):
            call_id = f"call_{turn.id}_{len(results)}"
            result = step.result.text if step.result else None
            lost["result"] += result is None
            text = {"$mid": _TEXT_PART, "value": _NO_RESULT if result is None else result}
            results[call_id] = {"$mid": _TOOL_RESULT, "content": [text]}
            rounds[-1]["toolCalls"].append(
                {"id": call_id, "name": step.name, "arguments": step.arguments or "{}"}
            )
            shown += [] if step.hidden else [_tool_part(step, call_id)]
        else:
            rounds[-1]["response"] += step.text
            shown.append({"value": inert.markdown(step.text or "")})
    parents = {
        "sessionId": conversation.session_id or conversation.id,
        "turnId": turn.turn_id or turn.id,
    }
    return {
        "message": turn.prompt if turn.edited_prompt is None else turn.edited_prompt,
        "variableData": {"variables": []},
        "response": shown,
        "modelId": turn.model,
        "result": {
            "metadata": {
                "toolCallRounds": rounds,
                "toolCallResults": results,
                "replayParent": parents,
            }
        },
    }


def _tool_part(call: ToolCall, call_id: str) -> dict[str, Any]:
    return {
        "kind": "toolInvocationSerialized",
        "toolId": call.name,
        "toolCallId": call_id,
        "invocationMessage": f"Ran {inert.inline(call.name)}",
        "isConfirmed": {"type": 0 if call.denied else 1},
        "isComplete": True,
    }
