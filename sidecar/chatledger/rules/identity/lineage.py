"""Sorts sessions that share turns into conversations, the same for any order of arrival.

A fork that its log declares is a conversation of its own. Any other session is one only if it and
the session that it shares turns with both go on. An export names no session, and always joins.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from chatledger.rules.identity import identity, tree


@dataclass
class Line:
    """What one session, or one conversation, holds."""

    sessions: list[str]
    claims: list[tree.Claim] = field(default_factory=list)
    copies: set[str] = field(default_factory=set)
    """The turns that it is known to have taken from another session."""
    is_fork: bool = False
    own: set[str] = field(default_factory=set)
    """Set by `conversations`: the turns that belong to it. It shares the others."""

    def add(self, claim: tree.Claim, origin_key: str | None) -> None:
        self.claims.append(claim)
        if identity.marks_a_copy(origin_key, claim.turn):
            self.copies.add(claim.turn)
            self.is_fork |= origin_key == claim.turn

    @property
    def turns(self) -> set[str]:
        return {claim.turn for claim in self.claims}

    @property
    def tip(self) -> str | None:
        places = tree.derive(self.claims)
        return next((place.turn for place in reversed(places) if not place.superseded), None)


def _seniority(line: Line) -> tuple[object, ...]:
    """Where no log says which session is the original, it is the one that went on first."""
    times = {claim.turn: claim.asked_at or 0 for claim in sorted(line.claims, key=str)}
    is_export = identity.is_unnamed(line.sessions[0])
    return is_export, not line.claims, len(line.copies), sorted(times.values()), line.sessions


def conversations(sessions: Iterable[Line]) -> list[Line]:
    """Takes a line for each session, and gives one for each conversation."""
    found: list[Line] = []
    sessions = list(sessions)
    for line in sorted(sessions, key=_seniority) if len(sessions) > 1 else sessions:
        if home := _home(line, found):
            home.sessions += line.sessions
            home.claims += line.claims
        else:
            found.append(line)
    taken: set[str] = set()
    for originals_only in (True, False):
        for line in found:
            line.own |= line.turns - taken - (line.copies if originals_only else set())
            taken |= line.own
    return found


def _home(line: Line, found: list[Line]) -> Line | None:
    """The conversation that a session is a copy or a continuation of."""
    if not found or line.is_fork:
        return None
    turns, tip = line.turns, line.tip
    joins_any = not turns or identity.is_unnamed(line.sessions[0])
    fitting = (each for each in found if joins_any or tip in each.turns or each.tip in turns)
    return max(fitting, key=lambda each: len(each.turns & turns), default=None)
