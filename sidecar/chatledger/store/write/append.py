"""The core write: appends observations of turns. The same observation twice adds nothing."""

from apsw import Connection
from msgspec.structs import replace

from chatledger.model.observation import SAW_THE_CALL, LoggedPayload
from chatledger.model.reports import Outcome
from chatledger.rules.identity import ranking
from chatledger.store.db import sql
from chatledger.store.read import turns
from chatledger.store.removal import tombstones
from chatledger.store.write import aliases, fact_rows, notes, parts, turn_index
from chatledger.store.write.parts import PackedChat, PackedTurn
from chatledger.store.write.turn_index import Header

_STRENGTH: tuple[Outcome, ...] = ("duplicate", "deleted", "updated", "new")


def chat(
    db: Connection, packed: PackedChat, now: int, restore_deleted: bool = False
) -> dict[str, Outcome]:
    """Stores a chat to which the privacy rules have been applied. Returns each turn's outcome."""
    about = packed.about
    has_notes = bool(about.title or about.workspace or about.pin)
    if not (about.session.session_id or has_notes or about.logged) and all(
        _equal(turn, turn_index.headers(db, turn.turn_key)) for turn in packed.turns
    ):
        # An export that adds nothing is not even recorded as one more session of its chat.
        return {turn.turn_key: "duplicate" for turn in packed.turns}
    writer = _Writer(db, now, None if restore_deleted else tombstones.Cover(db, packed))
    outcomes: dict[str, Outcome] = {}
    for turn in packed.turns:
        outcomes[turn.turn_key] = stronger(writer.append(turn), outcomes.get(turn.turn_key))
    if about.gaps and "new" in outcomes.values() and tombstones.mark_gaps(db, about, now):
        writer.stale.update(gap.id for gap in about.gaps)
    if writer.stale:
        turn_index.derive_turns(db, writer.stale)
    for logged in about.logged:
        if turn_index.headers(db, logged.turn_key):
            logged_payload(db, logged)
    if has_notes or about.file:
        notes.add_from(db, about)
    return outcomes


def stronger(outcome: Outcome, earlier: Outcome | None) -> Outcome:
    """The outcome to report for a turn that one file gave twice."""
    return max(outcome, earlier, key=_STRENGTH.index) if earlier else outcome


class _Writer:
    def __init__(self, db: Connection, now: int, cover: tombstones.Cover | None) -> None:
        """With no `cover`, tombstones are ignored, so deleted turns are restored."""
        self._db, self._now, self._cover = db, now, cover
        self.stale: set[str] = set()
        """Turns whose conversations have to be derived again once all are written."""

    def append(self, turn: PackedTurn) -> Outcome:
        stored = self._stored(turn)
        if turn.redo_lead and any(h.cut and h.session_key == turn.session.key for h in stored):
            turn = replace(turn, revision=turn.revision + turn.redo_lead)
        if _adds_nothing(turn, stored):
            return "duplicate"
        if self._cover and self._cover.keeps_out(turn, stored):
            return "deleted"
        # Other witnesses, or an older reader, may know the turn under other keys.
        self.stale |= aliases.add(self._db, turn)
        keys = aliases.members(self._db, turn.turn_key) if turn.has_aliases else [turn.turn_key]
        earlier = turn_index.headers(self._db, keys[0]) if len(keys) > 1 else stored
        may_be_removed = not earlier and (self._cover is None or self._cover.has_turns)
        was_removed = may_be_removed and tombstones.has_any(self._db, keys)
        if self._cover and was_removed and tombstones.inherit(self._db, turn, keys, self._now):
            self.stale.update(keys)
            return "deleted"
        if self._cover and self._cover.took_part_of(turn):
            return "deleted"

        header = self._insert(turn, stored)
        is_plain = not (self.stale or turn.is_loose or was_removed or (earlier and not stored))
        if not (is_plain and turn_index.update(self._db, header, earlier)):
            self.stale.update(keys)
            if not (earlier or turn.is_loose or turn.cut):
                tombstones.cut_postdated_siblings(self._db, turn)
        if not earlier:
            return "new"
        return "updated" if _improves(turn, header, stored, earlier) else "duplicate"

    def _stored(self, turn: PackedTurn) -> list[Header]:
        """The observations under the turn's own key, best first.

        An agent's running turn has one observation per step. Only the last is returned then.
        """
        shown = turn.witness == "agent-log" and turn_index.shown_header(self._db, turn.turn_key)
        if (
            shown
            and (shown.turn_key, shown.session_key) == (turn.turn_key, turn.session.key)
            and (shown.witness, shown.parent_key) == (turn.witness, turn.parent_key)
            and shown.asked_at == turn.asked_at
            and shown.revision <= turn.revision
        ):
            return [shown]
        found = turn_index.headers(self._db, turn.turn_key)
        return [header for header in found if header.turn_key == turn.turn_key]

    def _insert(self, turn: PackedTurn, stored: list[Header]) -> Header:
        db, session, packed = self._db, turn.session, turn.packed
        is_streamed = stored and turn.witness != "agent-log"  # Agents log only whole answers.
        answers = turns.content(db, stored[0].id).responses if is_streamed else ()
        beginnings = [answer.text for answer in reversed(answers) if answer.text]
        prompt_id, last_part_id = parts.put(db, session.key, packed, beginnings)
        keys = (turn.turn_key, session.key, turn.parent_key, turn.origin_key)
        source = (session.source, session.session_id, turn.turn_id, turn.witness, turn.trust)
        rank = (packed.state, turn.revision, packed.size, packed.shown_calls, packed.digest)
        fields = (*keys, turn.asked_at, turn.cut, *source, self._now, *rank, prompt_id)
        row_id = fact_rows.add(db, "observations", *fields, last_part_id, packed.details)
        return Header(row_id, *fields)


