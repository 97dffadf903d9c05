"""Merges another ledger: each side loses what the other's tombstones take, and the rest is united.

The other side is a private copy. So both are treated alike, and the order of two merges does not
matter. Removals come before their tombstones are copied, so a merge that is killed can be run again.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from chatledger.ledger import removal
from chatledger.ledger.merge.chats import Chats
from chatledger.ledger.merge.options import Options
from chatledger.ledger.upkeep import indexing
from chatledger.ledger.upkeep.throttle import WAITED_FOR, Throttle, exclusive
from chatledger.model.errors import InvalidInputError, NotPermittedError
from chatledger.model.reports import ImportReport, Removal
from chatledger.store.db import connection, errors
from chatledger.store.db.database import Connection, Database
from chatledger.store.merge import covered, facts, other_file, raw_file, tombstone_rows
from chatledger.store.merge.covered import Covered
from chatledger.store.merge.tombstone_rows import BY_THE_USER, OfTurn, Tombstones
from chatledger.store.read import queries
from chatledger.store.removal import deletion

_Step = Callable[[Connection], None]

_TURNS, _TOMBSTONES = 100, 1000
"""How many of each go into one transaction."""


def run(
    database: Database,
    path: Path,
    options: Options,
    progress: Callable[[int, int], None],
    sessions: set[str],
) -> ImportReport:
    """Adds the keys of the merged sessions to `sessions`, also if it is cancelled."""
    if raw_file.is_same(path, database.path):
        raise InvalidInputError("it is the ledger itself")
    carry_on = partial(progress, 0, 0)  # The total is not known yet.
    with (
        _scratch(database) as folder,
        other_file.opened(path, folder, carry_on) as other,
        errors.explained(database.path),
    ):
        ours, theirs = database.read_apart(tombstone_rows.read), tombstone_rows.read(other)
        new = theirs.unknown_to(ours, BY_THE_USER)
        here = there = covered.NOTHING
        if not options.restore_deleted:
            here = database.read_apart(covered.find, other, new, carry_on)
            there = database.read_apart(_kept_out, other, ours, theirs, carry_on)
        _, going = database.read_apart(removal.preview, lambda _: here.selection)
        if going.conversations and not (options.allow_removal or options.dry_run):
            raise NotPermittedError(
                f"merging it would remove turns or titles that were deleted there (turns: "
                f"{going.turns:,}, conversations: {going.conversations:,}). Nothing was changed, "
                "since no removal was allowed"
            )
        with connection.transaction(other, "IMMEDIATE"):
            for step in _removing(there):
                carry_on()
                step(other)
        if not options.dry_run:
            outdated = tombstone_rows.placed_again(theirs, ours)
            going = _take_tombstones(database, other, new, outdated, here, going, carry_on)
        chats = Chats(database, other, options)
        try:
            chats.run(queries.totals(other)[1], progress)
        finally:
            sessions |= chats.sessions
    if not options.dry_run:
        indexing.catch_up(Throttle(database, WAITED_FOR))
    return ImportReport(
        files=1,
        new_turns=chats.outcomes["new"],
        updated_turns=chats.outcomes["updated"],
        duplicate_turns=chats.outcomes["duplicate"],
        deleted_turns=chats.outcomes["deleted"] + len(there.turns),
        unknown_records=0,
        problems=[],
        withheld_turns=chats.withheld,
        expired_turns=chats.expired,
        ledgers=1,
        removal=going if going.conversations else None,
    )


@contextmanager
def _scratch(database: Database) -> Iterator[Path]:
    """A private folder for the copy. If the merge is killed, the next command deletes it."""
    if not database.on_disk:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
        return
    with exclusive(database, "merge", 2, "merging a ledger"):
        with errors.explained(database.path):
            scratch = database.side_files.new_merge_folder()
        try:
            yield scratch
        finally:
            database.side_files.remove_merge_folder()


def _kept_out(
    db: Connection,
    other: Connection,
    ours: Tombstones,
    theirs: Tombstones,
    carry_on: Callable[[], object],
) -> Covered:
    """What this ledger's tombstones take from the other. As in any import, a prune counts too."""
    with connection.transaction(other, "DEFERRED"):
        removed, pruned = (
            covered.find(other, db, ours.unknown_to(theirs, reasons), carry_on)
            for reasons in (BY_THE_USER, ["prune"])
        )
    return removed._replace(turns=pruned.turns | removed.turns)


def _removing(going: Covered) -> Iterator[_Step]:
    if going.titles:
        yield partial(deletion.titles, selection=going.selection)
    for keys, reason, at in going.batches(_TURNS):
        yield partial(deletion.turns, keys=keys, reason=reason, now=at)


def _take_tombstones(
    database: Database,
    other: Connection,
    new: Tombstones,
    outdated: set[OfTurn],
    here: Covered,
    going: Removal,
    carry_on: Callable[[], object],
) -> Removal:
    """Removes what the other's tombstones take, and then copies them."""

    @cache
    def has_turns(session_key: str) -> bool:
        has = tombstone_rows.has_session
        return has(other, session_key) or database.read(has, session_key)

    rows = [
        row if row.reason in BY_THE_USER else tombstone_rows.as_gap(row)
        for row in tombstone_rows.read(other).turns
        if row not in outdated and (row.reason in BY_THE_USER or has_turns(row.session_key))
    ]
    rows.sort(key=lambda row: row.session_key)

    def steps() -> Iterator[_Step]:
        yield from _removing(here)
        for start in range(0, len(rows), _TOMBSTONES):
            batch = rows[start : start + _TOMBSTONES]
            echoes = facts.echo_rows(other, [row.turn_key for row in batch])
            yield partial(tombstone_rows.add_turns, rows=batch, echoes=echoes)
        yield finish

    def finish(db: Connection) -> None:
        tombstone_rows.add_sweeps(db, new)
        if here.forks:
            deletion.forks(db, here.forks, "delete")

    carry_on()
    if going.conversations or database.side_files.interrupted_removals("merge"):
        with removal.erasing(database, "merge") as erasure:
            for step in steps():
                erasure.write(step)
        return replace(going, copies=erasure.copies, pending=erasure.pending)
    for step in steps():
        database.write(step)
    return going
