"""Makes a chat, with its keys and observations, of a log that has a turn."""

from msgspec.structs import replace

from chatledger.model.observation import Chat, Note, Observation, Session, Witness
from chatledger.rules.identity import identity, matching, ranking
from chatledger.rules.replay import forks
from chatledger.sources.copilot_chat import without_id
from chatledger.sources.json.fields import as_workspace
from chatledger.sources.logs.log import Log
from chatledger.sources.logs.turn_builder import TurnBuilder


def session_of(log: Log) -> Session:
    if log.session_id:
        return identity.session(log.source.id, log.session_id)
    first = log.turns[0]
    return identity.unnamed_session(log.source.id, first.id, first.prompt, first.asked_at)


def of(log: Log, turns: list[TurnBuilder] | None = None, witness: Witness = "agent-log") -> Chat:
    """Gives those of the turns, by default of all, that have changed since they were last given."""
    session, observations = session_of(log), []
    for turn in log.turns if turns is None else turns:
        if turn.reported != turn.events and not turn.closed:
            turn.reported = turn.events
            observations += [] if turn.dropped else [_observe(session, log, turn, witness)]
    asked = max(turn.asked_at or 0 for turn in log.turns)
    originals = {turn.copied_from for turn in log.turns if turn.copied_from}
    title = Note(kind="title", value=log.title, at=asked) if log.title else None
    folder = as_workspace(log.folder) if log.folder else None
    return Chat(
        session=session,
        observations=observations,
        first_turn_key=log.turns[0].key,
        original_keys=tuple(
            identity.session(log.source.id, each).key
            for each in sorted(originals.union(log.notes.get("originals", ())))
        ),
        title=title,
        workspace=Note(kind="workspace", value=folder, at=asked) if folder else None,
    )


def give_key(session: Session, turn: TurnBuilder) -> str:
    parent_key = turn.parent.key if turn.parent else None
    scope = identity.session(session.source, turn.id_scope) if turn.id_scope else session
    turn.key = (
        identity.turn_key(scope.key, turn.id)
        if turn.id
        else identity.unnamed_turn_key(session.key, parent_key, turn.prompt)
    )
    return turn.key


def _observe(session: Session, log: Log, turn: TurnBuilder, witness: Witness) -> Observation:
    if witness in matching.LONGEST_LAG:
        seen = without_id.observation(session, witness, turn.content())
        return replace(seen, revision=turn.events, sent=tuple(turn.sent))
    parent_key = turn.parent.key if turn.parent else None
    key = give_key(session, turn)
    former = {
        identity.turn_key(identity.session(session.source, home).key if home else session.key, name)
        for home, name in turn.former_ids
    }
    seen = Observation(
        session=session,
        turn_key=key,
        turn_id=turn.id,
        parent_key=identity.UNKNOWN_PARENT if turn.follows_unknown else parent_key,
        witness=witness,
        content=forks.linked(turn.content()),
        cut=turn.cut,
        revision=ranking.log_revision(log.source.version, turn.events),
        redo_lead=turn.redo_lead,
        echoes=tuple(sorted({identity.harness_echo(turn.prompt), *former} - {key})),
    )
    if turn.copied_from:
        return forks.as_copy(seen, turn.copied_from)
    if log.is_older(turn):
        return replace(seen, origin_key=identity.carried_over(key))
    return seen
