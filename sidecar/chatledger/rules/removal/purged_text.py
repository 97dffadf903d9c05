"""Recognises a purged text in turns that arrive later, without keeping the text."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from chatledger.rules.privacy import secrets

_MARK = re.compile(r"\[masked [^]]+\]")
_CHUNK = 1 << 16
_SEPARATOR = b"\xff"
"""UTF-8 never holds this byte, so no match spans two texts."""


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
    return any_occurs([wanted], [text])


def any_occurs(wanted: Sequence[Fingerprint], texts: Iterable[str | None]) -> bool:
    data = _SEPARATOR.join(text.encode() for text in set(texts) if text)
    longest = max((each.length for each in wanted), default=0)
    step = max(_CHUNK, longest)
    return any(_holds(data[at : at + step + longest], wanted) for at in range(0, len(data), step))


def _holds(data: bytes, wanted: Sequence[Fingerprint]) -> bool:
    divided = cache(partial(_divided, data))
    sums, length, width = b"", 0, 0
    for each in sorted(each for each in wanted if each.length <= len(data)):
        if each.length != length:
            length, width = each.length, ((255 * each.length).bit_length() + 7) // 8
            sums = _span_sums(*divided(width), width, length, len(data))
        total = each.total.to_bytes(width)
        at = sums.find(total)
        while at >= 0:
            span = data[at // width : at // width + length]
            if hashlib.sha256(each.salt + span).digest() == each.hash:
                return True
            at = sums.find(total, at + 1)
    return False


def _divided(data: bytes, width: int) -> tuple[int, int]:
    """Reads the bytes as the digits of a number in base B = 256**width, and divides it by B - 1."""
    digits = bytearray(width * len(data))
    digits[width - 1 :: width] = data
    return divmod(int.from_bytes(digits), (1 << 8 * width) - 1)


def _span_sums(quotient: int, remainder: int, width: int, length: int, size: int) -> bytes:
    """The sum of each span of `length` bytes, in `width` bytes for each.

    Multiplying a number by 11…1, which is (B**length - 1) / (B - 1), adds up each run of `length`
    digits. Integer arithmetic does that some twenty times as fast as a loop in Python.
    """
    ones = int.from_bytes((1).to_bytes(width) * length)
    product = (quotient << 8 * width * length) - (quotient - remainder * ones)
    return product.to_bytes(width * (size + length - 1))[width * (length - 1) : width * size]


def near_forms(text: str) -> list[str]:
    """The text as masking would have stored it, and in either case, which JSON escapes tell apart.

    A form that is only a mark is left out, since it would match every secret of its kind.
    """
    masked = (mask(text) for mask in (secrets.mask, secrets.mask_original))
    forms = [text, *(form for form in masked if re.search(r"\w", _MARK.sub("", form)))]
    return [*(form.upper() for form in forms), *(form.lower() for form in forms), *forms]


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
