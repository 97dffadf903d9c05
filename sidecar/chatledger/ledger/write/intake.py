"""The one way in: privacy rules, then the one connection that writes."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence

from msgspec import UNSET
from msgspec.structs import replace

from chatledger.ledger.write.growing_turn import GrowingTurn
from chatledger.model.consent import Origin, Privacy
from chatledger.model.content import Content, Message, Response, ToolCall, fields_of, steps
from chatledger.model.errors import InvalidInputError
from chatledger.model.observation import Chat, LoggedPayload, NewTurn, Observation
from chatledger.model.record import LAST_TIME, now
from chatledger.model.reports import Appended, Outcome
from chatledger.rules.identity import identity
from chatledger.rules.privacy import policy as privacy_rules
from chatledger.rules.privacy import request_options
from chatledger.rules.programs import verbatim
from chatledger.rules.replay import messages, payload
from chatledger.rules.search import terms
from chatledger.store.db.database import Connection, Database
from chatledger.store.read import queries, turns
from chatledger.store.removal import tombstones
from chatledger.store.write import append, notes, parts, turn_index, turn_keys
from chatledger.store.write.parts import PackedChat

_BATCH = 100
"""Turns per transaction, so that other writers get their turn during a long import."""


def pack(
    chat: Chat,
    privacy: Privacy,
    growing: GrowingTurn | None = None,
    terms_by_digest: dict[bytes, terms.Terms] | None = None,
) -> PackedChat:
    """Applies the privacy rules, and does all else that needs no lock. It fills in `terms_by_digest`."""
    privacy = verbatim.privacy_for(chat.session.source, privacy)
    turns = []
    for seen in chat.observations:
        if growing and seen.witness == "agent-log":
            turns.append(growing.pack(seen, privacy))
            continue
        packed = parts.pack(content := _private(seen, privacy))
        turns.append(parts.pack_turn(seen, packed))
        if terms_by_digest is not None:
            terms_by_digest[packed.digest] = terms.of(content)
    title = privacy_rules.masked(chat.title, privacy)
    return PackedChat(replace(chat, title=title, observations=[]), turns)


def _private(seen: Observation, privacy: Privacy) -> Content:
    content = privacy_rules.apply(seen.content, privacy)
    if not seen.sent:
        return content
    sent = list(map(payload.as_copilot_sends, seen.sent))
    return replace(content, last_logged_hash=payload.sent_digest(sent, content, privacy))


def chat(
    database: Database, found: Chat, privacy: Privacy, growing: GrowingTurn | None = None
) -> list[Outcome]:
    return list(store(database, [pack(found, privacy, growing)])[0].values())


def store(
    database: Database, chats: Sequence[PackedChat], restore_deleted: bool = False
) -> list[dict[str, Outcome]]:
    """Short chats share a transaction, and a long one takes several. Returns each one's outcomes."""
    outcomes: list[dict[str, Outcome]] = [{} for _ in chats]
    waiting = deque((n, piece) for n, each in enumerate(chats) for piece in _pieces(each))

    def screen(
        db: Connection, pieces: list[tuple[int, PackedChat]]
    ) -> list[tuple[int, PackedChat]]:
        return [(n, tombstones.screened(db, piece)) for n, piece in pieces]

    def work(db: Connection, pieces: list[tuple[int, PackedChat]]) -> list[dict[str, Outcome]]:
        return [append.chat(db, p, p.about.stored_at or now(), restore_deleted) for _, p in pieces]

    while waiting:
        pieces, turns = [], 0
        while waiting and turns < _BATCH:
            pieces.append(waiting.popleft())
            turns += len(pieces[-1][1].turns) or 1
        if not restore_deleted:
            pieces = database.read(screen, pieces)
        for (n, _), stored in zip(pieces, database.write(work, pieces), strict=True):
            outcomes[n] = stored | outcomes[n]
    return outcomes


def _pieces(chat: PackedChat) -> Iterator[PackedChat]:
    for start in range(0, len(chat.turns) or 1, _BATCH):
        turns, about = chat.turns[start : start + _BATCH], chat.about
        keys = {turn.turn_key for turn in turns}
        logged = [payload for payload in about.logged if payload.turn_key in keys]
        yield PackedChat(replace(about, gaps=() if start else about.gaps, logged=logged), turns)


