"""Parses a search query, picks the searchable text of a turn, and makes snippets."""

import re
from bisect import bisect_left
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from chatledger.model.content import Content
from chatledger.model.record import LAST_TIME
from chatledger.model.search import Search
from chatledger.rules.search import words

TEXT_COLUMNS = ("prompt", "answer", "tool")
"""The columns that plain terms search, in the order in which their matches rank."""
FILTER_COLUMNS = ("model", "tool_name", "file")

_PIECE = re.compile(
    r"""(?:(?P<filter>workspace|source|model|tool|file|after|before):(?!//))?
        (?:"(?P<quoted>[^"]*)"|(?P<bare>\S+))""",
    re.VERBOSE,
)
_BEFORE, _SNIPPET = 30, 160
_MOST_TERMS = 32


class Term(NamedTuple):
    text: str
    """The text to find, normalised by `words.fold`."""
    column: str | None = None
    """None for any of the text columns."""

    def occurs_in(self, folded: str) -> bool:
        if " " not in self.text:
            return self.text in folded
        return re.search(r"\s+".join(map(re.escape, self.text.split())), folded) is not None


def day(text: str) -> int | None:
    """The start of a local day, given as 2026-01-31."""
    with suppress(ValueError, OverflowError, OSError):
        return min(max(0, int(datetime.strptime(text, "%Y-%m-%d").timestamp() * 1000)), LAST_TIME)
    return None


def parse(search: Search) -> tuple[Search, list[Term]]:
    """Splits the query into filters and terms. A filter with an invalid value is searched as text."""
    texts = []
    for piece in _PIECE.finditer(search.query.encode(errors="replace").decode()):
        name, value = piece["filter"], piece["bare"] or piece["quoted"]
        setting = day(value) if name in ("after", "before") else value
        if name and setting is not None:
            search = replace(search, **{name: setting})
        else:
            texts.append(piece[0] if name else value)
    wanted = [
        *((text, None) for text in texts),
        *zip((search.model, search.tool, search.file), FILTER_COLUMNS, strict=True),
    ]
    terms = (Term(" ".join(words.fold(text or "").split()), column) for text, column in wanted)
    return search, list(dict.fromkeys(term for term in terms if term.text))


def columns(turn: Content) -> dict[str, str]:
    """A turn's searchable text, by column. Sections that repeat the prompt or history are left out."""
    calls, said = turn.tool_calls, turn.responses
    files = [
        *(file for call in calls for file in call.files),
        *(response.file for response in said),
        *(attachment.file or attachment.name for attachment in turn.attachments),
    ]
    found: dict[str, list[str | None]] = {
        "prompt": [turn.prompt, turn.edited_prompt, *(s.edited_text for s in turn.sections)],
        "answer": [*(r.text for r in said if r.kind != "edit"), turn.error],
        "tool": [
            *(
                t
                for c in calls
                for t in (c.result.text if c.result else "", c.arguments, c.subject, c.label)
            ),
            *(r.text for r in said if r.kind == "edit"),
            *(a.content for a in turn.attachments if a.kind != "image"),
            *files,
        ],
        "model": [turn.model],
        "tool_name": [call.name for call in calls],
        "file": [*files],
    }
    return {name: "\n".join(filter(None, texts)) for name, texts in found.items()}


def snippet(text: str, folded: str, terms: list[Term]) -> str:
    """The text around the longest term that it holds, on one line."""
    longest = sorted((term.text for term in terms), key=len, reverse=True)[:_MOST_TERMS]
    spellings = [*longest, *(term.split()[0] for term in longest)]
    at = next((found for found in map(folded.find, spellings) if found >= 0), 0)
    if len(folded) != len(text):
        at = bisect_left(range(len(text)), at, key=lambda end: len(words.fold(text[:end])))
    start = max(0, at - _BEFORE)
    if start and (space := re.search(r"\s", text[start:at])):
        start += space.end()
    shown = " ".join(text[start : start + _SNIPPET].split())
    return f"{'…' * bool(start)}{shown}{'…' * (start + _SNIPPET < len(text))}"
