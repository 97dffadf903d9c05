"""Takes file content out of a tool call.

A built-in tool's action says what is kept. Any other tool is judged by its name and arguments.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace

from chatledger.model import record
from chatledger.model.content import ToolCall, ToolResult, Withheld
from chatledger.rules.privacy import command_bodies, shell_commands

_FILE_WORDS = frozenset(
    """
    agent bash blame cat cell cmd code codebase command diff dir directory document edit editor
    error exec execute failure file filesystem folder fs git glob grep image ls memory
    multiedit notebook patch powershell problem pwsh python read rename replace repo repository
    screenshot script selection semantic sh shell skill snippet source stdin subagent symbol task
    terminal test usage view workspace write
    """.split()  # noqa: SIM905
)
_PATH_WORDS = frozenset(
    {"path", "file", "filename", "filepath", "dir", "directory", "folder", "cwd"}
)
_FILE_INSIDE_A_WORD = re.compile(r"(?<!pro)file|pathname", re.IGNORECASE)
_COMMAND_KEYS = ("command", "cmd", "commandLine")
_RANGE_KEYS = frozenset({"startLine", "endLine", "start_line", "end_line", "offset", "limit"})
_PATTERN_KEYS = frozenset({"pattern", "query", "glob", "include", "includePattern"})
_PATH = re.compile(
    r"""(?!https?:|mailto:)(?:
      (?:[a-z][\w+.-]*://|file:|untitled:|[A-Za-z]:[\\/]|\\\\|~/|\.{0,2}/[\w.@-]).*
      |(?:[^:]*[\\/][^\\/:]*|[\w.@-]*)\.(?!(?:com|org|net|io|dev|ai)$)[A-Za-z]\w{0,7}(?:[:#]L?[\d:-]+)?
    )""",
    re.VERBOSE,
)
_LONGEST_PATH = 1000


@lru_cache(maxsize=1024)
def _words(name: str) -> set[str]:
    words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)}
    return words | {word.removesuffix("s") for word in words}


def arguments_of(call: ToolCall) -> Any:
    """None if they are cut off, or hold a lone surrogate, which could not be stored."""
    try:
        return msgspec.json.decode(call.arguments or "{}")
    except (msgspec.DecodeError, RecursionError):
        return None


def _leaves(arguments: Any) -> Iterator[tuple[str, Any]]:
    """Every value at any depth, with the key that it stands under."""
    waiting = [("", arguments)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict):
            waiting += reversed(value.items())
        elif isinstance(value, list):
            waiting += ((name, item) for item in reversed(value))
        yield name, value


@lru_cache(maxsize=1024)
def _names_a_path(key: str) -> bool:
    """`filePath` does, `file_text` does not."""
    last = re.findall(r"[A-Z]?[a-z]+", key)[-1:]
    return any(_words(word) & _PATH_WORDS for word in last)


def files_named(call: ToolCall, arguments: Any) -> tuple[str, ...]:
    """The files that a call's arguments name, after those that its witness already listed."""
    if call.action in ("plan", "delegate", "other"):
        return call.files
    files = list(call.files)
    for key, value in _leaves(arguments):
        is_path = _names_a_path(key) and isinstance(value, str) and "\n" not in value
        if is_path and 0 < len(value) <= _LONGEST_PATH:
            files.append(value)
    files += [change.file for change in call.changes]
    return tuple(dict.fromkeys(files))


def _touches_files(call: ToolCall, arguments: Any) -> bool:
    if call.files or _words(call.name) & _FILE_WORDS or _FILE_INSIDE_A_WORD.search(call.name):
        return True
    if arguments is None:
        return re.search(r"(?i)path|file|command", call.arguments or "") is not None
    return any(
        key in _COMMAND_KEYS
        or _words(key) & _PATH_WORDS
        or _FILE_INSIDE_A_WORD.search(key)
        or (isinstance(value, str) and len(value) <= _LONGEST_PATH and _PATH.fullmatch(value))
        for key, value in _leaves(arguments)
    )


def without_file_content(call: ToolCall, arguments: Any) -> ToolCall:
    if call.changes:
        call = replace(call, changes=tuple(replace(change, diff=None) for change in call.changes))
    if call.action in ("plan", "delegate") or (
        call.action in (None, "web") and not _touches_files(call, arguments)
    ):
        return call
    subject = call.subject if call.action in ("search", "other") else None
    if call.action == "run" and call.subject:
        subject = command_bodies.without_bodies(call.subject)
    return _as_reference(replace(call, subject=subject, label=None), arguments)


def _as_reference(call: ToolCall, arguments: Any) -> ToolCall:
    """Keeps of the arguments only file names, line ranges, a pattern and a command."""
    kept: dict[str, Any] = {}
    for key, value in (
        arguments.items() if isinstance(arguments, dict) and call.action != "other" else ()
    ):
        if key in _COMMAND_KEYS and call.action == "run":
            kept[key] = call.subject
        elif key in _PATTERN_KEYS and call.action == "search" and isinstance(value, str):
            kept[key] = value
        elif key in _COMMAND_KEYS and call.action is None and isinstance(value, str | list):
            words = [value] if isinstance(value, str) else map(str, value)
            kept[key] = shell_commands.without_content(" ".join(words))
        elif (key in _RANGE_KEYS and isinstance(value, int)) or (
            _names_a_path(key) and value in call.files
        ):
            kept[key] = value
    if kept != arguments:
        call = replace(
            call,
            arguments=record.spaced_json(kept) if kept else None,
            withheld=Withheld(reason="file-content", size=len(call.arguments or "")),
        )
    return replace(call, result=_without_text(call.result, "file-content"))


def without_payloads(call: ToolCall) -> ToolCall:
    why = Withheld(reason="tool-output")
    if call.arguments is not None:
        call = replace(call, arguments=None, withheld=replace(why, size=len(call.arguments)))
    changes = tuple(replace(change, diff=None, fingerprints=None) for change in call.changes)
    result = _without_text(call.result, why.reason)
    return replace(call, subject=None, label=None, changes=changes, result=result)


def _without_text(result: ToolResult | None, reason: Any) -> ToolResult | None:
    if result is None or result.text is None:
        return result
    return replace(result, text=None, withheld=Withheld(reason=reason, size=len(result.text)))
