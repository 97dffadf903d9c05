"""Where editors and agents keep their chats, on Linux, macOS and Windows."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from chatledger.model.reports import Place


class AgentLogs(NamedTuple):
    program: str
    folder: Path
    depth: int
    """How many folders lie between it and a log."""


def agents(home: Path | None = None, env: Mapping[str, str] = os.environ) -> list[AgentLogs]:
    def root(variable: str, default: str) -> Path:
        return Path(env.get(variable) or (home or Path.home()) / default)

    return [
        AgentLogs("Copilot CLI", root("COPILOT_HOME", ".copilot") / "session-state", 1),
        AgentLogs("Claude Code", root("CLAUDE_CONFIG_DIR", ".claude") / "projects", 1),
        AgentLogs("Codex", root("CODEX_HOME", ".codex") / "sessions", 3),
        AgentLogs("Codex", root("CODEX_HOME", ".codex") / "archived_sessions", 0),
    ]


def _user_folders(home: Path, env: Mapping[str, str], platform: str) -> list[Path]:
    """Every flavour names its folder after itself, so they are found by what they hold."""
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
        program = (user.parent.parent if user.parent.name == "data" else user.parent).name.lstrip(
            "."
        )
        found += [
            (program, user / "workspaceStorage"),
            (program, user / "globalStorage" / "emptyWindowChatSessions"),
        ]
    found += [(logs.program, logs.folder) for logs in agents(home, env)]
    return [
        Place(program=program, path=str(path))
        for program, path in found
        if os.access(path, os.R_OK)
    ]
