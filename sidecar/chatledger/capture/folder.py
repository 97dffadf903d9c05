"""Reads what has changed among the files that a chat folder's consent periods cover."""

from pathlib import Path

from chatledger.capture.stamps import Stamp, Stamps
from chatledger.ledger import Ledger
from chatledger.model.observation import Period, ReadPosition
from chatledger.model.record import LAST_TIME
from chatledger.model.reports import Problem
from chatledger.rules import consent
from chatledger.sources import files

_CLOCK_SLACK_MS = 5_000
"""File times are coarse on some file systems."""


def agent_logs(periods: list[Period], present: Stamps) -> Stamps:
    """Those that a period covers. Only the start of a log that has changed since then is read."""
    periods = [period for period in periods if period.agent_folders]
    began = min((period.opened_at for period in periods), default=LAST_TIME) - _CLOCK_SLACK_MS
    recent = {path: stamp for path, stamp in present.items() if stamp.modified_ns // 10**6 >= began}
    folders = {path: files.working_folder(path) for path in recent}
    return {
        path: stamp
        for path, stamp in recent.items()
        if any(consent.covers_agent(p, folders[path]) for p in periods)
    }


def scan(ledger: Ledger, folder: str, present: Stamps) -> list[Problem]:
    """Stores the consented turns that are new, and returns what cannot be read."""
    periods = ledger.consent.periods(folder)
    positions = ledger.consent.positions(folder)
    began = min((period.opened_at for period in periods), default=0) - _CLOCK_SLACK_MS
    problems: list[Problem] = []
    for path, stamp in present.items():
        if stamp.modified_ns // 10**6 < began:
            continue  # It can hold no consented turn, so it is not even opened.
        position = positions.get(path)
        if position and _newly_covered(position, periods):
            position = None
        if position is None or (position.size, position.modified_ns) != stamp:
            position = _read(ledger, folder, path, stamp, position)
        problems += position.problems
    return problems


def _newly_covered(position: ReadPosition, periods: list[Period]) -> bool:
    """A restarted sidecar opens its period in the past, where another may have passed turns over."""
    return position.passed_over_at is not None and any(
        period.id > position.last_period_id and period.opened_at <= position.passed_over_at
        for period in periods
    )


def _read(
    ledger: Ledger, folder: str, path: str, stamp: Stamp, last: ReadPosition | None
) -> ReadPosition:
    reading = files.read(
        files.Found(Path(path), expected=True), last.resume if last else None, growing=True
    )
    assert reading is not None
    # Asked only now, so that a period that ended during the reading is known to have ended.
    periods = ledger.consent.periods(folder)
    times = []
    with reading.contained():
        times = [ledger.consent.store(chat, periods).passed_over_at for chat in reading.chats]
    if last:
        times.append(last.passed_over_at)
    earlier = last.problems if last and reading.resumed else []
    position = ReadPosition(
        # A file that gave nothing but problems may be readable next time without changing.
        size=stamp.size if reading.chats or not reading.problems else -1,
        modified_ns=stamp.modified_ns,
        resume=reading.resume,
        last_period_id=max((period.id for period in periods), default=0),
        passed_over_at=max((time for time in times if time), default=None),
        problems=list(dict.fromkeys(earlier + reading.problems))[:20],
    )
    if position != last:
        ledger.consent.save_position(folder, path, position)
    return position
