"""Tells what the user typed from all else that Gemini CLI logs in the user's name."""

import re
from typing import Any

from chatledger.model.content import Attachment
from chatledger.sources.json.fields import Object, text

SUMMARY = "Summary of earlier turns"

_INJECTED = {
    "<session_context>": "Session context",
    "This is the Gemini CLI. We are setting up the context": "Session context",
    "- **Workspace Directories:**": "Session context",
    "<hook_context>": "Hook context",
    "Here is the user's editor context": "Editor context",
    "Here is a summary of changes in the user's editor context": "Editor context",
    "Background execution update:\n": "Background command",
    "[Function Response: ": "Tool result",
    "User has manually exited Plan Mode.": "Notice",
    "System: Please continue.": "Notice",
    "System: Potential loop detected.": "Notice",
    "[System: You previously ": "Notice",
}
_CONTEXT = ("Session context", "Hook context", "Editor context")
_SUMMARY = re.compile(r"(?s)\s*(?:```\w*\s*)?(?:<scratchpad>.*?)?<state_snapshot>")
_ADDED = re.compile(r"--- Content from referenced (?:files|context) ---|<hook_context>")
_FILE = re.compile(r"\nContent from @(.{1,1000}):\n")
_STEERING = re.compile(r"(?s)User steering update:\n<user_input>\n(.*)\n</user_input>")
_SHELL = re.compile(
    r"(?s)I ran the following shell command:\n```sh\n(.*?)\n```\n\n"
    r"This produced the following result:\n```\n(.*)"
)


def parts(content: Any) -> list[Object]:
    """Content is a text, a part, or a list of either."""
    given = content if isinstance(content, list) else [content]
    return [{"text": p} if isinstance(p, str) else p for p in given if isinstance(p, str | dict)]


def is_readable(content: Any) -> bool:
    are_texts = all(isinstance(part.get("text", ""), str) for part in parts(content))
    return isinstance(content, str | list | dict | None) and are_texts


def texts(content: Any) -> list[str]:
    return [said for p in parts(content) if (said := text(p, "text")) and not p.get("thought")]


def injected_as(words: str) -> str | None:
    """A label for a message that the program wrote, or None if the user may have typed it."""
    if _SUMMARY.match(words):
        return SUMMARY
    start = words[:200].lstrip()
    return next((label for opening, label in _INJECTED.items() if start.startswith(opening)), None)


def without_leading_context(message: Object) -> Object:
    """Where the history is written anew, a prompt is merged with the context that went before it."""
    given = parts(message.get("content"))
    if len(given) < 2 or any("functionResponse" in part for part in given):
        return message
    while len(given) > 1 and injected_as(text(given[0], "text") or "") in _CONTEXT:
        given.pop(0)
    return message | {"content": given}


def steering(content: Any) -> str | None:
    """What was typed while a tool ran. It travels with the tool's result, in the first part."""
    found = _STEERING.match(text(next(iter(parts(content)), None), "text") or "")
    return found[1] if found else None


def shell_command(words: str) -> tuple[str, str] | None:
    """The command and the output of the user's own `!` command."""
    found = _SHELL.match(words)
    return (
        (re.sub(r"\\([\\`])", r"\1", found[1]), found[2].removesuffix("\n```")) if found else None
    )


def split(message: Object) -> tuple[str, list[Attachment], str | None]:
    """Gives the typed text, the attachments, and any other text that was sent with them."""
    content = message.get("content")
    whole = "".join(texts(content))
    added = _ADDED.search(whole)
    sent, rest = (whole[: added.start()], whole[added.start() :]) if added else (whole, "")
    context, *files = _FILE.split(rest)
    attachments = [
        Attachment(name=re.split(r"[\\/]", name)[-1] or name, file=name, content=body)
        for name, body in zip(files[::2], files[1::2], strict=True)
    ]
    attachments += (
        Attachment(
            name="image" if mime_type.startswith("image/") else "file",
            kind="image" if mime_type.startswith("image/") else "file",
            mime_type=mime_type[:100],
            content=text(part, "inlineData", "data"),
        )
        for part in parts(content)
        if (mime_type := text(part, "inlineData", "mimeType"))
    )
    # A custom command is shown as typed, and sent as its expansion, which can hold files.
    shown = _ADDED.split("".join(texts(message.get("displayContent"))))[0]
    typed = (shown or sent).strip()
    expansion = "" if typed == sent.strip() else sent
    return typed, attachments, expansion + (context if _ADDED.sub("", context).strip() else "")
