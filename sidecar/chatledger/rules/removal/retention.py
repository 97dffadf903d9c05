"""Decides what the limits prune, and how long before a prune the user must be warned."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import NamedTuple

from chatledger.model.upkeep import Limits

DAY_MS = 86_400_000
NOTICE_MS = 600_000
"""The first prune that nobody approved comes at least this long after the warning."""

WARN_SHARE = 0.8
IDLE_MS = DAY_MS
# Pruning starts and stops at these shares of the limit. The rest is room for the WAL.
_START_SHARE, _STOP_SHARE = 0.95, 0.9


class Candidate(NamedTuple):
    key: str
    conversation: str
    time: int
    weight: int
    """The turn's share of the file's size, in any unit."""
    whole: bool = False
    """True for a session that a program reads back. It is pruned entirely, and only when idle."""


def max_bytes(limits: Limits) -> int:
    return limits.max_size_mb * 2**20


def is_full(limits: Limits, used: int) -> bool:
    return used > max_bytes(limits) * _START_SHARE


def excess(limits: Limits, used: int) -> int:
    """How many more bytes a prune must free before it stops."""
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
    """The oldest turns whose weights add up to `weight`, sparing those asked from `spare_from` on."""
    begun = None
    for candidate in oldest_first:
        enough = weight <= 0 or (spare_from is not None and candidate.time >= spare_from)
        if enough and candidate.conversation != begun:
            return
        begun = candidate.conversation if candidate.whole else None
        weight -= candidate.weight
        yield candidate


def steps(going: Iterable[Candidate], size: int) -> Iterator[list[Candidate]]:
    """Groups the turns to prune into transactions. A program's session is never split."""
    for whole, run in groupby(going, lambda candidate: candidate.whole and candidate.conversation):
        while step := list(islice(run, None if whole else size)):
            yield step


def may_prune(approved: bool, warned_at: int | None, now: int) -> bool:
    return approved or (warned_at is not None and now >= warned_at + NOTICE_MS)
