"""What the event logs share: collecting events into turns, and reading on where the log has grown."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from chatledger.model.content import Git
from chatledger.model.errors import InvalidInputError
from chatledger.model.observation import Chat, Note, Observation, Session, Witness
from chatledger.rules.identity import identity, matching, ranking
from chatledger.rules.replay import forks
from chatledger.sources import result, streams
from chatledger.sources.copilot_chat import without_id
from chatledger.sources.json import jsonlines
from chatledger.sources.json.fields import Object, as_workspace, iso_time
from chatledger.sources.result import Reading
from chatledger.sources.source import OpenFile, Source
from chatledger.sources.turn_builder import RereadError, TurnBuilder

_OPEN_TURNS = 4
"""How many turns keep their content between two readings. A late result may belong to one."""
_MOST_HELD_CHARACTERS, _STEP_CHARACTERS = 12_000_000, 500
"""How much content one further reading of a long log keeps, and what a step counts beside its text."""
_CLOCK_SLACK_MS = 100


@dataclass
class Log:
    """What a reader's `feed` fills in. Capture keeps it in memory, to read only what is added."""

    source: Source
    path: Path
    session_id: str | None = None
    folder: str | None = None
    title: str | None = None
    began_at: int | None = None
    """The time of its first event. A turn that is older was copied from another session."""
    options: dict[str, Any] = field(default_factory=dict)
    """Those that the next turn starts with."""
    git: Git | None = None
    turns: list[TurnBuilder] = field(default_factory=list)
    working_on: TurnBuilder | None = None
    """The turn that the agent goes on with, after a side question has begun a later one."""
    notes: dict[str, Any] = field(default_factory=dict)
    """For the reader's own use."""
    guests: dict[str, "Log"] = field(default_factory=dict)
    """Other sessions whose events were written into this file, by their ids."""
    is_helper: bool = False
    """The whole log is that of a program's own helper, and so is no chat."""
    calls: dict[str | None, TurnBuilder] = field(default_factory=dict)
    offsets: dict[Path, int] = field(default_factory=dict)
    """How far this file, and each sub-agent's file, has been read."""
    line: int = 1
    fingerprint: str = ""

    @property
    def turn(self) -> TurnBuilder:
        """The current turn. Events before the first prompt go to one that is thrown away."""
        if self.working_on:
            return self.working_on
        return self.turns[-1] if self.turns else TurnBuilder(None, "", None, None, {})

    def begin(
        self, turn_id: str | None, prompt: str, asked_at: int | None, steering: bool = False
    ) -> TurnBuilder:
        """`steering` says that it was typed while the agent worked. The turn before it ends."""
        before, self.working_on = self.turn, None
        if before.state == "running":
            before.change().state = "done" if before.steps or steering else "cancelled"
        return self._add(turn_id, prompt, asked_at)

    def withdraw(self, turn_id: str | None, prompt: str, asked_at: int | None) -> None:
        """Keeps a queued message that was taken back before the agent saw it, as a superseded turn."""
        self.working_on = self.turn
        turn = self._add(turn_id, prompt, asked_at)
        turn.cut, turn.state = True, "cancelled"

    def _add(self, turn_id: str | None, prompt: str, asked_at: int | None) -> TurnBuilder:
        parent = self.turns[-1] if self.turns else None
        while parent and parent.cut:
            parent = parent.parent
        fields = {"git": self.git} if self.git and self.git != Git() else {}
        turn = TurnBuilder(turn_id, prompt, asked_at, parent, dict(self.options), fields=fields)
        self.turns.append(turn)
        return turn

    def is_older(self, turn: TurnBuilder) -> bool:
        """Whether a turn was asked before this log began, and so was copied into it."""
        began_at = (self.began_at or 0) - _CLOCK_SLACK_MS
        return bool(turn.asked_at and turn.asked_at < began_at)

    def turn_of(self, call_id: str | None) -> TurnBuilder:
        """The turn that made a call. A call can end, and a sub-agent work, after the next prompt."""
        turn = self.calls.get(call_id, self.turn) if call_id else self.turn
        return turn if turn is self.turn else turn.change()

    def new_events(self, path: Path, end: int | None = None) -> Iterator[Object]:
        """The whole events that another file has gained since this was last called for it."""
        with suppress(OSError, InvalidInputError), path.open("rb") as raw:
            stream = streams.as_utf8(raw)
            stream.seek(self.offsets.get(path, 0))
            for line in jsonlines.read(stream):
                if line.torn or (end is not None and line.start >= end):
                    return
                self.offsets[path] = line.end
                if isinstance(line.value, dict):
                    yield line.value


