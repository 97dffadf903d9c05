"""Finds what one ledger's tombstones take from the other. A merge asks this in both directions.

The rules are those that keep a turn out of an import. They run on temporary tables that shadow the
ledger's own tombstones, and hold only those that are new to it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from apsw import Connection

from chatledger.model.content import Content
from chatledger.model.observation import Chat, Note, Session
from chatledger.rules.identity import identity, matching
from chatledger.rules.removal import purged_text
from chatledger.store.db import sql
from chatledger.store.merge import tombstone_rows
from chatledger.store.merge.tombstone_rows import BY_THE_USER, OfScope, OfTurn, Tombstones
from chatledger.store.read import turns
from chatledger.store.removal import text_scan, tombstones
from chatledger.store.removal.selection import Selection
from chatledger.store.write import aliases, parts, turn_index
from chatledger.store.write.turn_index import Header

Cause = tuple[tombstones.Reason, int]
"""The reason and time of the removal that takes a turn."""

_NOTHING = parts.pack(Content(prompt=""))


class Covered(NamedTuple):
    turns: dict[str, Cause]
    titles: list[int]
    forks: list[str]

    @property
    def selection(self) -> Selection:
        return Selection(list(self.turns), titles=self.titles, forks=self.forks)

    def batches(self, size: int) -> Iterator[tuple[list[str], tombstones.Reason, int]]:
        """The arguments for `deletion.turns`."""
        by_cause = defaultdict(list)
        for key, cause in self.turns.items():
            by_cause[cause].append(key)
        for cause, keys in sorted(by_cause.items(), key=lambda each: each[0][1]):
            for start in range(0, len(keys), size):
                yield keys[start : start + size], *cause


NOTHING = Covered({}, [], [])


def find(
    db: Connection, remover: Connection, new: Tombstones, carry_on: Callable[[], object]
) -> Covered:
    """What `new`, which are tombstones of `remover`, take from `db`."""
    if not any(new):
        return NOTHING
    new = new._replace(turns=[*new.turns, *_under_other_keys(db, remover, new.turns)])
    with _shadowed(db, new):
        found = _by_key(db, remover, new, carry_on) if new.turns or new.scopes else {}
        found = _by_text(db, remover, new, carry_on) | found
        titles = _titles(db, remover, new)
    sessions = [s.key for s in new.scopes if s.scope == "session" and s.reason in BY_THE_USER]
    query = f"""SELECT DISTINCT conversation_key FROM shared_turns WHERE conversation_key IN (
                  SELECT conversation_key FROM session_index WHERE key {sql.IN_LIST})"""
    return Covered(found, titles, sql.column(db, query, sql.listed(sessions)))


@contextmanager
def _shadowed(db: Connection, new: Tombstones) -> Iterator[None]:
    query = (
        "SELECT sql FROM main.sqlite_schema WHERE tbl_name = ? AND type != 'trigger' ORDER BY rowid"
    )
    for table, rows in zip(tombstone_rows.TABLES, list[Any](new), strict=True):
        for statement in sql.column(db, query, table):
            db.execute(statement.replace("CREATE TABLE", "CREATE TEMP TABLE"))
        if rows:
            db.executemany(f"INSERT INTO temp.{table} VALUES (NULL, {'?, ' * len(rows[0])}0)", rows)
    yield
    for table in tombstone_rows.TABLES:
        db.execute(f"DROP TABLE temp.{table}")


def _under_other_keys(db: Connection, remover: Connection, rows: list[OfTurn]) -> Iterator[OfTurn]:
    """Tombstones for the keys by which a loose witness, or another reader, knows a removed turn."""
    removed = {row.turn_key: row for row in rows if not _holds(remover, row.turn_key)}
    echoes = {echo for key in removed for echo in aliases.echoes_of(remover, key)}
    for echo in sorted(echo for echo in echoes if not identity.is_wording(echo)):
        if here := aliases.sightings(db, echo):
            matched = matching.match([*here, *aliases.sightings(remover, echo)])
            gone = {
                matched.get(key, key): key for key in removed.keys() & {*matched, *matched.values()}
            }
            for seen in here:
                if key := gone.get(matched.get(seen.turn, seen.turn)):
                    yield removed[key]._replace(turn_key=seen.turn)
    for key, row in removed.items():
        older = [echo for echo in aliases.echoes_of(remover, key) if _holds(db, echo)]
        newer = [seen.turn for seen in aliases.sightings(db, key)]
        yield from (row._replace(turn_key=other) for other in (*older, *newer))


def _holds(db: Connection, turn_key: str) -> bool:
    query = "SELECT 1 FROM turn_index WHERE key = ?"
    return bool(sql.value(db, query, aliases.resolve(db, turn_key)))


def _by_key(
    db: Connection, remover: Connection, new: Tombstones, carry_on: Callable[[], object]
) -> dict[str, Cause]:
    """A turn is judged in the conversation that owns it, so a removed fork takes no shared turn."""
    found: dict[str, Cause] = {}
    scopes = defaultdict(list)
    for scope in new.scopes:
        scopes[scope.key].append(scope)
    for session_key, conversation in sql.rows(
        db, "SELECT key, conversation_key FROM session_index"
    ):
        carry_on()
        if not (seen := turn_index.headers_in(db, [session_key])):
            continue
        chat = _outline(db, conversation, seen)
        cover = tombstones.Cover(db, chat)
        folders = (chat.about.workspace.value if chat.about.workspace else None, chat.about.folder)
        keys = (session_key, "", *map(tombstones.workspace_key, folders))
        likely = [scope for key in keys for scope in scopes[key]]
        query = "SELECT key FROM turn_index WHERE conversation_key = ?"
        own = set(sql.column(db, query, conversation))
        for turn in filter(cover.covers_turn, chat.turns):
            key = aliases.resolve(db, turn.turn_key)
            if key in own and not any(_holds(remover, each) for each in (key, turn.turn_key)):
                found[key] = _cause(db, turn, likely or new.scopes)
    return found


def _outline(db: Connection, conversation: str, seen: list[Header]) -> parts.PackedChat:
    """A session's turns without their content, in the workspace that it has and the one that it had."""
    session = Session(key=seen[0].session_key, source=seen[0].source, session_id=seen[0].session_id)
    notes = turn_index.notes_of(db, conversation)["workspace"]
    query = "SELECT workspace FROM conversation_index WHERE key = ?"
    folder = sql.text(db, query, conversation)
    about = Chat(
        session=session,
        observations=[],
        workspace=max(notes, key=lambda note: note.at, default=None),
        folder=folder,
    )
    return parts.PackedChat(
        about,
        [
            parts.PackedTurn(
                session=session,
                turn_key=header.turn_key,
                turn_id=header.turn_id,
                parent_key=header.parent_key,
                witness=header.witness,
                origin_key=header.origin_key,
                packed=_NOTHING,
                asked_at=header.asked_at,
                earliest=header.asked_at,
                is_loose=False,
            )
            for header in {(h.turn_key, h.origin_key, h.asked_at): h for h in seen}.values()
        ],
    )


