"""Tells the typed words in a user message from the blocks that Cursor puts around them."""

import re
from typing import NamedTuple

from chatledger.rules.identity import identity

_OPENING = re.compile(r"<(\w{1,60})(?: [^<>\n]{0,500})?>")
_MOST_UNCLOSED = 100


class Parts(NamedTuple):
    typed: str | None
    blocks: list[tuple[str, str]]
    """The tag and text of everything else."""


def split(message: str) -> Parts:
    """Only a `<user_query>` outside all other blocks counts, since an attached file may hold one."""
    blocks, position, unclosed, start = list[tuple[str, str]](), 0, 0, 0
    while unclosed < _MOST_UNCLOSED and (opening := _OPENING.search(message, position)):
        tag, closing = opening[1], f"</{opening[1]}>"
        if (end := message.find(closing, opening.end())) < 0:
            position, unclosed = opening.end(), unclosed + 1
            continue
        blocks.append((tag, message[opening.end() : end].strip()))
        position = end + len(closing)
        if not message[start : opening.start()].strip():
            start = position
    if typed := next((block for block in blocks if block[0] == "user_query"), None):
        return Parts(typed[1], [block for block in blocks if block is not typed])
    rest = message[start:].strip()
    if not rest or rest.startswith("<"):
        return Parts(None, [("context", message)])
    return Parts(rest, split(message[:start]).blocks if start else [])


def shared_id(previous: str | None, prompt: str) -> str:
    """An id that the database and the transcript agree on: a hash of the prompts up to this one."""
    return identity.key("prompts", previous, identity.essence(prompt))
