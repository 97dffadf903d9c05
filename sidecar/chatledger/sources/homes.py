"""Works out the paths that a source's `Home` stands for on this machine."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from chatledger.sources.json import decoding
from chatledger.sources.source import Home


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
