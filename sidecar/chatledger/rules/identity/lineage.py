"""Sorts sessions that share turns into conversations, the same for any order of arrival.

A session that its log declares a fork is a conversation of its own. Any other session is separate
only if both it and the session that it shares turns with continue. An export is never separate.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from chatledger.rules.identity import identity, tree


@dataclass
class Line:
    """The turns of one session or, once sessions are merged, of one conversation."""

    sessions: list[str]
    claims: list[tree.Claim] = field(default_factory=list)
    copies: set[str] = field(default_factory=set)
    """The turns that are known to be copied from another session."""
    is_fork: bool = False
    own: set[str] = field(default_factory=set)
    """The turns that it owns, as set by `conversations`. Its other turns are shared from elsewhere."""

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


def _originals_first(line: Line) -> tuple[object, ...]:
    """Sorts originals before copies. If no log says which is which, the first to continue wins."""
    times = {claim.turn: claim.asked_at or 0 for claim in sorted(line.claims, key=str)}
    is_export = identity.is_unnamed(line.sessions[0])
    return is_export, not line.claims, len(line.copies), sorted(times.values()), line.sessions


def conversations(sessions: Iterable[Line]) -> list[Line]:
    """Merges the lines of sessions into one line per conversation."""
    found: list[Line] = []
    sessions = list(sessions)
    for line in sorted(sessions, key=_originals_first) if len(sessions) > 1 else sessions:
        if home := _line_to_join(line, found):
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


def _line_to_join(line: Line, found: list[Line]) -> Line | None:
    """The conversation that a session is a copy or a continuation of."""
    if not found or line.is_fork:
        return None
    turns, tip = line.turns, line.tip
    joins_any = not turns or identity.is_unnamed(line.sessions[0])
    fitting = (each for each in found if joins_any or tip in each.turns or each.tip in turns)
    return max(fitting, key=lambda each: len(each.turns & turns), default=None)
