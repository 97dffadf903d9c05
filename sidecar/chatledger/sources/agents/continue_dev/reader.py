"""Recognises Continue's session files, and gives their turns keys and times.

A file has no times, and its older messages have no ids. A turn's time is therefore that of the last
save, until capture knows better, and a turn with no id is known by its place and its prompt.
"""

import re
from pathlib import Path
from typing import Any

from chatledger.model.observation import Chat, Note, Observation, Session
from chatledger.rules.identity import identity, ranking
from chatledger.rules.replay import forks as ledger_forks
from chatledger.sources.agents.continue_dev import forks, turns
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import as_workspace, at, items, number, objects, path_of, text
from chatledger.sources.logs.log import Log
from chatledger.sources.logs.turn_builder import TurnBuilder
from chatledger.sources.result import Reading
from chatledger.sources.source import MEMBERS, Home, OpenFile, Source, json_key

_INDEX = "sessions.json"
_HISTORY = re.compile(rb'\s*\{(?:%s"session"\s*:\s*\{)?%s"history"\s*:' % (MEMBERS, MEMBERS))
_OWN_KEY = re.compile(
    rb'"(?:workspaceDirectory|contextItems|editorState)"\s*:|"history"\s*:\s*\[\s*\{\s*"message"\s*:\s*\{'
)
_UNTITLED = ("New Session", "Untitled Session", "New Chat")


def _signature(head: bytes, path: Path) -> bool:
    is_in_place = path.parts[-3:-1] == (".continue", "sessions") and path.suffix == ".json"
    return is_in_place or bool(_HISTORY.match(head) and _OWN_KEY.search(head))


def _read(file: OpenFile, reading: Reading) -> None:
    saved_at = number(file.path.stat().st_mtime_ns // 10**6) or 1
    saved = decoding.whole(file.stream)
    is_export = isinstance(at(saved, "session"), dict)
    if is_export and saved.get("version") == 1:
        saved = saved["session"]
    if not isinstance(at(saved, "history"), list):
        return reading.report("it is in a format of Continue that chatledger does not know")
    log = Log(file.source, file.path, session_id=text(saved, "sessionId"))
    owners = forks.owners(file.path, saved)
    for index, item in enumerate(saved["history"]):
        reading.unknown["message"] += not (isinstance(item, dict) and turns.feed(log, item))
        log.turn.copied_from = owners[index] if index < len(owners) else log.turn.copied_from
    if not log.turns:
        if reading.unknown.total():
            reading.report("it yields no turn, and has messages that chatledger does not know")
        return None
    _add_total_usage(log, saved)
    created_at = min(_created_at(file.path, log.session_id), saved_at)
    reading.chats.append(_chat(log, saved, created_at, saved_at))
    return None


def _created_at(path: Path, session_id: str | None) -> int:
    """Without an entry in the index, the chat may be of any age, and so has no consent."""
    entries = objects(decoding.file_beside(path, _INDEX))
    entry = next((each for each in entries if each.get("sessionId") == session_id), None)
    stated = text(entry, "dateCreated") or ""
    return (number(int(stated)) if re.fullmatch(r"[0-9]{1,15}", stated) else None) or 1


def _add_total_usage(log: Log, saved: Any) -> None:
    """Older versions of the CLI kept only the session's total, which goes to the first turn."""
    used, first = at(saved, "usage"), log.turns[0]
    is_whole = "starts after" not in log.notes and not any(turn.usage() for turn in log.turns)
    if is_whole and (number(used, "promptTokens") or number(used, "completionTokens")):
        first.use("total", turns.usage(used, first.options.get("model")))
        first.events += len(items(saved, "history"))


def _chat(log: Log, saved: Any, created_at: int, saved_at: int) -> Chat:
    source, first = log.source.id, log.turns[0]
    session = (
        identity.session(source, log.session_id)
        if log.session_id
        else identity.unnamed_session(source, first.id, first.prompt, None)
    )
    observations = []
    for turn in log.turns:
        turn.key = _key(log, session, turn)
        turn.asked_at = saved_at
        parent_key = turn.parent.key if turn.parent else None
        if not turn.parent and "starts after" in log.notes:
            parent_key = identity.UNKNOWN_PARENT
        found = Observation(
            session=session,
            turn_key=turn.key,
            turn_id=turn.id,
            parent_key=parent_key,
            witness="agent-log",
            content=ledger_forks.linked(turn.content()),
            asked_after=created_at,
            revision=ranking.log_revision(log.source.version, turn.events),
        )
        original = turn.copied_from
        observations.append(ledger_forks.as_copy(found, original) if original else found)
    title, folder = _title(log, saved), _folder(text(saved, "workspaceDirectory"))
    originals = sorted({turn.copied_from for turn in log.turns if turn.copied_from})
    return Chat(
        session=session,
        observations=observations,
        first_turn_key=first.key,
        original_keys=tuple(identity.session(source, each).key for each in originals),
        title=Note(kind="title", value=title, at=saved_at) if title else None,
        workspace=Note(kind="workspace", value=folder, at=saved_at) if folder else None,
    )


def _key(log: Log, session: Session, turn: TurnBuilder) -> str:
    if turn.copied_from:
        session = identity.session(log.source.id, turn.copied_from)
    if turn.id:
        return identity.turn_key(session.key, turn.id)
    summary = log.notes.get("starts after")
    place = turn.parent.key if turn.parent else summary and identity.key("summary", summary)
    return identity.unnamed_turn_key(session.key, place, turn.prompt)


def _title(log: Log, saved: Any) -> str | None:
    """Continue may take a line of the first message as the title, and that can be a file's line."""
    title, first = (text(saved, "title") or "").strip(), log.turns[0]
    line = title.removesuffix("...").strip()
    added = [each.content for each in first.attachments]
    added += (each.original_text for each in first.sections)
    is_from_a_file = line not in first.prompt and any(line in each for each in added if each)
    return None if title in _UNTITLED or is_from_a_file else title


def _folder(named: str | None) -> str | None:
    """The extensions save a URI, and the CLI a path."""
    path = path_of(named) if named else None
    return as_workspace(path.rstrip("/") or path) if path else None


SOURCE = Source(
    id="continue",
    name="Continue",
    signature=_signature,
    read=_read,
    homes=(Home("~/.continue/sessions", ("*.json",), ("$CONTINUE_GLOBAL_DIR/sessions",)),),
    folder_of=lambda path: _folder(json_key("workspaceDirectory")(path)),
    is_undated=True,
    ignores=lambda path: path.parts[-2:] == ("sessions", _INDEX),
)
