"""Parses a search query into its filters and terms. Any text is a valid query."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from difflib import get_close_matches
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from chatledger.model.record import LAST_TIME
from chatledger.model.search import Search
from chatledger.rules.search import fields, words

DAYS = "a day such as 2026-01-31, today, yesterday, 7d or 2w"

_FILTERS = ("workspace", "source", "model", "tool", "file", "branch", "after", "before", "is")
_MISTAKEN_FOR = {"agent": "source", "project": "workspace", "repo": "workspace", "path": "file"} | {
    "since": "after",
    "until": "before",
    "date": "after",
    "pinned": "is",
}
_PIECE = re.compile(
    r"""(?:(?P<filter>[a-zA-Z]{2,12}):(?![/:\\]))?
        (?:"(?P<quoted>[^"]*)"(?!\w)|(?P<bare>\S+))""",
    re.VERBOSE,
)
_MOST_WORDS = 32


class Term(NamedTuple):
    """A word or a phrase of the query, or the value of a filter."""

    typed: str
    quoted: bool = False

    @property
    def text(self) -> str:
        return " ".join(words.fold(self.typed).split())


class Query(NamedTuple):
    search: Search
    """The search, with the filters that its query held."""
    terms: list[Term]
    hints: list[str]
    """What looks like a mistaken filter. It was searched for as text."""

    def column_filters(self) -> dict[str, str]:
        """The filters on a turn's content: the text to find, by its column in `fields.FILTERED`."""
        file = (self.search.file or "").replace("\\", "/")  # Either slash finds a Windows path.
        values = (self.search.model, self.search.tool, file, self.search.branch)
        texts = (Term(value or "").text for value in values)
        return {name: text for name, text in zip(fields.FILTERED, texts, strict=True) if text}


def pattern(text: str) -> str:
    """Matches a term's text with any white space between its words."""
    return r"\s+".join(map(re.escape, text.split()))


def holds(folded: str, text: str) -> bool:
    return re.search(pattern(text), folded) is not None if " " in text else text in folded


def day(text: str) -> int | None:
    """The start of a local day, given as one of `DAYS`."""
    text = {"today": "0d", "yesterday": "1d"}.get(text.lower(), text.lower())
    with suppress(ValueError, OverflowError, OSError):
        if ago := re.fullmatch(r"([0-9]+)([dw])", text):
            days = int(ago[1]) * (7 if ago[2] == "w" else 1)
            start = datetime.combine(date.today() - timedelta(days), time())
        else:
            start = datetime.strptime(text, "%Y-%m-%d")
        return min(max(0, int(start.timestamp() * 1000)), LAST_TIME)
    return None


def parse(search: Search) -> Query:
    terms, hints = [], []
    for piece in _PIECE.finditer(search.query.encode(errors="replace").decode()):
        name, value = (piece["filter"] or "").lower(), piece["bare"] or piece["quoted"]
        if setting := _setting(name, value):
            search = replace(search, **setting)
            continue
        hints.append(_hint(name))
        terms.append(Term(piece[0]) if name else Term(value, quoted=piece["bare"] is None))
    distinct = {term.text: term for term in terms if term.text}
    return Query(search, list(distinct.values()), list(dict.fromkeys(filter(None, hints))))


def _setting(name: str, value: str) -> dict[str, object]:
    """The field of the search that a filter sets. It is empty if the filter is not valid."""
    if name == "is":
        return {"pinned": True} if value.lower() == "pinned" else {}
    if name in ("after", "before"):
        return {} if (start := day(value)) is None else {name: start}
    return {name: value} if name in _FILTERS else {}


def _hint(name: str) -> str | None:
    if name in ("after", "before"):
        return f"{name}: takes {DAYS}."
    near = get_close_matches(name, _FILTERS, 1, 0.8) if name else []
    meant = _MISTAKEN_FOR.get(name) or next(iter(near), None)
    if meant == "is":
        return "Did you mean “is:pinned”?"
    return meant and f"Did you mean the filter “{meant}:”?"


def ranked_words(terms: list[Term]) -> tuple[list[str], list[tuple[str, ...]]]:
    """What relevance is counted from: the query's words, and each two that stand side by side.

    A phrase counts as one word. An identifier counts whole, and by its parts.
    """
    whole, sequence = [], []
    for term in terms:
        if term.quoted:
            sequence.append(term.text)
        else:
            whole += words.tokens(term.typed)
            sequence += _words_of(term)
    every = [word for word in dict.fromkeys([*sequence, *whole]) if words.tokens(word)]
    telling = [word for word in every if word in sequence or len(word) > 2]
    telling = [word for word in telling if word not in words.STOP_WORDS] or telling or every
    kept = telling[:_MOST_WORDS]
    return kept, _pairs(sequence, kept)


def _pairs(sequence: list[str], kept: list[str]) -> list[tuple[str, ...]]:
    """Each two neighbours among the kept words, with the stop words between them."""
    places = [at for at, word in enumerate(sequence) if word in kept][:_MOST_WORDS]
    return list(dict.fromkeys(tuple(sequence[a : b + 1]) for a, b in pairwise(places)))


def _words_of(term: Term) -> list[str]:
    """In a script without spaces, each two characters count as a word."""
    found = words.tokens(words.split_identifiers(term.typed))
    if len(found) == 1 and (len(found[0]) > 1 or words.stands_alone(found[0])):
        return found
    alone = [words.stands_alone(token) and token.isalpha() for token in found]
    result = []
    for at, token in enumerate(found):
        if not alone[at]:
            # A lone letter, as in "don't", would match nearly every turn.
            result += [token] if len(token) > 1 or words.stands_alone(token) else []
        elif alone[at + 1 : at + 2] == [True]:
            result.append(token + found[at + 1])
        elif not (at and alone[at - 1]):
            result.append(token)
    return result or [term.text]
