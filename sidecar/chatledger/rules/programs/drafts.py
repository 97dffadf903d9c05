"""Stores drafts as turns. A turn's id holds the draft's kind and number. Each version is a turn."""

import json
import math
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

from chatledger.model.content import Section
from chatledger.model.errors import InvalidInputError
from chatledger.model.observation import NewTurn
from chatledger.model.record import LAST_TIME
from chatledger.rules.programs import verbatim

DraftObject = dict[str, Any]
Kind = Literal["draft", "critique"]


def number(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) <= 2**53:
        raise InvalidInputError("`draftNumber` must be a number")
    return int(value) if value == math.floor(value) else value


def encoded(draft: object) -> tuple[float, str]:
    if not isinstance(draft, dict):
        raise InvalidInputError("A draft must be a JSON object")
    text = verbatim.encoded(draft)
    if json.loads(text) != draft:
        raise InvalidInputError("The draft would change as JSON: use lists, and strings as keys")
    return number(draft.get("draftNumber")), text


def named_by(turn_id: str) -> tuple[str, float] | None:
    with suppress(ValueError, InvalidInputError):
        kind, spelt, _ = turn_id.split(" ")
        return kind, number(float(spelt))
    return None


def as_turn(
    session_id: str, kind: Kind, number: float, text: str, nonce: str, at: int | None = None
) -> NewTurn:
    draft = json.loads(text)
    content, original = draft.get("content"), draft.get("revisesDraft")
    heading = f"Draft {number}" if kind == "draft" else f"Critique at draft {number}"
    if kind == "draft" and isinstance(original, int):
        heading += f", a revision of draft {original}"
    return NewTurn(
        session_id=session_id,
        turn_id=f"{kind} {number} {nonce}",
        title=f"Drafts of {session_id}",
        prompt=heading,
        response=verbatim.readable(content) if isinstance(content, str) else text,
        sections=(Section(kind="metadata", label=kind.title(), original_text=text),),
        asked_at=at,
    )


def adopted(session_id: object, spelt: Any, data: object, created_at: Any, nonce: str) -> NewTurn:
    """Converts a row of an older draft server. Data that is not a JSON object becomes `content`."""
    try:
        found = number(float(spelt))
    except (TypeError, ValueError, InvalidInputError):
        found = 0
    raw, draft = _text(data), None
    with suppress(ValueError, RecursionError):
        draft = json.loads(raw)
    draft = draft if isinstance(draft, dict) else {"draftNumber": found, "content": raw}
    text = verbatim.encoded(draft, allow_nan=True)
    return as_turn(_text(session_id) or "unnamed", "draft", found, text, nonce, _time(created_at))


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value or "")


def _time(value: Any) -> int | None:
    """Parses a time that an older server wrote: seconds, milliseconds, or an ISO date."""
    with suppress(TypeError, ValueError, OverflowError):
        count = float(value)
        return min(max(0, int(count * 1000 if count < 1e11 else count)), LAST_TIME)
    with suppress(TypeError, ValueError, OverflowError):
        moment = datetime.fromisoformat(value)
        return _time((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())
    return None


def confidence(recent: list[DraftObject]) -> float:
    """The share of the recent drafts that needed no revision."""
    settled = [not draft.get("needsRevision") for draft in recent]
    return sum(settled) / len(settled) if settled else 0.7


def change(original: DraftObject, content: str) -> dict[str, Any]:
    before, after = str(original.get("content", "")).split(), content.split()
    same = _in_common(before, after)
    return {
        "originalContent": original.get("content"),
        "changed": round(1 - 2 * same / (len(before) + len(after)), 3) if before or after else 0,
        "wordsAdded": len(after) - same,
        "wordsRemoved": len(before) - same,
    }


def _in_common(before: list[str], after: list[str]) -> int:
    """The length of their longest common subsequence, with one bit for each word of `before`.

    This is the bit-parallel algorithm. difflib either ignores frequent words or takes cubic time.
    """
    places: dict[str, int] = {}
    for at, word in enumerate(before):
        places[word] = places.get(word, 0) | 1 << at
    unmatched = every = (1 << len(before)) - 1
    for word in after:
        found = unmatched & places.get(word, 0)
        unmatched = ((unmatched + found) | (unmatched - found)) & every
    return len(before) - unmatched.bit_count()
