"""Orders hits from the scores of their turns and titles."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

PAIR = 0.3
"""Two words side by side, as in the query, add this share of a word's score."""
AS_TYPED = 0.1
"""A term that is spelt just as in the query adds this share of its rarity."""

_TITLE = 1.1
"""A word in a title scores about as much as one in a prompt of the usual length."""
_FURTHER_TURNS = 0.3
"""Each further matching turn of a conversation counts this much of the one before it."""
_SUPERSEDED = 0.8
_NEW = 0.25
"""A turn of today scores this much more than an old one. The bonus halves each week."""
_WEEK_MS = 7 * 86_400_000


class Candidate(NamedTuple):
    observation_id: int
    key: str
    conversation: str
    number: int
    superseded: int
    time: int


def rarity(matching: int, turns: int) -> float:
    """The inverse document frequency. Unlike that of FTS5, it is above zero for a common word too."""
    return math.log(1 + (max(turns - matching, 0) + 0.5) / (matching + 0.5))


def title_score(matching: int, turns: int) -> float:
    """What a word adds when it is in a conversation's title, on the scale of FTS5's scores."""
    weight = max(1e-6, math.log((max(turns - matching, 0) + 0.5) / (matching + 0.5)))
    return _TITLE * weight + AS_TYPED * rarity(matching, turns)


def order(
    scores: Mapping[Candidate, float], titles: Mapping[str, float], now: int
) -> list[Candidate]:
    """Best first. A conversation's best turn stands for all of it, and its other turns count for less.

    So one long conversation cannot push the others out of the list.
    """
    chats = defaultdict(list)
    for turn, score in scores.items():
        age = max(0, now - turn.time) / _WEEK_MS
        score *= (1 + _NEW * 0.5**age) * (_SUPERSEDED if turn.superseded else 1)
        chats[turn.conversation].append((score, turn.time, turn))
    ranked = []
    for conversation, turns in chats.items():
        turns.sort(reverse=True)
        shares = [score * _FURTHER_TURNS**place for place, (score, *_) in enumerate(turns[:3])]
        ranked.append((sum(shares) + titles.get(conversation, 0), *turns[0][1:]))
        for place, (score, time, turn) in enumerate(turns[1:], 2):
            ranked.append((score / place, time, turn))
    return [turn for *_, turn in sorted(ranked, reverse=True)]
