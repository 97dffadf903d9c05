"""Appends what a witness saw. The same thing twice adds nothing."""

from itertools import chain
from typing import NamedTuple

from apsw import Connection
from msgspec.structs import replace

from chatledger.model.observation import Chat, LoggedPayload, Note, Observation
from chatledger.model.reports import Outcome
from chatledger.rules import ranking
from chatledger.store import facts, index, parts, queries, sql, texts, tombstones

_STRENGTH: tuple[Outcome, ...] = ("duplicate", "deleted", "updated", "new")


class _Added(NamedTuple):
    outcome: Outcome
    indexed: bool = True
    """False when the tree has to be derived again."""


def chat(
    db: Connection, found: Chat, now: int, restore_deleted: bool = False
) -> dict[str, Outcome]:
    """Stores a chat that has been through the privacy rules. Returns each turn's outcome."""
    unnamed = found.session.session_id is None and not any(
        (found.title, found.workspace, found.pin, found.logged)
    )
    if unnamed and all(
        _alike(s, parts.pack(s.content), index.headers(db, s.turn_key)) for s in found.observations
    ):
        return {seen.turn_key: "duplicate" for seen in found.observations}
    cover = None if restore_deleted else tombstones.Cover(db, found)
    outcomes: dict[str, Outcome] = {}
    indexed = True
    for seen in found.observations:
        earlier = index.headers(db, seen.turn_key)
        if not earlier and cover is not None and seen in cover:
            added = _Added("deleted")
        else:
            added = _observation(db, seen, earlier, now, indexed, restore_deleted)
        indexed = indexed and added.indexed
        outcomes[seen.turn_key] = max(
            added.outcome, outcomes.get(seen.turn_key, "duplicate"), key=_STRENGTH.index
        )
    if "new" in outcomes.values() and tombstones.mark_gaps(db, found, now):
        indexed = False
    if not indexed:
        index.derive(db, found.session.key)
    for logged in found.logged:
        if index.headers(db, logged.turn_key):
            logged_payload(db, logged)
    _notes(db, found)
    return outcomes


def _alike(
    seen: Observation, packed: parts.Packed, earlier: list[index.Header]
) -> list[index.Header]:
    """The stored observations that say all that this one does, in whichever session."""
    if earlier and seen.revision > earlier[0].revision and earlier[0].digest != packed.digest:
        return []  # A program went back to what it said before, which is now its latest word.
    return [
        header
        for header in earlier
        if (header.digest, header.parent_key, header.witness)
        == (packed.digest, seen.parent_key, seen.witness)
        and header.cut >= seen.cut
    ]


def _observation(
    db: Connection,
    seen: Observation,
    earlier: list[index.Header],
    now: int,
    indexed: bool,
    restore_deleted: bool,
) -> _Added:
    content, session = seen.content, seen.session
    packed = parts.pack(content)
    same = _alike(seen, packed, earlier)
    if any(header.session_key == session.key for header in same):
        return _Added("duplicate")

    if not restore_deleted and tombstones.has_text(
        db, content.asked_at, chain([content.prompt], parts.all_text(packed))
    ):
        return _Added("deleted")

    growing = queries.content(db, earlier[0].id).responses if earlier else ()
    beginnings = [response.text for response in reversed(growing) if response.text]
    prompt_id = texts.put(db, content.prompt)
    last_part_id = parts.put(db, session.key, packed, content.prompt, beginnings)
    header = index.Header(
        0,
        *(seen.turn_key, session.key, seen.parent_key, seen.origin_key, content.asked_at, seen.cut),
        *(session.source, session.session_id, seen.turn_id, seen.witness, seen.trust, now),
        *(content.state, seen.revision, ranking.size(content)),
        sum(not call.hidden for call in content.tool_calls),
        packed.digest,
    )
    row_id = facts.add(db, "observations", *header[1:], prompt_id, last_part_id, packed.details)
    header = header._replace(id=row_id)
    if not earlier:
        fresh = not tombstones.has_turn(db, seen.turn_key)
        return _Added("new", indexed and fresh and index.extend(db, header))
    better = not same and header.merit() > earlier[0].merit()
    newly_cut = seen.cut and not any(h.cut for h in earlier)
    return _Added(
        "updated" if better or newly_cut else "duplicate",
        indexed and index.improve(db, header, earlier),
    )


def logged_payload(db: Connection, logged: LoggedPayload) -> bool:
    """False if it is already there."""
    row = (logged.turn_key, logged.hash, logged.at)
    if sql.value(
        db, "SELECT 1 FROM logged_payloads WHERE (turn_key, hash, logged_at) = (?, ?, ?)", *row
    ):
        return False
    facts.add(db, "logged_payloads", *row)
    return True


def _notes(db: Connection, found: Chat) -> None:
    notes = [new for new in (found.title, found.workspace, found.pin) if new]
    key = index.conversation_of(db, found.session.key) if notes else None
    if key and queries.turn_counts(db, key) != (0, 0):
        for new in notes:
            if new is not found.title or _may_keep_title(db, key, found):
                note(db, key, found.session.key, new)


def _may_keep_title(db: Connection, conversation_key: str, found: Chat) -> bool:
    if found.title and tombstones.has_text(db, None, [found.title.value]):
        return False
    if not found.title_from_first_turn:
        return True
    stored = found.first_turn_key and index.headers(db, found.first_turn_key)
    return bool(stored) and not tombstones.took_a_first_turn(db, conversation_key)


def note(db: Connection, conversation_key: str, session_key: str, new: Note) -> None:
    """Appends a note, unless it says nothing that could change which value holds."""
    known = list(index.notes_of(db, conversation_key)[new.kind])
    if any(replace(old, saved_at=new.saved_at) == new for old in known):
        return
    if known and not new.renames and all(old.value == new.value for old in known):
        return
    facts.add(
        db,
        "notes",
        session_key,
        new.kind,
        new.value,
        new.at,
        new.renames,
        new.replaces_key,
        new.saved_at,
    )
    index.apply_notes(db, conversation_key)


def pin(db: Connection, name: str, pinned: bool, now: int) -> None:
    about = queries.summary(db, name)
    if about.pinned != pinned:
        latest = max((old.at for old in index.notes_of(db, about.id)["pin"]), default=0)
        note(
            db,
            about.id,
            about.id,
            Note(kind="pin", value="pinned" if pinned else "", at=max(now, latest + 1)),
        )
