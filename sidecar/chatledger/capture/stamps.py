"""The files that witness a chat folder's chats, each with its size and time."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from chatledger.sources import files, places


class Stamp(NamedTuple):
    size: int
    modified_ns: int


Stamps = dict[str, Stamp]


def of(paths: Iterable[str | Path]) -> Stamps:
    found = {}
    for path in map(str, paths):
        with suppress(OSError):
            stat = os.stat(path)  # noqa: PTH116 - It runs twice a second, and Path is slow.
            found[path] = Stamp(stat.st_size, stat.st_mtime_ns)
    return found


def _entries(folder: str | Path) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry.path for entry in entries if entry.name.isprintable()]
    return []


def _logs(folder: str | Path, depth: int = 0) -> Stamps:
    paths = _entries(folder)
    for _ in range(depth):
        paths = [inner for path in paths for inner in _entries(path)]
    return of(path for path in paths if path.endswith(files.SUFFIXES))


def copilot_folder(chat_folder: str) -> Path:
    return Path(chat_folder).parent / "GitHub.copilot-chat"


def transcripts(chat_folder: str) -> Stamps:
    return _logs(copilot_folder(chat_folder) / "transcripts")


def editor(chat_folder: str) -> Stamps:
    debug_logs = (
        f"{folder}{os.sep}main.jsonl"
        for folder in _entries(copilot_folder(chat_folder) / "debug-logs")
    )
    return _logs(chat_folder) | transcripts(chat_folder) | of(debug_logs)


def agents() -> Stamps:
    """Of every project: only a log's content says where it worked."""
    found = (_logs(logs.folder, logs.depth) for logs in places.agents())
    return {
        path: stamp for each in found for path, stamp in each.items() if path.endswith(".jsonl")
    }
