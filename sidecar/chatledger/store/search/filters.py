"""Applies a search's filters to turns."""

import posixpath
import re
from collections.abc import Collection, Iterator

from apsw import Connection

from chatledger.model.content import Content
from chatledger.model.errors import InvalidInputError, NotFoundError
from chatledger.model.record import LAST_TIME
from chatledger.rules import moves
from chatledger.rules.search import fields, query, words
from chatledger.rules.search.ranking import Candidate
from chatledger.store import moves as stored_moves
from chatledger.store.db import sql
from chatledger.store.read import queries, turns
from chatledger.store.search import literal, search_index

_COLUMNS = "t.observation_id, t.key, t.conversation_key, t.number, t.superseded, t.time"
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")


class Filters:
    def __init__(self, db: Connection, asked: query.Query, within: Collection[str] | None) -> None:
        """`within` limits the search to these conversations."""
        self._db, self._by_column = db, asked.column_filters()
        self._moves = stored_moves.of_all(db) if "file" in self._by_column else {}
        self._folders = self._workspaces_around(self._by_column.get("file", ""))
        search = asked.search
        self._times = (search.after or 0, LAST_TIME + 1 if search.before is None else search.before)
        self._conversations = None if within is None else set(within)
        if search.workspace or search.source or search.pinned:
            workspace, source = (words.fold(x or "") for x in (search.workspace, search.source))
            workspace = workspace.replace("\\", "/")  # Windows' paths are stored with slashes.
            rows = "SELECT key, workspace, source FROM conversation_index WHERE pinned >= ?"
            self._conversations = {
                key
                for key, its_workspace, its_source in sql.rows(db, rows, search.pinned)
                if workspace in words.fold(its_workspace or "").replace("\\", "/")
                and source in words.fold(its_source or "")
                and (within is None or key in within)
            }
        self._ids = self._narrowed()

    def _workspaces_around(self, path: str) -> dict[str, str]:
        """By conversation, the workspaces in which a file that was logged as relative may have this path."""
        if not _ABSOLUTE.match(path):
            return {}
        rows = "SELECT key, workspace FROM conversation_index WHERE workspace IS NOT NULL"
        return {
            key: folder
            for key, folder in sql.rows(self._db, rows)
            if path in (folded := words.fold(folder)) or folded in path
        }

    def _source(self) -> tuple[str, tuple[object, ...]]:
        """The turns that pass the filters on time and conversation, as SQL and its values."""
        source = "turn_index t WHERE t.time >= ? AND t.time < ?"
        if self._conversations is None:
            return source, self._times
        return f"{source} AND t.conversation_key {sql.IN_LIST}", (
            *self._times,
            sql.listed(self._conversations),
        )

    def _narrowed(self) -> set[int] | None:
        """The observations that may pass, or None for all."""
        ids = None
        if self._conversations is not None or self._times != (0, LAST_TIME + 1):
            source, values = self._source()
            ids = set(sql.column(self._db, f"SELECT observation_id FROM {source}", *values))
        for column, text in self._by_column.items():
            found = {*literal.Lookup(text, column).anywhere(self._db)}
            found.update(search_index.waiting(self._db))
            if column == "file" and (self._moves or self._folders):
                found |= self._logged_otherwise(text)
            ids = found if ids is None else ids & found
        return ids

    def _logged_otherwise(self, path: str) -> set[int]:
        """The index has paths as they were logged. A path's last name is in those, or in their folder."""
        name = path.rstrip("/").rpartition("/")[2].strip()
        named = set(literal.Lookup(name, "file").anywhere(self._db)) if name else set()
        folders = [(key, move.new) for key, history in self._moves.items() for move in history]
        folders += self._folders.items()
        into = {key for key, folder in folders if query.holds(words.fold(folder), name)}
        rows = f"SELECT observation_id, conversation_key FROM turn_index WHERE conversation_key {sql.IN_LIST}"
        found = sql.rows(self._db, rows, sql.listed({key for key, _ in folders}))
        return {row_id for row_id, key in found if key in into or row_id in named}

    def may_pass(self, observation_id: int) -> bool:
        return self._ids is None or observation_id in self._ids

    def passes(self, content: Content, conversation: str) -> bool:
        """Checks the filters on content, for a turn that `may_pass`."""
        texts = fields.filtered(content) if self._by_column else {}
        if texts.get("file"):
            texts["file"] = "\n".join(self._spellings(texts["file"].split("\n"), conversation))
        return all(query.holds(words.fold(texts[c]), text) for c, text in self._by_column.items())

    def _spellings(self, paths: list[str], conversation: str) -> Iterator[str]:
        """Each path as it was logged, and where its file is now."""
        for path in paths:
            yield from (path, moves.moved(path, self._moves.get(conversation, ())))
            if (folder := self._folders.get(conversation)) and not _ABSOLUTE.match(path):
                yield posixpath.normpath(posixpath.join(folder, path))

    @property
    def needs_content(self) -> bool:
        return bool(self._by_column)

    def newest_first(self) -> Iterator[Candidate]:
        """Yields the turns that may pass."""
        source, values = self._source()
        rows = self._db.execute(
            f"SELECT {_COLUMNS} FROM {source} ORDER BY t.time DESC, t.key", values
        )
        return (turn for turn in map(Candidate._make, rows) if self.may_pass(turn.observation_id))

    def latest(self, count: int) -> list[int]:
        """The observations of the turns that were asked last, as far as they may pass."""
        statement = """SELECT t.observation_id
                       FROM (SELECT key FROM conversation_index ORDER BY updated_at DESC LIMIT ?1 / 10) c
                       CROSS JOIN turn_index t ON t.conversation_key = c.key ORDER BY t.time DESC LIMIT ?1"""
        return list(filter(self.may_pass, sql.column(self._db, statement, count)))

    def original(self, copy: Content) -> tuple[Candidate, Content] | None:
        """The turn that Continue in Chat made this one from, if that is stored and may pass."""
        session, name = copy.replay_parent_session_id, copy.replay_parent_turn_id
        if not (session and name and (parent := self._named(session, name))):
            return None
        theirs = turns.content(self._db, parent.observation_id)
        return (parent, theirs) if fields.said(theirs) == fields.said(copy) else None

    def _named(self, session: str, turn: str) -> Candidate | None:
        """The turn with these ids, if it is stored and may pass."""
        try:
            conversation = queries.resolve(self._db, session, by_prefix=False)
            key = queries.resolve_turn(self._db, conversation, turn)
        except (InvalidInputError, NotFoundError):
            return None
        row = sql.row(self._db, f"SELECT {_COLUMNS} FROM turn_index t WHERE key = ?", key)
        return Candidate(*row) if row and self.may_pass(row[0]) else None

    def first_turn(self, conversation: str) -> Candidate | None:
        statement = f"""SELECT {_COLUMNS} FROM turn_index t WHERE conversation_key = ?
                        ORDER BY superseded, sequence"""
        found = map(Candidate._make, self._db.execute(statement, (conversation,)))
        return next((turn for turn in found if self.may_pass(turn.observation_id)), None)


def turns_of(db: Connection, observation_ids: Collection[int]) -> list[Candidate]:
    """The turns that show these observations. One that a better observation hides has none."""
    statement = f"""SELECT {_COLUMNS} FROM observations o CROSS JOIN turn_index t
                    ON t.observation_id = o.id AND t.key = coalesce(
                      (SELECT turn_key FROM turn_aliases WHERE loose_key = o.turn_key), o.turn_key)
                    WHERE o.id {sql.IN_LIST}"""
    return list(map(Candidate._make, sql.rows(db, statement, sql.listed(observation_ids))))
