"""Reads Copilot's own `session-store.db`, which gets each turn about a second after its end."""

from contextlib import closing
from pathlib import Path
from typing import Any

import apsw

from chatledger.model.errors import BusyError, InvalidInputError
from chatledger.store import sql


def turns_since(path: Path, iso_time: str) -> list[Any]:
    """Rows of session id, working folder, prompt, answer, time, and the time of the turn before."""
    try:
        with closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)) as db:
            db.set_busy_timeout(200)
            return sql.rows(
                db,
                """SELECT t.session_id, s.cwd, t.user_message, t.assistant_response, t.timestamp,
                          (SELECT max(timestamp) FROM turns
                           WHERE session_id = t.session_id AND turn_index < t.turn_index)
                   FROM turns t LEFT JOIN sessions s ON s.id = t.session_id
                   WHERE t.timestamp >= ? ORDER BY t.timestamp""",
                iso_time,
            )
    except apsw.BusyError:
        raise BusyError("Copilot's session store is busy") from None
    except (apsw.Error, UnicodeDecodeError):
        raise InvalidInputError(
            "Copilot's session store has a form that chatledger does not know"
        ) from None
