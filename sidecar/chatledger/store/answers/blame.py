"""Finds the chats that wrote some lines. The index names candidates, and a turn's edits decide."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial

from apsw import Connection

from chatledger.model.answers.blame import Author, Blame, Blamed
from chatledger.rules import moves
from chatledger.rules.answers import blame
from chatledger.rules.answers.blame import Code, Edit
from chatledger.rules.privacy import fingerprints
from chatledger.store import moves as stored_moves
from chatledger.store.db import sql
from chatledger.store.read import queries, turns
from chatledger.store.search import search_index
from chatledger.store.search.filters import turns_of

SameFile = Callable[[str, str, str | None], bool]
"""Whether a path is the file that a chat of some workspace named."""


class _Turns:
    """The turns that have any of some index terms, by the id of their observation."""

    def __init__(self, db: Connection, terms: set[str], within: Collection[str] | None) -> None:
        self._db = db
        self.edits = cache(lambda turn: list(blame.edits(turns.content(db, turn))))
        self.about = cache(partial(queries.summary, db))
        # The terms are hexadecimal, so none is FTS5 syntax.
        query = """SELECT term.value, search_lines.rowid FROM json_each(?) term
                   CROSS JOIN search_lines WHERE search_lines MATCH term.value"""
        pairs = sql.rows(db, query, sql.listed(terms))
        for waiting in turns_of(db, search_index.waiting(db)):
            own = blame.index_terms(turns.content(db, waiting.observation_id)).split()
            pairs += [(term, waiting.observation_id) for term in terms.intersection(own)]
        readable = None if within is None else set(within)
        self.places = {
            turn.observation_id: turn
            for turn in turns_of(db, {turn for _, turn in pairs})
            if readable is None or turn.conversation in readable
        }
        query = f"SELECT id, asked_at FROM observations WHERE id {sql.IN_LIST}"
        self.asked_at: dict[int, int | None] = dict(sql.rows(db, query, sql.listed(self.places)))
        self.having: dict[str, list[int]] = defaultdict(list)
        for term, turn in pairs:
            if turn in self.places:
                self.having[term].append(turn)

    def author(self, turn: int, edit: Edit, lines: int, numbers: list[int]) -> Author:
        place = self.places[turn]
        about = self.about(place.conversation)
        return Author(
            conversation_id=about.id,
            session_id=about.session_id,
            turn_id=place.key,
            lines=lines,
            line_numbers=numbers,
            title=about.title,
            source=about.source,
            number=place.number,
            asked_at=self.asked_at[turn],
            step=edit.step,
            file=edit.file,
        )


def find(
    db: Connection,
    wanted: Blame,
    files: Sequence[Code],
    same_file: SameFile,
    within: Collection[str] | None = None,
) -> Blamed:
    """`within` limits the answer to these conversations, as if no other were stored."""
    terms = {term for code in files for line in code.lines for term in line.fingerprints}
    terms.update(fingerprints.of_name(code.path) for code in files if wanted.all)
    found, moves_of = _Turns(db, terms, within), cache(partial(stored_moves.of, db))

    def is_edit_of(path: str, turn: int, edit: Edit) -> bool:
        conversation = found.places[turn].conversation
        names = {edit.file, moves.moved(edit.file, moves_of(conversation))}
        return any(same_file(path, name, found.about(conversation).workspace) for name in names)

    written: dict[str, list[tuple[int, int, Edit]]] = defaultdict(list)
    for code in files:
        is_here = partial(is_edit_of, code.path)
        for each in blame.attribute(code, found.having, found.asked_at, found.edits, is_here):
            written[found.places[each[1]].conversation].append(each)
    authors = {}
    for conversation, lines in written.items():
        (turn, edit), _ = Counter(each[1:] for each in lines).most_common(1)[0]
        numbers = [] if wanted.commit else [number for number, *_ in lines]
        authors[conversation] = found.author(turn, edit, len(lines), numbers)
    for code in files if wanted.all else ():
        named = found.having[fingerprints.of_name(code.path)]
        for turn in sorted(named, key=lambda turn: -found.places[turn].time):
            if (conversation := found.places[turn].conversation) not in authors:
                own = [edit for edit in found.edits(turn) if is_edit_of(code.path, turn, edit)]
                if own:
                    authors[conversation] = found.author(turn, own[-1], 0, [])

    asked = sum(len(code.asked) for code in files)
    short = asked - sum(line.number in code.asked for code in files for line in code.lines)
    matched = sum(map(len, written.values()))
    return Blamed(
        authors=sorted(
            authors.values(), key=lambda a: (-a.lines, -(a.asked_at or 0), a.conversation_id)
        ),
        lines=asked,
        short_lines=short,
        matched_lines=matched,
        summary=blame.summary(asked, short, matched),
    )
