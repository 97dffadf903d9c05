"""Shortens home folders to `~` in what is shared.

A chat may come from another machine, so a home is known by its shape as well as by this user's.
"""

import os
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from chatledger.export.stream import Exported

_SLASH = r"(?:\\{1,4}|/)"
"""JSON doubles a backslash, and JSON inside JSON does so again."""
_PARENT = rf"""(?:
    (?:/?[A-Za-z](?::|%3[Aa]) | (?:/mnt|/cygdrive)?/[a-z]) {_SLASH} (?i:Users) {_SLASH}
  | {_SLASH}{{2}} wsl(?:\$|\.localhost) {_SLASH} [\w.-]+ {_SLASH} home {_SLASH}
  | (?:/var|/usr|/export)?/home/
  | (?:/System/Volumes/Data)?/Users/
)"""
_START = r"""(?P<before>
    (?<![\w./\\~<*}-]) (?<![\w)\]][)\]])  # Not inside a longer path, a web address or a closing tag.
  | (?<=\*\*)(?<!/\*\*) | (?<=\.\.\.)     # After Markdown's bold, or an ellipsis.
  | \\[nrt] | (?:\x1b|\\u001b)\[[\d;]*m   # After an escape in JSON, or a colour code.
  | (?<!\S)(?:-[A-Za-z]?|[ab](?=/))       # After a compiler's flag, or a prefix in a diff.
  | \b(?:file|sqlite|unix|vscode[\w-]{0,20})://[\w%+.@:-]{0,1000}?
)"""
_END = r"(?![\w@-]|\.\w)"
_NO_USER = rf"(?!(?:Shared|Public|Default|linuxbrew|[\w-]+\.(?:html?|php|[jt]sx?|vue|md)){_END})"
_WORD = r"\w+(?:(?:[.@~-]|%20)\w+)*"
_NAME = rf"{_NO_USER}{_WORD}(?:(?:\ [A-Z]\w+){{1,2}}(?=[\\/]))?"
_MAY_HOLD_ONE = re.compile("home|root|users", re.IGNORECASE)


def shortened(conversation: Exported) -> Exported:
    shorten = shortener(conversation.summary.workspace)
    return conversation._replace(
        summary=_each_text(conversation.summary, shorten),
        turns=(_each_text(turn, shorten) for turn in conversation.turns),
    )


def shortener(workspace: str | None) -> Callable[[str], str]:
    """The workspace tells its user's exact name, which may hold spaces or punctuation."""
    found = re.match(r"(?:[a-z]:|vscode[^/]+//[^/]+)?/(?:home|Users)/([^/]+)", workspace or "")
    name = found[1] if found and re.match(_NO_USER, found[1]) else None
    own = os.path.expanduser("~").rstrip("/\\")  # noqa: PTH111 - Path raises if there is no home.
    return partial(_shorten, _pattern(name, own), re.split(r"[/\\]", own)[-1])


@lru_cache(maxsize=32)
def _pattern(name: str | None, own: str) -> re.Pattern[str]:
    names = f"{re.escape(name)}|{_NAME}" if name else _NAME
    homes = [f"{_PARENT}(?:{names})", "(?:/var)?/root"]
    if name:  # A relative path can climb to the root.
        homes.append(rf"(?:\.\.{_SLASH})+(?:home|Users){_SLASH}{re.escape(name)}")
    if len(parts := re.split(r"[/\\]", own)) > 2:  # A home such as / or /tmp names nobody.
        homes.insert(0, _SLASH.join(map(re.escape, parts)))
    pattern = f"{_START}(?:{'|'.join(homes)}){_END}"
    if name:  # Claude Code names a project's folder after its path, as in -home-name-project.
        dashed = re.sub("[^A-Za-z0-9]", "-", name)
        pattern += rf"|(?<![\w-])(?:[A-Za-z]-)?-(?:home|Users)-{dashed}(?!\w)"
    return re.compile(pattern, re.VERBOSE)


def _shorten(pattern: re.Pattern[str], own_name: str, text: str) -> str:
    if own_name in text or _MAY_HOLD_ONE.search(text):
        return pattern.sub(r"\g<before>~", text)
    return text


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    match value:
        case str():
            return change(value)
        case Struct():
            return replace(value, **_each_text(asdict(value), change))
        case dict():
            return {key: _each_text(item, change) for key, item in value.items()}
        case list() | tuple():
            return type(value)(_each_text(item, change) for item in value)
    return value
