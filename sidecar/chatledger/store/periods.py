"""Consent periods, and how far the chat files that they cover have been read."""

from pathlib import Path

import msgspec
from apsw import Connection

from chatledger.model.observation import Period, Privacy, ReadPosition
from chatledger.model.reports import Problem
from chatledger.store import facts, sql


def open_period(db: Connection, period: Period) -> int:
    privacy = msgspec.json.encode(period.privacy).decode()
    return facts.add(
        db,
        "consent_periods",
        period.chat_folder,
        period.workspace,
        period.trust,
        privacy,
        sql.listed(period.agent_folders),
        sql.listed(period.excluded),
        period.opened_at,
    )


def close_period(db: Connection, period_id: int, closed_at: int) -> None:
    if not sql.value(db, "SELECT 1 FROM consent_ends WHERE period_id = ?", period_id):
        facts.add(db, "consent_ends", period_id, closed_at)


def folders(db: Connection) -> list[str]:
    return sql.column(db, "SELECT DISTINCT chat_folder FROM consent_periods")


def of_folder(db: Connection, folder: str) -> list[Period]:
    return [
        Period(
            id=period_id,
            chat_folder=folder,
            workspace=workspace,
            trust=trust,
            privacy=msgspec.json.decode(privacy, type=Privacy),
            agent_folders=tuple(msgspec.json.decode(agents)),
            excluded=tuple(msgspec.json.decode(excluded)),
            opened_at=opened_at,
            closed_at=closed_at,
        )
        for period_id, workspace, trust, privacy, agents, excluded, opened_at, closed_at in sql.rows(
            db,
            """SELECT id, workspace, trust, privacy, agent_folders, excluded_folders, opened_at,
                      (SELECT min(closed_at) FROM consent_ends WHERE period_id = p.id)
               FROM consent_periods p WHERE chat_folder = ? ORDER BY id""",
            folder,
        )
    ]


def positions(db: Connection, folder: str) -> dict[str, ReadPosition]:
    found = sql.rows(db, "SELECT path, position FROM read_positions WHERE chat_folder = ?", folder)
    return {path: msgspec.json.decode(position, type=ReadPosition) for path, position in found}


def save_position(db: Connection, folder: str, path: str, position: ReadPosition) -> None:
    encoded = msgspec.json.encode(position).decode()
    db.execute("REPLACE INTO read_positions VALUES (?, ?, ?)", (folder, path, encoded))


def problems(db: Connection) -> list[Problem]:
    query = (
        """SELECT position FROM read_positions WHERE position NOT LIKE '%"problems":[]%' LIMIT 20"""
    )
    positions = (msgspec.json.decode(found, type=ReadPosition) for found in sql.column(db, query))
    return [
        problem
        for position in positions
        for problem in position.problems
        if Path(problem.file).exists()
    ]
