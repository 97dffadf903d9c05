"""When a turn may be stored."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Literal

from chatledger.model.observation import Period

HEARTBEAT_MS = 60_000
GRACE_MS = HEARTBEAT_MS + 10_000
"""How long a killed sidecar's period outlives its last sign of life."""


def gate(
    enabled: bool, trusted: bool, allow_untrusted: bool, excluded: bool
) -> Literal["on", "disabled", "untrusted", "excluded"]:
    if not enabled:
        return "disabled"
    if excluded:
        return "excluded"
    return "on" if trusted or allow_untrusted else "untrusted"


def is_within(path: str, folders: Iterable[str]) -> bool:
    """Whether a path is one of the folders, or lies below one."""

    def parts(text: str) -> tuple[str, ...]:
        on_windows = re.match(r"[A-Za-z]:|\\\\|//", text)
        return PurePosixPath(
            posixpath.normpath(text.lower().replace("\\", "/") if on_windows else text)
        ).parts

    return any(
        folder and parts(path)[: len(parts(folder))] == parts(folder) != () for folder in folders
    )


def covers_agent(period: Period, folder: str | None) -> bool:
    """An agent's log names the folder that it worked in."""
    return bool(
        folder
        and is_within(folder, period.agent_folders)
        and not is_within(folder, period.excluded)
    )


def covering(
    periods: Iterable[Period], asked_at: int | None, earliest: int | None = None
) -> Period | None:
    """The period whose options apply to a turn. A turn with no time is in none.

    If it may have been asked as soon as `earliest`, one period has to cover all that time.
    """
    if asked_at is None:
        return None
    around = (
        p
        for p in periods
        if p.opened_at <= (earliest or asked_at) and (p.closed_at is None or asked_at < p.closed_at)
    )
    return max(around, key=lambda period: (period.opened_at, period.id), default=None)


def end_after_kill(last_sign_of_life: int, now: int) -> int:
    return min(last_sign_of_life + GRACE_MS, now)
