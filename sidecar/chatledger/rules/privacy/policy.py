"""Decides which parts of a turn may be stored. Applying these rules a second time changes nothing."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from chatledger.model.consent import Privacy
from chatledger.model.content import (
    Attachment,
    Content,
    FileChange,
    Response,
    Section,
    ToolCall,
    Withheld,
    failed,
)
from chatledger.model.record import Record
from chatledger.rules.privacy import (
    fingerprints,
    quoted_history,
    rendered_prompt,
    request_options,
    secrets,
    tool_calls,
    withheld_secrets,
)

T = TypeVar("T")

_SHORTEST_REPEAT = 12
"""A shorter text, such as "ok", can stand in a section by chance."""


def _may_hold_files(content: Content) -> bool:
    edits = any(response.kind == "edit" for response in content.responses)
    return bool(edits or content.sections or content.attachments or content.tool_calls)


def apply(given: Content, privacy: Privacy) -> Content:
    if not (given.request_options or _may_hold_files(given)):
        return masked(given, privacy)
    content = whole = quoted_history.withheld_from(given)
    content = replace(
        content,
        request_options=request_options.allowed(given.request_options)[0],
        tool_calls=tuple(_tool_call(call, privacy) for call in content.tool_calls),
        responses=tuple(_response(response, privacy) for response in given.responses),
    )
    if not privacy.store_attachments:
        content = replace(
            content,
            sections=tuple(_section(section, content) for section in content.sections),
            attachments=tuple(map(_attachment, content.attachments)),
        )
    if any(section.holds == "text" for section in content.sections):
        gone = [
            old
            for old, new in zip(_payloads(given), _payloads(content), strict=True)
            if old and not new
        ]
        content = replace(
            content,
            sections=tuple(_withhold_repeats(s, gone, content, privacy) for s in content.sections),
        )
    return masked(withheld_secrets.noted(whole, content, privacy.mask_secrets), privacy)


def inferred(stored: Sequence[Content]) -> Privacy:
    """The strictest options under which these accounts of a turn can have been stored."""
    encoded = msgspec.json.encode(stored)

    def was_on(reason: bytes, off: Privacy) -> bool:
        was_withheld = b'"reason":"%s"' % reason in encoded
        return not was_withheld and any(apply(content, off) != content for content in stored)

    anything = Privacy(store_attachments=True, mask_secrets=False)
    # Rules that add to a turn, such as the one for fingerprints, must not count as a difference.
    stored = [apply(content, anything) for content in stored]
    return Privacy(
        store_attachments=was_on(b"file-content", replace(anything, store_attachments=False)),
        store_tool_output=was_on(b"tool-output", replace(anything, store_tool_output=False)),
        # A turn that an earlier release masked may hold secrets that only later rules find.
        mask_secrets=all(_masked(each, secrets.mask_original) == each for each in stored),
    )


def _payloads(content: Content) -> list[str | None]:
    results = (call.result.text if call.result else None for call in content.tool_calls)
    return [*results, *(attachment.content for attachment in content.attachments)]


def _withhold_repeats(
    section: Section, gone: list[str], content: Content, privacy: Privacy
) -> Section:
    """Withholds a section that repeats a tool result or an attachment that was withheld."""
    texts = [text for text in (section.original_text, section.edited_text) if text]
    assembled = [text for text in texts if text not in (content.prompt, content.edited_prompt)]
    if section.holds != "text" or not assembled:
        return section
    if not privacy.store_tool_output and "tool" in (section.kind, section.role):
        why = Withheld(reason="tool-output", size=len(texts[0]))
    elif any(
        g == text or (len(g) >= _SHORTEST_REPEAT and g.strip() in text)
        for g in gone
        for text in assembled
    ):
        why = _file(texts[0])
    else:
        return section
    return replace(section, original_text=None, edited_text=None, withheld=why)


def masked(value: T, privacy: Privacy) -> T:
    """The value with every string in it masked, so that no new field can be forgotten."""
    return _masked(value, secrets.mask) if privacy.mask_secrets else value


def masked_like(stored: Content, value: T, privacy: Privacy) -> T:
    """The value, masked by the same rules as a turn that an earlier release may have stored."""
    if masked(stored, privacy) == stored:
        return masked(value, privacy)
    return _masked(value, secrets.mask_original)


def _masked(value: T, mask: Callable[[str], str]) -> T:
    suspect = value and secrets.suspected_in(msgspec.json.encode(value))
    result: T = _mask(value, mask) if suspect else value
    return result


def _mask(value: Any, mask: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return mask(value) if len(value) > 8 else value
    if isinstance(value, Record):
        fields = ((name, getattr(value, name)) for name in value.__struct_fields__)
        return replace(value, **{name: _mask(field, mask) for name, field in fields if field})
    if isinstance(value, tuple | list):
        return type(value)(_masked(item, mask) for item in value)
    if isinstance(value, dict):
        return {key: _mask(item, mask) for key, item in value.items()}
    return value


def _file(text: str) -> Withheld:
    return Withheld(reason="file-content", size=len(text))


def _tool_call(call: ToolCall, privacy: Privacy) -> ToolCall:
    if call.changes:
        wanted = privacy.store_fingerprints and not (call.denied or failed(call))
        call = replace(call, changes=tuple(_with_fingerprints(c, wanted) for c in call.changes))
    arguments = tool_calls.arguments_of(call)
    call = replace(call, files=tool_calls.files_named(call, arguments))
    if not privacy.store_attachments:
        call = tool_calls.without_file_content(call, arguments)
    return call if privacy.store_tool_output else tool_calls.without_payloads(call)


def _with_fingerprints(change: FileChange, wanted: bool) -> FileChange:
    if wanted and change.diff and not change.fingerprints:
        added = [line[1:] for line in change.diff.split("\n") if line[:1] == "+"]
        return replace(change, fingerprints=fingerprints.of_lines(change.file, added))
    return change if wanted else replace(change, fingerprints=None)


def _section(section: Section, content: Content) -> Section:
    def keep(text: str | None) -> str | None:
        if text is None or section.holds == "file":
            return None
        if section.holds == "rendered":
            return rendered_prompt.without_files(text, content.prompt)
        if section.holds == "instructions":
            return rendered_prompt.without_instruction_files(text)
        typed = text in (content.prompt, content.edited_prompt)
        return text if typed else rendered_prompt.without_attachments(text)

    original, edited = keep(section.original_text), keep(section.edited_text)
    if (original, edited) == (section.original_text, section.edited_text):
        return section
    whole = section.original_text or section.edited_text or ""
    return replace(section, original_text=original, edited_text=edited, withheld=_file(whole))


def _attachment(attachment: Attachment) -> Attachment:
    if attachment.content is None:
        return attachment
    return replace(attachment, content=None, withheld=_file(attachment.content))


def _response(response: Response, privacy: Privacy) -> Response:
    if not privacy.store_fingerprints:
        response = replace(response, fingerprints=None)
    if response.kind != "edit" or (edit := response.text) is None:
        return response
    if privacy.store_fingerprints and response.file and not response.fingerprints:
        added = fingerprints.of_lines(response.file, [edit])
        response = replace(response, fingerprints=added)
    if privacy.store_attachments:
        return response
    return replace(response, text=None, withheld=_file(edit))
