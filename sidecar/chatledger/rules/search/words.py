"""Prepares text for SQLite's tokenisers, which split it at ASCII spaces and symbols.

A query is prepared by the same rules. The index only narrows a search down: the text itself
decides what matches.
"""

import re
import string
import unicodedata
from functools import lru_cache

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
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")
_ACCENTS = re.compile("(?:^|(?<=[a-z]))[\u0300-\u036f]+")
_LETTER = r"[^\0-/:-@\[-`{-\x7f]"
"""Matches what the tokenisers keep: ASCII letters and digits, and all that is not ASCII."""
_TOKEN = re.compile(f"{_LETTER}+")
_OVERLONG = re.compile(f"(?<!{_LETTER})({_LETTER}{{{LONGEST}}}){_LETTER}+")
_HUMPED = re.compile(r"(?<![A-Za-z0-9])(?=[A-Z0-9]*+[a-z])[A-Za-z0-9][a-z0-9]*+[A-Z][A-Za-z0-9]*")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ONLY_SYMBOLS = bytes(byte if chr(byte) in string.punctuation else 32 for byte in range(256))
_AS_LETTERS = {ord(symbol): 0xE000 + ord(symbol) for symbol in string.punctuation}


def _fold_run(run: str) -> str:
    spelt_out = unicodedata.normalize("NFKD", run).casefold()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", spelt_out))


def fold(text: str) -> str:
    """Removes case, the accents of Latin letters, and variant forms such as full-width letters."""
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda run: _fold_run(run[0]), text)
    return text.lower()


def _space_run(run: str) -> str:
    return re.sub(r"\s", " ", re.sub(_ALONE, r" \g<0> ", _fold_run(run)))


_space_short_run = lru_cache(maxsize=8192)(_space_run)


def spaced(text: str) -> str:
    """Folds what is not ASCII, and sets apart each emoji and each character of a script without spaces.

    It also cuts off the end of an overlong word.
    """
    if not text.isascii():
        text = _NOT_ASCII.sub(
            lambda run: (_space_short_run if len(run[0]) < 20 else _space_run)(run[0]), text
        )
    return _OVERLONG.sub(r"\1", text)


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


def symbols(text: str) -> list[str]:
    """Each run of ASCII symbols, such as `++`, spelt in private-use letters so that it is a token."""
    runs = set(text.encode().translate(_ONLY_SYMBOLS).split())
    return b" ".join(sorted(runs)).decode().translate(_AS_LETTERS).split()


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
