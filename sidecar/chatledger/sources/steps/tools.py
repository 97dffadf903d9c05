"""How a reader lists its agent's built-in tools, and fills in a call from that list."""

import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from chatledger.model.content import Action, FileChange, ToolCall
from chatledger.sources.json.fields import at, items, number


class Tool(NamedTuple):
    action: Action
    subject: str = ""
    """The names of the arguments that may say what it acts on, with spaces between them."""
    changes: Callable[[Any], Iterable[FileChange]] | None = None
    """For an edit, gives its changes from its arguments."""


UNLISTED = Tool("other")
"""A built-in tool that its reader does not list, which is withheld whole."""


def listed(**names_by_action: str) -> dict[str, Tool]:
    """Each value is tool names, and `name:key,key` also gives the arguments that hold the subject."""
    return {
        name: Tool(action, keys.replace(",", " "))  # type: ignore[arg-type]
        for action, names in names_by_action.items()
        for name, _, keys in (each.partition(":") for each in names.split())
    }


def builtin(tools: Mapping[str, Tool], name: str | None, is_foreign: bool) -> Tool | None:
    """None for a tool of an MCP server or an extension, even one named like a built-in tool."""
    return None if is_foreign else tools.get(name or "", UNLISTED)


def described(call: ToolCall, tool: Tool | None, arguments: Any) -> ToolCall:
    if tool is None:  # Of another's tool, the first short text is the best guess at a subject.
        values = arguments.values() if isinstance(arguments, dict) else ()
        short = (each for each in values if isinstance(each, str) and 0 < len(each) <= 200)
        return replace(call, subject=next(short, None))
    subjects = (_subject(at(arguments, key), tool.action) for key in tool.subject.split())
    start, end = _lines(arguments) if tool.action == "read" else (None, None)
    return replace(
        call,
        action=tool.action,
        subject=next(filter(None, subjects), None),
        start_line=start,
        end_line=end,
        changes=tuple(tool.changes(arguments)) if tool.changes else (),
    )


def command_line(command: Any) -> str | None:
    """A command as it would be typed. Some agents give a list of words, or a shell with a script."""
    if not (isinstance(command, list) and all(isinstance(word, str) for word in command)):
        return command if isinstance(command, str) else None
    is_script = len(command) >= 3 and command[-2].lower() in ("-c", "-lc", "-command", "/c")
    is_shell = is_script and command[0].lower().removesuffix(".exe").endswith(
        ("sh", "shell", "cmd")
    )
    return str(command[-1]) if is_shell else shlex.join(command)


def _subject(value: Any, action: Action) -> str | None:
    if isinstance(value, list) and action != "run":
        # A list of to-do items or questions is named by the one at hand, or else its first.
        at_hand = (item for item in value if at(item, "status") in ("in_progress", "in-progress"))
        value = next(at_hand, value[0] if value else None)
    if isinstance(value, dict):
        named = (value.get(key) for key in ("question", "title", "content", "step"))
        value = next(filter(None, named), None)
    said = command_line(value) if action == "run" else value
    if action in ("plan", "delegate") and isinstance(said, str):
        return said.strip().partition("\n")[0].lstrip("# ")[:200]
    return said if isinstance(said, str) else None


def _lines(arguments: Any) -> tuple[int | None, int | None]:
    if len(span := items(arguments, "view_range")) == 2:
        return number(span[0]), number(span[1])
    start, count = (
        number(arguments, "startLine") or number(arguments, "offset"),
        number(arguments, "limit"),
    )
    if count:
        return start or 1, (start or 1) + count - 1
    return start, number(arguments, "endLine")
