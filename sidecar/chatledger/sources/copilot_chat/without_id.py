"""Builds observations for sources that record neither a turn's request id nor its parent."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from chatledger.model.content import Content, Response
from chatledger.model.observation import Observation, Session, Witness
from chatledger.rules.identity import identity
from chatledger.sources.json import fields

_TRANSCRIPT_LAG = 5_000
_LONGEST_TURN = 1_800_000


def _may_be_cut(witness: Witness, prompt: str) -> bool:
    """Copilot's versions cut a prompt at 100, 1,000 or 5,000 characters, but not in a transcript."""
    at_a_limit = len(prompt) == 100 or len(prompt) >= 1000
    return witness != "transcript" and (at_a_limit or prompt.endswith(("...", "…", "[truncated]")))


def observation(
    session: Session, witness: Witness, content: Content, echo: str | None = None
) -> Observation:
    is_whole = echo is None and not _may_be_cut(witness, content.prompt)
    wording = identity.wording(content.prompt) if is_whole else ()
    echo = echo or identity.echo_key(session.key, content.prompt)
    lag = _TRANSCRIPT_LAG if witness == "transcript" else 0
    return Observation(
        session=session,
        turn_key=identity.key("loose turn", echo, witness, content.asked_at),
        turn_id=None,
        parent_key=identity.UNKNOWN_PARENT,
        witness=witness,
        content=content,
        echoes=tuple(sorted((echo, *wording))),
        asked_after=content.asked_at and content.asked_at - lag,
    )


def from_session_store(
    session: Session, prompt: Any, answer: Any, ended: Any, earlier: Iterable[int | None]
) -> Observation | None:
    """The store dates a turn by its end. `earlier` are times known to be before it was asked."""
    ended_at = fields.iso_time(ended)
    if not isinstance(prompt, str) or ended_at is None:
        return None
    responses = (Response(text=answer),) if isinstance(answer, str) and answer else ()
    content = Content(prompt=prompt, asked_at=ended_at, responses=responses)
    asked_after = max(ended_at - _LONGEST_TURN, *(time or 0 for time in earlier))
    return replace(observation(session, "session-store", content), asked_after=asked_after)
