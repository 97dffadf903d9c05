"""Finds the observations and titles in which some stored text passes a test."""

from collections.abc import Callable
from typing import Any

from apsw import Connection

from chatledger.store.db import sql
from chatledger.store.write import parts

Test = Callable[[str], bool]

_OBSERVATIONS = """
WITH RECURSIVE
  matching AS MATERIALIZED (SELECT id FROM whole_texts WHERE passes(CAST(text AS BLOB))),
  reached (id) AS (
    SELECT id FROM parts WHERE text_id IN matching OR second_text_id IN matching
    UNION SELECT id FROM parts WHERE details_pass(details)
    UNION SELECT parts.id FROM reached JOIN parts ON previous_id = reached.id)
SELECT id, turn_key FROM observations
WHERE prompt_id IN matching OR last_part_id IN reached OR details_pass(details)"""


def observations(db: Connection, test: Test) -> dict[int, str]:
    """The turn's key for each such observation, whether or not it is the one that is shown."""

    def passes(*data: Any) -> bool:
        return test(data[0].decode(errors="replace"))  # Damage must not stop a purge.

    def details_pass(*details: Any) -> bool:
        return any(map(test, parts.strings(details[0])))

    db.create_scalar_function("passes", passes, 1)
    db.create_scalar_function("details_pass", details_pass, 1)
    return dict(sql.rows(db, _OBSERVATIONS))


def titles(db: Connection, test: Test) -> list[int]:
    """The ids of such notes. Pins and workspaces are not among them."""
    query = "SELECT id, value FROM notes WHERE kind IN ('title', 'name')"
    return [note_id for note_id, value in sql.rows(db, query) if test(value)]
