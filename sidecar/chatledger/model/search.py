"""A search request and its results."""

from typing import Annotated, Literal

from msgspec import Meta

from chatledger.model.record import Count, Key, Record, Time

Field = Literal["prompt", "title", "answer", "tool"]
"""Where a search matched."""


class Search(Record, kw_only=True, frozen=True):
    """A search. Each filter can also be written in the query, as `model:gpt` or `after:2026-01-31`."""

    query: str = ""
    """A turn must contain every word of the query. Text in double quotes must match as a phrase."""
    any: bool = False
    """A turn needs only one of the words, in any of its forms or in a near spelling."""
    workspace: str | None = None
    """This filter and the next five match any part of the name, ignoring case."""
    source: str | None = None
    model: str | None = None
    tool: str | None = None
    file: str | None = None
    """A file that was attached, read or edited."""
    branch: str | None = None
    """The git branch on which the turn was asked."""
    pinned: bool = False
    """Only pinned conversations. In the query, it is `is:pinned`."""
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
    source: str = ""
    matches: tuple[str, ...] = ()
    """What matched, as the turn spells it, but in lower case and without accents."""
