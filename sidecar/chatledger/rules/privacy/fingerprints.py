"""Short hashes of the lines that an edit adds. They tell which chat wrote a line, and hold no text."""

import hashlib
import unicodedata
from collections.abc import Iterable

from chatledger.rules.privacy import secrets

SHORTEST_LINE = 12
"""A shorter line, such as a closing brace, stands in too many places to tell anything."""


def of_line(file: str, line: str) -> str | None:
    """Only the file's name counts, and white space is folded, so a move or an indent changes nothing."""
    folded = " ".join(line.removeprefix("\ufeff").split())
    if len(folded) < SHORTEST_LINE:
        return None
    return _hash(file, folded)


def of_name(file: str) -> str:
    """Stands for the file's name alone, and equals no line's fingerprint."""
    return _hash(file, "")


def _hash(file: str, folded: str) -> str:
    name = file.replace("\\", "/").rpartition("/")[2]
    composed = unicodedata.normalize("NFC", f"{name}\n{folded}")  # macOS can decompose accents.
    return hashlib.blake2b(composed.encode(errors="replace"), digest_size=5).hexdigest()


def of_lines(file: str, lines: Iterable[str]) -> str | None:
    """A line with a secret gets none, since a hash would let someone confirm a guess of it."""
    text = "\n".join(lines)
    kept = [line for line in text.split("\n") if "[masked " not in line]
    if secrets.suspected_in(text.encode()):
        unchanged = set(secrets.mask(text).split("\n"))
        kept = [line for line in kept if line in unchanged]
    return " ".join(dict.fromkeys(filter(None, (of_line(file, line) for line in kept)))) or None
