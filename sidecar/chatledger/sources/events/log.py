"""What the event logs share: collecting events into turns, and resuming at the last turn."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple

import msgspec
from msgspec.structs import replace

from chatledger.model.content import (
    Attachment,
    Content,
    Message,
    Response,
    Section,
    ToolCall,
    ToolResult,
    TurnState,
)
from chatledger.model.observation import Chat, Note, Observation, Session, Witness
from chatledger.rules import identity, matching
from chatledger.sources import jsonlines, loose
from chatledger.sources.fields import Object, as_workspace
from chatledger.sources.reading import Reading


class RereadError(Exception):
    """A line refers to something before the bookmark."""


class _Bookmark(msgspec.Struct, frozen=True):
    offset: int = 0
    line: int = 1
    fingerprint: str = ""
    session_id: str | None = None
    folder: str | None = None
    options: dict[str, Any] = {}
    parent_key: str | None = None
    first_key: str | None = None


@dataclass(eq=False)
class Draft:
    """A turn that its events are still adding to."""

    id: str | None
    prompt: str
    asked_at: int | None
    parent: "Draft | None"
    start: _Bookmark
    options: dict[str, Any]
    state: TurnState = "running"
    error: str | None = None
    steps: list[Response | ToolCall] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    attachments: list[Attachment] = field(default_factory=list)
    sent: list[Message] = field(default_factory=list)
    sent_at: int | None = None
    events: int = 0
    """A later reading of a turn has seen more of them."""
    dropped: bool = False
    key: str | None = None
    _calls: dict[str, int] = field(default_factory=dict)

    def say(self, text: str | None, thinking: bool = False) -> None:
        if text and text.strip():
            self.steps.append(
                Response(
                    kind="thinking" if thinking else "text", text=text, position=len(self.steps)
                )
            )

    def call(self, call_id: str | None, name: str | None, arguments: Any) -> None:
        if call_id in self._calls:
            return
        if call_id:
            self._calls[call_id] = len(self.steps)
        text = (
            arguments
            if isinstance(arguments, str | None)
            else json.dumps(arguments, ensure_ascii=False)
        )
        self.steps.append(
            ToolCall(id=call_id, name=name or "unknown", arguments=text, position=len(self.steps))
        )
        self.state = "running"

    def result(self, call_id: str | None, text: str | None, is_error: bool = False) -> None:
        if call_id in self._calls:
            place = self._calls[call_id]
            self.steps[place] = replace(
                self.steps[place], result=ToolResult(text=text, is_error=is_error)
            )


@dataclass
class Log:
    """What a format's `feed` fills in."""

    start: _Bookmark
    sibling: Callable[[str], Any]
    """Reads a JSON file beside the log."""
    session_id: str | None = None
    folder: str | None = None
    title: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    """Those that the next turn starts with."""
    turns: list[Draft] = field(default_factory=list)
    notes: dict[str, Any] = field(default_factory=dict)
    """For the format's own use, within one reading."""
    line: jsonlines.Line = field(default_factory=lambda: jsonlines.Line(1, 0))

    @property
    def turn(self) -> Draft:
        """The latest. Events before the first prompt go to one that is thrown away."""
        return self.turns[-1] if self.turns else Draft(None, "", None, None, self.start, {})

    def begin(self, turn_id: str | None, prompt: str, asked_at: int | None) -> Draft:
        here = _Bookmark(
            self.line.start, self.line.number, "", self.session_id, self.folder, dict(self.options)
        )
        parent = self.turns[-1] if self.turns else None
        self.turns.append(Draft(turn_id, prompt, asked_at, parent, here, dict(self.options)))
        return self.turn


class Format(NamedTuple):
    source: str
    witness: Witness
    feed: Callable[[Log, Object], bool]
    """Takes one event. False if its kind is unknown."""


def read(
    form: Format,
    stream: BinaryIO,
    file: str,
    sibling: Callable[[str], Any],
    resume: str | None,
    growing: bool,
) -> Reading:
    if resume:
        try:
            mark = msgspec.json.decode(resume, type=_Bookmark)
            if mark.fingerprint == jsonlines.fingerprint(stream, mark.offset):
                return _read(form, stream, Reading(file, resumed=True), Log(mark, sibling), growing)
        except (RereadError, msgspec.DecodeError):
            pass
    return _read(form, stream, Reading(file), Log(_Bookmark(), sibling), growing)


def _read(form: Format, stream: BinaryIO, reading: Reading, log: Log, growing: bool) -> Reading:
    start = log.start
    log.session_id, log.folder, log.options = start.session_id, start.folder, dict(start.options)
    stream.seek(start.offset)
    for log.line in jsonlines.read(stream, start.line):
        if log.line.torn and growing:
            break
        if log.line.damage:
            reading.report(
                "the last line is cut off" if log.line.torn else log.line.damage, log.line.number
            )
        for event in jsonlines.glued(log.line) if log.line.damage else [log.line.value]:
            reading.unknown["line"] += not (isinstance(event, dict) and form.feed(log, event))
            log.turn.events += 1
    if not log.turns:
        if reading.unknown.total() and not reading.problems:
            reading.report(
                "it yields no turn, and has events of a kind that chatledger does not know"
            )
        return reading

    first = log.turns[0]
    session = (
        identity.session(form.source, log.session_id)
        if log.session_id
        else identity.unnamed_session(form.source, first.id, first.prompt, first.asked_at)
    )
    observations = [_observe(form, session, log, draft) for draft in log.turns if not draft.dropped]
    asked = max((draft.asked_at or 0 for draft in log.turns), default=0)
    first_key = start.first_key or first.key
    reading.chats.append(
        Chat(
            session=session,
            observations=observations,
            first_turn_key=first_key,
            title=Note(kind="title", value=log.title, at=asked) if log.title else None,
            workspace=Note(kind="workspace", value=as_workspace(log.folder), at=asked)
            if log.folder
            else None,
        )
    )
    last = log.turns[-1]
    if last.start.offset and log.session_id:
        fingerprint = jsonlines.fingerprint(stream, last.start.offset)
        mark = replace(
            last.start,
            fingerprint=fingerprint,
            parent_key=_parent_key(log, last),
            first_key=first_key,
        )
        reading.resume = msgspec.json.encode(mark).decode()
    return reading


def _parent_key(log: Log, draft: Draft) -> str | None:
    return (
        draft.parent.key
        if draft.parent
        else log.start.parent_key
        if draft is log.turns[0]
        else None
    )


def _observe(form: Format, session: Session, log: Log, draft: Draft) -> Observation:
    content = Content(
        prompt=draft.prompt,
        state=draft.state,
        error=draft.error,
        asked_at=draft.asked_at,
        model=draft.options.get("model"),
        request_options={name: value for name, value in draft.options.items() if value is not None},
        sections=tuple(draft.sections),
        attachments=tuple(draft.attachments),
        tool_calls=tuple(step for step in draft.steps if isinstance(step, ToolCall)),
        responses=tuple(step for step in draft.steps if isinstance(step, Response)),
        last_logged_at=draft.sent_at,
    )
    if form.witness in matching.LONGEST_LAG:
        seen = loose.observation(session, form.witness, content)
        return replace(seen, revision=draft.events, sent=tuple(draft.sent))
    parent_key = _parent_key(log, draft)
    draft.key = (
        identity.turn_key(session.key, draft.id)
        if draft.id
        else identity.unnamed_turn_key(session.key, parent_key, draft.prompt)
    )
    return Observation(
        session=session,
        turn_key=draft.key,
        turn_id=draft.id,
        parent_key=parent_key,
        witness=form.witness,
        content=content,
        revision=draft.events,
    )
