"""Forks of a stored turn, and chats that are restored to the editor."""

from chatledger.model.content import Message, Section, TurnState
from chatledger.model.record import Count, Key, Name, Record


class Draft(Record, kw_only=True, frozen=True):
    """The editable prompt that a fork starts from, with the earlier turns written out as sections."""

    sections: list[Section]


class Edit(Record, kw_only=True, frozen=True):
    position: Count
    """The index of the section to edit, in the draft."""
    text: str | None = None
    """The new text. If it is omitted, the original text is sent."""
    deleted: bool = False


class Fork(Record, kw_only=True, frozen=True):
    conversation_id: Key
    turn_id: Key
    messages: list[Message]
    """The messages to send to the model."""


class Answer(Record, kw_only=True, frozen=True):
    """A model's answer to a fork."""

    id: Name
    turn_id: Name
    messages: list[Message]
    """The messages that were actually sent. Empty if none was, or none yet."""
    model: Name
    response: str
    state: TurnState = "done"
    """`running` says that the call is about to start. From then on, an edit makes a new fork."""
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
