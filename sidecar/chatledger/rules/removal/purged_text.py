"""Recognises a purged text in turns that arrive later, without keeping the text."""

import hashlib
from collections.abc import Iterator
from itertools import accumulate, compress, count
from operator import sub
from typing import NamedTuple


class Fingerprint(NamedTuple):
    length: int
    total: int
    """The sum of its bytes. Only a stretch with the same sum is worth hashing."""
    salt: bytes
    hash: bytes


def of(text: str, salt: bytes) -> Fingerprint:
    data = text.encode()
    return Fingerprint(len(data), sum(data), salt, hashlib.sha256(salt + data).digest())


def occurs_in(wanted: Fingerprint, text: str) -> bool:
    data = text.encode()
    sums = map(
        sub,
        accumulate(data[wanted.length :], initial=sum(data[: wanted.length])),
        accumulate(data, initial=0),
    )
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
            fixed = ("kind", "role", "holds", "state", "withheld")
            waiting += (item for name, item in value.items() if name not in fixed)
        elif isinstance(value, list):
            waiting += value
        elif isinstance(value, str):
            yield value
