"""When a turn may be stored."""

from collections.abc import Iterable
from typing import Literal

from chatledger.model.observation import Period

HEARTBEAT_MS = 60_000
GRACE_MS = HEARTBEAT_MS + 10_000
"""How long a killed sidecar's period outlives its last sign of life."""


def gate(
    enabled: bool, trusted: bool, allow_untrusted: bool
) -> Literal["on", "disabled", "untrusted"]:
    if not enabled:
        return "disabled"
    return "on" if trusted or allow_untrusted else "untrusted"


def covering(periods: Iterable[Period], asked_at: int | None) -> Period | None:
    """The period whose options apply to a turn. A turn with no time is in none."""
    if asked_at is None:
        return None
    around = (
        p
        for p in periods
        if p.opened_at <= asked_at and (p.closed_at is None or asked_at < p.closed_at)
    )
    return max(around, key=lambda period: (period.opened_at, period.id), default=None)


def end_after_kill(last_sign_of_life: int, now: int) -> int:
    return min(last_sign_of_life + GRACE_MS, now)
