"""Maintains the derived tables: each turn's place in its tree, and each conversation's totals.

`derive` is the definition. `update` and `forget` are short cuts for the common cases,
whose cost does not grow with the conversation. A property test holds them to the same result.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from apsw import Connection

from chatledger.model.consent import Trust
from chatledger.model.content import TurnState
from chatledger.model.observation import PARTIAL, SAW_THE_CALL, Note, Witness
from chatledger.rules import moves
from chatledger.rules.identity import identity, lineage, ranking, tree
from chatledger.store.db import sql
from chatledger.store.mirror import mirror_state
from chatledger.store.write import aliases

TABLES = ("turn_aliases", "session_index", "turn_index", "shared_turns", "conversation_index")
_UNLESS_IN_A_GAP = 2
"""The value of `extensible` for a conversation in which some turn's parent is missing."""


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
    prompt_id: int

    @property
    def claim(self) -> tree.Claim:
        return tree.Claim(self.turn_key, self.parent_key, self.asked_at, bool(self.cut))

    @property
    def standing(self) -> tuple[object, ...]:
        """Everything in this observation that decides where its turn belongs."""
        mark = self.origin_key if identity.marks_a_copy(self.origin_key, self.turn_key) else None
        return self.claim, self.session_key, mark, self.log_version

    @property
    def log_version(self) -> int | None:
        """The version of the reader that took this from an agent's log."""
        is_logged = self.witness == "agent-log"
        return ranking.reader_version(self.witness, self.revision) if is_logged else None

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


def headers(db: Connection, turn_key: str) -> list[Header]:
    """A turn's observations, with those of loose witnesses that match it, best first."""
    return _best_first(map(Header._make, sql.rows(db, _OF_TURN, turn_key)))


def headers_in(db: Connection, sessions: Iterable[str]) -> list[Header]:
    query = f"{_HEADERS} WHERE session_key {sql.IN_LIST}"
    return list(map(Header._make, sql.rows(db, query, sql.listed(sessions))))


def _best_first(accounts: Iterable[Header]) -> list[Header]:
    """Sorts a turn's observations by rank, with two exceptions that depend on the others."""
    ranked = sorted(accounts, key=Header.rank, reverse=True)
    if ranked and (best := ranked[0]).state == "cancelled" and best.witness == "chat-file":
        # An editor that quits before it has saved an answer calls that turn cancelled.
        ranked.sort(key=lambda header: not (header.state == "done" and header.size > best.size))
    if ranked and ranked[0].witness in PARTIAL:
        # A partial witness comes first only if it has the best witness's prompt.
        surest = min(ranked, key=lambda header: ranking.place_of(header.witness))
        ranked.sort(key=lambda header: header.prompt_id != surest.prompt_id)
    return ranked


def shown_header(db: Connection, turn_key: str) -> Header | None:
    """The best of a turn's observations, without reading the others."""
    query = f"{_HEADERS} WHERE id = (SELECT observation_id FROM turn_index WHERE key = ?)"
    found = sql.row(db, query, turn_key)
    return Header(*found) if found else None


def conversation_of(db: Connection, session_key: str) -> str | None:
    return sql.text(db, "SELECT conversation_key FROM session_index WHERE key = ?", session_key)


def sessions_of(db: Connection, conversation_key: str) -> list[str]:
    query = "SELECT key FROM session_index WHERE conversation_key = ?"
    return sql.column(db, query, conversation_key)


def _linked_sessions(db: Connection, session_key: str) -> set[str]:
    """This session and all that share a turn with it, directly or through other sessions."""
    query = f"""WITH shared AS MATERIALIZED (
                  SELECT turn_key FROM observations WHERE session_key {sql.IN_LIST}
                  UNION SELECT turn_key FROM turn_tombstones WHERE session_key {sql.IN_LIST})
                SELECT session_key FROM observations WHERE turn_key IN shared
                UNION SELECT session_key FROM turn_tombstones WHERE turn_key IN shared"""
    sessions, new = {session_key}, {session_key}
    while new:
        new = set(sql.column(db, query, sql.listed(new), sql.listed(new))) - sessions
        sessions |= new
    return sessions


