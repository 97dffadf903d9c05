"""Appends what a witness saw. The same thing twice adds nothing."""

from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

from apsw import Connection
from msgspec.structs import replace

from chatledger.model.observation import SAW_THE_CALL, Chat, LoggedPayload, Note, Observation
from chatledger.model.reports import Outcome
from chatledger.rules.identity import matching, ranking
from chatledger.store.db import sql
from chatledger.store.read import queries, turns
from chatledger.store.removal import tombstones
from chatledger.store.write import aliases, fact_rows, parts, texts, turn_index

_STRENGTH: tuple[Outcome, ...] = ("duplicate", "deleted", "updated", "new")


class Ready(Observation, kw_only=True, frozen=True):
    """An observation that was packed before the ledger was locked."""

    packed: parts.Packed

    def light(self) -> "Ready":
        """With its parts only in packed form, which is all that storing it needs."""
        return replace(self, content=parts.without_parts(self.content, self.content.prompt))


def _packed(seen: Observation) -> parts.Packed:
    return seen.packed if isinstance(seen, Ready) else parts.pack(seen.content)


@dataclass
class _Batch:
    db: Connection
    now: int
    cover: tombstones.Cover | None
    """None brings deleted turns back."""
    stale: set[str] = field(default_factory=set)
    """Turns whose conversations have to be derived again."""


def chat(
    db: Connection, found: Chat, now: int, restore_deleted: bool = False
) -> dict[str, Outcome]:
    """Stores a chat that has been through the privacy rules. Returns each turn's outcome."""
    if found.session.session_id is None and _is_bare_copy(db, found):
        return {seen.turn_key: "duplicate" for seen in found.observations}
    batch = _Batch(db, now, None if restore_deleted else tombstones.Cover(db, found))
    outcomes: dict[str, Outcome] = {}
    for seen in found.observations:
        outcome = _observation(batch, seen, _known(db, seen))
        so_far = outcomes.get(seen.turn_key, "duplicate")
        outcomes[seen.turn_key] = max(outcome, so_far, key=_STRENGTH.index)
    if found.gaps and "new" in outcomes.values() and tombstones.mark_gaps(db, found, now):
        batch.stale.update(gap.id for gap in found.gaps)
    _finish(batch, found)
    return outcomes


def _known(db: Connection, seen: Observation) -> list[turn_index.Header]:
    """A growing turn has an observation for each step. Only the last matters to the next."""
    shown = seen.witness == "agent-log" and turn_index.shown_header(db, seen.turn_key)
    place = (seen.session.key, seen.witness, seen.parent_key, seen.content.asked_at)
    if (
        shown
        and (shown.session_key, shown.witness, shown.parent_key, shown.asked_at) == place
        and shown.revision <= seen.revision
    ):
        return [shown]
    return turn_index.headers(db, seen.turn_key)


def turn(db: Connection, found: Chat, known: list[turn_index.Header], now: int) -> Outcome:
    """`chat`, for one turn whose headers the caller has just read."""
    [seen] = found.observations
    batch = _Batch(db, now, tombstones.Cover(db, found))
    outcome = _observation(batch, seen, known)
    _finish(batch, found)
    return outcome


def _finish(batch: _Batch, found: Chat) -> None:
    db = batch.db
    if batch.stale:
        turn_index.derive_turns(db, batch.stale)
    for logged in found.logged:
        if turn_index.headers(db, logged.turn_key):
            logged_payload(db, logged)
    if found.title or found.workspace or found.pin or found.file:
        _notes(db, found)


def _is_bare_copy(db: Connection, found: Chat) -> bool:
    return not (found.title or found.workspace or found.pin or found.logged) and all(
        _alike(s, _packed(s), turn_index.headers(db, s.turn_key)) for s in found.observations
    )


def _reader_version(account: Observation | turn_index.Header) -> int:
    return ranking.reader_version(account.witness, account.revision)


def _alike(
    seen: Observation, packed: parts.Packed, earlier: list[turn_index.Header]
) -> list[turn_index.Header]:
    """The stored observations that say all that this one does, in whichever session."""
    revised = earlier and seen.witness == earlier[0].witness and seen.revision > earlier[0].revision
    if revised and earlier[0].digest != packed.digest:
        return []  # A program went back to what it said before, which is now its latest word.
    return [
        header
        for header in earlier
        if (header.digest, header.parent_key, header.witness)
        == (packed.digest, seen.parent_key, seen.witness)
        and header.cut >= seen.cut
        and _reader_version(header) >= _reader_version(seen)
    ]


