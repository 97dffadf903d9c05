"""The question of which chats wrote some code, and its answer."""

from typing import Annotated

from msgspec import Meta

from chatledger.model.record import Count, Key, Name, Record, Time

LineNumber = Annotated[int, Meta(ge=1, le=2**53)]
PathText = Annotated[str, Meta(min_length=1, max_length=32_768)]


class Blame(Record, kw_only=True, frozen=True):
    """Names a file, some of its lines, or a commit."""

    file: PathText | None = None
    text: str | None = None
    """The file's text, such as that of an unsaved buffer. By default, it is read from disk."""
    first_line: LineNumber | None = None
    last_line: LineNumber | None = None
    """By default, the same as `firstLine`."""
    commit: Name | None = None
    """A git revision, in place of `file`. The question is then about the lines that it adds."""
    folder: PathText | None = None
    """Where a commit or a relative path is looked up. By default, the working directory."""
    all: bool = False
    """Also list the chats that changed the file, but wrote none of today's lines."""


class Author(Record, kw_only=True, frozen=True):
    """A conversation that wrote some of the lines, with the step that wrote the most."""

    conversation_id: Key
    session_id: str | None
    turn_id: Key
    lines: Count
    """How many of the lines it wrote. Each line counts for one conversation."""
    line_numbers: list[Count]
    """Which lines of the file those are. Empty for a commit."""
    title: str
    source: str
    number: Count
    """The turn's number."""
    asked_at: Time | None
    step: Count
    """The edit's place among the turn's tool calls and responses, in order of position, from 0."""
    file: str
    """The edited file, as the chat named it."""


class Blamed(Record, kw_only=True, frozen=True):
    authors: list[Author]
    """The one with the most lines first."""
    lines: Count
    """How many lines were asked about."""
    short_lines: Count
    """How many of those are too short to have a fingerprint."""
    matched_lines: Count
    summary: str
    """These counts as a sentence for the user."""
