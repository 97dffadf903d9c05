"""Reads fields of undocumented formats, whose types can change. A wrong type counts as absent."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote

from chatledger.model.record import LAST_TIME

Object = dict[str, Any]
_NUMBERS = (int, float)


def at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if type(value) is dict else None
    return value


# A reader calls these a million times, so each has the loop of `at` and does not call it.


def text(value: Any, *path: str) -> str | None:
    for key in path:
        value = value.get(key) if type(value) is dict else None
    return value if type(value) is str else None


def number(value: Any, *path: str) -> int | None:
    """A count, or a time in milliseconds."""
    for key in path:
        value = value.get(key) if type(value) is dict else None
    return int(value) if type(value) in _NUMBERS and 0 <= value <= LAST_TIME else None


def items(value: Any, *path: str) -> list[Any]:
    for key in path:
        value = value.get(key) if type(value) is dict else None
    return value if type(value) is list else []


def objects(value: Any, *path: str) -> list[Object]:
    return [item for item in items(value, *path) if type(item) is dict]


def path_of(uri: Any) -> str | None:
    """The path of a URI, given as text or as VS Code's object. Only a file share keeps its host."""
    if isinstance(uri, str):
        scheme, separator, rest = uri.partition("://")
        host, _, path = rest.partition("/")
        path = unquote(f"/{path}") if separator else uri
    else:
        uri = uri if text(uri, "path") else at(uri, "uri")
        scheme, host, path = (text(uri, part) or "" for part in ("scheme", "authority", "path"))
    if scheme == "file" and host not in ("", "localhost"):
        return f"//{unquote(host)}{path}"
    return (path[1:] if path[2:3] == ":" and path[0] == "/" else path) or None


def as_workspace(path: str) -> str:
    """A Windows path as VS Code's URIs spell it, so that one folder is one workspace."""
    if path.startswith("\\\\?\\"):  # Programs that resolve links give this long form.
        path = "\\" + path[7:] if path[4:8].upper() == "UNC\\" else path[4:]
    is_on_windows = path[1:2] == ":" or path.startswith("\\\\")
    return (path[0].lower() + path[1:]).replace("\\", "/") if is_on_windows else path


def iso_time(value: Any) -> int | None:
    try:
        moment = datetime.fromisoformat(value)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return number(round(moment.timestamp() * 1000))
    except (TypeError, ValueError, OverflowError):
        return None
