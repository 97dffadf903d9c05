"""Stores a program's chat memory as turns, with one section per message.

A message that the program removes stays in its turn, marked as deleted. No turn depends on another,
so deleting one from the ledger affects nothing else.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from chatledger.model.content import Response, Section, ToolCall, ToolResult
from chatledger.model.observation import NewTurn

_LABELS = ("Message", "Archived message")
_MESSAGES_PER_TURN = 32
"""A cap, since each message stores its turn's answer again, so a turn's rows grow quadratically."""


class MemoryMessage(NamedTuple):
    data: str
    """The message as JSON, which is read back exactly."""
    archived: bool = False
    role: str = ""
    """This field and the following are set only on a new message, to make the chat readable."""
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    answers_call: str | None = None


def _live_sections(turns: Sequence[NewTurn]) -> Iterator[tuple[int, int, Section]]:
    for at, turn in enumerate(turns):
        for position, section in enumerate(turn.sections):
            if section.original_text and not section.deleted:
                yield at, position, section


def messages(turns: Sequence[NewTurn]) -> list[MemoryMessage]:
    return [
        MemoryMessage(s.original_text or "", s.label == _LABELS[1])
        for *_, s in _live_sections(turns)
    ]


def changed(
    session_id: str,
    turns: Sequence[NewTurn],
    wanted: Sequence[MemoryMessage],
    new_id: Callable[[], str],
) -> list[NewTurn]:
    """The turns to write so that the session holds the `wanted` messages. Unchanged turns are left out."""
    after, kept = list(turns), 0
    for at, position, section in _live_sections(turns):
        if kept < len(wanted) and wanted[kept].data == section.original_text:
            label, deleted, kept = _LABELS[wanted[kept].archived], False, kept + 1
        else:
            label, deleted = section.label or "", True
        if deleted or label != section.label:
            sections = list(after[at].sections)
            sections[position] = replace(section, label=label, deleted=deleted)
            after[at] = replace(after[at], sections=tuple(sections))
    for message in wanted[kept:]:
        if not after or _is_closed(after[-1], message):
            after.append(NewTurn(session_id=session_id, turn_id=new_id(), prompt=""))
        after[-1] = _with_message(after[-1], message)
    return [turn for at, turn in enumerate(after) if at >= len(turns) or turn is not turns[at]]


def _is_closed(turn: NewTurn, message: MemoryMessage) -> bool:
    begun = turn.prompt or turn.responses or turn.tool_calls
    return len(turn.sections) >= _MESSAGES_PER_TURN or bool(begun and message.role == "user")


def _with_message(turn: NewTurn, message: MemoryMessage) -> NewTurn:
    section = Section(kind="metadata", label=_LABELS[message.archived], original_text=message.data)
    calls, responses = list(turn.tool_calls), list(turn.responses)
    if message.role in ("tool", "function"):
        unanswered = ((n, call) for n, call in enumerate(calls) if not call.result)
        waiting = (n for n, call in unanswered if message.answers_call in (call.id, None))
        if (at := next(waiting, len(calls))) == len(calls):
            calls.append(ToolCall(name="tool", position=at + len(responses)))
        calls[at] = replace(calls[at], result=ToolResult(text=message.text))
    elif message.role not in ("user", "system", "developer", "") and message.text:
        responses.append(Response(text=message.text, position=len(calls) + len(responses)))
    for call in message.calls:
        calls.append(replace(call, position=len(calls) + len(responses)))
    return replace(
        turn,
        prompt=message.text if message.role == "user" else turn.prompt,
        sections=(*turn.sections, section),
        tool_calls=tuple(calls),
        responses=tuple(responses),
    )
