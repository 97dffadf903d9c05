"""Conversations as the store gives them back."""

from dataclasses import dataclass
from typing import Literal

from chatledger.model.consent import Trust
from chatledger.model.content import Content
from chatledger.model.errors import InvalidInputError
from chatledger.model.observation import Witness
from chatledger.model.record import Count, Key, Record, Time

Parity = Literal["match", "mismatch", "unknown"]


class Summary(Record, kw_only=True, frozen=True):
    id: Key
    source: str
    session_id: str | None
    title: str
    turns: Count
    """On the current branch."""
    superseded_turns: Count
    tool_calls: Count
    """On the current branch, without those of sub-agents and of shared turns."""
    workspace: str | None
    started_at: Time
    updated_at: Time
    pinned: bool
    source_gone: bool = False
    """The file that it was read from no longer exists."""
    shared_turns: Count = 0
    """How many of a fork's `turns` it shares with its original. Totals count those once."""


class Turn(Content, kw_only=True, frozen=True):
    id: Key
    turn_id: str | None
    """The id that its source gave it."""
    parent_id: Key | None
    number: Count
    """Its place on its branch, from 1. Deleted turns keep their numbers."""
    superseded: bool
    """Off the current branch: it, or a turn before it, was edited, retried or removed."""
    replaces: Key | None = None
    """The sibling that was asked just before it."""
    change: Literal["edit", "retry"] | None = None
    """How it differs from the turn it replaces, while that one is stored."""
    cut: bool = False
    """The editor's log shows it being taken out of the chat."""
    follows_gap: bool = False
    """The turn before it was deleted or never stored."""
    parity: Parity
    logged_by_second_witness: bool = False
    """The logged hash came apart from the turn, so it can confirm or refute the replay hash."""
    witnesses: tuple[Witness, ...]
    """Who saw the turn. The content is the first one's."""
    partial: bool = False
    """Only a lesser witness saw it: text may be cut, and tool results and edits are unknown."""
    trust: Trust
    revision: Count = 0
    """Rises when a program sends the turn again."""
    origin_key: Key | None = None
    echoes: tuple[Key, ...] = ()
    """Keys by which other witnesses find this turn."""
    shared: bool = False
    """This fork shows the turn, but it belongs to the conversation that its replay parents name."""


@dataclass(frozen=True)
class TurnRange:
    """The turns with the numbers `first` to `last`, or to the end. Superseded ones are among them."""

    first: int
    last: int | None

    def __post_init__(self) -> None:
        if not all(
            1 <= number <= 2**53 for number in (self.first, self.last) if number is not None
        ):
            raise InvalidInputError("A turn's number is 1 or more, and at most 2^53")
        if self.last is not None and self.last < self.first:
            raise InvalidInputError("The last turn of the range comes before its first")

    @classmethod
    def of(cls, first: int | None, last: int | None) -> "TurnRange | None":
        """None, for the whole conversation, if neither end is given."""
        return None if first is last is None else cls(1 if first is None else first, last)

    def __str__(self) -> str:
        if self.first == self.last:
            return f"turn {self.first}"
        return f"turns {self.first} to {self.last or 'the end'}"


class Conversation(Record, kw_only=True, frozen=True):
    """A conversation with some or all of its turns. A replaced branch comes before its edit."""

    summary: Summary
    turns: list[Turn]
    next: Count | None = None
    """Pass this as `start` to read on."""


class Page(Record, kw_only=True, frozen=True):
    """Some turns of one branch, or of all."""

    summary: Summary
    turns: list[Turn]
    page: Count
    """From 0."""
    pages: Count
    turn_id: Key | None
    """Our id of the turn that was asked for."""
    versions: list[list[Key]]
    """Each list is a turn of the page with its edits and retries, oldest first."""


class Workspace(Record, kw_only=True, frozen=True):
    path: str | None
    """Null for the chats of empty windows and exports."""
    conversations: Count
    updated_at: Time
    gone: bool
    """Its folder no longer exists."""
