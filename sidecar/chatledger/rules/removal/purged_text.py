"""Recognises a purged text in turns that arrive later, without keeping the text."""

import hashlib
from collections.abc import Iterator
from itertools import accumulate, compress, count
from operator import sub
from typing import NamedTuple


class Fingerprint(NamedTuple):
    length: int
    total: int
    """The sum of the text's bytes. It is a rolling checksum: only spans with this sum are hashed."""
    salt: bytes
    hash: bytes


def of(text: str, salt: bytes) -> Fingerprint:
    data = text.encode()
    return Fingerprint(len(data), sum(data), salt, hashlib.sha256(salt + data).digest())


def occurs_in(wanted: Fingerprint, text: str) -> bool:
    data = text.encode()
    ends = accumulate(data[wanted.length :], initial=sum(data[: wanted.length]))
    sums = map(sub, ends, accumulate(data, initial=0))  # The sum of each span of that length.
    return any(
        hashlib.sha256(wanted.salt + data[start : start + wanted.length]).digest() == wanted.hash
        for start in compress(count(), map(wanted.total.__eq__, sums))
    )


def strings(content: object) -> Iterator[str]:
    """The user's texts in a turn's JSON, without our field names and fixed values."""
    waiting = [content]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            fixed = ("kind", "role", "holds", "state", "withheld", "action", "fingerprints")
            waiting += (item for name, item in value.items() if name not in fixed)
        elif isinstance(value, list):
            waiting += value
        elif isinstance(value, str):
            yield value
