"""Limits snapshots, since the editor's window freezes while it serialises a whole chat."""

from collections.abc import Mapping

_LARGEST = 1_500_000
"""In bytes. A larger chat is left to Copilot's transcript and session store, and to its file."""

PATIENCE = 5.0
"""Seconds to wait for a snapshot that was asked for, before asking again."""

_LONGEST_START_MS = 30_000


def session_begun_by(asked_at: int, began: Mapping[str, int | None]) -> str | None:
    """The session that started just after a turn was asked. None unless exactly one fits."""
    found = [name for name, at in began.items() if at and 0 <= at - asked_at <= _LONGEST_START_MS]
    return found[0] if len(found) == 1 else None


def affordable(size: int) -> bool:
    return size <= _LARGEST


def pause(size: int) -> float:
    """Seconds between two snapshots."""
    return min(size, _LARGEST) / 500_000
