"""Splits an answer whose tool calls are written in its text, as tags that look like XML.

It is not XML: nothing is escaped, so a file's content can hold any tag.
"""

import re
from collections.abc import Container, Iterator
from typing import Any

_START = re.compile(r"<thinking>|<([a-z_]{4,40})>(?=\s*<(/?\w+)>)")
_PARAMETER = re.compile(r"<(\w{1,40})>")
_NAMES_A_FILE = ("path", "args", "target_file", "file_path")
_HOLDS_ANY_TEXT = ("content", "diff", "args", "result", "response", "code_edit", "input")


def split(answer: str, tools: Container[str]) -> Iterator[tuple[str, Any]]:
    """Gives ("text", words), ("thinking", words) and (a tool's name, its arguments)."""
    done = position = 0
    while found := _START.search(answer, position):
        name, position = found[1] or "thinking", found.end()
        # A model may make up a tool, and still write a file's content into the call.
        if found[1] and name not in tools and not ("_" in name and found[2] in _NAMES_A_FILE):
            continue
        yield "text", answer[done : found.start()]
        end = _end(answer, name, position)
        if name != "thinking":
            yield name, _arguments(answer[position:end])
        else:
            calls = (each for each in _START.finditer(answer, position, end) if each[1] in tools)
            if call := next(calls, None):
                yield name, answer[position : call.start()]
                done = position = call.start()
                continue
            yield name, answer[position:end]
        done = position = end + len(f"</{name}>")
    yield "text", answer[done:].replace("</thinking>", "")


def _end(answer: str, name: str, start: int) -> int:
    """Where a call's closing tag is. One that stands inside the call's content does not count."""
    end = answer.find(f"</{name}>", start)
    for inner in ("content", "diff"):
        opened = answer.find(f"<{inner}>", start, max(end, 0))
        if opened >= 0 and answer.find(f"</{inner}>", opened, end) < 0:
            closed = answer.find(f"</{inner}>", end)
            end = answer.find(f"</{name}>", closed) if closed >= 0 else end
    return end if end >= 0 else len(answer)


def _arguments(body: str, is_nested: bool = False) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    position = 0
    while found := _PARAMETER.search(body, position):
        name, closing = found[1], f"</{found[1]}>"
        end = (body.rfind if name in _HOLDS_ANY_TEXT else body.find)(closing, found.end())
        end = end if end >= 0 else len(body)
        value, position = body[found.end() : end], end + len(closing)
        if name == "args" and "<file>" in value and not is_nested:
            arguments["files"] = [_arguments(file, True) for file in value.split("<file>")[1:]]
        else:
            arguments.setdefault(name, value.strip("\r\n") if name == "content" else value.strip())
    return arguments
