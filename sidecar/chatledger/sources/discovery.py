"""Where editors and agents keep their chats, on Linux, macOS and Windows."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from chatledger.model.reports import Place
from chatledger.sources import homes, registry
from chatledger.sources.agents import copilot_titles
from chatledger.sources.source import Source


class AgentPlace(NamedTuple):
    source: Source
    folder: Path
    pattern: str
    """The chat files below the folder."""
    is_shared: bool
    """The folder holds much else, so an import reads only the files that match."""


def agents(
    home: Path | None = None,
    env: Mapping[str, str] = os.environ,
    platform: str = sys.platform,
    editors: Iterable[str] = (),
) -> list[AgentPlace]:
    """Where each agent would keep its chats. The folders need not exist."""
    home, found = home or Path.home(), list[AgentPlace]()
    users = homes.users(home, env, platform, editors)
    for source, kept_in in registry.agents():
        for path in homes.paths_of(kept_in, home, env, users):
            found += [AgentPlace(source, path, files, False) for files in kept_in.files] or [
                AgentPlace(source, path.parent, path.name, True)
            ]
    return list(dict.fromkeys(found))


def discover(
    home: Path | None = None,
    env: Mapping[str, str] = os.environ,
    platform: str = sys.platform,
    editors: Iterable[str] = (),
) -> list[Place]:
    """`editors` adds `User` folders that no search can find, such as those of `--user-data-dir`."""
    found, editors = [], list(editors)
    for user in homes.users(home or Path.home(), env, platform, editors):
        program = homes.editor_name(user)
        found += [
            (program, user / "workspaceStorage"),
            (program, user / "globalStorage" / "emptyWindowChatSessions"),
            (program, user.with_name(copilot_titles.FOLDER)),
        ]
    for source, folder, pattern, is_shared in agents(home, env, platform, editors):
        paths = sorted(folder.glob(pattern)) if is_shared and pattern else [folder]
        found += ((source.name, path) for path in paths)
    readable = (each for each in dict.fromkeys(found) if os.access(each[1], os.R_OK))
    return [Place(program=name, path=str(path)) for name, path in readable]
