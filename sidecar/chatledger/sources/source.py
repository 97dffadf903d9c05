"""What a source declares about itself, so that its files are detected, found, watched and read."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

from chatledger.sources.result import Reading

Signature = Callable[[bytes, Path], object]
"""Takes a file's first 64 KB and its path, and gives a true value if the file is the source's."""


class Home(NamedTuple):
    """Where a program keeps its chats."""

    variable: str
    """The environment variable that moves the folder."""
    default: str
    """The folder, below the user's home."""
    patterns: Mapping[str, str]
    """For each subfolder, the path of a chat file below it. A star stands for any name."""

    def folder(self, home: Path | None = None, env: Mapping[str, str] = os.environ) -> Path:
        return Path(env.get(self.variable) or (home or Path.home()) / self.default)


@dataclass(frozen=True, kw_only=True)
class Source:
    id: str
    """It is stored with each session, so it never changes."""
    name: str
    signature: Signature
    read: Callable[["OpenFile", Reading], None]
    """Adds the file's chats, and what could not be read of it, to the reading."""
    version: int = 1
    """Raise it when the reader gives more or better turns. Stored files are then read again."""
    home: Home | None = None
    folder_key: str | None = "cwd"
    """The JSON key that names the working folder early in a file. None if a file has many."""
    suffixes: tuple[str, ...] = (".json", ".jsonl")
    """In a folder, only files whose names end in one of these are looked at."""
    companions: Mapping[str, str] = field(default_factory=dict)
    """For a file's name, that of a file beside it whose changes count as its own."""


class OpenFile(NamedTuple):
    source: Source
    path: Path
    stream: BinaryIO
    """The file's bytes. UTF-16 has been turned into UTF-8."""
    resume: object
    """What the last reading of this file gave as its `resume`, if anything."""


def holding(pattern: bytes) -> Signature:
    """A quote inside a JSON string is escaped, so no chat's text can pass for a quoted key."""
    compiled = re.compile(pattern)
    return lambda head, _: compiled.search(head)
