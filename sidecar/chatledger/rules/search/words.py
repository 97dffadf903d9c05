"""Cuts text into the tokens of the search index. A query is cut by the same rules.

A run of letters and digits is one token. Symbols, and scripts without spaces, give a token for
each two characters, so `C++` and a two-character Chinese word can be looked up. Tokens only narrow
a search down: the text itself decides what matches.
"""

import re
import string
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from itertools import chain, filterfalse
from operator import add
from typing import TypeVar

T = TypeVar("T")

LONGEST = 64
"""Of a word longer than this, such as base64 data, only the start is indexed."""

_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
)
_RUN = rf"(?P<word>[^\W_{_UNSPACED}]+)|[!-/:-@\[-`{{-~]+|(?:[{_UNSPACED}]|[^\w\s\0-\x7f])+"
"""Matches a word, a run of ASCII symbols, or a run of other characters. It is slow to compile."""
_ACCENTS = re.compile("[\u0300-\u036f](?<=[a-z].)[\u0300-\u036f]*")


def _keeping(kept: bytes) -> bytes:
    return bytes(byte if byte in kept else 32 for byte in range(256))


_WORDS = _keeping((string.ascii_lowercase + string.digits).encode() + bytes(range(128, 256)))
_SYMBOLS = _keeping(string.punctuation.encode())


def fold(text: str) -> str:
    """Removes case, the accents of Latin letters, and variant forms such as full-width letters."""
    if text.isascii():
        return text.lower()
    spelt_out = unicodedata.normalize("NFKD", text).casefold()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", spelt_out))


def runs(folded: str) -> list[re.Match[str]]:
    return list(re.finditer(_RUN, folded))


def pairs(run: str) -> list[str]:
    """Each pair of adjacent characters, then the last one alone, so every character starts a token."""
    return [*map(add, run, run[1:]), run[-1]]


def _cached(work: Callable[[bytes], T]) -> Callable[[bytes], T]:
    """Caches results for short chunks. Long ones rarely repeat, and would fill the memory."""
    remembered = lru_cache(maxsize=8192)(work)
    return lambda chunk: remembered(chunk) if len(chunk) <= 4 * LONGEST else work(chunk)


@_cached
def _folded(chunk: bytes) -> bytes:
    return fold(chunk.decode()).encode()


@_cached
def _tokens(chunk: bytes) -> list[bytes]:
    found = runs(chunk.decode())
    cut = ([run[0][:LONGEST]] if run["word"] else pairs(run[0]) for run in found)
    return " ".join(chain.from_iterable(cut)).encode().split()


def tokens(text: str) -> set[bytes]:
    """The tokens of a text. Plain words are split as bytes, which is far faster than the pattern."""
    data = text.encode().lower()
    if not text.isascii():  # Folding is slow, so only the non-ASCII chunks are folded.
        chunks = set(data.split())
        foreign = set(filterfalse(bytes.isascii, chunks))
        data = b" ".join([*map(_folded, foreign), *chunks - foreign])
    found = set(data.translate(_WORDS).split())
    odd = set(data.translate(_SYMBOLS).split())
    if not data.isascii():
        odd.update(filterfalse(bytes.isascii, found))
    if max(map(len, found), default=0) > LONGEST:
        odd.update(chunk for chunk in found if len(chunk) > LONGEST)
    found -= odd
    found.update(*map(_tokens, odd))
    return found
