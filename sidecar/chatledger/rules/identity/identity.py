"""Computes the keys that identify sessions and turns. No key depends on a file's path."""

import hashlib
import re
from collections.abc import Iterable
from functools import cache, lru_cache

import msgspec

from chatledger.model.observation import Session
from chatledger.rules.privacy import secrets

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_REFERENCE = re.compile(r"(?<!\S)[@/#]\S+|\[[^\[\]]*\]\([^()]*\)")
_NOT_WORDING = re.compile(r"""[\s.,;:?!()'"`…]+""")
_ECHO_LETTERS = 60
_ECHOED = re.compile(rf"(?:[\W_]*+[^\W_]){{0,{_ECHO_LETTERS}}}")


def key(*parts: str | int | None) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:16]


UNKNOWN_PARENT = key("unknown parent")
"""The parent key of a turn that has a predecessor, when the source does not say which."""

_WORDING_TAG = key("wording")[:12]


@lru_cache(maxsize=256)
def session(source: str, session_id: str) -> Session:
    found = key("session", source, session_id)
    return Session(key=min(found[0], "e") + found[1:], source=source, session_id=session_id)


def unnamed_session(source: str, turn_id: str | None, prompt: str, asked_at: int | None) -> Session:
    """Makes a session, from its first turn, for a file that has no session id, such as an export."""
    found = key("unnamed", source, turn_id, secrets.mask_original(prompt), asked_at)
    return Session(key="f" + found[1:], source=source, session_id=None)


def is_unnamed(session_key: str) -> bool:
    return session_key.startswith("f")


def conversation_key(session_keys: Iterable[str]) -> str:
    """The smallest key. Only unnamed sessions' keys start with f, so a session with an id wins."""
    return min(session_keys)


def turn_key(session_key: str, turn_id: str) -> str:
    """An id that holds a UUID is global. Any other is only unique within its session."""
    is_global = "-" in turn_id and _UUID.search(turn_id)
    return key("turn", None if is_global else session_key, turn_id)


def scoped_turn_key(session_key: str, turn_id: str) -> str:
    """The key for an id that holds a UUID, but that another session gave to another prompt."""
    return key("turn", session_key, turn_id)


def unnamed_turn_key(session_key: str, parent_key: str | None, prompt: str) -> str:
    """The prompt is masked first, so that the key is the same under every privacy option."""
    return key("unnamed turn", session_key, parent_key, secrets.mask_original(prompt))


def origin_key(response_id: str | None, prompt: str) -> str | None:
    """Identifies a turn across forks: a copy has a new id and time, but the same model response id."""
    if response_id and _UUID.search(response_id):
        return key("origin", response_id, secrets.mask_original(prompt))
    return None


def carried_over(turn_key: str) -> str:
    """The origin key of a turn that an agent copied into a new session without calling it a fork."""
    return key("carried over", turn_key)


def marks_a_copy(origin_key: str | None, turn_key: str) -> bool:
    """Whether the origin key marks an agent's copy of a turn: in a declared fork, or carried over."""
    return origin_key is not None and origin_key in (turn_key, carried_over(turn_key))


def harness_echo(prompt: str) -> str:
    """The echo for the editor's export of an agent's chat, which has no session id to hash."""
    return echo_key("harness", prompt)


@cache
def every_harness_echo() -> frozenset[str]:
    return frozenset(key("echo", "harness", f"{number:04x}") for number in range(1 << 16))


def echo_key(session_key: str, prompt: str) -> str:
    """An echo: a hash by which sources that have no turn ids can recognise the same prompt.

    Sources truncate prompts and spell references differently, so only the first letters and digits
    count. An echo outlives a deleted turn, so it keeps too little of the hash to confirm a guess.
    """
    words = _REFERENCE.sub("", secrets.mask_original(prompt[:900]))
    return key("echo", session_key, key("".join(filter(str.isalnum, words))[:_ECHO_LETTERS])[:4])


def essence(prompt: str) -> str:
    """A prompt without what witnesses spell differently: references, spacing and punctuation."""
    return _NOT_WORDING.sub("", _REFERENCE.sub("", secrets.mask_original(prompt)))


def wording(prompt: str) -> tuple[str, ...]:
    """An echo of what `echo_key` leaves out, if anything: the first symbols, and all that follows.

    It tells a prompt from its edit. It is stored with the turn's echoes, but finds no turn itself.
    """
    text = essence(prompt)
    end = start.end() if (start := _ECHOED.match(text)) else 0
    rest = "".join(sign for sign in text[:end] if not sign.isalnum()) + text[end:]
    return (_WORDING_TAG + key(rest)[:4],) if len(text) >= _ECHO_LETTERS or rest else ()


def is_wording(echo: str) -> bool:
    return echo.startswith(_WORDING_TAG)
