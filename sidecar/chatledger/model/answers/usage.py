"""A request for usage, and its report."""

from typing import Literal

from chatledger.model.record import Record
from chatledger.model.search import Search

Grouping = Literal["day", "model", "workspace", "branch", "source", "conversation"]


class UsageGroup(Record, kw_only=True, frozen=True):
    """Names one row of a report."""

    by: Grouping
    key: str | None


class UsageQuery(Record, kw_only=True, frozen=True):
    by: Grouping = "day"
    filters: Search | None = None
    """Only the turns that pass this search's filters. Its query may hold filters, but no words."""
    within: UsageGroup | None = None
    """Breaks down one row of another report, such as a branch by conversation."""


class UsageTotal(Record, kw_only=True, frozen=True):
    """Sums of what is known. A figure is null if none of the turns gives it."""

    turns: int
    input_tokens: int | None
    """Without those read from or written to the cache."""
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    output_tokens: int | None
    reasoning_tokens: int | None
    """They are among the output tokens."""
    credits: float | None
    premium_requests: float | None
    failed_steps: int
    duration_ms: int | None
    logged_cost_usd: float | None
    """The cost that the sources logged."""
    estimated_cost_usd: float | None
    """The cost of the other turns, at list prices. The whole cost is the sum of the two."""
    turns_without_usage: int
    turns_without_price: int
    """Turns with usage, of which some or all has neither a logged cost nor a list price."""
    partial_turns: int
    """Turns whose figures cover only a part of them."""


class UsageRow(UsageTotal, kw_only=True, frozen=True):
    key: str | None
    """Null for the turns that have no model, workspace or branch."""
    title: str | None = None
    """Set for a conversation."""


class UsageReport(Record, kw_only=True, frozen=True):
    rows: tuple[UsageRow, ...]
    """Days are in order. Other rows are by cost, then by tokens, the highest first."""
    total: UsageTotal
    models_without_price: tuple[str, ...]
