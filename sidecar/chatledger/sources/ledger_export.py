"""Reads chatledger's own JSON export back."""

from typing import Any

from chatledger.model.content import Content, fields_of
from chatledger.model.document import FORMAT_VERSION, ExportedConversation, ExportedTurn
from chatledger.model.errors import InvalidInputError
from chatledger.model.observation import Chat, LoggedPayload, Note, Observation, Session
from chatledger.model.record import parse
from chatledger.rules import identity, tree
from chatledger.sources.fields import at, items
from chatledger.sources.reading import Reading


def read_document(document: Any, reading: Reading) -> None:
    if at(document, "version") != FORMAT_VERSION:
        reading.report(f"the export is not of format version {FORMAT_VERSION}: update chatledger")
        return
    if not isinstance(at(document, "conversations"), list):
        reading.report("the export has no list of conversations")
    for number, value in enumerate(items(document, "conversations"), 1):
        try:
            reading.chats.append(_chat(parse(value, ExportedConversation)))
        except InvalidInputError as error:
            reading.report(f"conversation {number}: {error}")


def _claims(turns: list[ExportedTurn]) -> dict[str, tree.Claim]:
    """Claims that give the exported tree again, though its deleted turns are not in the file."""
    claims = {
        turn.id: tree.Claim(
            turn.id,
            identity.UNKNOWN_PARENT if turn.follows_gap else turn.parent_id,
            turn.asked_at,
            turn.cut,
        )
        for turn in turns
    }
    superseded = {turn.id for turn in turns if turn.superseded}
    gaps = any(turn.follows_gap for turn in turns)
    for place in tree.derive(claims.values()):
        if place.turn in superseded and (gaps or not place.superseded):
            claims[place.turn] = claims[place.turn]._replace(cut=True)
    return claims


def _chat(conversation: ExportedConversation) -> Chat:
    summary = conversation.summary
    session = Session(key=summary.id, source=summary.source, session_id=summary.session_id)
    observations, logged = [], []
    claims = _claims(conversation.turns)
    for turn in conversation.turns:
        fields = fields_of(turn)
        if turn.logged_by_second_witness and turn.last_logged_hash:
            at = turn.last_logged_at or 0
            logged.append(LoggedPayload(turn_key=turn.id, hash=turn.last_logged_hash, at=at))
            fields |= {"last_logged_hash": None, "last_logged_at": None}
        observations.append(
            Observation(
                session=session,
                turn_key=turn.id,
                turn_id=turn.turn_id,
                parent_key=claims[turn.id].parent,
                witness=turn.witnesses[0] if turn.witnesses else "extension",
                content=Content(**fields),
                cut=claims[turn.id].cut,
                origin_key=turn.origin_key,
                trust=turn.trust,
            )
        )
    asked = max((turn.asked_at or 0 for turn in conversation.turns), default=0)
    title, workspace = summary.title if conversation.named else None, summary.workspace
    return Chat(
        session=session,
        observations=observations,
        title_from_first_turn=False,
        title=Note(kind="title", value=title, at=asked) if title else None,
        workspace=Note(kind="workspace", value=workspace, at=asked) if workspace else None,
        pin=Note(kind="pin", value="pinned", at=asked) if summary.pinned else None,
        logged=logged,
        exported=True,
        stored_at=None if asked else summary.updated_at,
    )
