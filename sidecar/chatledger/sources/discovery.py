"""Where editors and agents keep their chats, on Linux, macOS and Windows."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from chatledger.model.reports import Place
from chatledger.sources.agents import copilot_titles
from chatledger.sources.json.fields import as_workspace


class AgentLogs(NamedTuple):
    program: str
    folder: Path
    pattern: str
    """The path of a log below the folder. A star stands for any name."""


def _root(variable: str, default: str, home: Path | None, env: Mapping[str, str]) -> Path:
    return Path(env.get(variable) or (home or Path.home()) / default)


def agents(home: Path | None = None, env: Mapping[str, str] = os.environ) -> list[AgentLogs]:
    copilot = _root("COPILOT_HOME", ".copilot", home, env)
    claude = _root("CLAUDE_CONFIG_DIR", ".claude", home, env)
    codex = _root("CODEX_HOME", ".codex", home, env)
    return [
        AgentLogs("Copilot CLI", copilot / "session-state", "*/events.jsonl"),
        AgentLogs("Claude Code", claude / "projects", "*/*.jsonl"),
        AgentLogs("Codex", codex / "sessions", "*/*/*/*.jsonl"),
        AgentLogs("Codex", codex / "archived_sessions", "*.jsonl"),
    ]


def empty_window_folders() -> tuple[str, ...]:
    """Copilot's harness gives each chat of an empty window a scratch folder below one of these."""
    homes = (_root("COPILOT_HOME", ".copilot", None, os.environ), Path.home() / ".copilot")
    return tuple(dict.fromkeys(as_workspace((home / "chats").as_posix()) for home in homes))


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
            (program, user.with_name(copilot_titles.FOLDER)),
        ]
    found += [(logs.program, logs.folder) for logs in agents(home, env)]
    return [
        Place(program=program, path=str(path))
        for program, path in found
        if os.access(path, os.R_OK)
    ]
