"""Decides whether the user's consent covers a turn, and with which privacy options."""

import posixpath
import re
import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import PurePath, PurePosixPath
from typing import Literal
from unicodedata import normalize

from msgspec.structs import replace

from chatledger.model.consent import Period, Privacy, Switch
from chatledger.model.observation import Chat
from chatledger.model.record import LAST_TIME

HEARTBEAT_MS = 60_000
GRACE_MS = HEARTBEAT_MS + 10_000
"""How long a consent period lasts after the last heartbeat of a sidecar that was killed."""
SET_BACK_MS = 2_000
"""A clock that goes back by more than this has been set back."""
_SKEW_MS = 600_000
"""How far ahead the clock that dates a turn may be. In a browser, it is another machine's."""
FIRST_AGENTS = ("copilot-cli", "claude-code", "codex")
"""The agents that every opt-in has covered. Any other needs the user's own yes."""


def gate(
    enabled: bool, trusted: bool, allow_untrusted: bool, excluded: bool
) -> Literal["on", "disabled", "untrusted", "excluded"]:
    if not enabled:
        return "disabled"
    if excluded:
        return "excluded"
    return "on" if trusted or allow_untrusted else "untrusted"


@lru_cache(maxsize=1024)
def _parts(path: str) -> tuple[str, ...]:
    on_windows = re.match(r"[A-Za-z]:|\\\\|//", path)
    spelt = path.lower().replace("\\", "/") if on_windows else path
    return PurePosixPath(posixpath.normpath(spelt)).parts


def _folded_parts(path: str) -> tuple[str, ...]:
    """macOS opens a folder whatever the case of its name, and however its accents are composed."""
    return _parts(normalize("NFC", path).lower() if sys.platform == "darwin" else path)


def is_within(path: str, folders: Iterable[str]) -> bool:
    """Whether a path is one of the folders, or lies below one."""
    inner = _folded_parts(path)
    return any(outer and inner[: len(outer)] == outer for outer in map(_folded_parts, folders))


def is_same_folder(path: str, other: str) -> bool:
    """Case counts on macOS here: a purge relies on this, and some of its volumes tell case apart."""
    return _parts(path) == _parts(other)


def any_within(paths: Iterable[str], folders: Sequence[str]) -> bool:
    return any(is_within(path, folders) for path in paths)


def excludes(folders: Sequence[str], chat: Chat) -> bool:
    workspace = chat.workspace.value if chat.workspace else None
    if chat.roots is None and any_within(folders, [posixpath.dirname(chat.folder or "")]):
        return True  # Any folder beside a lost workspace file may have been one of its roots.
    return any_within(filter(None, (chat.folder, workspace, *(chat.roots or ()))), folders)


def covers_agent(period: Period, worked_in: Sequence[str]) -> bool:
    """`worked_in` is the folder that an agent's log names and, for a worktree, its repository."""
    is_included = any_within(worked_in, period.agent_folders)
    return is_included and not any_within(worked_in, period.excluded)


@lru_cache(maxsize=1024)
def editor_of(chat_folder: str) -> str:
    """The editor's `User` folder, which all its windows share."""
    folder = PurePath(chat_folder)
    storage = folder.parent if folder.name == "emptyWindowChatSessions" else folder.parent.parent
    return str(storage.parent)


def while_on(periods: Iterable[Period], switches: Sequence[Switch]) -> Iterator[Period]:
    """Splits an editor's consent periods, leaving out the times when persistence was switched off."""
    offs: list[tuple[int, int | None]] = []
    for switch in switches:
        is_off = bool(offs) and offs[-1][1] is None
        if switch.enabled and is_off:
            offs[-1] = (offs[-1][0], switch.at)
        elif not (switch.enabled or is_off):
            offs.append((switch.at, None))
    offs.sort(key=lambda off: off[0])
    for period in periods:
        start: int | None = period.opened_at
        first = max(0, bisect_right(offs, period.opened_at, key=lambda off: off[0]) - 1)
        for off_at, on_at in offs[first:]:
            if start is None or (period.closed_at is not None and off_at >= period.closed_at):
                break
            if off_at > start:
                yield replace(period, opened_at=start, closed_at=off_at)
            start = None if on_at is None else max(start, on_at)
        if start is not None and (period.closed_at is None or start <= period.closed_at):
            yield replace(period, opened_at=start)


def captures(source: str, switches: Sequence[Switch]) -> bool | None:
    """Whether an agent's chats are captured now, given its switches. None until the user is asked."""
    return switches[-1].enabled if switches else source in FIRST_AGENTS or None


def for_agent(periods: Iterable[Period], source: str, switches: Sequence[Switch]) -> list[Period]:
    """The parts of the periods in which the user wanted this agent's chats captured."""
    at_first = Switch(editor="", enabled=source in FIRST_AGENTS, at=0)
    return list(while_on(periods, [at_first, *switches]))


def covering(
    periods: Iterable[Period], asked_at: int | None, earliest: int | None = None
) -> Period | None:
    """The consent period whose options apply to a turn. No period covers a turn without a time.

    If the turn may have been asked as early as `earliest`, one period must cover that whole span.
    """
    if asked_at is None:
        return None
    since = earliest or asked_at
    begun = (period for period in periods if period.opened_at <= since)
    around = (period for period in begun if period.closed_at is None or asked_at < period.closed_at)
    return max(around, key=lambda period: (period.opened_at, period.id), default=None)


def postdated(periods: Sequence[Period], times: Iterable[int], now: int) -> set[int]:
    """Those times that the clock has not reached yet, not even before it was set back.

    Here an open period of a sidecar that has not yet noticed the change must come as closed.
    """
    ahead = [p for p in periods if p.closed_at is not None and p.closed_at > now + SET_BACK_MS]
    limit = now + (SET_BACK_MS if ahead else _SKEW_MS)
    return {at for at in times if at > limit and not covering(ahead, at)}


def stricter(period: Period, other: Period) -> Period:
    """The period, with the stricter of both periods' privacy options, and the exclusions of both."""
    one, two = period.privacy, other.privacy
    privacy = Privacy(
        store_attachments=one.store_attachments and two.store_attachments,
        store_tool_output=one.store_tool_output and two.store_tool_output,
        store_fingerprints=one.store_fingerprints and two.store_fingerprints,
        mask_secrets=one.mask_secrets or two.mask_secrets,
    )
    return replace(period, privacy=privacy, excluded=(*period.excluded, *other.excluded))


def end_after_kill(last_sign_of_life: int, now: int) -> int:
    was_set_back = last_sign_of_life > now + SET_BACK_MS
    return min(last_sign_of_life + GRACE_MS, LAST_TIME if was_set_back else now)