def _best_columns(accounts: list[Header]) -> tuple[int, int, int, int | None]:
    """The columns of `turn_index` that follow from a turn's observations."""
    best = _best_first(accounts)[0]
    sent = max((h for h in accounts if h.witness in SAW_THE_CALL), key=Header.rank, default=None)
    sent_id = sent.id if sent and best.witness not in SAW_THE_CALL else None
    return best.id, best.time, best.tool_calls, sent_id


def derive_turns(db: Connection, turn_keys: Iterable[str], sessions: Iterable[str] = ()) -> None:
    """Derives the given sessions again, and every session that has one of these turns."""
    query = f"""SELECT session_key FROM observations WHERE turn_key {sql.IN_LIST}
                UNION SELECT session_key FROM turn_tombstones WHERE turn_key {sql.IN_LIST}"""
    waiting = {*sessions, *sql.column(db, query, *[sql.listed(turn_keys)] * 2)}
    while waiting:
        waiting -= derive(db, waiting.pop())


def derive(db: Connection, session_key: str) -> set[str]:
    """Rebuilds the derived rows of a session's conversation and its forks. Returns their sessions."""
    sessions = _linked_sessions(db, session_key)
    among = sql.listed(sessions)
    seen = headers_in(db, sessions)
    lines = lineage.conversations(_lines(db, sessions, seen))
    accounts = _accounts(db, seen, {turn for line in lines for turn in line.own})
    named = {header.session_key: header for header in seen}
    trees = {identity.conversation_key(line.sessions): line for line in lines}
    places = {key: tree.derive(line.claims) for key, line in trees.items()}

    own: set[tuple[Any, ...]] = set()
    db.execute(f"DELETE FROM shared_turns WHERE conversation_key {sql.IN_LIST}", (among,))
    for key, line in trees.items():
        rows = [(key, n, *place) for n, place in enumerate(places[key]) if accounts[place.turn]]
        own |= {(*row, *_best_columns(accounts[row[2]])) for row in rows if row[2] in line.own}
        shared = [row for row in rows if row[2] not in line.own]
        if shared and (len(shared) < len(rows) or not _was_removed(db, line.sessions)):
            db.executemany(f"INSERT INTO shared_turns VALUES ({'?, ' * 8}?)", shared)
    _replace_turns(db, among, own, has_forks=len(lines) > 1)

    db.execute(f"DELETE FROM conversation_index WHERE key {sql.IN_LIST}", (among,))
    # Once two named sessions share turns, a new turn may be either's, so `_extend` must not be used.
    is_plain = sum(not identity.is_unnamed(session) for session in sessions) < 2
    for key, line in trees.items():
        ids = [(s, key, named[s].session_id if s in named else None) for s in line.sessions]
        db.executemany("REPLACE INTO session_index VALUES (?, ?, ?)", ids)
        first = named.get(min(named.keys() & line.sessions, default=""))
        _add_conversation(db, key, first, line.claims, places[key], is_plain)
    return sessions


def placing(seen: list[Header]) -> list[Header]:
    """The observations that decide where turns belong.

    Once a session's log has been read again, a turn's place is the one that the newer reader gave it.
    A cut that a redo has taken back does not count.
    """
    logged = [(header, version) for header in seen if (version := header.log_version)]
    newest: dict[str, int] = defaultdict(int)
    newest_here: dict[tuple[str, str], int] = defaultdict(int)
    for header, version in logged:
        here = header.session_key, header.turn_key
        newest[header.turn_key] = max(newest[header.turn_key], version)
        newest_here[here] = max(newest_here[here], version)
    reread = {h.session_key for h, v in logged if v < newest_here[h.session_key, h.turn_key]}
    outdated = {h.id for h, v in logged if h.session_key in reread and v < newest[h.turn_key]}
    outdated |= _redone([header for header, _ in logged if header.source in ranking.CAN_REDO])
    return [header for header in seen if header.id not in outdated]


def _redone(seen: list[Header]) -> set[int]:
    """The ids of the observations that cut a turn which their session has later shown standing."""
    by_revision = sorted(seen, key=lambda header: header.revision)
    stood = {(h.session_key, h.turn_key): h.revision for h in by_revision if not h.cut}
    return {h.id for h in seen if h.cut and h.revision < stood.get((h.session_key, h.turn_key), 0)}


