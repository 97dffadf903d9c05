"""Cuts the passage that shows a hit out of its text."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import islice

from chatledger.rules.search import query, words

_BEFORE, _LENGTH = 30, 160
_FENCE = re.compile(r"^[ \t]*(?:```|~~~).*", re.MULTILINE)
_LINE_MARKS = re.compile(r"^\s*(?:(?:#{1,6}|[-*+]|>+)(?:\s+|$)(?:\[[ x]\] )?|[-|:= ]{3,}$)")
_IS_JSON = re.compile(r'(?:[{,]|^)\s*"\w+":')
_JSON_MARKS = re.compile(r'[\[\]{}"]+|\\[n"]')
_INLINE_MARKS = re.compile(
    r"""`([^`]+)` | (?<![\w*])\*{1,3}([^\s*](?:[^*]*[^\s*])?)\*{1,3}(?![\w*])
        | (?<!\w)!?\[([^\[\]]*)\]\([^()\s]*\)""",
    re.VERBOSE,
)


def cut(text: str, folded: str, matches: Sequence[str]) -> str:
    """The passage that holds the most matches, on one line and without the marks of Markdown or JSON."""
    at = _best_place(text, folded, matches)
    line_start = max(text.rfind("\n", 0, max(0, at - _BEFORE)) + 1, at - 4 * _LENGTH)
    passage = text[line_start : at + 4 * _LENGTH]
    in_code = len(_FENCE.findall(text, 0, line_start)) % 2 == 1
    plain = " ".join(_without_marks(passage, in_code).split())
    # A match may itself be one of the marks, or lie in a link's address.
    raw = " ".join(passage.split())
    is_whole = all(each in words.fold(plain) for each in matches if each in words.fold(raw))
    shown = plain if is_whole else raw
    near = _best_place(shown, words.fold(shown), matches)
    start = max(0, near - _BEFORE)
    if start and (space := shown.find(" ", start, near)) >= 0:
        start = space + 1
    is_cut = start + _LENGTH < len(shown) or at + 4 * _LENGTH < len(text)
    return (
        f"{'…' * bool(start or line_start)}{shown[start : start + _LENGTH].rstrip()}{'…' * is_cut}"
    )


def _best_place(text: str, folded: str, matches: Sequence[str]) -> int:
    """Where the most distinct matches begin. A whole word counts for more than a part of one."""
    places = sorted(
        (found.start(), match, 2 if _is_whole(folded, found) else 1)
        for match in matches
        for found in islice(re.finditer(query.pattern(match), folded), 50)
    )

    def worth(index: int) -> int:
        end = bisect_left(places, (places[index][0] + _LENGTH - _BEFORE,))
        return sum(
            {match: len(match) * whole for _, match, whole in places[index:end][::-1]}.values()
        )

    at = places[max(range(len(places)), key=worth)][0] if places else 0
    if len(folded) == len(text):
        return at
    return bisect_left(range(len(text)), at, key=lambda end: len(words.fold(text[:end])))


def _is_whole(folded: str, found: re.Match[str]) -> bool:
    start, end = found.span()
    before, after = folded[max(0, start - 1) : start], folded[end : end + 1]
    return not (before.isalnum() or after.isalnum())


def _without_marks(markdown: str, in_code: bool) -> str:
    lines = []
    for line in markdown.splitlines():
        if _FENCE.match(line):
            in_code = not in_code
        elif in_code:
            lines.append(line)
        else:
            line = _LINE_MARKS.sub("", line)
            if line.startswith("|"):
                line = " · ".join(filter(None, map(str.strip, line.split("|"))))
            if _IS_JSON.search(line) and "`" not in line:
                line = _JSON_MARKS.sub(" ", line).replace(" :", ":").replace(" ,", ",")
            lines.append(_INLINE_MARKS.sub(_unmarked, line))
    return "\n".join(lines)


def _unmarked(found: re.Match[str]) -> str:
    code, *others = found.groups("")
    return code or _INLINE_MARKS.sub(_unmarked, "".join(others))
