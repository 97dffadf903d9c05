"""Keeps what the history tools gave to an agent out of that agent's own chat.

A copy there would outlive a purge of its original. An answer is known by its tool's name, and also
by its marks, since it can come back through a script, a temporary file or a later prompt.
"""

import re
from functools import lru_cache

from msgspec.structs import replace

from chatledger.model.content import Attachment, Content, Section, ToolCall, Withheld

BEGINS, ENDS = (f"[chatledger: quoted history {word}]" for word in ("begins", "ends"))
"""The first and last line of every answer. JSON and XML escape none of their characters."""
TOOL_NAMES = ("searchChats", "listChats", "readChat", "blameCode")


@lru_cache(maxsize=1024)
def is_history_tool(name: str) -> bool:
    """Each agent puts the MCP server's name, which its user chose, before the tool's in its own way."""
    return re.split(r"[\W_]", name)[-1].lower() in map(str.lower, TOOL_NAMES)


def without_marks(text: str) -> str:
    """Stored text that spells a mark is changed, so that it can neither begin nor end an answer."""
    for mark in (BEGINS, ENDS):
        text = text.replace(mark, f"({mark[1:-1]})")
    return text


def withheld_from(content: Content) -> Content:
    return replace(
        content,
        tool_calls=tuple(map(_tool_call, content.tool_calls)),
        sections=tuple(_section(section, content) for section in content.sections),
        attachments=tuple(map(_attachment, content.attachments)),
    )


def _is_marked(text: str) -> bool:
    return BEGINS in text or ENDS in text


def _why(text: str) -> Withheld:
    return Withheld(reason="history", size=len(text))


def _tool_call(call: ToolCall) -> ToolCall:
    if not (call.result and (text := call.result.text)):
        return call
    if not (is_history_tool(call.name) or _is_marked(text)):
        return call
    return replace(call, result=replace(call.result, text=None, withheld=_why(text)))


def _attachment(attachment: Attachment) -> Attachment:
    if not (attachment.content and _is_marked(attachment.content)):
        return attachment
    return replace(attachment, content=None, withheld=_why(attachment.content))


def _section(section: Section, content: Content) -> Section:
    if section.kind == "metadata":  # It is no part of a prompt. Programs read theirs back exactly.
        return section
    texts = (section.original_text, section.edited_text)
    typed = (content.prompt, content.edited_prompt)
    original, edited = (text if text is None or text in typed else _cut(text) for text in texts)
    if (original, edited) == texts:
        return section
    why = _why(section.original_text or section.edited_text or "")
    return replace(section, original_text=original, edited_text=edited, withheld=why)


def _cut(text: str) -> str:
    """Replaces all from the first answer to the last. One that lacks a mark reaches to the text's edge."""
    if not _is_marked(text):
        return text
    start, end = text.find(BEGINS), text.rfind(ENDS) + len(ENDS)
    if start < 0 or 0 <= text.find(ENDS) < start:
        start = 0
    if text.rfind(ENDS) < text.rfind(BEGINS):
        end = len(text)
    return f"{text[:start]}[withheld: {end - start} characters]{text[end:]}"
