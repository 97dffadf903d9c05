"""Records which kinds of secret stood in the text that the privacy rules left out of a turn."""

from collections.abc import Iterable
from typing import TypeVar

from msgspec.structs import replace

from chatledger.model.content import (
    Attachment,
    Content,
    Response,
    Section,
    ToolCall,
    ToolResult,
    Withheld,
)
from chatledger.rules.privacy import secrets

Part = TypeVar("Part", Attachment, Response, Section, ToolCall, ToolResult)


def noted(whole: Content, kept: Content, search: bool) -> Content:
    """`kept`, with the kinds in each `withheld`. Without `search`, only known kinds carry over."""

    def each(old: tuple[Part, ...], new: tuple[Part, ...]) -> tuple[Part, ...]:
        return tuple(_noted(*pair, search) for pair in zip(old, new, strict=True))

    return replace(
        kept,
        sections=each(whole.sections, kept.sections),
        attachments=each(whole.attachments, kept.attachments),
        tool_calls=each(whole.tool_calls, kept.tool_calls),
        responses=each(whole.responses, kept.responses),
    )


def _noted(old: Part, new: Part, search: bool) -> Part:
    if old is new:
        return new
    if isinstance(old, ToolCall) and isinstance(new, ToolCall) and old.result and new.result:
        result = _noted(old.result, new.result, search)
        new = new if result is new.result else replace(new, result=result)
    kinds = set(old.withheld.secrets if old.withheld else ())
    if search:
        for before, after in zip(_texts(old), _texts(new), strict=True):
            if before and before != after:
                kinds |= secrets.kinds_in(before)
    if not kinds:
        return new
    why = new.withheld or Withheld(reason="file-content")  # A call may have lost only its diff.
    return replace(new, withheld=replace(why, secrets=tuple(sorted(kinds))))


def _texts(part: Part) -> Iterable[str | None]:
    if isinstance(part, ToolCall):
        return part.arguments, part.subject, part.label, *(change.diff for change in part.changes)
    if isinstance(part, Section):
        return part.original_text, part.edited_text
    if isinstance(part, Attachment):
        return () if part.kind == "image" else (part.content,)
    return (part.text,)
