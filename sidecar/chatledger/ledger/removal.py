"""Deletes and purges for good, and tells the user which copies remain elsewhere."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Concatenate, ParamSpec

from msgspec.structs import replace

from chatledger import windows
from chatledger.ledger.upkeep import indexing
from chatledger.ledger.upkeep.throttle import WAITED_FOR, Throttle
from chatledger.model.errors import DelayedError
from chatledger.model.record import now
from chatledger.model.reports import Purge, Removal
from chatledger.store.db import errors, vacuum
from chatledger.store.db.database import Connection, Database
from chatledger.store.mirror import mirror_state
from chatledger.store.removal import deletion, selection, tombstones

P = ParamSpec("P")

_BATCH = 100
_MIRROR_ON = "is told too, but its own WAL and backups keep old rows."
_MIRROR_OFF = "is off, so it keeps what it has, unless you erased it."
_OUT_OF_REACH = [
    "The editor keeps its own chat files. Delete the chats in its Chat view too.",
    "Your exports and backups are not changed.",
]


def preview(db: Connection, choose: selection.Chooser) -> tuple[selection.Selection, Removal]:
    chosen = choose(db)
    forks = [] if chosen.masks else selection.forks(db, chosen)
    copies = [f"These forks may keep their own copy: {', '.join(forks)}."] if forks else []
    if sharing := selection.sharing(db, chosen):
        copies.append(f"These forks lose the turns that they share: {', '.join(sharing)}.")
    grant, is_on = mirror_state.latest(db)
    if grant:
        fate = _MIRROR_ON if is_on else _MIRROR_OFF
        copies.append(f"The mirror on {grant.target.host} {fate}")
    return chosen, Removal(
        mirror_pending=is_on,
        masked=chosen.masks,
        conversations=len(selection.conversations(db, chosen)),
        turns=len(chosen.turns),
        remains=[*copies, *_OUT_OF_REACH],
    )


def purge(database: Database, wanted: Purge) -> Removal:
    choose = partial(selection.of_purge, purge=wanted)
    report = remove(database, choose, "purge", wanted.dry_run)
    if wanted.text and not wanted.near:
        return replace(
            report, near_matches=database.read_apart(selection.near_matches, wanted.text)
        )
    return report


def remove(
    database: Database, choose: selection.Chooser, reason: tombstones.Reason, dry_run: bool
) -> Removal:
    chosen, report = database.read_apart(preview, choose)
    forks = chosen.forks
    if dry_run or not database.on_disk:
        return replace(report, copies=len(database.side_files.copies()))
    database.write(deletion.close_scopes, chosen, reason, now())
    # Selecting holds no write lock, so select again to find turns that arrived meanwhile.
    if chosen.texts or chosen.scopes:
        chosen = database.read_apart(choose)

    with erasing(database, reason) as erasure:
        if chosen.titles:
            erasure.write(deletion.titles, chosen)
        for start in range(0, len(chosen.turns), _BATCH):
            batch = chosen.turns[start : start + _BATCH]
            erasure.write(deletion.mask if chosen.masks else deletion.turns, batch, reason, now())
        if forks:
            erasure.write(deletion.forks, forks, reason)
    return replace(report, turns=len(chosen.turns), pending=erasure.pending, copies=erasure.copies)


@dataclass
class Erasure:
    database: Database
    copies: int
    """How many copies of the ledger went."""
    pending: bool = False
    """Once it has ended: whether old bytes still wait in the WAL."""

    def write(
        self, work: Callable[Concatenate[Connection, P], None], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        self.database.side_files.flag(self.database.side_files.purge_pending)
        self.database.write(work, *args, **kwargs)
        time.sleep(0.002)  # Let a waiting writer take the lock.


@contextmanager
def erasing(database: Database, kind: str) -> Iterator[Erasure]:
    """Wraps the writes that delete content, and afterwards clears that from every file."""
    side_files = database.side_files
    with errors.explained(database.path), side_files.removing(kind):
        erasure = Erasure(database, len(side_files.copies()))
        side_files.remove_copies()
        side_files.remove_transcripts()
        side_files.remove_abandoned_merge()
        yield erasure
        side_files.flag(side_files.purge_pending)
    for pause in (0, 0.01, 0.05, 0.2, 0.5):
        time.sleep(pause)
        if empty_log(database):
            return
    side_files.mark_purge_held_up()
    erasure.pending = True


def finish(database: Database) -> bool:
    """Finishes a pending purge. False if a reader still holds it up."""
    if not (done := empty_log(database)):
        database.side_files.mark_purge_held_up()
    return done


def empty_log(database: Database) -> bool:
    """Finishes a pending purge, unless a reader still holds the WAL."""
    flag = database.side_files.purge_pending

    def flagged_at() -> int | None:
        try:
            return flag.stat().st_mtime_ns
        except OSError:
            return None

    before = flagged_at()
    if before is not None:
        try:
            indexing.scrub(Throttle(database, WAITED_FOR))
        except DelayedError:
            return False
    emptied = database.run(vacuum.empty_log)
    if emptied and before is not None and flagged_at() == before:
        windows.remove(flag)
    return emptied
