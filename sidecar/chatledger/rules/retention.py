"""What the limits prune, and when the user must have heard of it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from chatledger.model.upkeep import Limits

DAY_MS = 86_400_000
NOTICE_MS = 600_000
"""The first prune that nobody approved comes at least this long after the warning."""

WARN_SHARE = 0.8
# The rest of the limit is room for the WAL. The gap between the two keeps prunes rare.
_START_SHARE, _STOP_SHARE = 0.95, 0.9


class Candidate(NamedTuple):
    key: str
    conversation: str
    time: int
    weight: int
    """Its share of the file, in any unit."""


def max_bytes(limits: Limits) -> int:
    return limits.max_size_mb * 2**20


def is_full(limits: Limits, used: int) -> bool:
    return used > max_bytes(limits) * _START_SHARE


def excess(limits: Limits, used: int) -> int:
    """How many bytes a prune that has begun has still to free."""
    return max(0, used - int(max_bytes(limits) * _STOP_SHARE))


def too_old_before(limits: Limits, now: int) -> int:
    return now - limits.max_age_days * DAY_MS if limits.max_age_days else 0


def is_lowered(old: Limits, new: Limits) -> bool:
    return (
        new.max_size_mb < old.max_size_mb
        or new.max_turns < old.max_turns
        or (new.max_age_days or float("inf")) < (old.max_age_days or float("inf"))
    )


def for_size(
    oldest_first: Iterable[Candidate], weight: float, spare_from: int | None
) -> Iterator[Candidate]:
    """The oldest turns that together weigh this much."""
    for candidate in oldest_first:
        if weight <= 0 or (spare_from is not None and candidate.time >= spare_from):
            return
        weight -= candidate.weight
        yield candidate


def may_prune(approved: bool, warned_at: int | None, now: int) -> bool:
    return approved or (warned_at is not None and now >= warned_at + NOTICE_MS)
