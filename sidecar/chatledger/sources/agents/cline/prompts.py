"""Tells what the user typed from what the program put around it."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from chatledger.model.content import Attachment
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import text

_INJECTED = re.compile(
    r"^<(?:(?:file|folder|url)_content [a-z]+=|git_commit hash=|command name="
    r"|(?:environment_details|workspace_diagnostics|terminal_output|git_working_state)>)",
    re.MULTILINE,
)
_FILE = re.compile(r'<(?:file|folder)_content path="([^"\n]{1,1000})"')
_OPENING = re.compile(r"<(task|user_message|feedback|answer)>\n")
_ANNOUNCEMENTS = (
    "The user approved",
    "The user denied",
    "The user provided",
    "The user has provided",
    "The user did not submit",
    "[The user has switched",
    "You seem to be having trouble",
    "New instructions for task",
    "New message to respond to",
    "[TASK RESUMPTION]",
    "Command is still running",
)
"""How the programs begin a text that goes on to quote the user."""
_INPUT = re.compile(r"\s*(?:<mode_notice>[^<]*</mode_notice>\s*)?<user_input\b([^<>]*)>")
_COMMAND = re.compile(r'<user_command slash="([^"]+)">(.*)</user_command>', re.DOTALL)
_NOT_TYPED = (
    "[TASK RESUMPTION]",
    "<hook_context",
    "The user approved switching to act mode.",
    "System-delivered teammate async run updates:",
)
_NOTICE = re.compile(
    r"\[SYSTEM\] |mistake_limit_reached: |Detected \d+ consecutive identical calls"
    r"|Stopped after \d+/\d+ consecutive mistakes"
)
"""Cline adds these in the user's role, with no tag around them and often with no other mark."""


@dataclass
class Prompt:
    text: str
    attachments: list[Attachment] = field(default_factory=list)
    context: list[str] = field(default_factory=list)
    mode: str | None = None

    def add(self, injected: str) -> None:
        """Takes text that the program sent along. A file in it becomes an attachment."""
        starts = [0, *(found.start() for found in _INJECTED.finditer(injected)), len(injected)]
        for piece in filter(None, (injected[a:b].strip() for a, b in pairwise(starts))):
            if file := _FILE.match(piece):
                self.attach(file[1], piece)
            else:
                self.context.append(piece)

    def attach(self, path: str, content: str | None) -> None:
        name = re.split(r"[\\/]", path.rstrip("/"))[-1] or path
        self.attachments.append(Attachment(name=name, file=path, content=content))


def without_injected(words: str) -> str:
    return _INJECTED.split(words, maxsplit=1)[0].strip()


def _split(words: str, after: str = "") -> Prompt:
    found = _INJECTED.search(words)
    end = found.start() if found else len(words)
    prompt = Prompt(words[:end].strip())
    prompt.add(f"{words[end:]}\n{after}")
    return prompt


def of_task(words: str, is_output: bool = False) -> Prompt | None:
    """What the user typed in a block of a task's history, if anything.

    A tool's output can hold the same tags, so there they count only after the program's own words.
    """
    words = words.lstrip()
    if words.startswith('{"status"'):
        feedback = text(decoding.embedded_text(words.partition("\n")[0]), "feedback")
        return _split(feedback) if feedback else None
    if words.startswith("<explicit_instructions") and not is_output:
        words = words.rpartition("</explicit_instructions>")[2].lstrip()
    if words.startswith("Command is still running"):  # The command's output comes first.
        _, announcement, rest = words.rpartition("The user provided the following feedback:")
        if not announcement and words.endswith("</user_message>"):
            announcement, rest = "The user provided", words[words.rfind("<user_message>") :]
        words = announcement and announcement + rest
    if words.startswith(_ANNOUNCEMENTS):
        opening = _OPENING.search(without_injected(words).partition("<files>")[0] + "\n")
    else:
        opening = None if is_output else _OPENING.match(words)
    if not opening:
        return None
    typed, closing, after = words[opening.end() :].partition(f"</{opening[1]}>")
    return _split(typed, after) if closing else None


def of_session(words: str) -> Prompt | None:
    """What the user typed in a message of a session. None if the program wrote it all."""
    opening, after = _INPUT.match(words), ""
    if opening:
        inside, closing, after = words[opening.end() :].rpartition("</user_input>")
        words, after = (inside, after) if closing else (after, "")
    if command := _COMMAND.fullmatch(words.strip()):
        words = f"/{command[1]} {command[2]}"
    prompt = _split(words, after)
    if opening and (mode := re.search(r'mode="(\w{1,20})"', opening[1])):
        prompt.mode = mode[1]
    is_notice = not opening and _NOTICE.match(prompt.text)
    return None if is_notice or prompt.text.startswith(_NOT_TYPED) else prompt


def image(given: Any) -> Attachment:
    """Takes a data URL, or an image block of either layout."""
    kind, _, data = (text(given) or "").removeprefix("data:").partition(";base64,")
    kind = text(given, "mediaType") or text(given, "source", "media_type") or (data and kind)
    data = text(given, "data") or text(given, "source", "data") or data
    return Attachment(name="image", kind="image", mime_type=kind[:100] or None, content=data)
