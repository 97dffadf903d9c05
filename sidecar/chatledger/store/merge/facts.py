"""Reads the other ledger's turns and notes, and adds them to this one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from apsw import Connection

from chatledger.model.observation import LoggedPayload, Note, Observation, Session
from chatledger.store import moves
from chatledger.store.db import sql
from chatledger.store.read import queries, turns
from chatledger.store.write import aliases, append, notes, turn_index
from chatledger.store.write.turn_index import Header


class Group(NamedTuple):
    """All that the other ledger holds of one conversation, without the content."""

    key: str
    workspaces: set[str]
    """Every folder that it has been in."""
    seen: list[Header]
    notes: list[tuple[str, Note]]
    """Each with its session's key."""


def conversations(db: Connection) -> list[str]:
    """In the order in which they were stored, so that originals come before their forks."""
    query = """SELECT conversation_key FROM session_index JOIN observations ON session_key = key
               GROUP BY 1 ORDER BY min(id)"""
    return sql.column(db, query)


def group(db: Connection, key: str) -> Group:
    fields = Note.__struct_fields__
    query = f"""SELECT session_key, {", ".join(fields)} FROM notes
                WHERE session_key {sql.IN_CONVERSATION} ORDER BY id"""
    noted = [
        (session, Note(**dict(zip(fields, values, strict=True))))
        for session, *values in sql.rows(db, query, key)
    ]
    workspaces = {note.value for _, note in noted if note.kind == "workspace"}
    workspaces.add(moves.workspace_of(db, key) or "")
    seen = sorted(turn_index.headers_in(db, turn_index.sessions_of(db, key)))
    return Group(key, workspaces - {""}, seen, noted)


def echo_rows(db: Connection, turn_keys: Sequence[str]) -> list[Any]:
    query = f"SELECT key, turn_key, loose_witness, at FROM echoes WHERE turn_key {sql.IN_LIST} ORDER BY id"
    return sql.rows(db, query, sql.listed(turn_keys))


def observation(db: Connection, header: Header) -> Observation:
    rows = echo_rows(db, [header.turn_key])
    loose = [key for key, _, witness, _ in rows if witness == header.witness]
    return Observation(
        session=Session(key=header.session_key, source=header.source, session_id=header.session_id),
        turn_key=header.turn_key,
        turn_id=header.turn_id,
        parent_key=header.parent_key,
        witness=header.witness,
        content=turns.content(db, header.id),
        cut=bool(header.cut),
        origin_key=header.origin_key,
        revision=header.revision,
        trust=header.trust,
        echoes=tuple(loose or [key for key, _, witness, _ in rows if witness is None]),
    )


def logged_payloads(db: Connection, turn_keys: Sequence[str]) -> list[LoggedPayload]:
    query = f"SELECT turn_key, hash, logged_at FROM logged_payloads WHERE turn_key {sql.IN_LIST} ORDER BY id"
    rows = sql.rows(db, query, sql.listed(turn_keys))
    return [LoggedPayload(turn_key=key, hash=digest, at=at) for key, digest, at in rows]


def own_turns(db: Connection, key: str, seen: Sequence[Header]) -> dict[str, str]:
    """For each key under which a turn of the conversation was seen, the turn's own key."""
    own = set(sql.column(db, "SELECT key FROM turn_index WHERE conversation_key = ?", key))
    resolved = {each: aliases.resolve(db, each) for each in {h.turn_key for h in seen}}
    return {each: turn for each, turn in resolved.items() if turn in own}


def identity_of(seen: Header) -> tuple[object, ...]:
    """What an observation shares with its copy in another ledger."""
    place = seen.turn_key, seen.session_key, seen.parent_key, seen.cut
    return *place, seen.witness, seen.revision, seen.trust, seen.digest


def without_earlier_steps(seen: Sequence[Header]) -> list[Header]:
    """Capture observes an agent's turn after each step, and the best of those stands for them all.

    Each holds the whole turn so far, so to merge all would take the square of the number of steps.
    """
    logged = sorted((h for h in seen if h.witness == "agent-log"), key=Header.rank)
    best = {(h.standing, h.origin_key, h.turn_id, h.trust): h for h in logged}
    return sorted([*best.values(), *(h for h in seen if h.witness != "agent-log")])


def known(db: Connection, theirs: Group) -> set[tuple[object, ...]]:
    """The identities of this ledger's observations in the same sessions."""
    sessions = {header.session_key for header in theirs.seen}
    return set(map(identity_of, turn_index.headers_in(db, sessions)))


def shown(db: Connection, turn_keys: Sequence[str]) -> dict[str, Header]:
    """The observation that this ledger shows for each of the turns that it has."""
    found = ((key, turn_index.shown_header(db, aliases.resolve(db, key))) for key in turn_keys)
    return {key: header for key, header in found if header}


def add_notes(
    db: Connection,
    turn_keys: list[str],
    noted: Sequence[tuple[str, Note]],
    logged: Sequence[LoggedPayload],
) -> None:
    """Adds what belongs to a conversation's turns, once those are stored."""
    for each in logged:
        if turn_index.headers(db, each.turn_key):
            append.logged_payload(db, each)
    changed = set()
    for session_key, note in noted:
        key = turn_index.conversation_of(db, session_key)
        if key is None and (holder := queries.holding(db, turn_keys)):
            key = session_key = holder.id  # An export that adds nothing has no session here.
        if key and queries.turn_counts(db, key) != (0, 0) and notes.add_copy(db, session_key, note):
            changed.add(key)
    for key in changed:
        turn_index.apply_notes(db, key)


def keeps_its_folder(db: Connection, theirs: Group) -> bool:
    """Folders belong to a machine, so the other's move yields to one made here, or to a real folder."""
    keys = {turn_index.conversation_of(db, header.session_key) for header in theirs.seen}
    return any(
        moves.of(db, key) or not queries.is_gone(workspace)
        for key in keys
        if key and (workspace := moves.workspace_of(db, key))
    )
