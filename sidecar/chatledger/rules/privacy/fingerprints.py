"""Short hashes of the lines that an edit adds. They tell which chat wrote a line, and hold no text."""

from collections.abc import Iterable
from hashlib import blake2b
from unicodedata import normalize

from chatledger.rules.privacy import secrets

SHORTEST_LINE = 12
"""A shorter line, such as a closing brace, stands in too many places to tell anything."""


def of_line(file: str, line: str) -> str | None:
    return next(iter(_of_each(file, [line])), None)


def of_name(file: str) -> str:
    """Stands for the file's name alone, and equals no line's fingerprint."""
    return _hashes(file, [""])[0]


def of_lines(file: str, lines: Iterable[str]) -> str | None:
    """A line with a secret gets none, since a hash would let someone confirm a guess of it."""
    text = "\n".join(lines)
    kept = text.split("\n")
    if "[masked " in (masked := secrets.mask(text)):
        unchanged = set(masked.split("\n"))
        kept = [line for line in kept if line in unchanged and "[masked " not in line]
    return " ".join(dict.fromkeys(_of_each(file, kept))) or None


def _of_each(file: str, lines: Iterable[str]) -> list[str]:
    """Only the file's name counts, and white space is folded, so a move or an indent changes nothing."""
    folded = [" ".join(line.removeprefix("\ufeff").split()) for line in dict.fromkeys(lines)]
    return _hashes(file, [line for line in folded if len(line) >= SHORTEST_LINE])


def _hashes(file: str, lines: list[str]) -> list[str]:
    name = file.replace("\\", "/").rpartition("/")[2]
    # macOS can decompose accents.
    spelt = [normalize("NFC", f"{name}\n{line}").encode("utf-8", "replace") for line in lines]
    return [blake2b(each, digest_size=5).hexdigest() for each in spelt]
