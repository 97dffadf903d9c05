"""Makes stored text safe to preview or print: it runs nothing and requests nothing."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MAY_BE_ACTIVE = re.compile(r"<|\]\(|\]:|```|~~~")
_FENCE = re.compile(r" *+(`{3,}+(?!.*`)|~{3,}+)")
_CODE_OR_ACTIVE = re.compile(
    r"(?P<code>(?<!`)(?P<ticks>`{1,3}+)[^`]++(?P=ticks)(?!`))|<|(?<=!)\[|(?<=\]):|(?<=\])\((?!https?://)"
)
_INLINE_MARKUP = re.compile(r"[\\`*\[\]<~#]|^>|&(?=#?\w+;)|(?<!\w)_+|(?<!_)_++(?!\w)")
_SAFE_LINK = re.compile(r"https?://|mailto:|[^:]*$")
_END = "end"
_MOST_OPEN = 30
"""Text with more open brackets, such as a log with colour codes, is no Markdown and is slow to parse."""


def printable(text: str) -> str:
    """Control codes become visible escapes, so they cannot drive a terminal or reorder a line."""
    return _CONTROL.sub(lambda code: ascii(code[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def inline(text: str) -> str:
    """Plain text for a heading or a list item."""
    return _INLINE_MARKUP.sub(lambda found: "\\" + "\\".join(found[0]), one_line(text))


def fenced(text: str, language: str = "") -> str:
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{ticks}{language}\n{printable(text).strip(chr(10))}\n{ticks}"


def markdown(text: str) -> str:
    """Keeps the formatting of Markdown, but not its HTML, images or links that run commands.

    The result is checked with a real parser. If that finds active content, all of it becomes a code block.
    """
    text = printable(text).strip("\n")
    if not _MAY_BE_ACTIVE.search(text):
        return text
    if is_slow_to_parse(text):
        return fenced(text)
    escaped = "\n".join(_escaped_lines(text))
    # An answer that was cut off may end inside a code block.
    candidates = (text, escaped, f"{escaped}\n```")
    return next(filter(_is_safe, candidates), None) or fenced(text)


def is_slow_to_parse(text: str) -> bool:
    steps = (1 if bracket == "[" else -1 for bracket in re.findall(r"[\[\]]", text))
    return max(accumulate(steps, lambda depth, step: max(0, depth + step)), default=0) > _MOST_OPEN


def _escaped_lines(text: str) -> Iterator[str]:
    fence = ""
    for line in text.split("\n"):
        if fence:
            fence = "" if line.strip().startswith(fence) else fence
        elif opening := _FENCE.match(line):
            fence = opening[1]
        else:
            line = _CODE_OR_ACTIVE.sub(lambda found: found["code"] or "\\" + found[0], line)
        yield line


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class Trusting(MarkdownIt):
        """Parses every link as a link, since other renderers accept some that this one refuses."""

        def validateLink(self, url: str) -> bool:
            return True

    return Trusting("commonmark", {"maxNesting": 200}).enable("table")


def _is_safe(text: str) -> bool:
    found: dict[str, Any] = {}
    blocks = _parser().parse(f"{text}\n\n{_END}", found)
    if found.get("references") or len(blocks) < 2 or blocks[-2].content != _END:
        return False
    return not any(
        token.type in ("html_block", "html_inline", "image")
        or token.level > 15  # Parsers give up on deep nesting, each in its own way.
        or not _SAFE_LINK.match(str(token.attrs.get("href", "")))
        for block in blocks
        for token in (block, *(block.children or ()))
    )
