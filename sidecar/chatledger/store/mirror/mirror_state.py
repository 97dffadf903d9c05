"""Stores the user's consent to a mirror, and how much has been pushed to it."""

from typing import NamedTuple

import msgspec
from apsw import Connection
from msgspec.structs import replace

from chatledger.model import record
from chatledger.model.mirror import Cursor, Grant, MirrorStatus, Target
from chatledger.rules import mirroring
from chatledger.rules.programs import verbatim
from chatledger.store.db import sql
from chatledger.store.write import fact_rows

BY_THE_USER = "reason IN ('delete', 'purge')"


class Progress(NamedTuple):
    cursor: Cursor
    pushed_at: int | None
    fault: str | None


def latest(db: Connection) -> tuple[Grant | None, bool]:
    """The latest consent that was recorded, and whether it is still in force."""
    row = fact_rows.get(db, "mirror_consents", sql.value(db, "SELECT max(id) FROM mirror_consents"))
    if row is None:
        return None, False
    return replace(record.stored(row[2], Grant), id=row[0]), bool(row[1])


def current(db: Connection) -> Grant | None:
    grant, holds = latest(db)
    return grant if holds else None


def add_consent(db: Connection, grant: Grant, granted: bool, now: int) -> None:
    encoded = msgspec.json.encode(replace(grant, id=0)).decode()
    fact_rows.add(db, "mirror_consents", granted, encoded, now)


def progress(db: Connection, target: Target) -> Progress:
    query = "SELECT cursor, pushed_at, fault FROM mirror_cursors WHERE target = ?"
    cursor, *rest = sql.row(db, query, str(target)) or ("[]", None, None)
    return Progress(Cursor(*msgspec.json.decode(cursor)), *rest)


def save(db: Connection, target: Target, state: Progress) -> None:
    row = (str(target), sql.listed(state.cursor), state.pushed_at, state.fault)
    db.execute("REPLACE INTO mirror_cursors VALUES (?, ?, ?, ?)", row)


def send_again_from(db: Connection, observation_id: int) -> None:
    """Moves the cursors back, so that turns that moved to another conversation are pushed again."""
    query = "UPDATE mirror_cursors SET cursor = json_set(cursor, '$[0]', min(cursor ->> 0, ?))"
    db.execute(query, (observation_id - 1,))


def end(db: Connection) -> Cursor:
    query = "SELECT coalesce(max(id), 0) FROM {}"
    return Cursor(*(sql.value(db, query.format(table)) for table in Cursor._fields))


def permitted(grant: Grant) -> str:
    """An SQL condition: consent covers the observation `o`. The outbox may still hold its chat back."""
    trusts = ", ".join(f"'{trust}'" for trust in mirroring.trusts(grant))
    kept = "" if grant.choices.attachments else verbatim.MEMORY
    return f"""o.trust IN ({trusts}) AND o.source != '{kept}'
               AND coalesce(o.asked_at, o.stored_at) >= {grant.since:d}"""


def pushed(db: Connection) -> str | None:
    """An SQL condition: the server has the observation `o`. None if there is no mirror."""
    if (grant := current(db)) is None:
        return None
    return f"(o.id <= {progress(db, grant.target).cursor.observations:d} AND {permitted(grant)})"


def status(db: Connection) -> MirrorStatus | None:
    if (grant := current(db)) is None:
        return None
    cursor, pushed_at, fault = progress(db, grant.target)
    query = f"""SELECT
      (SELECT count(DISTINCT +turn_key) FROM observations o WHERE id > ? AND {permitted(grant)}),
      (SELECT count(DISTINCT +turn_key) FROM turn_tombstones WHERE id > ? AND {BY_THE_USER}),
      EXISTS (SELECT 1 FROM scope_tombstones WHERE id > ? AND {BY_THE_USER})
        OR EXISTS (SELECT 1 FROM text_tombstones WHERE id > ?)"""
    turns, deletions, sweeps = sql.row(db, query, cursor.observations, *cursor[3:])
    return MirrorStatus(
        target=grant.target,
        choices=grant.choices,
        notice=mirroring.notice(grant.target, turns, deletions or sweeps),
        waiting_turns=turns,
        waiting_deletions=deletions or sweeps,
        pushed_at=pushed_at,
        fault=fault,
    )
