"""Keeps the derived tables equal to what `rules.tree` makes of the facts.

`derive` is the definition. `extend`, `improve` and `forget` are short cuts for the common cases,
whose cost does not grow with the conversation. A property test holds them to the same result.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from apsw import Connection

from chatledger.model.content import TurnState
from chatledger.model.observation import SAW_THE_CALL, Note, Trust, Witness
from chatledger.rules import identity, ranking, tree
from chatledger.store import aliases, sql

TABLES = ("turn_aliases", "session_index", "turn_index", "conversation_index")


class Header(NamedTuple):
    """An observation without its content."""

    id: int
    turn_key: str
    session_key: str
    parent_key: str | None
    origin_key: str | None
    asked_at: int | None
    cut: bool
    source: str
    session_id: str | None
    turn_id: str | None
    witness: Witness
    trust: Trust
    stored_at: int
    state: TurnState
    revision: int
    size: int
    tool_calls: int
    digest: bytes

    @property
    def claim(self) -> tree.Claim:
        return tree.Claim(self.turn_key, self.parent_key, self.asked_at, bool(self.cut))

    @property
    def time(self) -> int:
        return self.stored_at if self.asked_at is None else self.asked_at

    def merit(self) -> tuple[int, ...]:
        return ranking.rank(self.witness, self.state, self.revision, self.size)

    def rank(self) -> tuple[object, ...]:
        return *self.merit(), self.digest, self.trust != "unknown", -self.id


_HEADERS = f"SELECT {', '.join(Header._fields)} FROM observations"
_OF_TURN = f"""{_HEADERS} WHERE turn_key = ?1 UNION ALL
               SELECT h.* FROM turn_aliases a CROSS JOIN ({_HEADERS}) h ON h.turn_key = loose_key
               WHERE a.turn_key = ?1"""
_AMONG = "IN (SELECT value FROM json_each(?))"


def headers(db: Connection, turn_key: str) -> list[Header]:
    """A turn's observations, with those of loose witnesses that match it, best first."""
    found = list(map(Header._make, db.execute(_OF_TURN, (turn_key,))))
    return sorted(found, key=Header.rank, reverse=True) if len(found) > 1 else found


def conversation_of(db: Connection, session_key: str) -> str | None:
    found: str | None = sql.value(
        db, "SELECT conversation_key FROM session_index WHERE key = ?", session_key
    )
    return found


def sessions_of(db: Connection, conversation_key: str) -> list[str]:
    return sql.column(
        db, "SELECT key FROM session_index WHERE conversation_key = ?", conversation_key
    )


def _joined(db: Connection, session_key: str) -> set[str]:
    """The sessions that shared turns link with this one."""
    sessions, new = {session_key}, {session_key}
    while new:
        found = sql.column(
            db,
            """WITH shared AS MATERIALIZED (
                 SELECT turn_key FROM observations WHERE session_key IN (SELECT value FROM json_each(?1))
                 UNION
                 SELECT turn_key FROM turn_tombstones WHERE session_key IN (SELECT value FROM json_each(?1)))
               SELECT session_key FROM observations WHERE turn_key IN shared
               UNION SELECT session_key FROM turn_tombstones WHERE turn_key IN shared""",
            sql.listed(new),
        )
        new = set(found) - sessions
        sessions |= new
    return sessions


def _shown(accounts: list[Header]) -> tuple[int, int, int, int | None]:
    """The columns of `turn_index` that follow from a turn's observations."""
    best = max(accounts, key=Header.rank)
    sent = max((h for h in accounts if h.witness in SAW_THE_CALL), key=Header.rank, default=None)
    return (
        best.id,
        best.time,
        best.tool_calls,
        sent.id if sent and best.witness not in SAW_THE_CALL else None,
    )


def derive_turns(db: Connection, turn_keys: Iterable[str], sessions: Iterable[str] = ()) -> None:
    """Derives these sessions, and all that know one of these turns."""
    query = f"""SELECT session_key FROM observations WHERE turn_key {_AMONG}
                UNION SELECT session_key FROM turn_tombstones WHERE turn_key {_AMONG}"""
    waiting = {*sessions, *sql.column(db, query, *[sql.listed(turn_keys)] * 2)}
    while waiting:
        waiting -= derive(db, waiting.pop())


