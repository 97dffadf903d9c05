"""Tells what the user typed from the code and files that Continue puts into the same message."""

import re
from typing import Any, NamedTuple

from chatledger.model.content import Attachment
from chatledger.sources.json.fields import Object, at, number, objects, path_of, text

_SELECTION = re.compile(r"(?ms)^```\S* ?([^\n`]{1,1000} \(\d+-\d+\))\n(.*)\n```$")
_PIPED = re.compile(r"(?s)<stdin>\n(.*)\n</stdin>\n\n")
_LINES = re.compile(r"\((\d{1,9})-(\d{1,9})\)$")


class Prompt(NamedTuple):
    typed: str
    attachments: list[Attachment]
    sent: str | None = None
    """The whole message, if Continue added more to it than the attachments."""


def words(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(filter(None, (text(part, "text") for part in objects(content))))


def of(item: Object) -> Prompt:
    """The extension also saves its input box, which holds typed text and code as separate nodes."""
    content, nodes = at(item, "message", "content"), objects(item, "editorState", "content")
    sent = words(content)
    blocks = [node for node in nodes if text(node, "type") in ("codeBlock", "code-block")]
    given = [*(at(block, "attrs", "item") for block in blocks), *objects(item, "contextItems")]
    attachments = list(dict.fromkeys(map(_attachment, filter(None, given))))
    attachments += (
        _image(url) for part in objects(content) if (url := text(part, "imageUrl", "url"))
    )
    if nodes:
        typed = "\n".join(filter(None, map(_typed, nodes))).strip()
        is_all_typed = typed.split() == sent.split()
        return Prompt(sent, attachments) if is_all_typed else Prompt(typed, attachments, sent)
    if piped := _PIPED.match(sent):
        attachments.append(Attachment(name="Standard input", kind="text", content=piped[1]))
        sent = sent[piped.end() :]
    if found := _SELECTION.search(sent):
        attachments.append(Attachment(name=found[1], kind="selection", content=found[2]))
        sent = (sent[: found.start()] + sent[found.end() :]).strip()
    return Prompt(sent, attachments)


def _typed(node: Object) -> str:
    if text(node, "type") == "prompt-block":
        return "/" + (text(node, "attrs", "item", "name") or "").removeprefix("/")
    children = objects(node, "content") if text(node, "type") == "paragraph" else []
    return "".join(map(_inline, children))


def _inline(node: Object) -> str:
    label = text(node, "attrs", "label") or ""
    if text(node, "type") == "mention":
        return "@" + label.removeprefix("@")
    return "\n" if text(node, "type") == "hardBreak" else text(node, "text") or label


def _attachment(item: Any) -> Attachment:
    name = (text(item, "name") or "context")[:200]
    file = path_of(text(item, "uri", "value")) if text(item, "uri", "type") == "file" else None
    lines = _LINES.search(name)
    return Attachment(
        name=name,
        kind="selection" if lines else "file" if file else "text",
        file=file,
        start_line=number(int(lines[1])) if lines else None,
        end_line=number(int(lines[2])) if lines else None,
        content=text(item, "content"),
    )


def _image(url: str) -> Attachment:
    mime_type, _, data = url.removeprefix("data:").partition(";base64,")
    return Attachment(name="image", kind="image", mime_type=data and mime_type[:100], content=data)