@dataclass(frozen=True)
class Reader:
    """A source's `read`, for a log with one event on each line."""

    feed: Callable[[Log, Object], bool]
    """Takes one event, and returns False if its kind is unknown."""
    witness: Witness = "agent-log"
    finish: Callable[[Log, Reading], None] = lambda *_: None
    """Ends each reading. It may take in other files, such as those of sub-agents."""
    title: Callable[[Log], Note | None] = lambda _: None
    """For a program that keeps the title in another file."""

    def __call__(self, file: OpenFile, reading: Reading) -> None:
        """Where the last reading can be carried on, only the turns that have changed are given."""
        log = file.resume
        if isinstance(log, Log) and log.session_id:
            offset = log.offsets.get(log.path, 0)
            with suppress(RereadError):
                if log.fingerprint == jsonlines.fingerprint(file.stream, offset):
                    self._read(file, reading, log)
                    reading.resumed = True
                    return
            reading.problems.clear()
            reading.unknown.clear()
        if reading.receiver and not reading.growing:
            self._read_in_pieces(file, reading)
        else:
            self._read(file, reading, Log(file.source, file.path))

    def _read(self, file: OpenFile, reading: Reading, log: Log) -> None:
        for _ in self._pieces(file, reading, log):
            pass
        self._give(log, reading)
        if reading.growing:
            for turn in log.turns[:-_OPEN_TURNS]:
                if not (turn.closed or turn is log.working_on):
                    turn.close()
            log.fingerprint = jsonlines.fingerprint(file.stream, log.offsets[log.path])
            reading.resume = log

    def _read_in_pieces(self, file: OpenFile, reading: Reading) -> None:
        """Hands over a long log's turns as they settle, so that memory does not grow with the file.

        A turn that changes later, as by a sub-agent's file, is held until the end. Those for which
        there is no room wait for a further reading.
        """
        late, given = self._late_turns(file, reading), set[int]()
        while True:
            log, room, seen = Log(file.source, file.path), _MOST_HELD_CHARACTERS, 0
            for _ in self._pieces(file, Reading(reading.file), log):
                settled = dict(enumerate(log.turns[seen:-_OPEN_TURNS], seen))
                seen += len(settled)
                for turn in settled.values():
                    self._give_key(self._session(log), turn)
                if ready := [t for n, t in settled.items() if not (n in late or n in given)]:
                    reading.chats.append(self._chat(log, ready, is_piece=True))
                    reading.hand_over()
                for n, turn in settled.items():
                    if n in late and n not in given and room > 0:
                        room -= ranking.size(turn.content()) + _STEP_CHARACTERS * len(turn.steps)
                    else:
                        turn.set_aside(keep_usage=bool(late))
            given |= {n for n, turn in enumerate(log.turns) if not (turn.closed and n in late)}
            self._give(log, reading)
            if len(given) >= len(log.turns):
                return
            reading.hand_over()

    def _late_turns(self, file: OpenFile, reading: Reading) -> set[int]:
        """Reads a log without keeping its content, to find the turns that change after they settle."""
        log = Log(file.source, file.path)
        for _ in self._pieces(file, reading, log):
            for turn in log.turns[:-_OPEN_TURNS]:
                if not turn.closed:
                    turn.reported = turn.events
                    turn.set_aside()
        return {
            n for n, turn in enumerate(log.turns) if turn.closed and turn.reported != turn.events
        }

    def _pieces(self, file: OpenFile, reading: Reading, log: Log) -> Iterator[None]:
        """Feeds the log its new events, and pauses after each piece of the file."""
        pause_at = file.stream.seek(log.offsets.setdefault(log.path, 0)) + result.PIECE_BYTES
        for line in jsonlines.read(file.stream, log.line):
            if line.torn and reading.growing:
                break
            if line.damage:
                cause = "the last line is cut off" if line.torn else line.damage
                reading.report(cause, line.number)
            for event in jsonlines.glued(line) if line.damage else [line.value]:
                if log.began_at is None and isinstance(event, dict):
                    log.began_at = iso_time(event.get("timestamp"))
                if not (isinstance(event, dict) and self.feed(log, event)):
                    reading.unknown["line"] += 1
                log.turn.events += 1
            log.offsets[log.path], log.line = line.end, line.next_number
            if line.end >= pause_at and log.session_id and not (log.is_helper or log.working_on):
                pause_at = line.end + result.PIECE_BYTES
                yield
        self.finish(log, reading)

    def _give(self, log: Log, reading: Reading) -> None:
        logs = (each for each in (log, *log.guests.values()) if each.turns)
        reading.chats += (self._chat(each, each.turns) for each in logs)
        if log.is_helper and log.session_id:
            reading.not_a_chat = identity.session(log.source.id, log.session_id).key
        if reading.unknown.total() and not (reading.chats or reading.problems):
            reading.report(
                "it yields no turn, and has events of a kind that chatledger does not know"
            )

    @staticmethod
    def _session(log: Log) -> Session:
        if log.session_id:
            return identity.session(log.source.id, log.session_id)
        first = log.turns[0]
        return identity.unnamed_session(log.source.id, first.id, first.prompt, first.asked_at)

    def _chat(self, log: Log, turns: list[TurnBuilder], is_piece: bool = False) -> Chat:
        session, observations = self._session(log), []
        for turn in turns:
            if turn.reported != turn.events and not turn.closed:
                turn.reported = turn.events
                observations += [] if turn.dropped else [self._observe(session, log, turn)]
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
            title=None if is_piece else self.title(log) or title,
            workspace=Note(kind="workspace", value=folder, at=asked) if folder else None,
        )

    @staticmethod
    def _give_key(session: Session, turn: TurnBuilder) -> str:
        parent_key = turn.parent.key if turn.parent else None
        scope = identity.session(session.source, turn.id_scope) if turn.id_scope else session
        turn.key = (
            identity.turn_key(scope.key, turn.id)
            if turn.id
            else identity.unnamed_turn_key(session.key, parent_key, turn.prompt)
        )
        return turn.key

    def _observe(self, session: Session, log: Log, turn: TurnBuilder) -> Observation:
        if self.witness in matching.LONGEST_LAG:
            seen = without_id.observation(session, self.witness, turn.content())
            return replace(seen, revision=turn.events, sent=tuple(turn.sent))
        parent_key = turn.parent.key if turn.parent else None
        key = self._give_key(session, turn)
        former = {
            identity.turn_key(
                identity.session(session.source, home).key if home else session.key, name
            )
            for home, name in turn.former_ids
        }
        seen = Observation(
            session=session,
            turn_key=key,
            turn_id=turn.id,
            parent_key=identity.UNKNOWN_PARENT if turn.follows_unknown else parent_key,
            witness=self.witness,
            content=forks.linked(turn.content()),
            cut=turn.cut,
            revision=ranking.log_revision(log.source.version, turn.events),
            echoes=tuple(sorted({identity.harness_echo(turn.prompt), *former} - {key})),
        )
        if turn.copied_from:
            return forks.as_copy(seen, turn.copied_from)
        if log.is_older(turn):
            return replace(seen, origin_key=identity.carried_over(key))
        return seen


def chat_of(log: Log) -> Chat:
    """The chat of a log that a reader has filled from a document or a database. It has a turn."""
    return Reader(lambda *_: True)._chat(log, log.turns)