def _lines(db: Connection, sessions: set[str], seen: list[Header]) -> list[lineage.Line]:
    """Where each session's observations and tombstones put its turns. Aliases are resolved first."""
    query = f"""SELECT session_key, origin_key, turn_key, parent_key, asked_at, cut
                FROM turn_tombstones WHERE session_key {sql.IN_LIST}"""
    claims = [(header.session_key, header.origin_key, header.claim) for header in placing(seen)]
    removed = sql.rows(db, query, sql.listed(sessions))
    claims += [(session, origin, tree.Claim(*rest)) for session, origin, *rest in removed]
    query = f"SELECT loose_key, turn_key FROM turn_aliases WHERE loose_key {sql.IN_LIST}"
    matched = dict(sql.rows(db, query, sql.listed({claim.turn for *_, claim in claims})))
    lines = {session: lineage.Line([session]) for session in sessions}
    for session, origin_key, claim in dict.fromkeys(claims):
        if claim.parent in matched:
            claim = claim._replace(parent=matched[claim.parent])
        if claim.turn not in matched:
            lines[session].add(claim, origin_key)
    return list(lines.values())


def _accounts(db: Connection, seen: list[Header], turns: set[str]) -> dict[str, list[Header]]:
    """Each turn's observations, with those of its aliases."""
    accounts = defaultdict(list)
    for header in seen:
        accounts[header.turn_key].append(header)
    query = f"""SELECT a.turn_key, h.* FROM turn_aliases a JOIN ({_HEADERS}) h ON h.turn_key = a.loose_key
                WHERE a.turn_key {sql.IN_LIST}"""
    for turn, *fields in sql.rows(db, query, sql.listed(turns)):
        accounts[turn].append(Header(*fields))
    return accounts


def _was_removed(db: Connection, sessions: list[str]) -> bool:
    """Whether the user deleted one of these sessions. A deleted fork shows no shared turns."""
    query = f"SELECT 1 FROM scope_tombstones WHERE scope = 'session' AND key {sql.IN_LIST}"
    return bool(sql.value(db, query, sql.listed(sessions)))


def _replace_turns(db: Connection, among: str, wanted: set[Any], has_forks: bool) -> None:
    query = f"SELECT * FROM turn_index WHERE conversation_key {sql.IN_LIST}"
    present = set(sql.rows(db, query, among))
    old, new = present - wanted, sorted(wanted - present, key=lambda row: row[1])
    db.executemany("DELETE FROM turn_index WHERE key = ?", [(row[2],) for row in old])
    db.executemany(f"REPLACE INTO turn_index VALUES ({'?, ' * 12}?)", new)
    was_in = {row[2]: row[0] for row in old}
    if has_forks and (moved := [row[9] for row in new if was_in.get(row[2], row[0]) != row[0]]):
        mirror_state.send_again_from(db, min(moved))


def _add_conversation(
    db: Connection,
    key: str,
    first: Header | None,
    claims: list[tree.Claim],
    places: list[tree.TreeNode],
    is_plain: bool,
) -> None:
    tip = next((place for place in reversed(places) if not place.superseded), None)
    complete = {claim.parent for claim in claims} <= {None, *(claim.turn for claim in claims)}
    ends_in_tip = tip is not None and tip is places[-1]
    source = (first.source, first.session_id) if first else (None, None)
    end = (tip.turn, tip.number) if tip else (None, 0)
    has_gaps = not complete or any(place.orphan for place in places)
    extensible = (_UNLESS_IN_A_GAP if has_gaps else 1) if is_plain and ends_in_tip else 0
    insert = """INSERT INTO conversation_index
                (key, source, session_id, tip_key, tip_number, places, extensible)
                VALUES (?, ?, ?, ?, ?, ?, ?)"""
    db.execute(insert, (key, *source, *end, len(places), extensible))
    _recount(db, key)
    apply_notes(db, key)


def derive_all(db: Connection) -> None:
    for table in TABLES:
        db.execute(f"DELETE FROM {table}")
    query = "SELECT session_key FROM observations UNION SELECT session_key FROM turn_tombstones"
    aliases.derive_all(db)
    derive_turns(db, (), sql.column(db, query))


def _recount(db: Connection, key: str) -> None:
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
    fields = Note.__struct_fields__
    query = f"SELECT id, {', '.join(fields)} FROM notes WHERE session_key {sql.IN_CONVERSATION} ORDER BY id"
    for note_id, *values in sql.rows(db, query, conversation_key):
        note = Note(**dict(zip(fields, values, strict=True)))
        notes[note.kind][note] = note_id
    return notes


