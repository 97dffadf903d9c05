"""What a source declares about itself, so that its files are detected, found, watched and read."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from chatledger.sources.json import decoding
from chatledger.sources.json.fields import as_workspace
from chatledger.sources.result import Reading

Signature = Callable[[bytes, Path], object]
"""Takes a file's first 64 KB and its path, and gives a true value if the file is the source's."""

_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_SMALL = rb"%s|[\w.]++|\[[^][{}]*+\]|\{(?:[^{}]++|\{[^{}]*+\})*+\}" % _STRING
MEMBERS = rb'(?:\s*"\w+"\s*:\s*(?:%s)\s*,)*?\s*' % _SMALL
"""A pattern for the small members of a JSON object. With it, a signature finds a key at the top level."""

Wanted = Callable[[str | None, int | None], bool]
"""Takes a chat's working folder and the time of its last change, and says whether to read it."""


class Home(NamedTuple):
    """Where a program keeps its chats."""

    path: str
    """It starts with `~/` for the user's home, or with `User/` for each editor's `User` folder."""
    files: tuple[str, ...] = ()
    """The chat files below `path`. A star stands for any name. With none, `path` names the files."""
    moved_by: tuple[str, ...] = ()
    """Paths that start with a variable, such as `$TOY_HOME/chats`. The first that is set holds."""
    editor: str = "*"
    """For a path below `User`, the name of the editors that have it."""
    setting: str | None = None
    """A path that starts with an editor's setting, such as `toy.storage/chats`. It is a second home."""

    @property
    def variables(self) -> list[str]:
        return [path.partition("/")[0].removeprefix("$") for path in self.moved_by]


def json_key(key: str) -> Callable[[Path], str | None]:
    """A `folder_of` that reads no further into the file than the first string with this key."""

    def folder_of(path: Path) -> str | None:
        pattern = re.compile(rb'"%s"\s*:\s*("(?:[^"\\\n]|\\.){1,4096}")' % key.encode())
        with suppress(OSError, decoding.BadJSONError), path.open("rb") as file:
            head = b""
            for size in (1 << 12, 1 << 16, 1 << 23):
                head += file.read(size)
                if found := pattern.search(head):
                    return as_workspace(decoding.decode(found[1]))
        return None

    return folder_of


def beside(ending: str, *others: str) -> Callable[[str], list[str]]:
    """A `companions` for files whose paths differ only in how they end."""
    return lambda path: [path[: -len(ending)] + o for o in others] if path.endswith(ending) else []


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
    homes: tuple[Home, ...] = ()
    folder_of: Callable[[Path], str | None] | None = json_key("cwd")  # noqa: RUF009
    """Tells a file's working folder without reading its chat. None if a file has many folders."""
    suffixes: tuple[str, ...] = (".json", ".jsonl")
    """In a folder, only files whose names end in one of these are looked at."""
    companions: Callable[[str], Iterable[str]] | None = None
    """For any file's path, the files whose changes count as its own. It must not use the disk."""
    is_undated: bool = False
    """Its turns have no exact times, so capture has to tell which are new by comparing its files."""
    ignores: Callable[[Path], object] | None = None
    """True for an index or a settings file of the program, which is then never opened as a chat."""


class OpenFile(NamedTuple):
    source: Source
    path: Path
    stream: BinaryIO
    """The file's bytes. UTF-16 has been turned into UTF-8."""
    resume: object
    """What the last reading of this file gave as its `resume`, if anything."""
    wanted: Wanted = lambda *_: True
    """The reader of a file with many folders' chats asks this before it reads a chat's messages."""
    is_companion: bool = False
    """A file that has this one as a companion is read too, and may give the same chat."""


def holding(pattern: bytes) -> Signature:
    """A quote inside a JSON string is escaped, so no chat's text can pass for a quoted key."""
    compiled = re.compile(pattern)
    return lambda head, _: compiled.search(head)
