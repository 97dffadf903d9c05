"""Scores turns by BM25, in the index of stemmed words."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice

import apsw
from apsw import Connection

from chatledger.rules.search import fields, query, ranking, words
from chatledger.rules.search.query import Term
from chatledger.store.db import sql
from chatledger.store.search import literal, vocabulary

POOL = 2000
"""Scoring costs time for each turn, so this many are scored at a time."""

_LONGER_WORDS = 12
_BM25 = f"-bm25(search_stems, {', '.join(map(str, fields.WEIGHTS.values()))})"
_MATCHING = "FROM search_stems WHERE search_stems MATCH ?"
_SPELT = "FROM search_words WHERE search_words MATCH ?"


def _either(phrases: Collection[str]) -> str:
    return " OR ".join(literal.quoted(" ".join(words.tokens(phrase))) for phrase in phrases)


class Relevance:
    """The words of one query, and how rare each is."""

    def __init__(self, db: Connection, terms: list[Term], mend: bool) -> None:
        """With `mend`, a word that no turn has is replaced by longer words or a near spelling."""
        self._db, self._terms = db, terms
        self._porter = db.fts5_tokenizer("porter", ["ascii"])
        self.stem = cache(self._stem)
        self._turns = int(
            sql.value(db, "SELECT total(turns + superseded_turns) FROM conversation_index")
        )
        wanted, pairs = query.ranked_words(terms)
        exact = {term.text for term in terms if term.quoted}
        self.counts: dict[str, int] = {}
        """How many turns have each word."""
        for word in wanted:
            self.counts[word] = self._count(word)
            if mend and not self.counts[word] and word not in exact:
                self.counts.update((other, self._count(other)) for other in self._instead_of(word))
        found = sorted(filter(self.counts.get, self.counts), key=self.counts.__getitem__)
        # FTS5 gives no weight to a word that half of the turns have, and it is slow to read.
        self._words = [w for w in found if self.counts[w] < max(POOL, self._turns / 2)] or found[:1]
        self._pairs = [" ".join(pair) for pair in pairs if {pair[0], pair[-1]} <= set(self._words)]

    def _stem(self, word: str) -> str:
        flags = apsw.FTS5_TOKENIZE_QUERY
        cut = self._porter(
            word.encode(), flags, None, include_offsets=False, include_colocated=False
        )
        return " ".join(map(str, cut))

    def _count(self, word: str) -> int:
        """How many turns have a word. For a common word, it is estimated from the last ones stored."""
        statement = f"""SELECT count(*), min(rowid)
                        FROM (SELECT rowid {_MATCHING} ORDER BY rowid DESC LIMIT ?)"""
        count, since = sql.row(self._db, statement, _either([word]), POOL)
        if count < POOL:
            return int(count)
        ids = "SELECT (SELECT min(id) FROM observations), (SELECT max(id) FROM observations)"
        first, last = sql.row(self._db, ids)
        return int(count * (last - first + 1) / (last - since + 1))

    def _instead_of(self, word: str) -> list[str]:
        if len(word) < 3 or len(words.tokens(word)) > 1:
            return []
        if longer := list(islice(vocabulary.holding(self._db, word), 1000)):
            shortest = sorted(longer, key=len)[:_LONGER_WORDS]
            # An identifier that is made from another of these words is found through that word.
            return [w for w in shortest if not any(w != other and other in w for other in shortest)]
        can_be_misspelt = 4 <= len(word) <= 30 and word.isalpha()
        near = vocabulary.nearest(self._db, word) if can_be_misspelt else None
        return [near] if near else []

    def of_title(self, title: str) -> float:
        stems = f" {self._stem(words.spaced(f'{title} {words.identifier_parts(title)}'))} "
        held = [word for word in self.counts if f" {self.stem(words.spaced(word))} " in stems]
        return sum(ranking.title_score(self.counts[word], self._turns) for word in held)

    def _rarity(self, word: str) -> float:
        return ranking.rarity(self.counts[word], self._turns)

    def with_any_word(self) -> Iterator[int]:
        """Yields the observations that have all of the words, then those with each, rarest first."""
        phrases = [_either([word]) for word in self._words]
        for expression in dict.fromkeys([" AND ".join(phrases), *phrases] if phrases else []):
            yield from literal.matching(self._db, expression, "search_stems")

    def scores(self, ids: Collection[int]) -> dict[int, float]:
        """The score of each observation that has one of the words."""
        scores: dict[int, float] = defaultdict(float)
        among = (min(ids), sql.listed(ids))
        # The + keeps SQLite from running the whole match once for each id.
        within = f"AND rowid >= ? AND +rowid {sql.IN_LIST}"
        for phrases, weight in ((self._words, 1), (self._pairs, ranking.PAIR)):
            if phrases:
                statement = f"SELECT rowid, {_BM25} {_MATCHING} {within}"
                for row_id, score in self._db.execute(statement, (_either(phrases), *among)):
                    scores[row_id] += weight * score
        statement = f"SELECT rowid {_SPELT} {within}"
        for term in self._terms[: len(self.counts) + 1]:
            own = [word for word in query.ranked_words([term])[0] if word in self._words]
            has_symbols = words.symbols(term.text)
            # A common word's spelling tells little, and is slow to look up.
            if own and (has_symbols or min(map(self.counts.__getitem__, own)) < POOL):
                expression = literal.Lookup(term.text).whole()
                rarest = max(map(self._rarity, own))
                bonus = ranking.AS_TYPED * rarest
                if has_symbols:  # They make `C++` rarer than `C`.
                    count = sql.value(self._db, f"SELECT count(*) {_SPELT}", expression)
                    bonus += max(0, ranking.rarity(count, self._turns) - rarest)
                for (row_id,) in self._db.execute(statement, (expression, *among)):
                    scores[row_id] += bonus
        return scores

    def forms(self, word: str, folded: str) -> list[str]:
        """How a text spells a word: as it is, or as others with the same stem."""
        found = [word] if query.holds(folded, word) else []
        if word.isascii() and word.isalpha() and (stem := self.stem(word))[:-1] in folded:
            # Stemming can change the last letter that it keeps, as from "retry" to "retri".
            for run in set(re.findall(stem[: max(3, len(stem) - 1)] + "[a-z]{0,12}", folded)):
                starts = (run[:end] for end in range(len(run), len(stem) - 1, -1))
                found += islice((form for form in starts if self.stem(form) == stem), 1)
        return sorted(set(found))
