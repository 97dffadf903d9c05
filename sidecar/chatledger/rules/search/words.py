"""Prepares text for SQLite's tokenisers, which split it at ASCII spaces and symbols.

A query is prepared by the same rules. The index only narrows a search down: the text itself
decides what matches.
"""

import re
import string
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import filterfalse

LONGEST = 64
"""Of a word longer than this, such as base64 data, only the start can be found."""

STOP_WORDS = frozenset(
    """a about an and are as at be by did do does for from how i in into is it me my of on or that
    the this to was we were what when where which why with you""".split()  # noqa: SIM905
)
"""These say nothing of a chat's subject. Code has few of them, so their counts do not show that."""

_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
)
_ALONE = rf"[{_UNSPACED}]|[^\w\s\0-\x7f]"
"""Matches a character that is a token by itself. It is slow to compile."""
_NOT_ASCII = re.compile(r"([^\0-\x7f][^\0-\x7f]*)")
"""A pattern that starts with a set, and no repeat, is searched for several times as fast."""
_ACCENTS = re.compile("[\u0300-\u036f](?<![^a-z\0].)[\u0300-\u036f]*")
"""Matches the accents of a Latin letter, or those at the start of a run that is not ASCII."""
_LETTER = r"[^\0-/:-@\[-`{-\x7f]"
"""Matches what the tokenisers keep: ASCII letters and digits, and all that is not ASCII."""
_TOKEN = re.compile(f"{_LETTER}+")
_OVERLONG = re.compile(f"(?<!{_LETTER})({_LETTER}{{{LONGEST}}}){_LETTER}+")
_HUMPED = re.compile(r"(?<![A-Za-z0-9])(?=[A-Z0-9]*+[a-z])[A-Za-z0-9][a-z0-9]*+[A-Z][A-Za-z0-9]*")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ONLY_SYMBOLS = bytes(byte if chr(byte) in string.punctuation else 32 for byte in range(256))
_ONLY_LETTERS = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))
_AS_LETTERS = {ord(symbol): 0xE000 + ord(symbol) for symbol in string.punctuation}


def _fold_run(run: str) -> str:
    spelt_out = unicodedata.normalize("NFKD", run).casefold()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", spelt_out))


def fold(text: str) -> str:
    """Removes case, the accents of Latin letters, and variant forms such as full-width letters."""
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda run: _fold_run(run[0]), text)
    return text.lower()


class _Spacing(dict[int, str]):
    """A table for `str.translate`, which fills itself."""

    def __missing__(self, code: int) -> str:
        sign = chr(code)
        self[code] = " " if sign.isspace() else f" {sign} " if stands_alone(sign) else sign
        return self[code]


_SPACING = _Spacing()


def spaced(text: str) -> str:
    """Folds what is not ASCII, and sets apart each emoji and each character of a script without spaces.

    It also cuts off the end of an overlong word.
    """
    return _OVERLONG.sub(r"\1", _spaced_out(text))


def _spaced_out(text: str) -> str:
    if text.isascii():
        return text
    pieces = _NOT_ASCII.split(text)
    pieces[1::2] = _fold_run("\0".join(pieces[1::2])).translate(_SPACING).split("\0")
    return "".join(pieces)


def tokens(text: str) -> list[str]:
    """The tokens that the index makes of a short text."""
    return _TOKEN.findall(spaced(text).lower())


def stands_alone(token: str) -> bool:
    """Whether the token is one character of a longer run, as in Chinese, and never part of a word."""
    return not token.isascii() and re.match(_ALONE, token) is not None


def split_identifiers(text: str) -> str:
    """Turns `getUserById` into `get User By Id`. The tokenisers split at `_` and `-` themselves."""
    return _HUMP.sub(" ", text)


def identifier_parts(text: str) -> str:
    """The text's camel-case identifiers, split into words."""
    return split_identifiers(" ".join(_HUMPED.findall(text)))


@lru_cache(maxsize=8192)
def _identifier_parts(word: bytes) -> bytes:
    return identifier_parts(word.decode()).encode()


def with_identifier_parts(text: str) -> tuple[bytes, set[bytes]]:
    """A text as it is indexed, followed by its identifiers' parts, and its distinct words and symbols.

    The text is cut into words once, and the rest looks only at the distinct ones.
    """
    data = _spaced_out(text).encode()
    every = data.translate(_ONLY_LETTERS).split()
    distinct = set(every)
    if max(map(len, distinct), default=0) > LONGEST:
        data = _OVERLONG.sub(r"\1", data.decode()).encode()
        distinct = set(every := data.translate(_ONLY_LETTERS).split())
    mixed = filterfalse(bytes.isdigit, filterfalse(bytes.islower, distinct))
    humped = {word: split for word in mixed if (split := _identifier_parts(word))}
    distinct.update(b" ".join(humped.values()).split(), _symbols(data).encode().split())
    return b" ".join([data, *filter(None, map(humped.get, every))] if humped else [data]), distinct


def symbols(text: str) -> list[str]:
    """Each run of ASCII symbols, such as `++`, spelt in private-use letters so that it is a token."""
    return _symbols(text.encode()).split()


def _symbols(data: bytes) -> str:
    runs = set(data.translate(_ONLY_SYMBOLS).split())
    return b" ".join(sorted(runs)).decode().translate(_AS_LETTERS)


def distinct(texts: Iterable[bytes]) -> str:
    """The words of some prepared texts, each once, as the index has them."""
    found = set(b" ".join(texts).translate(_ONLY_LETTERS).lower().split())
    return " ".join([word[:LONGEST] for word in b" ".join(found).decode().split(" ")])


def near_spellings(word: str) -> set[str]:
    """The words that differ by one letter added, dropped or changed, or by two letters swapped."""
    letters = {"", *string.ascii_lowercase, *word}
    if not word.isascii():
        middle = ord(max(word))
        letters.update(filter(str.isalpha, map(chr, range(middle - 32, middle + 33))))
    found: set[str] = set()
    for at in range(len(word) + 1):
        start, end = word[:at], word[at:]
        found.update(start + letter + rest for letter in letters for rest in (end, end[1:]))
        found.add(start + end[1:2] + end[:1] + end[2:])
    return found - {word}
