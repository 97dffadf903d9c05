"""Reads chatledger's own JSON export back."""

import re
from typing import Any

from msgspec.structs import replace

from chatledger.model.content import Content, fields_of
from chatledger.model.document import FORMAT_VERSION, ExportedConversation
from chatledger.model.errors import InvalidInputError
from chatledger.model.observation import SAW_THE_CALL, Chat, LoggedPayload, Observation, Session
from chatledger.model.record import parse
from chatledger.rules.identity import identity, matching
from chatledger.rules.replay import forks, payload
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import at, items
from chatledger.sources.result import Reading
from chatledger.sources.vscode.session import note_if

_CONVERSATION_START = re.compile(r'(?=\{\s*"summary"\s*:\s*\{)')
_TURN_START = re.compile(r'\{\s*"prompt"\s*:')


def read_document(document: Any, reading: Reading) -> None:
    reading.is_export = True
    if at(document, "version") != FORMAT_VERSION:
        advice = "If the export is newer, update chatledger"
        reading.report(f'"version" is not {FORMAT_VERSION}. {advice}')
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
        without_turns = around[: around.rfind('"turns"')] + '"turns": []}'
        opening: dict[str, Any] = next(decoding.embedded(without_turns, _CONVERSATION_START), {})
        conversations.append(opening | {"turns": list(filter(None, turns))})
    return {"format": "chatledger", "version": FORMAT_VERSION, "conversations": conversations}


def _without_logged_hash(content: Content) -> Content:
    return replace(content, last_logged_hash=None, last_logged_at=None)


def _split(whole: Content) -> tuple[Content, Content]:
    """Separates a turn's own content from what a witness of its model call added to it.

    Otherwise importing that witness's file again would add its part a second time.
    """
    from_call = tuple(each for each in whole.sections if each.kind in payload.FROM_THE_CALL)
    rest = tuple(each for each in whole.sections if each.kind not in payload.FROM_THE_CALL)
    return _without_logged_hash(replace(whole, sections=rest)), Content(
        prompt=whole.prompt,
        state="running",
        asked_at=whole.asked_at,
        request_options=whole.request_options,
        sections=from_call,
        last_logged_hash=whole.last_logged_hash,
        last_logged_at=whole.last_logged_at,
    )


def _chat(conversation: ExportedConversation) -> Chat:
    summary = conversation.summary
    session = Session(key=summary.id, source=summary.source, session_id=summary.session_id)
    observations, logged = [], []
    gaps = {gap.id for gap in conversation.gaps}
    for turn in conversation.turns:
        follows_unknown = turn.follows_gap and turn.parent_id not in gaps
        seen = Observation(
            session=session,
            turn_key=turn.id,
            turn_id=turn.turn_id,
            parent_key=turn.parent_id,
            witness=turn.witnesses[0] if turn.witnesses else "extension",
            content=Content(**fields_of(turn)),
            cut=turn.cut,
            revision=turn.revision,
            origin_key=turn.origin_key,
            echoes=turn.echoes,
            trust=turn.trust,
        )
        # A fork's copy of a turn names itself as its replay parent.
        is_copy = seen.witness == "agent-log" and turn.replay_parent_turn_id == turn.turn_id
        if turn.replay_parent_session_id and (turn.shared or is_copy):
            seen = forks.as_copy(seen, turn.replay_parent_session_id)
        if follows_unknown or (matching.is_loose(seen) and not turn.turn_id):
            seen = replace(seen, parent_key=identity.UNKNOWN_PARENT)
        call_witness = next((w for w in turn.witnesses[1:] if w in SAW_THE_CALL), None)
        if call_witness and turn.turn_id and seen.witness not in SAW_THE_CALL:
            own, sent = _split(seen.content)
            observations.append(replace(seen, content=own))
            observations.append(replace(seen, witness=call_witness, content=sent, revision=0))
        elif turn.logged_by_second_witness and turn.last_logged_hash:
            at = turn.last_logged_at or 0
            logged.append(LoggedPayload(turn_key=turn.id, hash=turn.last_logged_hash, at=at))
            observations.append(replace(seen, content=_without_logged_hash(seen.content)))
        else:
            observations.append(seen)
    asked = max((turn.asked_at or 0 for turn in conversation.turns), default=0)
    return Chat(
        session=session,
        observations=observations,
        title_from_first_turn=False,
        title=note_if("title", summary.title if conversation.named else None, asked),
        workspace=note_if("workspace", summary.workspace, asked),
        pin=note_if("pin", "pinned" if summary.pinned else None, asked),
        logged=logged,
        gaps=conversation.gaps,
        stored_at=None if asked else summary.updated_at,
    )
