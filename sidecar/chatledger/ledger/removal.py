"""Deletes and purges for good, and tells the user which copies remain elsewhere."""

import time
from functools import partial

from msgspec.structs import replace

from chatledger.ledger.upkeep import indexing
from chatledger.ledger.upkeep.throttle import WAITED_FOR, Throttle
from chatledger.model.errors import DelayedError
from chatledger.model.record import now
from chatledger.model.reports import Purge, Removal
from chatledger.store.db import errors, vacuum
from chatledger.store.db.database import Connection, Database
from chatledger.store.mirror import mirror_state
from chatledger.store.removal import deletion, selection, tombstones

_BATCH = 100
_MIRROR_ON = "is told too, but its own WAL and backups keep old rows."
_MIRROR_OFF = "is off, so it keeps what it has, unless you erased it."
_OUT_OF_REACH = [
    "The editor keeps its own chat files. Delete the chats in its Chat view too.",
    "Your exports and backups are not changed.",
]


def _preview(db: Connection, choose: selection.Chooser) -> tuple[selection.Selection, Removal]:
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
    chosen, report = database.read_apart(_preview, choose)
    forks = chosen.forks
    if dry_run or not database.on_disk:
        return replace(report, copies=len(database.side_files.copies()))
    database.write(deletion.close_scopes, chosen, reason, now())
    # Selecting holds no write lock, so select again to find turns that arrived meanwhile.
    if chosen.texts or chosen.scopes:
        chosen = database.read_apart(choose)
    with errors.explained(database.path), database.side_files.removing(reason):
        copies = len(database.side_files.copies())
        database.side_files.remove_copies()
        database.side_files.remove_transcripts()
        if chosen.titles:
            database.side_files.flag(database.side_files.purge_pending)
            database.write(deletion.titles, chosen)
        for start in range(0, len(chosen.turns), _BATCH):
            batch = chosen.turns[start : start + _BATCH]
            database.side_files.flag(database.side_files.purge_pending)
            database.write(deletion.mask if chosen.masks else deletion.turns, batch, reason, now())
            time.sleep(0.002)  # Let a waiting writer take the lock.
        if forks:
            database.write(deletion.forks, forks, reason)
        database.side_files.flag(database.side_files.purge_pending)
    for pause in (0, 0.01, 0.05, 0.2, 0.5):
        time.sleep(pause)
        if done := empty_log(database):
            break
    else:
        database.side_files.mark_purge_held_up()
    return replace(report, turns=len(chosen.turns), pending=not done, copies=copies)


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
        flag.unlink(missing_ok=True)
    return emptied
