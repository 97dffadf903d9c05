"""How often a chat may be exported. The window serialises all of it, on its one thread."""

_LARGEST = 1_500_000
"""In bytes. A larger chat is left to Copilot's transcript and session store, and to its file."""

PATIENCE = 5.0
"""Seconds to wait for a snapshot that was asked for, before asking again."""


def affordable(size: int) -> bool:
    return size <= _LARGEST


def pause(size: int) -> float:
    """Seconds between two snapshots."""
    return min(size, _LARGEST) / 500_000
