"""Maintains the search index. It is updated in the background, after an append has committed."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from apsw import Connection

from chatledger.model.content import Content
from chatledger.model.record import LAST_TIME
from chatledger.rules.search import query, words
from chatledger.store.db import sql
from chatledger.store.read import turns
from chatledger.store.write import parts, turn_index

TABLES = ("search_turns", "search_trigrams")

_SHORTEST_WORD = 4
"""Shorter words stay out of the trigram index: no search can match only a part of them."""
_MERGE_PAGES = 16
_SWEEP_WORDS = 200


class IndexEntry(NamedTuple):
    observation_id: int
    replaces: list[int]
    columns: list[str]


class IndexBatch(NamedTuple):
    """Tokens that are ready to index. They are made on a read snapshot, so no lock is held meanwhile."""

    after: int
    last: int
    entries: list[IndexEntry]
    words: list[str]


def indexed_id(db: Connection) -> int:
    return int(sql.value(db, "SELECT indexed_id FROM search_state"))


def newest_id(db: Connection) -> int:
    return int(sql.value(db, "SELECT max(id) FROM observations") or 0)


def waiting(db: Connection, limit: int) -> list[int]:
    """The observations that are not indexed yet, oldest first."""
    found = "SELECT id FROM observations WHERE id > ? ORDER BY id LIMIT ?"
    return sql.column(db, found, indexed_id(db), limit)


AtHand = Mapping[bytes, parts.Packed | list[str]]
"""The content or tokens of observations still in memory, by digest, which need not be read back."""


def columns(content: Content) -> list[str]:
    return [b" ".join(words.tokens(text)).decode() for text in query.columns(content).values()]


def prepare(
    db: Connection, characters: int, at_hand: AtHand | None = None, settled_at: int = LAST_TIME
) -> IndexBatch | None:
    """Tokenises the next observations, up to about this much text. Only a turn's best is indexed.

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
            found = (at_hand or {}).get(digest)
            if not isinstance(found, list):
                found = columns(parts.content_of(found) if found else turns.content(db, last))
            entries.append(IndexEntry(last, own[1:], found))
            if (characters := characters - size) <= 0:
                break
    seen = set(b" ".join(text.encode() for entry in entries for text in entry.columns).split())
    spelt = sorted(w for w in b" ".join(seen).decode().split(" ") if len(w) >= _SHORTEST_WORD)
    return IndexBatch(after, last, entries, spelt) if last > after else None


def add(db: Connection, batch: IndexBatch) -> int:
    """Indexes a batch, unless another process did so first or one of its turns was removed meanwhile."""
    ids = [entry.observation_id for entry in batch.entries]
    count = f"SELECT count(*) FROM observations WHERE id {sql.IN_LIST}"
    if indexed_id(db) != batch.after or sql.value(db, count, sql.listed(ids)) < len(ids):
        return 0
    drop(db, [old for entry in batch.entries for old in entry.replaces])
    db.executemany(
        f"""INSERT INTO search_turns (rowid, {", ".join(query.TEXT_COLUMNS + query.FILTER_COLUMNS)})
            VALUES (?, ?, ?, ?, ?, ?, ?)""",
        [(entry.observation_id, *entry.columns) for entry in batch.entries],
    )
    known = sql.value(db, "SELECT coalesce(max(id), 0) FROM search_words")
    db.execute(
        """INSERT OR IGNORE INTO search_words (word) SELECT value FROM json_each(?);
           INSERT INTO search_trigrams (rowid, word) SELECT id, word FROM search_words WHERE id > ?;
           UPDATE search_state SET indexed_id = ?""",
        (sql.listed(batch.words), known, batch.last),
    )
    return len(ids)


def drop(db: Connection, observation_ids: Iterable[int]) -> None:
    """Takes observations out of the index. Their words stay in the file until it is scrubbed."""
    last = indexed_id(db)
    if indexed := [(row_id,) for row_id in observation_ids if row_id <= last]:
        db.executemany("DELETE FROM search_turns WHERE rowid = ?", indexed)
        db.execute("UPDATE search_state SET dropped = dropped + ?", (len(indexed),))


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


def unused_words(db: Connection) -> list[list[str]]:
    """The words that no indexed turn has any more, in batches for `forget_words`."""
    found = sql.column(db, "SELECT word FROM search_words EXCEPT SELECT term FROM search_tokens")
    return [found[start : start + _SWEEP_WORDS] for start in range(0, len(found), _SWEEP_WORDS)]


def forget_words(db: Connection, unused: list[str]) -> int:
    """Deletes unused words, except those that a new turn has brought back meanwhile."""
    delete = f"""DELETE FROM search_words WHERE word {sql.IN_LIST}
                 AND NOT EXISTS (SELECT 1 FROM search_turns WHERE search_turns MATCH '"' || word || '"')
                 RETURNING id"""
    removed = sql.rows(db, delete, sql.listed(unused))
    db.executemany("DELETE FROM search_trigrams WHERE rowid = ?", removed)
    return len(removed)


def scrubbed(db: Connection, dropped: int, now: int) -> int:
    update = "UPDATE search_state SET scrubbed = max(scrubbed, ?), scrubbed_at = ?"
    db.execute(update, (dropped, now))
    return dropped


def faults(db: Connection) -> int:
    """Counts the turns that are missing from the index, and the index rows that have no turn."""
    count = """SELECT (SELECT count(*) FROM main.turn_index WHERE observation_id <= ?
                       AND observation_id NOT IN (SELECT rowid FROM search_turns))
                    + (SELECT count(*) FROM search_turns WHERE rowid NOT IN (SELECT id FROM observations))"""
    return int(sql.value(db, count, indexed_id(db)))
