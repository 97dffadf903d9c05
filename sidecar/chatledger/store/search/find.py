"""Searches turns and ranks the hits. The index gives candidates, which are checked against their text."""

from collections.abc import Iterator
from typing import Any, NamedTuple, get_args

from apsw import Connection

from chatledger.model.record import LAST_TIME
from chatledger.model.search import Field, Hit, Search
from chatledger.rules.search import query, words
from chatledger.rules.search.query import TEXT_COLUMNS
from chatledger.store.db import sql
from chatledger.store.read import queries, turns
from chatledger.store.search import fts_query, search_index

_WINDOW = 400
"""Candidates are read from the last stored backwards, and sorted by time in groups of this size."""
_RANK = get_args(Field)


class _Candidate(NamedTuple):
    time: int
    observation_id: int
    key: str
    conversation: str
    number: int
    superseded: int


class _Match(NamedTuple):
    turn: _Candidate
    field: Field
    snippet: str


_COLUMNS = "t.time, t.observation_id, t.key, t.conversation_key, t.number, t.superseded"
_SHOWN = """JOIN turn_index t ON t.observation_id = o.id AND t.key = coalesce(
              (SELECT turn_key FROM turn_aliases WHERE loose_key = o.turn_key), o.turn_key)"""
_FILTERED = """t.time >= ?1 AND t.time < ?2
               AND (?3 IS NULL OR +t.conversation_key IN (SELECT value FROM json_each(?3)))"""


class _Searcher:
    def __init__(self, db: Connection, search: Search) -> None:
        self._db = db
        self._search, self._terms = query.parse(search)
        self._text_terms = [term for term in self._terms if term.column is None]
        after, before = self._search.after, self._search.before
        self._filter = (after or 0, LAST_TIME + 1 if before is None else before, self._allowed())
        self._found: dict[str, _Match] = {}
        self._checked: set[str] = set()

    def _allowed(self) -> str | None:
        """The conversations that pass the filters, or None for all."""
        wanted = [words.fold(part or "") for part in (self._search.workspace, self._search.source)]
        if not any(wanted):
            return None
        rows = sql.rows(self._db, "SELECT key, workspace, source FROM conversation_index")
        return sql.listed(
            key
            for key, *names in rows
            if all(part in words.fold(name or "") for part, name in zip(wanted, names, strict=True))
        )

    def run(self) -> list[_Match]:
        unindexed = f"observations o CROSS {_SHOWN} WHERE o.id > ?4 AND {_FILTERED}"
        for turn in self._candidates(unindexed, "o.id", search_index.indexed_id(self._db)):
            self._check(turn)
        lookups = list(map(fts_query.lookup, self._terms))
        if not self._terms:
            self._fill(self._candidates(f"observations o CROSS {_SHOWN} WHERE {_FILTERED}", "o.id"))
        elif any(each.from_word_start for each in lookups):
            self._look_up(lookups)
        order = sorted(
            self._found.values(),
            key=lambda m: (_RANK.index(m.field), m.turn.superseded, -m.turn.time, m.turn.key),
        )
        return order[: self._search.limit]

    def _look_up(self, lookups: list[fts_query.Lookup]) -> None:
        indexed = f"""search_turns s CROSS JOIN observations o ON o.id = s.rowid CROSS {_SHOWN}
                      WHERE search_turns MATCH ?4 AND {_FILTERED}"""
        for tokens in fts_query.attempts(self._db, lookups):
            for width in range(1, len(TEXT_COLUMNS) + 1 if self._text_terms else 2):
                field: Any = TEXT_COLUMNS[width - 1]
                if field == "answer":
                    self._match_titles()
                expression = fts_query.expression(tokens, TEXT_COLUMNS[:width])
                if self._fill(self._candidates(indexed, "s.rowid", expression), field):
                    return

    def _candidates(self, source: str, newest: str, *values: object) -> Iterator[_Candidate]:
        statement = f"SELECT {_COLUMNS} FROM {source} ORDER BY {newest} DESC"
        rows = self._db.execute(statement, (*self._filter, *values))
        try:
            while window := [row for _, row in zip(range(_WINDOW), rows, strict=False)]:
                yield from map(_Candidate._make, sorted(window, reverse=True))
        finally:
            rows.close(force=True)

    def _fill(self, candidates: Iterator[_Candidate], field: Field = "prompt") -> bool:
        """Checks candidates until the limit is met by hits in this field or a better one. True if it is."""
        good = _RANK[: _RANK.index(field) + 1]
        missing = self._search.limit - sum(m.field in good for m in self._found.values())
        while missing > 0 and (turn := next(candidates, None)):
            missing -= self._check(turn) in good
        return missing <= 0

    def _check(self, turn: _Candidate) -> Field | None:
        if turn.key in self._checked:
            return None
        self._checked.add(turn.key)
        texts = query.columns(turns.content(self._db, turn.observation_id))
        if not all(t.occurs_in(words.fold(texts[t.column])) for t in self._terms if t.column):
            return None
        wanted = self._text_terms
        field: Any
        for field in TEXT_COLUMNS:
            folded = words.fold(texts[field])
            here = [term for term in wanted if term.occurs_in(folded)]
            if not (wanted := [term for term in wanted if term not in here]):
                snippet = query.snippet(texts[field], folded, here)
                self._found[turn.key] = _Match(turn, field, snippet)
                return self._found[turn.key].field
        return None

    def _match_titles(self) -> None:
        """Adds the chats that match by title alone. Such a hit points to the chat's first turn."""
        if self._terms != self._text_terms:
            return
        found = {match.turn.conversation for match in self._found.values()}
        named = "SELECT key, value FROM conversation_index JOIN notes ON id = title_note_id"
        for key, title in sql.rows(self._db, named):
            folded = words.fold(title)
            if all(term.occurs_in(folded) for term in self._terms) and key not in found:
                first = f"""SELECT {_COLUMNS} FROM turn_index t WHERE conversation_key = ?4 AND {_FILTERED}
                            ORDER BY superseded, sequence LIMIT 1"""
                if row := sql.row(self._db, first, *self._filter, key):
                    shown = query.snippet(title, folded, self._terms)
                    self._found[row[2]] = _Match(_Candidate(*row), "title", shown)
                    self._checked.add(row[2])


def find(db: Connection, search: Search) -> list[Hit]:
    """Matches in a prompt come first, then in a title, an answer and a tool. Newest first in each."""
    matches = _Searcher(db, search).run()
    about = {key: queries.summary(db, key) for key in {m.turn.conversation for m in matches}}
    return [
        Hit(
            conversation_id=turn.conversation,
            turn_id=turn.key,
            snippet=snippet,
            field=field,
            title=about[turn.conversation].title,
            workspace=about[turn.conversation].workspace,
            number=turn.number,
            asked_at=turn.time,
            superseded=bool(turn.superseded),
        )
        for turn, field, snippet in matches
    ]
