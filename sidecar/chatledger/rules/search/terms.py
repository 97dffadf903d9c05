"""Turns a turn into what the search index takes in. It needs no ledger, so any process can do it."""

from typing import NamedTuple

from chatledger.model.content import Content
from chatledger.rules.answers import blame
from chatledger.rules.search import fields, words


class Terms(NamedTuple):
    """Each is UTF-8 text for SQLite's tokenisers."""

    ranked: list[bytes]
    """For each column of `fields.WEIGHTS`, its words in their order."""
    spelt: list[bytes]
    """The distinct words and symbols of all those, and then of each column of `fields.FILTERED`."""
    fingerprints: str


def of(turn: Content) -> Terms:
    ranked, distinct = [], set[bytes]()
    for text in fields.texts(turn).values():
        data, found = words.with_identifier_parts(text) if text else (b"", set())
        ranked.append(data)
        distinct |= found
    filtered = [words.spaced(text) for text in fields.filtered(turn).values()]
    spelt = [" ".join([text, *words.symbols(text)]).encode() for text in filtered]
    return Terms(ranked, [b" ".join(distinct), *spelt], blame.index_terms(turn))