def derive(db: Connection, session_key: str) -> set[str]:
    """Works out the session's whole conversation again. Returns the sessions that it joins."""
    sessions = _joined(db, session_key)
    key, among = identity.conversation_key(sessions), sql.listed(sessions)
    seen = list(map(Header._make, sql.rows(db, f"{_HEADERS} WHERE session_key {_AMONG}", among)))
    removed = sql.rows(
        db,
        f"SELECT turn_key, parent_key, asked_at, cut FROM turn_tombstones WHERE session_key {_AMONG}",
        among,
    )
    claims = [*(header.claim for header in seen), *map(tree.Claim._make, removed)]
    # A loose turn that matches another has no place of its own, in whichever conversation that is.
    keys = sql.listed({claim.turn for claim in claims})
    matched = set(
        sql.column(db, f"SELECT loose_key FROM turn_aliases WHERE loose_key {_AMONG}", keys)
    )
    claims = [claim for claim in claims if claim.turn not in matched]
    places = tree.derive(claims)

    accounts = defaultdict(list)
    for header in seen:
        accounts[header.turn_key].append(header)
    query = f"""SELECT a.turn_key, h.* FROM turn_aliases a JOIN ({_HEADERS}) h ON h.turn_key = a.loose_key
                WHERE a.turn_key {_AMONG}"""
    for turn, *fields in sql.rows(db, query, keys):
        accounts[turn].append(Header(*fields))
    wanted = {
        (key, sequence, *place, *_shown(accounts[place.turn]))
        for sequence, place in enumerate(places)
        if accounts[place.turn]
    }
    present = set(sql.rows(db, f"SELECT * FROM turn_index WHERE conversation_key {_AMONG}", among))
    db.executemany("DELETE FROM turn_index WHERE key = ?", [(row[2],) for row in present - wanted])
    db.executemany(
        f"REPLACE INTO turn_index VALUES ({'?, ' * 12}?)",
        sorted(wanted - present, key=lambda r: r[1]),
    )

    named = {header.session_key: header for header in seen}
    db.executemany(
        "REPLACE INTO session_index VALUES (?, ?, ?)",
        [
            (session, key, named[session].session_id if session in named else None)
            for session in sessions
        ],
    )
    first = named[min(named)] if named else None
    tip = next((place for place in reversed(places) if not place.superseded), None)
    # A new turn could be a parent that some claim is waiting for.
    complete = {claim.parent for claim in claims} <= {None, *(claim.turn for claim in claims)}
    extensible = (
        tip is not None and tip is places[-1] and complete and not any(p.orphan for p in places)
    )
    db.execute(f"DELETE FROM conversation_index WHERE key {_AMONG}", (among,))
    db.execute(
        """INSERT INTO conversation_index (key, source, session_id, tip_key, tip_number, places, extensible)
           VALUES (?, ?, ?, ?, ?, ?, ?)""",
        (
            key,
            *((first.source, first.session_id) if first else (None, None)),
            *((tip.turn, tip.number) if tip else (None, 0)),
            len(places),
            extensible,
        ),
    )
    _count(db, key)
    apply_notes(db, key)
    return sessions


def derive_all(db: Connection) -> None:
    for table in TABLES:
        db.execute(f"DELETE FROM {table}")
    query = "SELECT session_key FROM observations UNION SELECT session_key FROM turn_tombstones"
    aliases.derive_all(db)
    derive_turns(db, (), sql.column(db, query))


def _count(db: Connection, key: str) -> None:
    db.execute(
        """UPDATE conversation_index SET (turns, superseded_turns, tool_calls, started_at, updated_at) = (
             SELECT count(*) FILTER (WHERE NOT superseded), count(*) FILTER (WHERE superseded),
                    coalesce(sum(tool_calls) FILTER (WHERE NOT superseded), 0), min(time), max(time)
             FROM turn_index WHERE conversation_key = ?1)
           WHERE key = ?1""",
        (key,),
    )


