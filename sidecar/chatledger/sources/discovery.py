"""Where editors and agents keep their chats, on Linux, macOS and Windows."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from chatledger.model.reports import Place
from chatledger.sources import registry
from chatledger.sources.agents import copilot_titles
from chatledger.sources.source import Source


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
    ]


def discover(
    home: Path | None = None, env: Mapping[str, str] = os.environ, platform: str = sys.platform
) -> list[Place]:
    found = []
    for user in sorted(_user_folders(home or Path.home(), env, platform)):
        installed = user.parent.parent if user.parent.name == "data" else user.parent
        program = installed.name.lstrip(".")
        found += [
            (program, user / "workspaceStorage"),
            (program, user / "globalStorage" / "emptyWindowChatSessions"),
            (program, user.with_name(copilot_titles.FOLDER)),
        ]
    found += [(source.name, folder) for source, folder, _ in agents(home, env)]
    return [Place(program=name, path=str(path)) for name, path in found if os.access(path, os.R_OK)]
