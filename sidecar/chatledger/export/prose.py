"""Parses an answer's Markdown for the HTML export and the terminal, with nothing active left."""

import re
from functools import cache
from typing import TYPE_CHECKING

from chatledger.export import escape

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_DEEPEST = 15
"""The parser drops what is nested much deeper, and no narrow screen could show it."""


@cache
def parser() -> "MarkdownIt":
    """HTML stays text. So do link definitions, which would otherwise vanish."""
    from markdown_it import MarkdownIt

    options = {"html": False, "xhtmlOut": False}
    return MarkdownIt("commonmark", options).enable(["table", "strikethrough"]).disable("reference")


def tokens(markdown: str) -> "list[Token] | None":
    """None for text that is better shown as it is. Only web and mail links keep their target."""
    if escape.is_slow_to_parse(markdown):
        return None
    blocks = parser().parse(escape.printable(markdown))
    for block in blocks:
        for token in (block, *(block.children or ())):
            if token.level > _DEEPEST:
                return None
            _disarm(token)
    return blocks


def _disarm(token: "Token") -> None:
    if token.type == "image":
        token.content = f"[Image not loaded: {token.content or token.attrs['src']}]"
        token.type, token.tag, token.children = "text", "", None
    elif token.type == "softbreak":
        token.type = "hardbreak"
    elif token.type == "link_open":
        target = str(token.attrs["href"])
        is_web = re.match("https?://|mailto:", target, re.IGNORECASE)
        token.attrs = {"href" if is_web else "title": target}
    token.content = escape.printable(token.content)  # An entity can spell a control code.