def _reader_version(account: PackedTurn | Header) -> int:
    return ranking.reader_version(account.witness, account.revision)


def _equal(turn: PackedTurn, stored: list[Header]) -> list[Header]:
    """The stored observations, in any session, that already say everything that `turn` says."""
    digest = turn.packed.digest
    is_later = stored and turn.witness == stored[0].witness and turn.revision > stored[0].revision
    if is_later and stored[0].digest != digest:
        return []  # A program went back to earlier content, which must be stored as the latest.
    if turn.session.source in ranking.CAN_REDO:
        own = next((header for header in stored if header.session_key == turn.session.key), None)
        if own and own.cut != turn.cut and turn.revision > own.revision:
            return []
    return [
        header
        for header in stored
        if (header.digest, header.parent_key, header.witness)
        == (digest, turn.parent_key, turn.witness)
        and header.cut >= turn.cut
        and _reader_version(header) >= _reader_version(turn)
    ]


def _adds_nothing(turn: PackedTurn, stored: list[Header]) -> bool:
    is_logged = stored and turn.witness == "agent-log"
    if is_logged and _reader_version(stored[0]) > _reader_version(turn):
        return True  # It comes from an old export, which may file the turn under the wrong session.
    if is_logged and turn.earliest != turn.asked_at and _was_seen_earlier(turn, stored):
        return True
    equal = () if turn.is_merged else _equal(turn, stored)
    return any(header.session_key == turn.session.key for header in equal)


def _was_seen_earlier(turn: PackedTurn, stored: list[Header]) -> bool:
    """A turn with no time of its own has that of its file, which moves with each save."""
    packed = turn.packed
    same = (turn.session.key, turn.parent_key, turn.revision, turn.cut, packed.state, packed.size)
    return any(
        (h.session_key, h.parent_key, h.revision, h.cut, h.state, h.size) == same
        and (h.asked_at or 0) < (turn.asked_at or 0)
        for h in stored
    )


def _improves(turn: PackedTurn, new: Header, stored: list[Header], earlier: list[Header]) -> bool:
    """Whether the user will see a difference in a turn that was already stored."""
    if turn.cut and not any(header.cut for header in earlier):
        return True
    adds_the_call = turn.is_loose and turn.witness in SAW_THE_CALL
    return (new.merit() > earlier[0].merit() or adds_the_call) and not _equal(turn, stored)


def logged_payload(db: Connection, logged: LoggedPayload) -> bool:
    """Returns False if the same payload is already stored."""
    row = (logged.turn_key, logged.hash, logged.at)
    query = "SELECT 1 FROM logged_payloads WHERE (turn_key, hash, logged_at) = (?, ?, ?)"
    if is_new := not sql.value(db, query, *row):
        fact_rows.add(db, "logged_payloads", *row)
    return is_new