def prepare_append(new: NewTurn, origin: Origin) -> Callable[[Connection], Appended]:
    """Validates and masks the turn now. Returns a function to run inside the write transaction."""
    new, workspace = messages.spelt_out(new), new.workspace or origin.workspace
    privacy = verbatim.privacy_for(origin.source, origin.privacy)
    if new.replaces_turn_id and new.parent_turn_id is not UNSET:
        raise InvalidInputError("Give `parentTurnId` or `replacesTurnId`, not both")
    if new.turn_id in (new.parent_turn_id, new.replaces_turn_id):
        raise InvalidInputError("A turn cannot follow or replace itself")
    content = _with_hash(privacy_rules.apply(_content(new), privacy))
    title = privacy_rules.masked(new.title, privacy)
    session = identity.session(origin.source, new.session_id)

    def work(db: Connection) -> Appended:
        key = turn_keys.for_prompt(db, session, new.turn_id, content.prompt)
        moment, known = now(), turn_index.headers(db, key)
        best = known[0] if known else None
        parent, asked_at = _place(db, session.key, new, best, moment)
        seen = Observation(
            session=session,
            turn_key=key,
            turn_id=new.turn_id,
            parent_key=parent,
            witness="extension",
            content=replace(content, asked_at=asked_at),
            revision=max(moment, best.revision + 1) if best else moment,
            trust=origin.trust,
            # An edit is dated after the turn that it replaces, which can be ahead of the clock.
            asked_after=moment if new.asked_at is None and not known else None,
        )
        found = Chat(
            session=session,
            observations=[],
            title=notes.changed(db, session.key, "title", title, seen.revision),
            title_from_first_turn=False,
            workspace=notes.changed(db, session.key, "workspace", workspace, moment),
        )
        packed = PackedChat(found, [parts.pack_turn(seen, parts.pack(seen.content))])
        return Appended(
            outcome=append.chat(db, packed, moment)[key],
            turns=queries.current_turns(db, session.key),
            dropped_options=request_options.allowed(new.request_options)[1],
        )

    return work


def raise_if_deleted(appended: Appended) -> None:
    """For a caller that has no other way to hear that its turn was kept out."""
    if appended.outcome == "deleted":
        raise InvalidInputError("It holds what has been deleted or purged, and was not stored")


def _content(new: NewTurn) -> Content:
    fields = fields_of(new)
    if new.response is not None:
        fields["responses"] += (Response(text=new.response),)
    content = Content(**fields)
    ordered = steps(content)
    return replace(
        content,
        tool_calls=tuple(step for step in ordered if isinstance(step, ToolCall)),
        responses=tuple(step for step in ordered if isinstance(step, Response)),
    )


def _with_hash(content: Content) -> Content:
    sent = None if content.replay_payload_hash else payload.rebuild(content.sections)
    if sent is None:
        return content
    version = content.replay_payload_version or 1
    return replace(
        content, replay_payload_hash=payload.digest(sent), replay_payload_version=version
    )


def _place(
    db: Connection, session_key: str, new: NewTurn, known: turn_index.Header | None, moment: int
) -> tuple[str | None, int | None]:
    """The turn's parent and time. One that is sent again keeps those that the caller left out."""
    tip = queries.tip(db, session_key)
    if isinstance(new.parent_turn_id, str):
        parent: str | None = turn_keys.of(db, session_key, new.parent_turn_id)
    elif new.parent_turn_id is None:
        parent = None
    elif known:
        parent = known.parent_key
    elif new.replaces_turn_id:
        parent = tombstones.parent_of(db, turn_keys.of(db, session_key, new.replaces_turn_id))
    else:
        parent = tip.key
    if new.asked_at is not None:
        replaced = new.replaces_turn_id
        return parent, _after(db, session_key, replaced, new.asked_at) if replaced else new.asked_at
    if known:
        return parent, known.asked_at
    # An edit must come after the turn that it replaces, even within one millisecond.
    return parent, moment if parent == tip.key else min(max(moment, tip.latest + 1), LAST_TIME)


def _after(db: Connection, session_key: str, replaced_id: str, asked_at: int) -> int:
    """Of two siblings the later is current, so a turn that replaces another must be later."""
    replaced = max(
        (
            h.asked_at or 0
            for h in turn_index.headers(db, turn_keys.of(db, session_key, replaced_id))
        ),
        default=-1,
    )
    if asked_at < replaced:
        raise InvalidInputError("`askedAt` is before that of the turn it replaces")
    return min(max(asked_at, replaced + 1), LAST_TIME)


def logged_payload(
    db: Connection,
    session_id: str,
    turn_id: str,
    sent: list[Message] | str,
    at: int,
    privacy: Privacy,
) -> Appended:
    conversation = queries.resolve(db, session_id, by_prefix=False)
    key = queries.resolve_turn(db, conversation, turn_id)
    stored = turns.content(db, turn_index.headers(db, key)[0].id)
    digest = sent if isinstance(sent, str) else payload.sent_digest(sent, stored, privacy)
    is_new = append.logged_payload(db, LoggedPayload(turn_key=key, hash=digest, at=at))
    return Appended(
        outcome="new" if is_new else "duplicate",
        turns=queries.turn_counts(db, conversation)[0],
    )
