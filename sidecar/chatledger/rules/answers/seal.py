"""The line that a seal is written as, and the hashes in it."""

import base64
import hashlib
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from chatledger.model.errors import InvalidInputError

_TIME = "%Y%m%dT%H%M%SZ"
_LINE = re.compile(r"seal1-(\d{8}t\d{6}z)-(\d{1,15})-([a-z2-7]{32})", re.ASCII)


def digest(*values: object) -> bytes:
    """MessagePack keeps the values' types and bounds, so no two lists of values hash alike."""
    return hashlib.sha256(msgspec.msgpack.encode(values)).digest()


class Seal(NamedTuple):
    seconds: int
    """When it was made, since 1970."""
    length: int
    """How many of the ledger's sealed facts it covers, from the first."""
    root: str

    def __str__(self) -> str:
        made = datetime.fromtimestamp(self.seconds, UTC)
        return f"seal1-{made:{_TIME}}-{self.length}-{self.root}"


def over(sealed_facts: Iterable[Sequence[object]], seconds: int) -> Seal:
    root, length = digest("seal1", seconds), 0
    for row in sealed_facts:
        root, length = digest(root, *row), length + 1
    return Seal(seconds, length, base64.b32encode(root[:20]).decode().lower())


def parse(text: str) -> Seal:
    """Finds a seal in a text, also one that a mail program has wrapped or put in quotes."""
    if found := _LINE.search("".join(text.split()).lower()):
        with suppress(ValueError):
            made = datetime.strptime(found[1].upper(), _TIME).replace(tzinfo=UTC)
            if made.year >= 1970:
                return Seal(int(made.timestamp()), int(found[2]), found[3])
    raise InvalidInputError(
        'That is not a whole seal. One starts with "seal1-", and ends in 32 letters and digits.'
    )
