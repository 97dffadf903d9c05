"""Brings the search index up to date, and rids it of the words of removed turns."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from chatledger.ledger.upkeep.throttle import BACKGROUND, WAITED_FOR, Throttle
from chatledger.model import progress
from chatledger.model.errors import DelayedError
from chatledger.model.record import LAST_TIME, now
from chatledger.model.search import Hit, Search
from chatledger.store.db.database import Database
from chatledger.store.search import find as store_search
from chatledger.store.search import search_index, vocabulary

_READ_DIRECTLY = 50
"""A search reads this many turns that are not yet indexed, rather than wait for another writer."""
_WORTH_SHOWING = 200
"""Fewer turns than this are indexed too soon to show progress."""
_SETTLING_MS = 60_000
"""Indexing a turn costs as much as it is long, so the background waits for it to stop growing."""
_CHARACTERS = {BACKGROUND: 40_000, WAITED_FOR: 4_000_000}


def search(database: Database, wanted: Search) -> list[Hit]:
    update(database)
    return database.read(store_search.find, wanted)


def update(database: Database) -> None:
    """Indexes new turns before a search. Without that, it still finds them, but ranks them last."""
    waiting = len(database.read(search_index.waiting, _READ_DIRECTLY + 1))
    if waiting > _READ_DIRECTLY or (waiting and database.is_free()):
        with suppress(DelayedError):
            catch_up(Throttle(database, WAITED_FOR))


def catch_up(throttle: Throttle) -> None:
    """Indexes the turns that are stored by now. It stops there, so a steady writer cannot prolong it."""
    first, newest = map(throttle.database.read, (search_index.indexed_id, search_index.newest_id))
    if newest - first <= _WORTH_SHOWING:
        _index_up_to(throttle, newest, lambda _: None)
        return
    with progress.stage("indexing for search", if_cancelled="The next search indexes the rest."):
        _index_up_to(throttle, newest, lambda last: progress.report(last - first, newest - first))


def _index_up_to(throttle: Throttle, newest: int, reached: Callable[[int], None]) -> None:
    steps = 0
    read = throttle.database.read if throttle.rest == BACKGROUND else throttle.database.read_apart
    settled_at = now() - _SETTLING_MS if throttle.rest == BACKGROUND else LAST_TIME
    while batch := read(search_index.prepare, _CHARACTERS[throttle.rest], None, settled_at):
        throttle.step(partial(search_index.add, batch=batch))
        if (steps := steps + 1) % 64 == 0:
            _merge(throttle)
        reached(last := throttle.database.read(search_index.indexed_id))
        if last >= newest:
            break
    if steps:
        _merge(throttle)
    if throttle.database.read(vocabulary.has_many_repeats):
        _relist(throttle)


def add_imported(database: Database, at_hand: search_index.AtHand) -> None:
    """Indexes the turns that an import has stored, from the terms that it still has in memory."""
    if batch := database.read_apart(search_index.prepare, 4 * _CHARACTERS[WAITED_FOR], at_hand):
        database.write(search_index.add, batch)


def _merge(
    throttle: Throttle, tables: tuple[str, ...] = search_index.TABLES, everything: bool = False
) -> None:
    for table in tables:
        merge = partial(search_index.merge_step, table=table)
        if everything:
            # Finish a merge that is under way first: it may hold words of a removed turn.
            _merge(throttle, (table,))
            throttle.step(partial(merge, everything=True))
        while throttle.step(merge):
            pass


def scrub(throttle: Throttle, last_before: int = LAST_TIME) -> None:
    """Rewrites the index if turns were removed, since FTS5 keeps their words until it merges."""
    if dropped := throttle.database.read(search_index.due_for_scrub, last_before):
        _merge(throttle, everything=True)
        _relist(throttle)
        throttle.step(partial(search_index.scrubbed, dropped=dropped, now=now()))


def _relist(throttle: Throttle) -> None:
    read = throttle.database.read_apart
    while not throttle.step(partial(vocabulary.relist, new=read(vocabulary.listing))):
        pass
