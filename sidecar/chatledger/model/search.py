"""What a search takes and finds."""

from typing import Annotated, Literal

from msgspec import Meta

from chatledger.model.record import Count, Key, Record, Time

Field = Literal["prompt", "title", "answer", "tool"]
"""Where a search can match, best first."""


class Search(Record, kw_only=True, frozen=True):
    """Each filter can also stand in the query, as `model:gpt` or `after:2026-01-31`."""

    query: str = ""
    """Any text. A turn must hold every word of it, and what is in double quotes as it stands."""
    workspace: str | None = None
    """Like the next four, it matches any part of the name, in either case."""
    source: str | None = None
    model: str | None = None
    tool: str | None = None
    file: str | None = None
    """One that was attached, read or edited."""
    after: Time | None = None
    before: Time | None = None
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 20


class Hit(Record, kw_only=True, frozen=True):
    conversation_id: Key
    turn_id: Key
    snippet: str
    field: Field
    title: str
    workspace: str | None
    number: Count
    asked_at: Time
    superseded: bool