def _cause(db: Connection, turn: parts.PackedTurn, scopes: list[OfScope]) -> Cause:
    query = """SELECT reason, removed_at FROM turn_tombstones WHERE turn_key = ?1 OR origin_key = ?2
               ORDER BY turn_key = ?1 DESC, removed_at LIMIT 1"""
    if own := sql.row(db, query, turn.turn_key, turn.origin_key):
        return own[0], own[1]
    first = min(scopes, key=lambda s: (s.asked_before <= (turn.asked_at or 0), s.removed_at))
    return first.reason, first.removed_at


def _test_for(new: Tombstones, carry_on: Callable[[], object]) -> text_scan.Test:
    wanted, unchecked = [purged_text.Fingerprint(*each[:4]) for each in new.texts], 0

    def test(text: str) -> bool:
        nonlocal unchecked
        if (unchecked := unchecked + len(text) + 100) > 1 << 20:
            unchecked = 0
            carry_on()
        return purged_text.any_occurs(wanted, [text])

    return test


def _by_text(
    db: Connection, remover: Connection, new: Tombstones, carry_on: Callable[[], object]
) -> dict[str, Cause]:
    """A turn is spared if the remover's own copy holds the text too, since it was restored there."""

    def purged_at(ledger: Connection, observation_id: int) -> int | None:
        content = turns.content(ledger, observation_id)
        texts = list(parts.all_text(parts.pack(content)))
        at = None
        for earlier, purge in enumerate(new.texts):  # Ends at the last purge that takes it.
            if not tombstones.has_text(db, content.asked_at, texts, after_id=earlier):
                break
            at = purge.removed_at
        return at

    found: dict[str, Cause] = {}
    suspects = text_scan.observations(db, _test_for(new, carry_on)) if new.texts else {}
    for observation_id, turn_key in suspects.items():
        carry_on()
        key = aliases.resolve(db, turn_key)
        if key not in found and (at := purged_at(db, observation_id)):
            theirs = turn_index.headers(remover, aliases.resolve(remover, key))
            if not any(purged_at(remover, header.id) for header in theirs):
                found[key] = ("purge", at)
    return found


def _titles(db: Connection, remover: Connection, new: Tombstones) -> list[int]:
    """The titles and names that hold a purged text, and the titles of first turns that neither has."""
    found = []
    query = "SELECT id, session_key, kind, value, at FROM notes WHERE kind IN ('title', 'name')"
    for note_id, session_key, kind, value, at in sql.rows(db, query) if new.texts else ():
        is_purged = tombstones.has_text(db, at if kind == "name" else None, [value])
        if is_purged and not _has_note(remover, session_key, Note(kind=kind, value=value, at=at)):
            found.append(note_id)
    for row in new.turns:
        is_first = row.parent_key is None and row.reason in BY_THE_USER
        if is_first and not (_holds(db, row.turn_key) or _holds(remover, row.turn_key)):
            conversation = turn_index.conversation_of(db, row.session_key) or ""
            titles = turn_index.notes_of(db, conversation)["title"].items()
            found += [n for note, n in titles if not _has_note(remover, row.session_key, note)]
    return sorted(set(found))


def _has_note(db: Connection, session_key: str, note: Note) -> bool:
    query = "SELECT 1 FROM notes WHERE (session_key, kind, value) = (?, ?, ?)"
    return bool(sql.value(db, query, session_key, note.kind, note.value))
