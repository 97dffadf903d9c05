"""What the event logs share: collecting events into turns, and reading on where the log has grown."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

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
from chatledger.rules.identity import identity, matching, ranking
from chatledger.rules.replay import forks
from chatledger.sources.copilot_chat import without_id
from chatledger.sources.json import jsonlines
from chatledger.sources.json.fields import Object, as_workspace, iso_time
from chatledger.sources.result import Reading
from chatledger.sources.source import OpenFile, Source

_OPEN_TURNS = 4
"""How many turns keep their content between two readings. A late result may belong to one."""
_CLOCK_SLACK_MS = 100


class RereadError(Exception):
    """An event changes a turn whose content is no longer in memory."""


@dataclass(eq=False)
class TurnBuilder:
    """A turn that its events are still adding to."""

    id: str | None
    prompt: str
    asked_at: int | None
    parent: "TurnBuilder | None"
    options: dict[str, Any]
    state: TurnState = "running"
    error: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    """Any other field of `Content`, by its name."""
    steps: list[Response | ToolCall] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    attachments: list[Attachment] = field(default_factory=list)
    sent: list[Message] = field(default_factory=list)
    copied_from: str | None = None
    """In a fork, the id of the session that this turn was copied from."""
    former_ids: list[str] = field(default_factory=list)
    """Ids under which an older reader stored this turn, or stored a part of it as a turn."""
    former_session: str | None = None
    """The id of the session under which it stored them, if that is not this one."""
    dropped: bool = False
    key: str | None = None
    events: int = 0
    """How many events have changed it. A later reading of a turn has seen more of them."""
    reported: int = -1
    """The value of `events` when it was last given out as an observation."""
    closed: bool = False
    _calls: dict[str, int] = field(default_factory=dict)

    def change(self) -> "TurnBuilder":
        """Must be called to change any turn but the latest, so that it is given out again."""
        if self.closed:
            raise RereadError
        self.events += 1
        return self

    def close(self) -> None:
        """Frees its content. Only its key is still needed, for the turns that follow it."""
        self.closed, self.prompt, self._calls = True, "", {}
        self.steps, self.sections, self.attachments, self.sent = [], [], [], []

    def say(self, text: str | None, thinking: bool = False, **more: Any) -> None:
        if text and text.strip():
            kind: Any = "thinking" if thinking else "text"
            self.steps.append(Response(kind=kind, text=text, position=len(self.steps), **more))

    def call(self, call_id: str | None, name: str | None, arguments: Any, **more: Any) -> None:
        if call_id in self._calls:
            return
        if call_id:
            self._calls[call_id] = len(self.steps)
        if not isinstance(arguments, str | None):
            arguments = json.dumps(arguments, ensure_ascii=False)
        call = ToolCall(
            id=call_id,
            name=name or "unknown",
            arguments=arguments,
            position=len(self.steps),
            **more,
        )
        self.steps.append(call)
        if call.parent_call_id is None:
            self.state = "running"

    def result(self, call_id: str | None, text: str | None, is_error: bool = False) -> None:
        if call_id in self._calls:
            place = self._calls[call_id]
            self.steps[place] = replace(
                self.steps[place], result=ToolResult(text=text, is_error=is_error)
            )


@dataclass
class Log:
    """What a format's `feed` fills in. Capture keeps it in memory, to read only what is added."""

    source: Source
    path: Path
    session_id: str | None = None
    folder: str | None = None
    title: str | None = None
    began_at: int | None = None
    """The time of its first event. A turn that is older was copied from another session."""
    options: dict[str, Any] = field(default_factory=dict)
    """Those that the next turn starts with."""
    turns: list[TurnBuilder] = field(default_factory=list)
    notes: dict[str, Any] = field(default_factory=dict)
    """For the format's own use."""
    offset: int = 0
    line: int = 1
    fingerprint: str = ""

    @property
    def turn(self) -> TurnBuilder:
        """The latest. Events before the first prompt go to one that is thrown away."""
        return self.turns[-1] if self.turns else TurnBuilder(None, "", None, None, {})

    def begin(self, turn_id: str | None, prompt: str, asked_at: int | None) -> TurnBuilder:
        parent = self.turns[-1] if self.turns else None
        self.turns.append(TurnBuilder(turn_id, prompt, asked_at, parent, dict(self.options)))
        return self.turn


@dataclass(frozen=True)
class Reader:
    """A source's `read`, for a log with one event on each line."""

    feed: Callable[[Log, Object], bool]
    """Takes one event. False if its kind is unknown."""
    witness: Witness = "agent-log"
    title: Callable[[Log], Note | None] | None = None
    """For a format that keeps the title in another file."""

    def __call__(self, file: OpenFile, reading: Reading) -> None:
        _resume(self, file, reading)


