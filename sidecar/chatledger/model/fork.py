"""Forks, and chats that go back into the editor."""

from typing import Literal

from chatledger.model.content import Message, Section
from chatledger.model.record import Count, Key, Name, Record


class Draft(Record, kw_only=True, frozen=True):
    """A turn's prompt as a fork would send it, with the earlier turns spelt out."""

    sections: list[Section]


class Edit(Record, kw_only=True, frozen=True):
    position: Count
    """Of a section of the draft."""
    text: str | None = None
    """Left out, the original text is sent."""
    deleted: bool = False


class Fork(Record, kw_only=True, frozen=True):
    conversation_id: Key
    turn_id: Key
    messages: list[Message]
    """What to send."""


class Answer(Record, kw_only=True, frozen=True):
    """What a model made of a fork."""

    id: Name
    turn_id: Name
    messages: list[Message]
    """Those that were really sent."""
    model: Name
    response: str
    state: Literal["done", "cancelled", "failed"] = "done"
    error: str | None = None


class Restored(Record, kw_only=True, frozen=True):
    text: str
    """A chat for the editor's Import Chat command. Each turn names its replay parents."""
    turns: Count
    left_out: list[str]
    """What could not be restored, as sentences for the user."""


class Transcript(Record, kw_only=True, frozen=True):
    path: str
    """A Markdown file to attach to a new chat. Its name links that chat to this one."""
    turns: Count
