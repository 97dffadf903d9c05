"""A program's list of messages as turns. Each message is one section, and a change revises turns.

A message that is taken out stays in its turn, marked as deleted. So no turn says anything about
another, and deleting one from the ledger changes nothing else.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from chatledger.model.content import Response, Section, ToolCall, ToolResult
from chatledger.model.observation import NewTurn

_LABELS = ("Message", "Archived message")
_MESSAGES_PER_TURN = 32
"""Each message writes its turn's answer again, so the rows of one turn grow with their square."""


class MemoryMessage(NamedTuple):
    data: str
    """JSON, which comes back exactly."""
    archived: bool = False
    role: str = ""
    """This and the rest are given with a new message, so that people can read the chat."""
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    answers_call: str | None = None


def _places(turns: Sequence[NewTurn]) -> Iterator[tuple[int, int, Section]]:
    for at, turn in enumerate(turns):
        for position, section in enumerate(turn.sections):
            if section.original_text and not section.deleted:
                yield at, position, section


def messages(turns: Sequence[NewTurn]) -> list[MemoryMessage]:
    return [MemoryMessage(s.original_text or "", s.label == _LABELS[1]) for *_, s in _places(turns)]


def changed(
    session_id: str,
    turns: Sequence[NewTurn],
    wanted: Sequence[MemoryMessage],
    new_id: Callable[[], str],
) -> list[NewTurn]:
    """The turns to write so that they give these messages. As many as can stay where they are do."""
    after, kept = list(turns), 0
    for at, position, section in _places(turns):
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
        after[-1] = _with(after[-1], message)
    return [turn for at, turn in enumerate(after) if at >= len(turns) or turn is not turns[at]]


def _is_closed(turn: NewTurn, message: MemoryMessage) -> bool:
    begun = turn.prompt or turn.responses or turn.tool_calls
    return len(turn.sections) >= _MESSAGES_PER_TURN or bool(begun and message.role == "user")


def _with(turn: NewTurn, message: MemoryMessage) -> NewTurn:
    section = Section(kind="metadata", label=_LABELS[message.archived], original_text=message.data)
    calls, responses = list(turn.tool_calls), list(turn.responses)
    if message.role in ("tool", "function"):
        waiting = (
            n for n, c in enumerate(calls) if not c.result and message.answers_call in (c.id, None)
        )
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
