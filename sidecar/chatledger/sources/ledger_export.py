"""Reads chatledger's own JSON export back."""

import re
from typing import Any

from chatledger.model.content import Content, fields_of
from chatledger.model.document import FORMAT_VERSION, ExportedConversation
from chatledger.model.errors import InvalidInputError
from chatledger.model.observation import Chat, LoggedPayload, Note, Observation, Session
from chatledger.model.record import parse
from chatledger.rules import identity
from chatledger.sources import decoding
from chatledger.sources.fields import at, items
from chatledger.sources.reading import Reading

_CONVERSATION_START = re.compile(r'(?=\{\s*"summary"\s*:\s*\{)')
_TURN_START = re.compile(r'\{\s*"prompt"\s*:')


def read_document(document: Any, reading: Reading) -> None:
    if at(document, "version") != FORMAT_VERSION:
        reading.report(
            f'"version" is not {FORMAT_VERSION}. If the export is newer, update chatledger'
        )
        return
    if not isinstance(at(document, "conversations"), list):
        reading.report("the export has no list of conversations")
    for number, value in enumerate(items(document, "conversations"), 1):
        try:
            reading.chats.append(_chat(parse(value, ExportedConversation)))
        except InvalidInputError as error:
            reading.report(f"conversation {number}: {error}")


def salvage(damaged: str) -> dict[str, Any] | None:
    """The whole turns of an export that does not parse, or None if it is no export of ours."""
    head, *pieces = _CONVERSATION_START.split(damaged)
    if not re.search(rf'"format"\s*:\s*"chatledger",\s*"version"\s*:\s*{FORMAT_VERSION}\b', head):
        return None
    conversations = []
    for piece in pieces:
        turns, around = decoding.elements(piece, "turns", _TURN_START)
        opening: dict[str, Any] = next(
            decoding.embedded(
                around[: around.rfind('"turns"')] + '"turns": []}', _CONVERSATION_START
            ),
            {},
        )
        conversations.append(opening | {"turns": list(filter(None, turns))})
    return {"format": "chatledger", "version": FORMAT_VERSION, "conversations": conversations}


def _chat(conversation: ExportedConversation) -> Chat:
    summary = conversation.summary
    session = Session(key=summary.id, source=summary.source, session_id=summary.session_id)
    observations, logged = [], []
    gaps = {gap.id for gap in conversation.gaps}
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
                parent_key=identity.UNKNOWN_PARENT
                if turn.follows_gap and turn.parent_id not in gaps
                else turn.parent_id,
                witness=turn.witnesses[0] if turn.witnesses else "extension",
                content=Content(**fields),
                cut=turn.cut,
                revision=turn.revision,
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
        gaps=conversation.gaps,
        stored_at=None if asked else summary.updated_at,
    )
