"""A chat to which a reader is adding events."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chatledger.model.content import Git
from chatledger.model.errors import InvalidInputError
from chatledger.sources import streams
from chatledger.sources.json import jsonlines
from chatledger.sources.json.fields import Object
from chatledger.sources.logs.turn_builder import TurnBuilder
from chatledger.sources.source import Source

OPEN_TURNS = 4
"""How many of the last turns keep their content while a log is read on. A late result may belong to one."""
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
                yield from (each for each in jsonlines.records(line) if isinstance(each, dict))
