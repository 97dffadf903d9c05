"""Reads Copilot Chat's `session-store.db`, which gets each turn a few seconds after its end."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from chatledger.sources import sqlite


def turns_since(path: Path, since: int) -> list[Any]:
    """Rows of session id, working folder, prompt, answer, time, and the time of the turn before."""
    moment = datetime.fromtimestamp(since / 1000, UTC).isoformat(timespec="milliseconds")
    query = """SELECT t.session_id, s.cwd, t.user_message, t.assistant_response, t.timestamp,
                      (SELECT max(timestamp) FROM turns
                       WHERE session_id = t.session_id AND turn_index < t.turn_index)
               FROM turns t LEFT JOIN sessions s ON s.id = t.session_id
               WHERE t.timestamp >= ? ORDER BY t.timestamp"""
    return sqlite.rows(path, "turns sessions", query, moment.removesuffix("+00:00"))
