"""The consent to a mirror, and how far it has got."""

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
    """The last consent, and whether it still holds."""
    row = fact_rows.get(db, "mirror_consents", sql.value(db, "SELECT max(id) FROM mirror_consents"))
    if row is None:
        return None, False
    return replace(record.stored(row[2], Grant), id=row[0]), bool(row[1])


def current(db: Connection) -> Grant | None:
    grant, holds = latest(db)
    return grant if holds else None


def add_consent(db: Connection, grant: Grant, granted: bool, now: int) -> None:
    fact_rows.add(
        db, "mirror_consents", granted, msgspec.json.encode(replace(grant, id=0)).decode(), now
    )


def progress(db: Connection, target: Target) -> Progress:
    query = "SELECT cursor, pushed_at, fault FROM mirror_cursors WHERE target = ?"
    cursor, *rest = sql.row(db, query, str(target)) or ("[]", None, None)
    return Progress(Cursor(*msgspec.json.decode(cursor)), *rest)


def save(db: Connection, target: Target, state: Progress) -> None:
    row = (str(target), sql.listed(state.cursor), state.pushed_at, state.fault)
    db.execute("REPLACE INTO mirror_cursors VALUES (?, ?, ?, ?)", row)


def send_again_from(db: Connection, observation_id: int) -> None:
    """For turns that the server files under a conversation to which they no longer belong."""
    db.execute(
        "UPDATE mirror_cursors SET cursor = json_set(cursor, '$[0]', min(cursor ->> 0, ?))",
        (observation_id - 1,),
    )


def end(db: Connection) -> Cursor:
    query = "SELECT coalesce(max(id), 0) FROM {}"
    return Cursor(*(sql.value(db, query.format(table)) for table in Cursor._fields))


def permitted(grant: Grant) -> str:
    """A test of the observation `o`. The outbox, which sees whole chats, may hold back more."""
    trusts = ", ".join(f"'{trust}'" for trust in mirroring.trusts(grant))
    kept = "" if grant.choices.attachments else verbatim.MEMORY
    return f"""o.trust IN ({trusts}) AND o.source != '{kept}'
               AND coalesce(o.asked_at, o.stored_at) >= {grant.since:d}"""


def pushed(db: Connection) -> str | None:
    """A test of whether the server has the observation `o`, or None with no mirror."""
    if grant := current(db):
        return (
            f"(o.id <= {progress(db, grant.target).cursor.observations:d} AND {permitted(grant)})"
        )
    return None


def status(db: Connection) -> MirrorStatus | None:
    if (grant := current(db)) is None:
        return None
    cursor, pushed_at, fault = progress(db, grant.target)
    turns, deletions, sweeps = sql.row(
        db,
        f"""SELECT (SELECT count(DISTINCT +turn_key) FROM observations o WHERE id > ? AND {permitted(grant)}),
                   (SELECT count(DISTINCT +turn_key) FROM turn_tombstones WHERE id > ? AND {BY_THE_USER}),
                   EXISTS (SELECT 1 FROM scope_tombstones WHERE id > ? AND {BY_THE_USER})
                     OR EXISTS (SELECT 1 FROM text_tombstones WHERE id > ?)""",
        cursor.observations,
        *cursor[3:],
    )
    return MirrorStatus(
        target=grant.target,
        choices=grant.choices,
        notice=mirroring.notice(grant.target, turns, deletions or sweeps),
        waiting_turns=turns,
        waiting_deletions=deletions or sweeps,
        pushed_at=pushed_at,
        fault=fault,
    )
