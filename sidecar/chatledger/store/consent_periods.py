"""Consent periods, and the switches that turn a whole editor's capture on and off."""

import msgspec
from apsw import Connection

from chatledger.model import record
from chatledger.model.consent import Period, Switch
from chatledger.store.db import sql
from chatledger.store.write import fact_rows


def open_period(db: Connection, period: Period) -> int:
    privacy = msgspec.json.encode(period.privacy).decode()
    folders = sql.listed(period.agent_folders), sql.listed(period.excluded)
    row = (period.chat_folder, period.workspace, period.trust, privacy, *folders, period.opened_at)
    period_id = fact_rows.add(db, "consent_periods", *row)
    if period.lasting:
        fact_rows.add(db, "lasting_periods", period_id)
    return period_id


def mark_if_rewound(db: Connection, period_id: int, editor: str, now: int) -> None:
    """Frees a new period from the editor's switches, if the clock has not reached them again yet."""
    earlier = switches(db, editor)
    if earlier and earlier[-1].enabled and any(switch.at > now for switch in earlier):
        fact_rows.add(db, "rewound_periods", period_id, len(earlier))


def rewound(db: Connection) -> dict[int, int]:
    """For each period that opened after the clock was set back, how many switches came before it."""
    return dict(sql.rows(db, "SELECT period_id, earlier_switches FROM rewound_periods"))


def postdated(db: Connection) -> set[int]:
    return set(sql.column(db, "SELECT at FROM postdated_times"))


def add_postdated(db: Connection, times: set[int]) -> None:
    for at in sorted(times - postdated(db)):
        fact_rows.add(db, "postdated_times", at)


def close_period(db: Connection, period_id: int, closed_at: int) -> None:
    if not sql.value(db, "SELECT 1 FROM consent_ends WHERE period_id = ?", period_id):
        fact_rows.add(db, "consent_ends", period_id, closed_at)


_VERSION = "SELECT " + ", ".join(
    f"(SELECT max(id) FROM {table})"
    for table in (
        *("consent_periods", "consent_ends", "consent_switches", "agent_switches"),
        *("postdated_times", "scope_tombstones", "text_tombstones"),
    )
)


def version(db: Connection) -> object:
    """Changes with each fact that makes it matter whether a turn came before or after now."""
    return sql.row(db, _VERSION)


def every(db: Connection) -> list[Period]:
    query = """SELECT json_object(
                 'id', id, 'chatFolder', chat_folder, 'workspace', workspace, 'trust', trust,
                 'privacy', json(privacy), 'agentFolders', json(agent_folders),
                 'excluded', json(excluded_folders), 'openedAt', opened_at,
                 'closedAt', (SELECT min(closed_at) FROM consent_ends WHERE period_id = p.id),
                 'lasting', json(iif(id IN (SELECT period_id FROM lasting_periods), 'true', 'false')))
               FROM consent_periods p ORDER BY id"""
    return [record.stored(row, Period) for row in sql.column(db, query)]


def switches(db: Connection, editor: str, last: int = -1) -> list[Switch]:
    """An editor's switches, oldest first: all of them, or only the last few."""
    query = "SELECT enabled, at FROM consent_switches WHERE editor = ? ORDER BY id DESC LIMIT ?"
    found = reversed(sql.rows(db, query, editor, last))
    return [Switch(editor=editor, enabled=bool(enabled), at=at) for enabled, at in found]


def switched_editors(db: Connection) -> list[str]:
    return sql.column(
        db, "SELECT editor FROM consent_switches UNION SELECT editor FROM agent_switches"
    )


def add_switch(db: Connection, switch: Switch) -> None:
    fact_rows.add(db, "consent_switches", switch.editor, switch.enabled, switch.at)


def agent_switches(db: Connection, editor: str) -> dict[str, list[Switch]]:
    """For each source, an editor's switches, oldest first."""
    query = "SELECT source, enabled, at FROM agent_switches WHERE editor = ? ORDER BY id"
    found: dict[str, list[Switch]] = {}
    for source, enabled, at in sql.rows(db, query, editor):
        found.setdefault(source, []).append(Switch(editor=editor, enabled=bool(enabled), at=at))
    return found


def add_agent_switch(db: Connection, source: str, switch: Switch) -> None:
    fact_rows.add(db, "agent_switches", switch.editor, source, switch.enabled, switch.at)
