"""Matches turns from loose witnesses (sources with no request id) by session, prompt and time."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from chatledger.model.observation import PARTIAL, Observation, Witness
from chatledger.rules.identity import identity

_MINUTE = 60_000
LONGEST_LAG: dict[Witness, int] = {
    "chat-replay": 1440 * _MINUTE,
    "transcript": 10 * _MINUTE,
    "debug-log": 10 * _MINUTE,
    "session-store": 360 * _MINUTE,  # It dates a turn by its end.
}
"""For each loose witness, how much later than the real time of asking it may date a turn."""

_CLOCK_SLACK = 2_000
_NEIGHBOURS = 4
_LONGEST_START = 2 * _MINUTE
"""How long an agent may take to start. The editor dates a prompt before that, and the log after."""


class Echo(NamedTuple):
    """A sighting of one prompt in one session."""

    at: int
    turn: str
    loose: Witness | None
    """The loose witness that saw it, or None if the turn has an id."""
    wordings: frozenset[str] = frozenset()
    """Empty if unknown: the witness may have cut the prompt, or format 4 stored the turn."""


def is_harness_export(seen: Observation) -> bool:
    """Whether this is the editor's export of a turn whose real record is an agent's log."""
    if seen.witness != "snapshot":
        return False
    # A masked prompt comes from a ledger, but its echo was made from the clear text.
    if "[masked " in seen.content.prompt:
        return not identity.every_harness_echo().isdisjoint(seen.echoes)
    return identity.harness_echo(seen.content.prompt) in seen.echoes


def is_loose(seen: Observation) -> bool:
    """Whether the observation lacks the id under which better witnesses know its turn."""
    return (seen.turn_id is None and seen.witness in PARTIAL) or is_harness_export(seen)


def is_start_of(cut: str, prompt: str) -> bool:
    """Whether a witness's text can be this prompt, cut short or spelt in its own way."""
    return identity.essence(prompt).startswith(identity.essence(cut.removesuffix("[truncated]")))


def match(echoes: Iterable[Echo]) -> dict[str, str]:
    """Maps each loose turn's key to the turn that it matches. A witness matches each turn only once."""
    everyone = set(echoes)
    known = sorted((e.at, e.turn) for e in everyone if e.loose is None)
    aliases = _match_exports(everyone, known)
    wordings = {e.turn: e.wordings for e in everyone}
    for witness, longest in LONGEST_LAG.items():
        loose = [(e.at, e.turn) for e in everyone if e.loose == witness]
        pairs = []
        for at, turn in loose:
            end = bisect_right(known, at + _CLOCK_SLACK, key=lambda other: other[0])
            for asked, other in known[max(0, end - _NEIGHBOURS) : end]:
                if at - asked <= longest and not _differ(wordings[turn], wordings[other]):
                    pairs.append((at < asked, abs(at - asked), turn, other))
        taken = set()
        for _, _, turn, other in sorted(pairs):
            if turn not in aliases and other not in taken:
                aliases[turn] = other
                taken.add(other)
        known = sorted([*known, *(sighting for sighting in loose if sighting[1] not in aliases)])
    return aliases


def _differ(one: frozenset[str], other: frozenset[str]) -> bool:
    return bool(one and other) and one.isdisjoint(other)


def _match_exports(everyone: set[Echo], known: list[tuple[int, str]]) -> dict[str, str]:
    """Matches exported turns. Each export may give a turn a new id, so several can match one turn."""
    logged, aliases = {turn for _, turn in known}, {}
    for echo in sorted(e for e in everyone if e.loose == "snapshot" and e.turn not in logged):
        if turn := logged_turn(echo.at, known):
            aliases[echo.turn] = turn
    return aliases


def logged_turn(typed_at: int, known: Iterable[tuple[int, str]]) -> str | None:
    """Picks the logged turn nearest to `typed_at`, from (time, key) pairs that have the same prompt."""
    near = (
        (abs(at - typed_at), turn)
        for at, turn in known
        if -_CLOCK_SLACK <= at - typed_at <= _LONGEST_START
    )
    return min(near, default=(0, None))[1]
