"""Works out the paths that a source's `Home` stands for on this machine."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from chatledger.sources.json import decoding
from chatledger.sources.source import Home

_LAUNCHERS = ("code", "code-insiders", "codium")
_PORTABLE_DATA = (
    "data",
    "code-portable-data",
    "code-insiders-portable-data",
    "codium-portable-data",
)


def path_of(home: Home, user_home: Path | None = None, env: Mapping[str, str] = os.environ) -> Path:
    """The path of a home that lies outside the editors."""
    user_home = user_home or Path.home()
    for variable, moved in zip(home.variables, home.moved_by, strict=True):
        if value := env.get(variable):
            return _expanded(value, user_home) / moved.partition("/")[2]
    return _expanded(home.path, user_home)


def paths_of(
    home: Home, user_home: Path, env: Mapping[str, str], users: Iterable[Path]
) -> Iterator[Path]:
    """`users` are the editors' `User` folders. The paths need not exist."""
    if not home.path.startswith("User/"):
        yield path_of(home, user_home, env)
        return
    for user in users:
        if fnmatch(editor_name(user).lower(), home.editor.lower()):
            yield user / home.path.removeprefix("User/")
            key, _, below = (home.setting or "").partition("/")
            if key and (value := _setting(user, key)):
                yield _expanded(value, user_home) / below


def users(home: Path, env: Mapping[str, str], platform: str, editors: Iterable[str]) -> list[Path]:
    """The `User` folder of each editor on this machine, and of those that are named."""
    found = [*_user_folders(home, env, platform), *map(Path, editors)]
    return sorted({os.path.realpath(each): each for each in found}.values())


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


def editor_name(user: Path) -> str:
    """The name of the nearest folder above `User` that is not named for its job."""
    names = (folder.name for folder in user.parents)
    return next((n for n in names if n not in ("data", "user-data")), "").lstrip(".") or "editor"


def _expanded(path: str, user_home: Path) -> Path:
    return user_home / path[2:] if path.startswith("~/") else Path(path)


def _setting(user: Path, key: str) -> str | None:
    """A text among the user's settings. The file may have comments, so it is not decoded whole."""
    string = rb'"(?:[^"\\\n]|\\.)*"'
    pattern = rb'"%s"\s*:\s*(%s)|%s|//[^\n]*|/\*(?s:.*?)\*/' % (
        re.escape(key.encode()),
        string,
        string,
    )
    with suppress(OSError, decoding.BadJSONError):
        values = list(filter(None, re.findall(pattern, (user / "settings.json").read_bytes())))
        if values and "\0" not in (value := str(decoding.decode(values[-1]))):
            return value
    return None
