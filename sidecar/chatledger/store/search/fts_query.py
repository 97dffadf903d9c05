"""Turns a query's terms into FTS5 expressions that find every turn that may hold them."""

from collections.abc import Iterator
from typing import NamedTuple

from apsw import Connection

from chatledger.rules.search import words
from chatledger.rules.search.query import Term
from chatledger.store.db import sql

_WORDS_AT_ONCE = 48
_MOST_TOKENS = 40


class Lookup(NamedTuple):
    """The tokens of one term."""

    term: Term
    first: str | None
    """The term's first word, which may be the end or the middle of a longer word in the text."""
    open: bool
    """True if the term is only that word, so the word in the text may go on after it."""
    rest: list[str]

    @property
    def from_word_start(self) -> list[str]:
        return [_token(self.first, self.open), *self.rest] if self.first else self.rest


def _token(text: str, prefix: bool) -> str:
    return '"' + text.replace('"', '""') + '"' + "*" * prefix


def lookup(term: Term) -> Lookup:
    found = words.runs(term.text)
    first, rest = None, list[str]()
    for run in found:
        text, last = run[0], run.end() == len(term.text)
        if run["word"] and run.start() == 0:
            first = text[: words.LONGEST]
        elif run["word"]:
            # The start of a word narrows little when it is short, and is slow to look up.
            if not (last and len(text) < 3 and (rest or len(first or "") >= 3)):
                rest.append(_token(text[: words.LONGEST], prefix=last))
        elif len(text) > 1:
            rest += (_token(pair, prefix=False) for pair in words.pairs(text)[:-1])
        elif len(found) == 1 or text.isalpha():
            rest.append(_token(text, prefix=True))
    is_open = bool(first) and found[0].end() == len(term.text)
    if found and not first and not rest:
        rest.append(_token(found[0][0][: words.LONGEST], prefix=True))
    return Lookup(term, first, is_open, list(dict.fromkeys(rest))[:_MOST_TOKENS])


Tokens = list[tuple[Term, list[str]]]
"""Each term, with the tokens that a turn must all have in order to match it."""


def expression(tokens: Tokens, columns: tuple[str, ...]) -> str:
    usable = [(term, each) for term, each in tokens if each][:_MOST_TOKENS]
    return " AND ".join(
        f"{{{term.column or ' '.join(columns)}}} : ({' AND '.join(each)})" for term, each in usable
    )


def _longer_words(db: Connection, found: Lookup) -> list[str]:
    """The indexed words that contain the term's first word after their start. It needs three letters."""
    part = found.first or ""
    if len(part) < 3:
        return []
    trigrams = " AND ".join(_token(part[n : n + 3], prefix=False) for n in range(len(part) - 2))
    query = """SELECT w.word FROM search_trigrams t JOIN search_words w ON w.id = t.rowid
               WHERE search_trigrams MATCH ? AND instr(substr(w.word, 2), ?) ORDER BY t.rowid DESC"""
    longer = sql.column(db, query, trigrams, part)
    return [word for word in longer if found.open or word.endswith(part)]


def attempts(db: Connection, lookups: list[Lookup]) -> Iterator[Tokens]:
    """Yields the index queries to try: terms at the start of words first, then inside longer words."""
    yield [(each.term, each.from_word_start) for each in lookups]
    longer = [_longer_words(db, each) for each in lookups[:_MOST_TOKENS]]
    if not any(longer):
        return
    # Page through the shortest list of words. A list too long for one query is left to the text check.
    lead = min(filter(None, longer), key=len)

    def among(each: Lookup, some: list[str]) -> list[str]:
        if not some:
            return each.from_word_start
        if len(some) > _WORDS_AT_ONCE:
            return each.rest
        either = [*(_token(word, prefix=False) for word in some), each.from_word_start[0]]
        return [f"({' OR '.join(either)})", *each.rest]

    for start in range(0, len(lead), _WORDS_AT_ONCE):
        some = lead[start : start + _WORDS_AT_ONCE]
        yield [
            (each.term, among(each, some if found is lead else found))
            for each, found in zip(lookups, longer, strict=False)
        ]
