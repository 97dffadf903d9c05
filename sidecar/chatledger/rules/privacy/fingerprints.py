"""Short hashes of the lines that an edit adds. They tell which chat wrote a line, and hold no text."""

import hashlib
import re
from collections.abc import Iterable

from chatledger.rules.privacy import secrets

_SHORTEST_LINE = 12
"""A shorter line, such as a closing brace, stands in too many places to tell anything."""


def of_line(file: str, line: str) -> str | None:
    """Only the file's name counts, and white space is folded, so a move or an indent changes nothing."""
    folded = " ".join(line.split())
    if len(folded) < _SHORTEST_LINE:
        return None
    name = re.split(r"[/\\]", file)[-1]
    return hashlib.blake2b(f"{name}\n{folded}".encode(), digest_size=5).hexdigest()


def of_lines(file: str, lines: Iterable[str]) -> str | None:
    """A line with a secret gets none, since a hash would let someone confirm a guess of it."""
    text = "\n".join(lines)
    kept = [line for line in text.split("\n") if "[masked " not in line]
    if secrets.suspected_in(text.encode()):
        unchanged = set(secrets.mask(text).split("\n"))
        kept = [line for line in kept if line in unchanged]
    return " ".join(dict.fromkeys(filter(None, (of_line(file, line) for line in kept)))) or None
