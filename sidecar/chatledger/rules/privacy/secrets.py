"""Masks secrets by their shape and by their context. A password in a sentence has neither."""

import re
from collections.abc import Sequence
from functools import cache

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from chatledger.rules.privacy.secret_contexts import CONTEXTS
from chatledger.rules.privacy.secret_shapes import ADDED, ORIGINAL, Shape

_SHAPES = (*ORIGINAL, *ADDED)
_SHAPE_BY_HINT = [shape for shape in _SHAPES for _ in shape.hints]
_SHAPE_HINTS = [hint.encode() for shape in _SHAPES for hint in shape.hints]
_EVERY_SHAPE_HINT = BytesAhoCorasick(_SHAPE_HINTS)
_ANY_SHAPE_HINT = BytesAhoCorasick(_SHAPE_HINTS, MatchKind.LeftmostFirst)
"""Several times as fast, but of two hints that overlap it finds only one."""

_CONTEXT_BY_HINT = [context for context in CONTEXTS for _ in context.hints]
_CONTEXT_HINTS = BytesAhoCorasick(
    [hint.encode() for context in CONTEXTS for hint in context.hints],
    implementation=Implementation.DFA,
)
_KINDS = frozenset(rule.name for rule in _SHAPES) | {rule.name for rule in CONTEXTS}
_MARK = re.compile(r"\[masked ([a-z0-9-]+)\]")
_MOST_PASSES = 5
"""A mask ends a word, so it can lay bare a secret that touches it. The limit keeps the time linear."""
_LONGEST_RETRIED = 200
"""A longer value that is no secret is not searched for one, which would take quadratic time."""


def suspected_in(data: bytes) -> bool:
    """Whether the data may hold a secret, as plain text or inside JSON."""
    return bool(
        _ANY_SHAPE_HINT.find_matches_as_indexes(data)
        or _CONTEXT_HINTS.find_matches_as_indexes(data.lower())
    )


def mask(text: str) -> str:
    for _ in range(_MOST_PASSES):
        before, text = text, _mask_contexts(_mask_shapes(text, _SHAPES))
        if text == before:
            break
    return text


def kinds_marked(masked: str) -> set[str]:
    """The kinds of secret that the marks in a masked text name."""
    return set(_MARK.findall(masked)) & _KINDS


def kinds_in(text: str) -> set[str]:
    masked = mask(text)
    return kinds_marked(masked) if "[masked " in masked else set()


def mask_original(text: str) -> str:
    """Masks only what every release has masked, for keys that must be the same in all of them."""
    return _mask_shapes(text, ORIGINAL)


def _mask_shapes(text: str, shapes: Sequence[Shape]) -> str:
    if not _ANY_SHAPE_HINT.find_matches_as_indexes(data := _by_character(text)):
        return text
    hints = _EVERY_SHAPE_HINT.find_matches_as_indexes(data, overlapping=True)
    if not any(_may_match(_SHAPE_BY_HINT[hint], text, start) for hint, start, _ in hints):
        return text
    hinted = {_SHAPE_BY_HINT[hint] for hint, _, _ in hints}
    for shape in filter(hinted.__contains__, shapes):
        pieces, end = [], 0
        for match in _compiled(shape.pattern, re.ASCII).finditer(text):
            pieces += [text[end : match.start(1)], f"[masked {shape.name}]"]
            end = match.end(1)
        text = "".join([*pieces, text[end:]])
    return text


def _by_character(text: str) -> bytes:
    """One byte for each character, so that a hint's offset is also its place in the text."""
    return text.encode("ascii", "replace")


def _may_match(shape: Shape, text: str, hint_at: int) -> bool:
    """Most hints, such as the one in every URL, lead to nothing. This spares searching the whole text."""
    match = _compiled(shape.pattern, re.ASCII).match
    return bool(not shape.starts_at_hint or match(text, hint_at) or match(text, hint_at - 1))


def _mask_contexts(text: str) -> str:
    hints = _CONTEXT_HINTS.find_matches_as_indexes(_by_character(text).lower(), overlapping=True)
    if not hints:
        return text
    found, examined = [], dict[str, int]()
    for hint, start, _ in hints:
        context = _CONTEXT_BY_HINT[hint]
        if start < examined.get(context.pattern, 0):
            continue
        if match := _compiled(context.pattern).match(text, start):
            if is_secret := context.accepts(match):
                found.append((*match.span("secret"), context.name))
            if is_secret or len(match["secret"]) > _LONGEST_RETRIED:
                examined[context.pattern] = match.end()
    pieces, end = [], 0
    for start, stop, name in sorted(found, key=lambda span: span[0]):
        if start >= end:
            pieces += [text[end:start], f"[masked {name}]"]
        end = max(end, stop)
    return "".join([*pieces, text[end:]])


@cache
def _compiled(pattern: str, flags: int = re.ASCII | re.IGNORECASE) -> re.Pattern[str]:
    return re.compile(pattern, flags)
