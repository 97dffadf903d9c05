"""Lists the files that record a workspace's chats, each with its size and modification time."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from chatledger.model.consent import Period
from chatledger.sources import read_file

_CLOCK_SLACK_MS = 5_000
"""File times are coarse on some file systems."""


class Stamp(NamedTuple):
    size: int
    modified_ns: int


Stamps = dict[str, Stamp]


def one(path: str) -> Stamp | None:
    """Stamps a file, or gives None if it is missing. A change to a companion file counts too."""
    try:
        stat = os.stat(path)  # noqa: PTH116 - It runs twice a second, and Path is slow.
    except OSError:
        return None
    modified_ns = stat.st_mtime_ns
    for companion in read_file.companions(path):
        with suppress(OSError):
            modified_ns = max(modified_ns, os.stat(companion).st_mtime_ns)  # noqa: PTH116
    return Stamp(stat.st_size, modified_ns)


def of(paths: Iterable[str | Path]) -> Stamps:
    return {path: stamp for path in map(str, paths) if (stamp := one(path))}


def tick_ns(stamp: Stamp) -> int:
    """How far a file's time may lag behind its change. Some file systems count whole seconds."""
    return 20_000_000 if stamp.modified_ns % 10**9 else 2 * 10**9


def may_be_covered(stamp: Stamp, periods: Iterable[Period]) -> bool:
    """A file that last changed before every period holds no consented turn, and is not even opened."""
    return began_by(stamp.modified_ns // 10**6, periods)


def began_by(changed_at: int, periods: Iterable[Period]) -> bool:
    return any(period.opened_at <= changed_at + _CLOCK_SLACK_MS for period in periods)


def _entries(folder: str | Path) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry.path for entry in entries if entry.name.isprintable()]
    return []


def _logs(paths: list[str]) -> Stamps:
    return of(path for path in paths if path.endswith((".json", ".jsonl")))


@lru_cache(maxsize=64)
def copilot_folders(chat_folder: str) -> tuple[str, ...]:
    """Where Copilot Chat may keep its notes on the chats in this folder.

    While another window holds a workspace's storage `<id>`, extensions get `<id>-1` to `<id>-9`.
    """
    storage = Path(chat_folder).parent
    if storage.name == "globalStorage":  # VS Code spells global storage folders in lower case.
        return (str(storage / "github.copilot-chat"),)
    spares = (f"{storage}-{n}" for n in range(1, 10))
    return tuple(f"{each}{os.sep}GitHub.copilot-chat" for each in (storage, *spares))


def _in_copilot_folders(chat_folder: str, name: str) -> list[str]:
    folders = (f"{folder}{os.sep}{name}" for folder in copilot_folders(chat_folder))
    return [path for folder in folders for path in _entries(folder)]


def transcripts(chat_folder: str) -> Stamps:
    return _logs(_in_copilot_folders(chat_folder, "transcripts"))


def editor(chat_folder: str) -> Stamps:
    sessions = _in_copilot_folders(chat_folder, "debug-logs")
    debug_logs = (f"{folder}{os.sep}main.jsonl" for folder in sessions)
    return _logs(_entries(chat_folder)) | transcripts(chat_folder) | of(debug_logs)
