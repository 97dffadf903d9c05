"""The list of indexed words, through which a part of a word leads to the words that hold it.

It is kept as a few long texts and scanned, which costs far less to write and to purge than a row
for each word.
"""

from collections.abc import Iterator
from typing import NamedTuple

from apsw import Connection

from chatledger.rules.search import words
from chatledger.store.db import sql

_SPELT = f"group_concat(substr(term, 1, {words.LONGEST}), ' ')"
_ROW_CHARACTERS = 1 << 18
_SLACK = 1 << 20


class Listing(NamedTuple):
    """Every word of the index, each once, as of one snapshot."""

    text: str
    replaces_id: int
    listings: int


def add(db: Connection, listed: str) -> None:
    """Adds words, whether or not they are known. `relist` later drops the repeats."""
    start = 0
    while start < len(listed):
        end = listed.find(" ", start + _ROW_CHARACTERS)
        end = len(listed) if end < 0 else end
        db.execute("INSERT INTO search_vocabulary (words) VALUES (?)", (f" {listed[start:end]} ",))
        start = end + 1


def _size(db: Connection) -> int:
    return int(sql.value(db, "SELECT total(octet_length(words)) FROM search_vocabulary"))


def has_many_repeats(db: Connection) -> bool:
    return _size(db) > 2 * int(sql.value(db, "SELECT listed_bytes FROM search_state")) + _SLACK


def listing(db: Connection) -> Listing:
    query = f"""SELECT coalesce({_SPELT}, ''), (SELECT coalesce(max(id), 0) FROM search_vocabulary),
                  (SELECT listings FROM search_state)
                FROM search_terms"""
    return Listing(*sql.row(db, query))


def relist(db: Connection, new: Listing) -> bool:
    """Replaces the list, unless another process has done so since: ours may then hold purged words."""
    if sql.value(db, "SELECT listings FROM search_state") != new.listings:
        return False
    db.execute("DELETE FROM search_vocabulary WHERE id <= ?", (new.replaces_id,))
    add(db, new.text)
    db.execute("UPDATE search_state SET listings = listings + 1, listed_bytes = ?", (_size(db),))
    return True


def holding(db: Connection, part: str) -> Iterator[str]:
    """Yields the words that hold `part`, each once. A space in it stands for a word's start or end."""
    seen, wanted = set(), part.encode()
    for (listed,) in db.execute(
        "SELECT CAST(words AS BLOB) FROM search_vocabulary ORDER BY id DESC"
    ):
        at = listed.find(wanted)
        while at >= 0:
            start, end = listed.rindex(b" ", 0, at + 1) + 1, listed.index(b" ", at + 1)
            if (word := listed[start:end]) not in seen:
                seen.add(word)
                yield word.decode()
            at = listed.find(wanted, end)


def nearest(db: Connection, word: str) -> str | None:
    """The most used word that is one slip of the finger away."""
    query = (
        f"SELECT term FROM search_terms WHERE term {sql.IN_LIST} ORDER BY doc DESC, term LIMIT 1"
    )
    return sql.text(db, query, sql.listed(words.near_spellings(word)))
