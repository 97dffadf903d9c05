"""Explicit imports, which are their own consent."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from chatledger.ledger import indexing, intake
from chatledger.ledger.pacing import WAITED_FOR, Pace
from chatledger.model.observation import Privacy
from chatledger.model.reports import ImportReport, Outcome, Problem
from chatledger.rules import consent
from chatledger.sources import files
from chatledger.sources.reading import Reading
from chatledger.store.database import Database


def run(
    database: Database,
    found: Sequence[files.Found],
    privacy: Privacy,
    restore_deleted: bool,
    progress: Callable[[int, int], None] | None,
    excluded: Sequence[str],
    bookmarks: dict[Path, str | None] | None,
) -> ImportReport:
    def readings() -> Iterator[Reading]:
        for done, each in enumerate(found):
            if progress:
                progress(done, len(found))
            reading = files.read(
                each, (bookmarks or {}).get(each.path), growing=bookmarks is not None
            )
            if reading is not None:
                yield reading
                if bookmarks is not None:
                    bookmarks[each.path] = reading.resume

    return store(database, readings(), privacy, restore_deleted, excluded)


def store(
    database: Database,
    readings: Iterable[Reading],
    privacy: Privacy,
    restore_deleted: bool,
    excluded: Sequence[str] = (),
) -> ImportReport:
    outcomes: Counter[Outcome] = Counter()
    problems: list[Problem] = []
    read = unknown = 0
    for reading in readings:
        for chat in reading.chats:
            if not (chat.workspace and consent.is_within(chat.workspace.value, excluded)):
                with reading.contained():
                    outcomes.update(intake.chat(database, chat, privacy, restore_deleted).values())
        read += bool(reading.chats)
        unknown += reading.unknown.total()
        problems += reading.problems
    indexing.catch_up(Pace(database, WAITED_FOR))
    return ImportReport(
        files=read,
        new_turns=outcomes["new"],
        updated_turns=outcomes["updated"],
        duplicate_turns=outcomes["duplicate"],
        deleted_turns=outcomes["deleted"],
        unknown_records=unknown,
        problems=problems,
    )
