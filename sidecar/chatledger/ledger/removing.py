"""Deletes and purges for good, and says what is out of reach."""

from chatledger.model.record import now
from chatledger.model.reports import Removal
from chatledger.store import removal, selection, tombstones
from chatledger.store.database import Connection, Database
from chatledger.store.selection import Selection

_BATCH = 200
_OUT_OF_REACH = [
    "The editor keeps its own chat files. Delete the chats in its Chat view too.",
    "Your exports and backups are not changed.",
]


def _preview(db: Connection, chosen: Selection) -> Removal:
    forks = selection.forks(db, chosen)
    copies = [f"These forks keep their own copy: {', '.join(forks)}."] if forks else []
    return Removal(
        conversations=len(selection.conversations(db, chosen)),
        turns=len(chosen.turns),
        remains=[*copies, *_OUT_OF_REACH],
    )


def remove(
    database: Database, choose: selection.Chooser, reason: tombstones.Reason, dry_run: bool
) -> Removal:
    def begin(db: Connection) -> tuple[Selection, Removal]:
        chosen = choose(db)
        report = _preview(db, chosen)
        if not dry_run:
            removal.close_scopes(db, chosen, reason, now())
        return chosen, report

    if dry_run:
        return database.read(begin)[1]
    chosen, report = database.write(begin)
    for start in range(0, len(chosen.turns), _BATCH):
        database.write(removal.turns, chosen.turns[start : start + _BATCH], reason, now())
    pending = not database.run(removal.empty_log)
    return Removal(
        conversations=report.conversations,
        turns=report.turns,
        pending=pending,
        remains=report.remains,
    )
