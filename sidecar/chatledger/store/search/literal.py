"""Finds the turns that may hold a text as it is spelt, in the index of unstemmed words."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from apsw import Connection

from chatledger.rules.search import words
from chatledger.store.search import vocabulary

_SHORTEST_PART = 3
"""Fewer letters than this are found only at the start of a word."""
_WORDS_AT_ONCE = 48
MOST_TOKENS = 40
_QUICKER_TO_READ = 30
"""Checking the text of this many turns costs less than looking up one more word."""


def quoted(token: str) -> str:
    """A token or phrase as FTS5 syntax. Users' text never reaches a query in any other way."""
    return '"' + token.replace('"', '""') + '"'


def _word(token: str, prefix: bool = False) -> str:
    return quoted(token[: words.LONGEST]) + "*" * (prefix or len(token) >= words.LONGEST)


class Lookup:
    """The tokens of a text. Its first may be the end of a longer one in a turn, and its last the start."""

    def __init__(self, text: str, column: str = "text") -> None:
        self._column = column
        found, spelt = words.tokens(text), words.spaced(text)
        runs = words.symbols(spelt)
        self._whole = [*found, *runs][:MOST_TOKENS]
        if not found:  # The text is all symbols, and one run of them is enough to narrow it down.
            found = runs[:1]
            spelt = "".join(found)
        starts_inside = bool(found) and spelt.startswith(found[0])
        self._goes_on = bool(found) and spelt.endswith(found[-1])
        self._tokens = found
        first = found[0][: words.LONGEST] if starts_inside else ""
        is_part = len(first) >= _SHORTEST_PART or first in runs
        self._part = is_part and first + ("" if self._goes_on and len(found) == 1 else " ")
        self._skips_first = starts_inside and not is_part and len(found) > 1

    def _all_of(self, tokens: Sequence[str]) -> str:
        distinct = list(dict.fromkeys(tokens))[:MOST_TOKENS]
        return f"{self._column} : ({' AND '.join(distinct)})" if distinct else ""

    def whole(self) -> str:
        """An expression for the turns that have each of its words and symbols."""
        return self._all_of(list(map(_word, self._whole)))

    def at_word_start(self) -> str:
        """An expression for the turns in which the text may begin a word."""
        return self._all_of(self._spelt()[self._skips_first :] or self._spelt())

    def _spelt(self) -> list[str]:
        spelt = list(map(_word, self._tokens))
        if self._goes_on:
            last = self._tokens[-1]
            # A short start narrows little beside other words, and is slow to look up.
            is_needless = len(last) < _SHORTEST_PART and len(spelt) > 1 + self._skips_first
            spelt[-1:] = [] if is_needless else [_word(last, prefix=True)]
        return spelt

    def inside_words(self, db: Connection) -> Iterator[str]:
        """Yields expressions for the turns in which the text may begin inside a word."""
        if self._part:
            start = self._part.rstrip()
            longer = (w for w in vocabulary.holding(db, self._part) if w.find(start, 1) > 0)
            while some := list(islice(longer, _WORDS_AT_ONCE)):
                yield self._all_of([f"({' OR '.join(map(_word, some))})", *self._spelt()[1:]])

    def anywhere(self, db: Connection) -> Iterator[int]:
        """Yields the observations that may hold the text, some of them twice."""
        yield from matching(db, self.at_word_start())
        for expression in self.inside_words(db):
            yield from matching(db, expression)


def matching(db: Connection, expression: str, table: str = "search_words") -> Iterator[int]:
    """The observations that match, the last stored first. They are read as they are needed."""
    query = f"SELECT rowid FROM {table} WHERE {table} MATCH ? ORDER BY rowid DESC"
    return chain.from_iterable(db.execute(query, (expression,)) if expression else ())


def holding_all(db: Connection, lookups: Sequence[Lookup]) -> Iterator[int]:
    """Yields the observations that may hold every text. Give the rarest text first."""
    rarest, *others = lookups
    if not others:
        yield from rarest.anywhere(db)
        return
    ids = set(rarest.anywhere(db))
    for each in others[:MOST_TOKENS]:
        if len(ids) > _QUICKER_TO_READ:
            ids.intersection_update(each.anywhere(db))
    yield from sorted(ids, reverse=True)
