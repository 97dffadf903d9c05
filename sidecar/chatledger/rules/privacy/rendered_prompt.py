"""Takes file content out of a prompt that was assembled with tags, as Copilot's are.

A file can hold any tag itself, so nothing here trusts the nesting.
"""

import re
from functools import lru_cache
from itertools import groupby

_FROM_FILES = (
    "attachment",
    "modeInstructions",
    "customInstructions",
    "instruction",
    "skills",
    "agents",
    "userMemory",
    "available_skills",
)
_ALWAYS_WITHHELD = ("attachment", "available_skills")
"""These are withheld to the end of the text if their closing tag is missing."""
_USERS_PART = re.compile(r"(?<=\n</tools>\n)|<(?:custom_instruction|agent_instructions)>")
"""Copilot's harness adds instruction files after its tools, and some with no tag around them."""
_MARKER = r"\[withheld:\ \d+\ characters\]"
_SEE_ABOVE = re.compile(r" \(See <attachments> above[^()]*\)$")
_REMINDERS = re.compile(
    r"^<(reminderInstructions|importantReminders)>\n(?:(?!<\1>|</\1>).*+\n)*+</\1>\n(?=<userRequest>)",
    re.MULTILINE,
)
_HARMLESS_LINE = re.compile(
    rf"""\s*|{_MARKER}
    |</?(?:attachments|context|editorContext|repoContext|todoList|userRequest|environment_info
          |workspace_info|(?:user|session|repo)Memory)>
    |<current_datetime>[\d:.TZ+-]{10, 40}</current_datetime>
    |The\ current\ date\ is\ [\w ,-]{{6,30}}\.
    |The\ user's\ current\ (?:OS\ is:\ \w+|file\ is\ .{{1,500}})""",
    re.VERBOSE,
)


def _marker(size: int) -> str:
    return f"[withheld: {size} characters]"


def _without(tag: str, text: str) -> str:
    """Replaces all from a tag's first opening to its last closing."""
    opening = re.search(f"<{tag}[ >]", text)
    if not opening:
        return text
    closing = text.rfind(f"</{tag}>", opening.start())
    end = closing + len(f"</{tag}>") if closing >= 0 else len(text)
    return text[: opening.start()] + _marker(end - opening.start()) + text[end:]


def without_attachments(text: str) -> str:
    return _without("attachment", text)


@lru_cache(maxsize=4)  # Every turn of a chat has the same one.
def without_instruction_files(system_prompt: str) -> str:
    """Copilot's own instructions stay. Those that it took from the user's files go."""
    if found := _USERS_PART.search(system_prompt):
        own, rest = system_prompt[: found.start()], system_prompt[found.start() :]
        if rest and not re.fullmatch(_MARKER, rest):
            system_prompt = own + _marker(len(rest))
    for tag in _FROM_FILES:
        if f"</{tag}>" in system_prompt or tag in _ALWAYS_WITHHELD:
            system_prompt = _without(tag, system_prompt)
    return system_prompt


def without_files(text: str, prompt: str) -> str:
    """Keeps the lines that the user typed and those known to be Copilot's own, and no other."""
    text = without_attachments(text)
    typed = {line.strip() for line in prompt.split("\n")}

    def harmless(line: str) -> bool:
        line = line.strip()
        return _SEE_ABOVE.sub("", line) in typed or _HARMLESS_LINE.fullmatch(line) is not None

    def sift(part: str) -> str:
        runs = ((kept, "\n".join(lines)) for kept, lines in groupby(part.split("\n"), harmless))
        return "\n".join(run if kept else _marker(len(run)) for kept, run in runs)

    if reminders := _REMINDERS.search(text):
        return sift(text[: reminders.start()]) + reminders[0] + sift(text[reminders.end() :])
    return sift(text)
