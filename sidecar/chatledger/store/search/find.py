"""Runs a search. The indexes give candidates and scores, and each hit is checked against its text."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from apsw import Connection

from chatledger.model.content import Content
from chatledger.model.record import now
from chatledger.model.search import Field, Hit, Search
from chatledger.rules.search import fields, query, ranking, snippets, words
from chatledger.rules.search.ranking import Candidate
from chatledger.store.db import sql
from chatledger.store.read import queries, turns
from chatledger.store.search import literal, search_index
from chatledger.store.search.filters import Filters, turns_of
from chatledger.store.search.relevance import POOL, Relevance

_SHOWN_AS: dict[str, Field] = {"prompt": "prompt", "answer": "answer", "thinking": "answer"}
_SHORTLIST = 10
"""For each hit wanted, this many of the best turns are ordered at a time."""
_LATEST_TURNS = 150
"""This many of the turns that were asked last are always scored, however common the words are."""
_MOST_COPIES = 8
"""A copy of a copy is followed back this many times."""


class _Searcher:
    def __init__(self, db: Connection, asked: query.Query, filters: Filters) -> None:
        self._db, self._filters = db, filters
        self._any, self._limit = asked.search.any and bool(asked.terms), asked.search.limit
        self._texts = [term.text for term in asked.terms]
        self._relevance = Relevance(db, asked.terms, mend=self._any)
        self._titles = dict(self._title_scores()) if asked.terms else {}
        self._seen: set[int] = set()

    def hits(self) -> Iterator[Hit]:
        checked = set()
        for turn in self._ranked() if self._texts else self._filters.newest_first():
            if turn.key not in checked:
                checked.add(turn.key)
                content = turns.content(self._db, turn.observation_id)
                shown, content = self._original(turn, content)
                if shown == turn or shown.key not in checked:
                    checked.add(shown.key)
                    if hit := self._check(shown, content):
                        yield hit

    def _original(self, turn: Candidate, content: Content) -> tuple[Candidate, Content]:
        """A turn that Continue in Chat copied is found as its original, while that is stored."""
        for _ in range(_MOST_COPIES):
            if not (original := self._filters.original(content)):
                break
            turn, content = original
        return turn, content

    def _ranked(self) -> Iterator[Candidate]:
        """Turns with whole words come first, and then those with parts of words."""
        if self._any:
            whole = self._relevance.with_any_word()
            telling = [text for text in self._texts if text not in words.STOP_WORDS] or self._texts
            parts: Iterable[int] = (
                found for text in telling for found in literal.Lookup(text).anywhere(self._db)
            )
        else:
            counts = self._relevance.counts
            by_rarity = sorted(self._texts, key=lambda t: (len(t) < 3, counts.get(t, 0), -len(t)))
            lookups = list(map(literal.Lookup, by_rarity))
            every = " AND ".join(
                filter(None, (each.whole() for each in lookups[: literal.MOST_TOKENS]))
            )
            whole, parts = literal.matching(self._db, every), literal.holding_all(self._db, lookups)
        yield from self._in_order(self._unseen(whole, POOL), first=True)
        for found, size in ((whole, POOL), (parts, POOL // 6)):
            while pool := self._unseen(found, size):
                yield from self._in_order(pool)

    def _unseen(self, found: Iterable[int], most: int) -> list[int]:
        pool: list[int] = []
        for row_id in found:
            if row_id not in self._seen and self._filters.may_pass(row_id):
                self._seen.add(row_id)
                pool.append(row_id)
                if len(pool) == most:
                    break
        return pool

    def _in_order(self, pool: list[int], first: bool = False) -> Iterator[Candidate]:
        """The first pool also gets the turns that are newest, not yet indexed, or found by title."""
        # After an import, the turns that were stored last are not those that were asked last.
        latest = self._filters.latest(_LATEST_TURNS) if first and pool else []
        scores = self._relevance.scores({*pool, *latest}) if pool else {}
        ids = sorted(pool, key=lambda row_id: scores.get(row_id, 0), reverse=True)
        extra = []
        if first:
            # A pool that is not full has every turn that matches.
            matching = scores.keys() if len(pool) == POOL else set(pool)
            waiting = self._unseen(search_index.waiting(self._db), -1)
            extra = turns_of(self._db, [*waiting, *(matching & set(latest))])
            extra += filter(None, islice(map(self._filters.first_turn, self._titles), self._limit))
        size = _SHORTLIST * self._limit
        for start in range(0, len(ids) + 1, size):
            found = extra + turns_of(self._db, ids[start : start + size])
            scored = {turn: scores.get(turn.observation_id, 0) for turn in found}
            yield from ranking.order(scored, self._titles, now())
            extra = []

    def _title_scores(self) -> list[tuple[str, float]]:
        """The conversations whose title matches, best first."""
        relevance, scores = self._relevance, []
        starts = [relevance.stem(word)[:3] for word in relevance.counts] + self._texts
        named = "SELECT key, value FROM conversation_index JOIN notes ON id = title_note_id"
        for key, title in sql.rows(self._db, named):
            folded = words.fold(title)
            if any(start in folded for start in starts):
                score = relevance.of_title(title)
                if score or self._holds_every_term([folded]):
                    scores.append((key, score))
        return sorted(scores, key=lambda each: -each[1])

    def _holds_every_term(self, folded: Collection[str]) -> bool:
        return all(any(query.holds(each, text) for each in folded) for text in self._texts)

    def _matches(self, folded: str) -> dict[str, list[str]]:
        """For each term and word of the query that a text has, how the text spells it."""
        found = {text: [text] for text in self._texts if query.holds(folded, text)}
        if self._any and folded:
            counted = self._relevance.counts
            if counted.keys() - words.STOP_WORDS:
                found = {text: found[text] for text in found if text not in words.STOP_WORDS}
            found |= {w: forms for w in counted if (forms := self._relevance.forms(w, folded))}
        return found

    def _check(self, turn: Candidate, content: Content) -> Hit | None:
        if not self._filters.passes(content, turn.conversation):
            return None
        texts = fields.texts(content)
        del texts["edited"]  # The tool column has these files, with their folders.
        folded = {column: words.fold(text) for column, text in texts.items()}
        matches = {column: self._matches(text) for column, text in folded.items()}
        column = max(matches, key=lambda name: len(matches[name]))
        is_hit = matches[column] if self._any else self._holds_every_term(folded.values())
        if not (is_hit or turn.conversation in self._titles):
            return None
        about, field = queries.summary(self._db, turn.conversation), _SHOWN_AS.get(column, "tool")
        if not is_hit:
            column = field = "title"
            texts[column], folded[column] = about.title, words.fold(about.title)
            matches = {column: self._matches(folded[column])}
            is_first = turn == self._filters.first_turn(turn.conversation)
            if not (is_first and (self._any or self._holds_every_term([folded[column]]))):
                return None
        here = list(dict.fromkeys(chain(*matches[column].values())))
        everywhere = (form for found in matches.values() for form in chain(*found.values()))
        return Hit(
            conversation_id=turn.conversation,
            turn_id=turn.key,
            snippet=snippets.cut(texts[column], folded[column], here),
            field=field,
            title=about.title,
            workspace=about.workspace,
            number=turn.number,
            asked_at=turn.time,
            superseded=bool(turn.superseded),
            source=about.source,
            matches=tuple(dict.fromkeys([*here, *everywhere])),
        )


def find(db: Connection, search: Search, within: Collection[str] | None = None) -> list[Hit]:
    """The best hits, best first. `within` limits the search to these conversations."""
    asked = query.parse(search)
    found = _Searcher(db, asked, Filters(db, asked, within)).hits()
    hits = list(islice(found, search.limit))
    by_turn = {hit.conversation_id for hit in hits if hit.field != "title"}
    return [hit for hit in hits if hit.field != "title" or hit.conversation_id not in by_turn]


def conversations(db: Connection, search: Search) -> set[str]:
    """The conversations that have a turn which passes the search's filters."""
    filters, found = Filters(db, query.parse(search), None), set()
    for turn in filters.newest_first():
        if turn.conversation not in found and (
            not filters.needs_content
            or filters.passes(turns.content(db, turn.observation_id), turn.conversation)
        ):
            found.add(turn.conversation)
    return found