def notes_of(db: Connection, conversation_key: str) -> dict[str, dict[Note, int]]:
    """The conversation's notes by kind, each with its row id."""
    notes: dict[str, dict[Note, int]] = defaultdict(dict)
    for note_id, kind, value, at, renames, replaces_key, saved_at in sql.rows(
        db,
        """SELECT id, kind, value, at, renames, replaces_key, saved_at FROM notes
           WHERE session_key IN (SELECT key FROM session_index WHERE conversation_key = ?) ORDER BY id""",
        conversation_key,
    ):
        note = Note(
            kind=kind,
            value=value,
            at=at,
            renames=renames,
            replaces_key=replaces_key,
            saved_at=saved_at,
        )
        notes[kind][note] = note_id
    return notes


def apply_notes(db: Connection, key: str) -> None:
    notes = notes_of(db, key)
    title, name, workspace, pin = (
        ranking.current_note(list(notes[kind])) if notes[kind] else None
        for kind in ("title", "name", "workspace", "pin")
    )
    shown = name if name and name.value else title
    db.execute(
        "UPDATE conversation_index SET title_note_id = ?, workspace = ?, pinned = ? WHERE key = ?",
        (
            notes[shown.kind][shown] if shown else None,
            workspace.value if workspace else None,
            pin is not None and pin.value == "pinned",
            key,
        ),
    )


def extend(db: Connection, new: Header) -> bool:
    """Adds a turn that nobody saw before to the end of the current branch, if it belongs there."""
    if new.parent_key is None and not new.cut and not conversation_of(db, new.session_key):
        db.execute(
            """INSERT INTO session_index VALUES (:key, :key, :id);
               INSERT INTO conversation_index
                 (key, source, session_id, tip_number, places, extensible, started_at, updated_at)
               VALUES (:key, :source, :id, 0, 0, 1, :time, :time)""",
            {"key": new.session_key, "id": new.session_id, "source": new.source, "time": new.time},
        )
    if new.cut:
        return False
    turn = (new.session_key, new.turn_key, new.time, new.tool_calls)
    db.execute(
        """INSERT INTO turn_index
           SELECT key, places, ?2, tip_key, tip_number + 1, 0, NULL, 0, 0, ?5, ?3, ?4, NULL
           FROM conversation_index
           WHERE key = ?1 AND tip_key IS ?6 AND extensible AND started_at IS NOT NULL AND session_id IS ?7""",
        (*turn, new.id, new.parent_key, new.session_id),
    )
    if not db.changes():
        return False
    db.execute(
        """UPDATE conversation_index
           SET tip_key = ?2, tip_number = tip_number + 1, places = places + 1, turns = turns + 1,
               started_at = min(started_at, ?3), updated_at = max(updated_at, ?3),
               tool_calls = tool_calls + ?4
           WHERE key = ?1""",
        turn,
    )
    return True


def improve(db: Connection, new: Header, earlier: list[Header]) -> bool:
    """Takes in a further observation of a turn, if it leaves the turn where it is."""
    best = earlier[0]
    if any(header.witness in SAW_THE_CALL for header in (new, *earlier)):
        return False
    if new.time != best.time or not any(
        (h.claim, h.session_key) == (new.claim, new.session_key) for h in earlier
    ):
        return False
    if new.rank() > best.rank():
        key, superseded = sql.row(
            db,
            """UPDATE turn_index SET observation_id = ?, tool_calls = ? WHERE key = ?
               RETURNING conversation_key, superseded""",
            *(new.id, new.tool_calls, new.turn_key),
        )
        if not superseded and (more := new.tool_calls - best.tool_calls):
            db.execute(
                "UPDATE conversation_index SET tool_calls = tool_calls + ? WHERE key = ?",
                (more, key),
            )
    return True


def forget(db: Connection, turn_keys: Iterable[str]) -> set[str]:
    """Drops removed turns, whose tombstones keep the tree's shape. Returns their conversations."""
    query = f"DELETE FROM turn_index WHERE key {_AMONG} RETURNING conversation_key"
    keys = set(sql.column(db, query, sql.listed(turn_keys)))
    for key in keys:
        alone = len(sessions_of(db, key)) == 1
        if alone and sql.value(
            db, "SELECT 1 FROM turn_index WHERE conversation_key = ? LIMIT 1", key
        ):
            _count(db, key)
        else:
            derive(db, key)
    return keys
