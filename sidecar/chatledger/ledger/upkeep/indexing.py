"""Brings the search index up to date, and rids it of the words of removed turns."""

from contextlib import suppress
from functools import partial

from chatledger.ledger.upkeep.throttle import BACKGROUND, WAITED_FOR, Throttle
from chatledger.model.errors import DelayedError
from chatledger.model.record import LAST_TIME, now
from chatledger.model.search import Hit, Search
from chatledger.store.db.database import Database
from chatledger.store.search import find as store_search
from chatledger.store.search import search_index

_READ_DIRECTLY = 50
"""A search reads this many turns that are not yet indexed, rather than wait for a write."""
_SETTLING_MS = 60_000
"""Indexing a turn costs as much as it is long, so the background waits for it to stop growing."""
_CHARACTERS = {BACKGROUND: 40_000, WAITED_FOR: 4_000_000}


def search(database: Database, wanted: Search) -> list[Hit]:
    if len(database.read(search_index.waiting, _READ_DIRECTLY + 1)) > _READ_DIRECTLY:
        with suppress(DelayedError):  # Without the index, a search is slower but finds the same.
            catch_up(Throttle(database, WAITED_FOR))
    return database.read(store_search.find, wanted)


def catch_up(throttle: Throttle) -> None:
    """Indexes the turns that are stored by now. It stops there, so a steady writer cannot prolong it."""
    steps, newest = 0, throttle.database.read(search_index.newest_id)
    read = throttle.database.read if throttle.rest == BACKGROUND else throttle.database.read_apart
    settled_at = now() - _SETTLING_MS if throttle.rest == BACKGROUND else LAST_TIME
    while batch := read(search_index.prepare, _CHARACTERS[throttle.rest], None, settled_at):
        throttle.step(partial(search_index.add, batch=batch))
        if (steps := steps + 1) % 64 == 0:
            _merge(throttle)
        if throttle.database.read(search_index.indexed_id) >= newest:
            break
    if steps:
        _merge(throttle)


def add_imported(database: Database, at_hand: search_index.AtHand) -> None:
    """Indexes the turns that an import has just stored, while it still has them in memory."""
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
        turns, trigrams = search_index.TABLES
        _merge(throttle, (turns,), everything=True)
        for unused in throttle.database.read_apart(search_index.unused_words):
            throttle.step(partial(search_index.forget_words, unused=unused))
        _merge(throttle, (trigrams,), everything=True)
        throttle.step(partial(search_index.scrubbed, dropped=dropped, now=now()))