def _observation(batch: _Batch, seen: Observation, known: list[turn_index.Header]) -> Outcome:
    db, content = batch.db, seen.content
    packed = _packed(seen)
    own = known and [header for header in known if header.turn_key == seen.turn_key]
    same = own and _alike(seen, packed, own)
    if same and any(header.session_key == seen.session.key for header in same):
        return "duplicate"
    if own and seen.witness == "agent-log" and _reader_version(own[0]) > _reader_version(seen):
        return "duplicate"  # An old export, which may even file the turn under the wrong session.
    if batch.cover and (
        (not own and seen in batch.cover)
        or batch.cover.took_session(seen, own)
        or (
            batch.cover.has_texts
            and tombstones.has_text(
                db, seen.earliest, chain([content.prompt], parts.all_text(packed))
            )
        )
    ):
        return "deleted"

    members = [seen.turn_key]
    if seen.echoes or seen.witness == "agent-log":
        batch.stale |= aliases.add(db, seen)
        members = aliases.members(db, seen.turn_key)
    earlier = turn_index.headers(db, members[0]) if len(members) > 1 else own
    maybe_removed = not earlier and (not batch.cover or batch.cover.has_turns)
    removed = maybe_removed and any(tombstones.has_turn(db, member) for member in members)
    if (
        removed
        and batch.cover
        and len(members) > 1
        and tombstones.inherit(db, seen, members, batch.now)
    ):
        batch.stale.update(members)
        return "deleted"
    if batch.cover and batch.cover.took_part_of(seen):
        return "deleted"

    header = _store(db, seen, packed, own, batch.now)
    if batch.stale or matching.is_loose(seen) or removed or (earlier and not own):
        indexed = False
    else:
        indexed = (
            turn_index.improve(db, header, earlier) if earlier else turn_index.extend(db, header)
        )
    if not indexed:
        batch.stale.update(members)
    if not earlier:
        return "new"
    adds = header.merit() > earlier[0].merit() or (
        seen.witness in SAW_THE_CALL and matching.is_loose(seen)
    )
    return (
        "updated"
        if (adds and not same) or (seen.cut and not any(h.cut for h in earlier))
        else "duplicate"
    )


def _store(
    db: Connection,
    seen: Observation,
    packed: parts.Packed,
    earlier: list[turn_index.Header],
    now: int,
) -> turn_index.Header:
    content, session = seen.content, seen.session
    is_streamed = earlier and seen.witness != "agent-log"  # Agents log only whole answers.
    growing = turns.content(db, earlier[0].id).responses if is_streamed else ()
    beginnings = [response.text for response in reversed(growing) if response.text]
    prompt_id = texts.put(db, content.prompt)
    last_part_id = parts.put(db, session.key, packed, content.prompt, beginnings)
    fields = (
        *(seen.turn_key, session.key, seen.parent_key, seen.origin_key, content.asked_at, seen.cut),
        *(session.source, session.session_id, seen.turn_id, seen.witness, seen.trust, now),
        *(content.state, seen.revision, packed.size, packed.shown_calls, packed.digest),
    )
    row_id = fact_rows.add(db, "observations", *fields, prompt_id, last_part_id, packed.details)
    return turn_index.Header(row_id, *fields)


def logged_payload(db: Connection, logged: LoggedPayload) -> bool:
    """False if it is already there."""
    row = (logged.turn_key, logged.hash, logged.at)
    if sql.value(
        db, "SELECT 1 FROM logged_payloads WHERE (turn_key, hash, logged_at) = (?, ?, ?)", *row
    ):
        return False
    fact_rows.add(db, "logged_payloads", *row)
    return True


def _notes(db: Connection, found: Chat) -> None:
    key = turn_index.conversation_of(db, found.session.key)
    if key and queries.turn_counts(db, key) != (0, 0):
        if found.file:
            row = (found.session.key, found.file, found.session.source, found.reader_version)
            db.execute("INSERT OR IGNORE INTO source_files VALUES (?, ?, ?, ?)", row)
        for new in filter(None, (found.title, found.workspace, found.pin)):
            if new is not found.title or _may_keep_title(db, key, found):
                note(db, key, found.session.key, new)


def _may_keep_title(db: Connection, conversation_key: str, found: Chat) -> bool:
    if found.title and tombstones.has_text(db, None, [found.title.value]):
        return False
    if not found.title_from_first_turn:
        return True
    first = found.first_turn_key or queries.first_turn(db, conversation_key)
    stored = first and turn_index.shown_header(db, aliases.resolve(db, first))
    return bool(stored) and not tombstones.took_a_first_turn(db, conversation_key)


def note(db: Connection, conversation_key: str, session_key: str, new: Note) -> None:
    """Appends a note, unless it says nothing that could change which value holds."""
    known = list(turn_index.notes_of(db, conversation_key)[new.kind])
    if any(replace(old, saved_at=new.saved_at) == new for old in known):
        return
    if known and not new.renames and all(old.value == new.value for old in known):
        return
    fact_rows.add(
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
    turn_index.apply_notes(db, conversation_key)


def users_note(
    db: Connection, name: str, kind: Literal["name", "pin"], value: str, now: int
) -> None:
    """An empty value takes the last one back."""
    key = queries.resolve(db, name)
    known = list(turn_index.notes_of(db, key)[kind])
    if value != (ranking.current_note(known).value if known else ""):
        latest = max((old.at for old in known), default=0)
        note(db, key, key, Note(kind=kind, value=value, at=max(now, latest + 1)))
        spread_pin(db, key)


def spread_pin(db: Connection, conversation_key: str) -> None:
    """Gives each of a conversation's sessions its pin, since one may turn out to be a fork."""
    if pins := list(turn_index.notes_of(db, conversation_key)["pin"]):
        pin = ranking.current_note(pins)
        query = "SELECT session_key FROM notes WHERE kind = 'pin' AND (session_key, at) = (?, ?)"
        for session in turn_index.sessions_of(db, conversation_key):
            if not sql.value(db, query, session, pin.at):
                fact_rows.add(db, "notes", session, "pin", pin.value, pin.at, 0, None, 0)
