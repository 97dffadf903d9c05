"""Where editors and agents keep their chats, on Linux, macOS and Windows."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from chatledger.model.reports import Place
from chatledger.sources import registry
from chatledger.sources.agents import copilot_titles
from chatledger.sources.source import Source

_LAUNCHERS = ("code", "code-insiders", "codium")
_PORTABLE_DATA = (
    "data",
    "code-portable-data",
    "code-insiders-portable-data",
    "codium-portable-data",
)


def agents(
    home: Path | None = None, env: Mapping[str, str] = os.environ
) -> list[tuple[Source, Path, str]]:
    """Each folder of agents' logs: its source, its path, and the pattern of the logs in it."""
    return [
        (source, kept_in.folder(home, env) / subfolder, pattern)
        for source, kept_in in registry.agents()
        for subfolder, pattern in kept_in.patterns.items()
    ]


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


def _program(user: Path) -> str:
    """An editor's name: that of the nearest folder above `User` that is not named for its job."""
    names = (folder.name for folder in user.parents)
    return next((n for n in names if n not in ("data", "user-data")), "").lstrip(".") or "editor"


def discover(
    home: Path | None = None,
    env: Mapping[str, str] = os.environ,
    platform: str = sys.platform,
    editors: Iterable[str] = (),
) -> list[Place]:
    """`editors` adds `User` folders that no search can find, such as those of `--user-data-dir`."""
    users = [*_user_folders(home or Path.home(), env, platform), *map(Path, editors)]
    found = []
    for user in sorted({os.path.realpath(each): each for each in users}.values()):
        program = _program(user)
        found += [
            (program, user / "workspaceStorage"),
            (program, user / "globalStorage" / "emptyWindowChatSessions"),
            (program, user.with_name(copilot_titles.FOLDER)),
        ]
    found += [(source.name, folder) for source, folder, _ in agents(home, env)]
    return [Place(program=name, path=str(path)) for name, path in found if os.access(path, os.R_OK)]
