"""What of a turn may be written. Applying these rules a second time changes nothing."""

from typing import Any, TypeVar

from msgspec.structs import replace

from chatledger.model.content import Attachment, Content, Response, Section, ToolCall, Withheld
from chatledger.model.observation import Privacy
from chatledger.model.record import Record
from chatledger.rules import options, rendered, secrets, tools

T = TypeVar("T")


def apply(content: Content, privacy: Privacy) -> Content:
    content = replace(
        content,
        request_options=options.allowed(content.request_options)[0],
        tool_calls=tuple(_tool_call(call, privacy) for call in content.tool_calls),
    )
    if not privacy.store_attachments:
        content = replace(
            content,
            sections=tuple(_section(section, content) for section in content.sections),
            attachments=tuple(map(_attachment, content.attachments)),
            responses=tuple(map(_response, content.responses)),
        )
    return masked(content, privacy)


def masked(value: T, privacy: Privacy) -> T:
    """The value with every string in it masked, so that no new field can be forgotten."""
    result: T = _mask(value) if privacy.mask_secrets else value
    return result


def _mask(value: Any) -> Any:
    if isinstance(value, str):
        return secrets.mask(value) if len(value) > 8 else value
    if isinstance(value, Record):
        fields = ((name, getattr(value, name)) for name in value.__struct_fields__)
        return replace(value, **{name: _mask(field) for name, field in fields if field})
    if isinstance(value, tuple | list):
        return type(value)(map(_mask, value))
    if isinstance(value, dict):
        return {key: _mask(item) for key, item in value.items()}
    return value


def _file(text: str) -> Withheld:
    return Withheld(reason="file-content", size=len(text))


def _tool_call(call: ToolCall, privacy: Privacy) -> ToolCall:
    call = replace(call, files=tools.files_named(call))
    if not privacy.store_attachments and tools.touches_files(call):
        call = tools.as_reference(call)
    return call if privacy.store_tool_output else tools.without_payloads(call)


def _section(section: Section, content: Content) -> Section:
    def keep(text: str | None) -> str | None:
        if text is None or section.holds == "file":
            return None
        if section.holds == "rendered":
            return rendered.without_files(text, content.prompt)
        typed = text in (content.prompt, content.edited_prompt)
        return text if typed else rendered.without_attachments(text)

    original, edited = keep(section.original_text), keep(section.edited_text)
    if (original, edited) == (section.original_text, section.edited_text):
        return section
    whole = section.original_text or section.edited_text or ""
    return replace(section, original_text=original, edited_text=edited, withheld=_file(whole))


def _attachment(attachment: Attachment) -> Attachment:
    if attachment.content is None:
        return attachment
    return replace(attachment, content=None, withheld=_file(attachment.content))


def _response(response: Response) -> Response:
    if response.kind != "edit" or response.text is None:
        return response
    return replace(response, text=None, withheld=_file(response.text))