def _resume(form: Reader, file: OpenFile, reading: Reading) -> None:
    """Where the last reading can be carried on, only the turns that have changed are given."""
    earlier, stream = file.resume, file.stream
    if (
        isinstance(earlier, Log)
        and earlier.session_id
        and earlier.fingerprint == jsonlines.fingerprint(stream, earlier.offset)
    ):
        try:
            _read(form, stream, reading, earlier)
            reading.resumed = True
            return
        except RereadError:
            reading.problems.clear()
            reading.unknown.clear()
    _read(form, stream, reading, Log(file.source, file.path))


def _read(form: Reader, stream: BinaryIO, reading: Reading, log: Log) -> None:
    stream.seek(log.offset)
    for line in jsonlines.read(stream, log.line):
        if line.torn and reading.growing:
            break
        if line.damage:
            reading.report("the last line is cut off" if line.torn else line.damage, line.number)
        for event in jsonlines.glued(line) if line.damage else [line.value]:
            if log.began_at is None and isinstance(event, dict):
                log.began_at = iso_time(event.get("timestamp"))
            reading.unknown["line"] += not (isinstance(event, dict) and form.feed(log, event))
            log.turn.events += 1
        log.offset, log.line = line.end, line.next_number
    if log.turns:
        reading.chats.append(_chat(form, log))
    elif reading.unknown.total() and not reading.problems:
        reading.report("it yields no turn, and has events of a kind that chatledger does not know")
    if reading.growing:
        for turn in log.turns[:-_OPEN_TURNS]:
            if not turn.closed:
                turn.close()
        log.fingerprint = jsonlines.fingerprint(stream, log.offset)
        reading.resume = log


def _chat(form: Reader, log: Log) -> Chat:
    first = log.turns[0]
    session = (
        identity.session(log.source.id, log.session_id)
        if log.session_id
        else identity.unnamed_session(log.source.id, first.id, first.prompt, first.asked_at)
    )
    observations = []
    for turn in log.turns:
        if turn.reported != turn.events and not turn.dropped:
            turn.reported = turn.events
            observations.append(_observe(form, session, log, turn))
    originals = {
        name for turn in log.turns for name in (turn.copied_from, turn.former_session) if name
    }
    asked = max(turn.asked_at or 0 for turn in log.turns)
    title = Note(kind="title", value=log.title, at=asked) if log.title else None
    folder = as_workspace(log.folder) if log.folder else None
    return Chat(
        session=session,
        observations=observations,
        first_turn_key=first.key,
        original_keys=tuple(identity.session(log.source.id, each).key for each in originals),
        title=form.title(log) if form.title else title,
        workspace=Note(kind="workspace", value=folder, at=asked) if folder else None,
    )


def _observe(form: Reader, session: Session, log: Log, turn: TurnBuilder) -> Observation:
    fields: dict[str, Any] = {"model": turn.options.get("model")} | turn.fields
    content = Content(
        prompt=turn.prompt,
        state=turn.state,
        error=turn.error,
        asked_at=turn.asked_at,
        request_options={name: value for name, value in turn.options.items() if value is not None},
        sections=tuple(turn.sections),
        attachments=tuple(turn.attachments),
        tool_calls=tuple([step for step in turn.steps if type(step) is ToolCall]),
        responses=tuple([step for step in turn.steps if type(step) is Response]),
        **fields,
    )
    if form.witness in matching.LONGEST_LAG:
        seen = without_id.observation(session, form.witness, content)
        return replace(seen, revision=turn.events, sent=tuple(turn.sent))
    parent_key = turn.parent.key if turn.parent else None
    key = turn.key = (
        identity.turn_key(session.key, turn.id)
        if turn.id
        else identity.unnamed_turn_key(session.key, parent_key, turn.prompt)
    )
    former_home = (
        identity.session(session.source, turn.former_session) if turn.former_session else session
    )
    former = {identity.turn_key(former_home.key, former_id) for former_id in turn.former_ids} - {
        key
    }
    seen = Observation(
        session=session,
        turn_key=key,
        turn_id=turn.id,
        parent_key=parent_key,
        witness=form.witness,
        content=forks.linked(content),
        revision=ranking.log_revision(log.source.version, turn.events),
        echoes=tuple(sorted({identity.harness_echo(turn.prompt), *former})),
    )
    if turn.copied_from:
        return forks.as_copy(seen, turn.copied_from)
    if turn.asked_at and log.began_at and turn.asked_at < log.began_at - _CLOCK_SLACK_MS:
        return replace(seen, origin_key=identity.carried_over(key))
    return seen