def apply_notes(db: Connection, key: str) -> None:
    notes = notes_of(db, key)
    title, name, workspace, pin = (
        ranking.current_note(list(notes[kind])) if notes[kind] else None
        for kind in ("title", "name", "workspace", "pin")
    )
    shown = name if name and name.value else title
    title_id = notes[shown.kind][shown] if shown else None
    folder = (
        workspace and workspace.value and moves.moved(workspace.value, moves.history(notes["move"]))
    )
    query = """UPDATE conversation_index SET title_note_id = ?, workspace = ?, pinned = ?
               WHERE key = ?"""
    db.execute(query, (title_id, folder or None, pin is not None and pin.value == "pinned", key))


def update(db: Connection, new: Header, earlier: list[Header]) -> bool:
    """Indexes a new observation in place. False if its conversation must be derived again instead."""
    return _improve(db, new, earlier) if earlier else _extend(db, new)


# Where there is a gap, a turn that is a missing parent, or precedes an orphan, reshapes the tree.
_ITS_SESSIONS = "session_key IN (SELECT key FROM session_index WHERE conversation_key = ?1)"
_AFTER_THE_TIP = f"""
INSERT INTO turn_index
SELECT key, places, ?2, tip_key, tip_number + 1, 0, NULL, 0, 0, ?5, ?3, ?4, NULL
FROM conversation_index
WHERE key = ?1 AND tip_key IS ?6 AND extensible AND started_at IS NOT NULL AND session_id IS ?7
  AND CASE extensible WHEN {_UNLESS_IN_A_GAP} THEN NOT EXISTS (
    SELECT 1 FROM turn_index WHERE conversation_key = ?1 AND orphan AND time >= ?8
    UNION ALL SELECT 1 FROM observations WHERE {_ITS_SESSIONS} AND parent_key = ?2
    UNION ALL SELECT 1 FROM turn_tombstones WHERE {_ITS_SESSIONS} AND (parent_key = ?2 OR asked_at >= ?8)
  ) ELSE 1 END"""


def _extend(db: Connection, new: Header) -> bool:
    """Appends a new turn to the current branch. False if it does not belong at that branch's end."""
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
    db.execute(_AFTER_THE_TIP, (*turn, new.id, new.parent_key, new.session_id, new.asked_at or 0))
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


def _improve(db: Connection, new: Header, earlier: list[Header]) -> bool:
    """Indexes another observation of a stored turn, unless it could move the turn in the tree."""
    best = earlier[0]
    if any(header.witness in SAW_THE_CALL for header in (new, *earlier)):
        return False
    if new.time != best.time or not any(h.standing == new.standing for h in earlier):
        return False
    if new.source in ranking.CAN_REDO and any(h.cut != new.cut for h in earlier):
        return False
    shown = _best_first([new, *earlier])[0]
    if shown not in (new, best):
        return False
    if shown == new:
        query = """UPDATE turn_index SET observation_id = ?, tool_calls = ? WHERE key = ?
                   RETURNING conversation_key, superseded"""
        key, superseded = sql.row(db, query, new.id, new.tool_calls, new.turn_key)
        if not superseded and (more := new.tool_calls - best.tool_calls):
            query = "UPDATE conversation_index SET tool_calls = tool_calls + ? WHERE key = ?"
            db.execute(query, (more, key))
    return True


def forget(db: Connection, turn_keys: list[str]) -> set[str]:
    """Unindexes removed turns, whose tombstones keep the tree's shape. Returns their conversations."""
    query = f"DELETE FROM turn_index WHERE key {sql.IN_LIST} RETURNING conversation_key"
    keys = set(sql.column(db, query, sql.listed(turn_keys)))
    query = f"DELETE FROM shared_turns WHERE key {sql.IN_LIST} RETURNING conversation_key"
    keys.update(sql.column(db, query, sql.listed(turn_keys)))
    any_turn = "SELECT 1 FROM turn_index WHERE conversation_key = ? LIMIT 1"
    for key in keys:
        if len(sessions_of(db, key)) == 1 and sql.value(db, any_turn, key):
            _recount(db, key)
        else:
            derive(db, key)
    return keys
