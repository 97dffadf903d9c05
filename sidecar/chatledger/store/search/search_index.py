"""Maintains the search index. It is updated in the background, after an append has committed."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from apsw import Connection

from chatledger.model.record import LAST_TIME
from chatledger.rules.search import fields, terms, words
from chatledger.rules.search.terms import Terms
from chatledger.store.db import sql
from chatledger.store.read import turns
from chatledger.store.search import vocabulary
from chatledger.store.write import turn_index

_COLUMNS = {"search_stems": tuple(fields.WEIGHTS), "search_words": ("text", *fields.FILTERED)}
TABLES = (*_COLUMNS, "search_lines")
"""The last is for blame, and has a row only for a turn that changed a file."""

_MERGE_PAGES = 16


class IndexEntry(NamedTuple):
    observation_id: int
    replaces: list[int]
    terms: Terms


class IndexBatch(NamedTuple):
    """Texts that are ready to index. They are made on a read snapshot, so no lock is held meanwhile."""

    after: int
    last: int
    entries: list[IndexEntry]
    words: str


def indexed_id(db: Connection) -> int:
    return int(sql.value(db, "SELECT indexed_id FROM search_state"))


def newest_id(db: Connection) -> int:
    return int(sql.value(db, "SELECT max(id) FROM observations") or 0)


def waiting(db: Connection, limit: int = -1) -> list[int]:
    """The observations that are not indexed yet, oldest first."""
    found = "SELECT id FROM observations WHERE id > ? ORDER BY id LIMIT ?"
    return sql.column(db, found, indexed_id(db), limit)


AtHand = Mapping[bytes, Terms]
"""The terms of observations that are still in memory, by digest, and need not be read back."""


def prepare(
    db: Connection, characters: int, at_hand: AtHand | None = None, settled_at: int = LAST_TIME
) -> IndexBatch | None:
    """Reads the next observations, up to about this much text. Only a turn's best is indexed.

    It stops at an agent's running turn that was stored after `settled_at`, which is about to grow.
    """
    after = last = indexed_id(db)
    entries = []
    rows = """SELECT id, turn_key, size, digest,
                EXISTS (SELECT 1 FROM observations WHERE turn_key = o.turn_key AND id != o.id),
                witness = 'agent-log' AND EXISTS (
                  SELECT 1 FROM observations WHERE turn_key = o.turn_key AND id > o.id
                  AND witness = o.witness AND revision > o.revision),
                witness = 'agent-log' AND state = 'running' AND stored_at > ?
              FROM observations o WHERE id > ? ORDER BY id LIMIT 5000"""
    pending = db.execute(rows, (settled_at, after))
    for row_id, key, size, digest, has_others, outgrown, growing in pending:
        if growing and not outgrown:
            break
        last = row_id
        if outgrown:
            continue
        own = [last]
        if has_others:
            own = [h.id for h in turn_index.headers(db, key) if h.turn_key == key]
        if own[0] == last:
            found = (at_hand or {}).get(digest) or terms.of(turns.content(db, last))
            entries.append(IndexEntry(last, own[1:], found))
            if (characters := characters - size) <= 0:
                break
    if last == after:
        return None
    spelt = (text for entry in entries for text in entry.terms.spelt)
    return IndexBatch(after, last, entries, words.distinct(spelt))


def add(db: Connection, batch: IndexBatch) -> int:
    """Indexes a batch, unless another process did so first or one of its turns was removed meanwhile."""
    ids = [entry.observation_id for entry in batch.entries]
    count = f"SELECT count(*) FROM observations WHERE id {sql.IN_LIST}"
    if indexed_id(db) != batch.after or sql.value(db, count, sql.listed(ids)) < len(ids):
        return 0
    _delete(db, [old for entry in batch.entries for old in entry.replaces])
    each = [(entry.observation_id, entry.terms) for entry in batch.entries]
    _insert(db, "search_stems", [(row_id, *found.ranked) for row_id, found in each])
    _insert(db, "search_words", [(row_id, *found.spelt) for row_id, found in each])
    db.executemany(
        "INSERT INTO search_lines (rowid, fingerprints) VALUES (?, ?)",
        [(row_id, found.fingerprints) for row_id, found in each if found.fingerprints],
    )
    vocabulary.add(db, batch.words)
    db.execute("UPDATE search_state SET indexed_id = ?", (batch.last,))
    return len(ids)


def _insert(db: Connection, table: str, rows: list[Any]) -> None:
    names = _COLUMNS[table]
    insert = f"INSERT INTO {table} (rowid, {', '.join(names)}) VALUES (?{', ?' * len(names)})"
    db.executemany(insert, rows)


def drop(db: Connection, observation_ids: Iterable[int]) -> None:
    """Takes removed observations out of the index. Their words stay in the file until it is scrubbed."""
    if count := _delete(db, observation_ids):
        db.execute("UPDATE search_state SET dropped = dropped + ?", (count,))


def _delete(db: Connection, observation_ids: Iterable[int]) -> int:
    last = indexed_id(db)
    indexed = [(row_id,) for row_id in observation_ids if row_id <= last]
    for table in TABLES if indexed else ():
        db.executemany(f"DELETE FROM {table} WHERE rowid = ?", indexed)
    return len(indexed)


def merge_step(db: Connection, table: str, everything: bool = False) -> int:
    """Merges a few index pages, or returns 0 if none need it. `everything` starts a full rewrite."""
    before = db.total_changes()
    pages = -_MERGE_PAGES if everything else _MERGE_PAGES
    db.execute(f"INSERT INTO {table} ({table}, rank) VALUES ('merge', ?)", (pages,))
    return int(db.total_changes() - before >= 2)


def due_for_scrub(db: Connection, last_before: int) -> int | None:
    """The count of dropped observations, or None if no scrub is needed or the last was too recent."""
    due = "SELECT dropped FROM search_state WHERE dropped > scrubbed AND scrubbed_at <= ?"
    found: int | None = sql.value(db, due, last_before)
    return found


def scrubbed(db: Connection, dropped: int, now: int) -> int:
    update = "UPDATE search_state SET scrubbed = max(scrubbed, ?), scrubbed_at = ?"
    db.execute(update, (dropped, now))
    return dropped


def faults(db: Connection) -> int:
    """Counts the turns that are missing from the index, and the index rows that have no turn."""
    count = """SELECT (SELECT count(*) FROM main.turn_index WHERE observation_id <= ?
                       AND observation_id NOT IN (SELECT rowid FROM {0}))
                    + (SELECT count(*) FROM {0} WHERE rowid NOT IN (SELECT id FROM observations))"""
    stray = "SELECT count(*) FROM search_lines WHERE rowid NOT IN (SELECT id FROM observations)"
    counts = (sql.value(db, count.format(table), indexed_id(db)) for table in _COLUMNS)
    return int(max(sql.value(db, stray), *counts))
