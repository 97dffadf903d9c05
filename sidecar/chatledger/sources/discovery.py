"""Where editors and agents keep their chats, on Linux, macOS and Windows."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from chatledger.model.reports import Place
from chatledger.sources import homes, registry
from chatledger.sources.agents import copilot_titles
from chatledger.sources.source import Source

_LAUNCHERS = ("code", "code-insiders", "codium")
_PORTABLE_DATA = (
    "data",
    "code-portable-data",
    "code-insiders-portable-data",
    "codium-portable-data",
)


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
    users = _users(home, env, platform, editors)
    for source, kept_in in registry.agents():
        for path in homes.paths_of(kept_in, home, env, users):
            found += [AgentPlace(source, path, files, False) for files in kept_in.files] or [
                AgentPlace(source, path.parent, path.name, True)
            ]
    return list(dict.fromkeys(found))


def _users(home: Path, env: Mapping[str, str], platform: str, editors: Iterable[str]) -> list[Path]:
    users = [*_user_folders(home, env, platform), *map(Path, editors)]
    return sorted({os.path.realpath(each): each for each in users}.values())


def _user_folders(home: Path, env: Mapping[str, str], platform: str) -> list[Path]:
    """The `User` folders of VS Code and its forks. Each has its own name, so they are globbed."""
    settings = {
        "win32": Path(env.get("APPDATA") or home / "AppData" / "Roaming"),
        "darwin": home / "Library" / "Application Support",
    }.get(platform, Path(env.get("XDG_CONFIG_HOME") or home / ".config"))
    data = Path(env.get("XDG_DATA_HOME") or home / ".local" / "share")
    return [
        *settings.glob("*/User"),
        *home.glob(".var/app/*/config/*/User"),  # Flatpak
        *home.glob(".*-server*/data/User"),
        data / "code-server" / "User",
        *(folder / "user-data" / "User" for folder in _portable_data(home, env)),
        *(Path(env["VSCODE_APPDATA"]).glob("*/User") if env.get("VSCODE_APPDATA") else ()),
    ]


def _portable_data(home: Path, env: Mapping[str, str]) -> Iterator[Path]:
    """Where portable editors may keep their data: inside the install, or on macOS beside the app."""
    if named := env.get("VSCODE_PORTABLE"):
        yield Path(named)
    yield from home.glob("*[Cc]od*/data")
    for name in _LAUNCHERS:
        if launcher := shutil.which(name, path=env.get("PATH", "")):
            above = Path(launcher).resolve().parents[:6]
            yield from (folder / data for folder in above for data in _PORTABLE_DATA)


def discover(
    home: Path | None = None,
    env: Mapping[str, str] = os.environ,
    platform: str = sys.platform,
    editors: Iterable[str] = (),
) -> list[Place]:
    """`editors` adds `User` folders that no search can find, such as those of `--user-data-dir`."""
    found, editors = [], list(editors)
    for user in _users(home or Path.home(), env, platform, editors):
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
