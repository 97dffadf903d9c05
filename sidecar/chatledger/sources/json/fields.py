"""Reads fields of undocumented formats, whose types can change. A wrong type counts as absent."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote

from chatledger.model.record import LAST_TIME

Object = dict[str, Any]


def at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(value: Any, *path: str) -> str | None:
    found = at(value, *path)
    return found if isinstance(found, str) else None


def number(value: Any, *path: str) -> int | None:
    """A count, or a time in milliseconds."""
    found = at(value, *path)
    return int(found) if type(found) in (int, float) and 0 <= found <= LAST_TIME else None


def items(value: Any, *path: str) -> list[Any]:
    found = at(value, *path)
    return found if isinstance(found, list) else []


def objects(value: Any, *path: str) -> list[Object]:
    return [item for item in items(value, *path) if isinstance(item, dict)]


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
    is_on_windows = path[1:2] == ":" or path.startswith("\\\\")
    return (path[0].lower() + path[1:]).replace("\\", "/") if is_on_windows else path


def iso_time(value: Any) -> int | None:
    try:
        moment = datetime.fromisoformat(value)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return number(round(moment.timestamp() * 1000))
    except (TypeError, ValueError, OverflowError):
        return None
