"""Derives a conversation's tree of turns. The order in which claims arrived does not matter."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from chatledger.rules.identity.identity import UNKNOWN_PARENT


class Claim(NamedTuple):
    """Where one observation or tombstone puts a turn."""

    turn: str
    parent: str | None
    asked_at: int | None
    cut: bool


class TreeNode(NamedTuple):
    turn: str
    parent: str | None
    number: int
    """The turn's depth in the tree, from 1."""
    superseded: bool
    replaces: str | None
    cut: bool
    orphan: bool
    """True if the real parent is not stored, as when it was asked while persistence was off."""


def derive(claims: Iterable[Claim]) -> list[TreeNode]:
    """Every turn's place, parents before children and earlier siblings before later ones."""
    claimed: dict[str, set[str | None]] = defaultdict(set)
    asked: dict[str, int] = {}
    cut = set()
    for claim in claims:
        claimed[claim.turn].add(claim.parent)
        if claim.asked_at is not None:
            asked[claim.turn] = min(claim.asked_at, asked.get(claim.turn, claim.asked_at))
        if claim.cut:
            cut.add(claim.turn)

    turns = sorted(claimed, key=lambda turn: (asked.get(turn, -1), turn))
    order = {turn: index for index, turn in enumerate(turns)}
    parents: dict[str, str | None] = {}
    for turn in turns:
        known = [p for p in claimed[turn] if p is None or (p in order and p != turn)]
        if known:
            # Copies disagree if a turn was removed from the middle. The earlier parent survived.
            parents[turn] = min(known, key=lambda p: -1 if p is None else order[p])
    orphans = claimed.keys() - parents.keys()
    parents |= dict.fromkeys(orphans)
    _break_loops(parents, order)
    if orphans:
        reached = _after_ancestors(parents, order)
        kept = sorted(claimed.keys() - cut, key=reached.__getitem__)
        for turn in orphans:
            before = bisect_left(kept, reached[turn], key=reached.__getitem__)
            parents[turn] = kept[before - 1] if before else None

    children: dict[str | None, list[str]] = defaultdict(list)
    for turn in turns:
        children[parents[turn]].append(turn)
    for row in children.values():
        if row[-1] in cut:
            # The source's order outranks the clock: a turn that it kept replaced those that it cut.
            standing = [t for t in row if t not in cut and claimed[t] != {UNKNOWN_PARENT}]
            row.sort(key=standing[-1:].__contains__)

    def below(parent: str | None, number: int, superseded: bool) -> list[TreeNode]:
        """Of siblings, only the one asked last can be current."""
        row = children[parent]
        return [
            TreeNode(
                turn,
                parent,
                number,
                superseded=superseded or turn != row[-1] or turn in cut,
                replaces=row[index - 1] if index else None,
                cut=turn in cut,
                orphan=turn in orphans,
            )
            for index, turn in reversed(list(enumerate(row)))
        ]

    places = []
    waiting = below(None, 1, superseded=False)
    while waiting:
        place = waiting.pop()
        places.append(place)
        waiting += below(place.turn, place.number + 1, place.superseded)
    return places


def _after_ancestors(
    parents: dict[str, str | None], order: dict[str, int]
) -> dict[str, tuple[int, int, int]]:
    """Sort keys by time, by which a turn still follows its parent if the clock was set back."""
    reached: dict[str, tuple[int, int, int]] = {}
    for start in order:
        path = []
        turn: str | None = start
        while turn is not None and turn not in reached:
            path.append(turn)
            turn = parents[turn]
        latest, behind, _ = reached[turn] if turn else (-1, 0, 0)
        for turn in reversed(path):
            latest, behind = (order[turn], 0) if order[turn] > latest else (latest, behind + 1)
            reached[turn] = latest, behind, order[turn]
    return reached


def _break_loops(parents: dict[str, str | None], order: dict[str, int]) -> None:
    """Turns that are each other's ancestors would never be shown. The earliest becomes a root."""
    reached_from: dict[str, str] = {}
    for start in order:
        path = []
        turn: str | None = start
        while turn is not None and turn not in reached_from:
            reached_from[turn] = start
            path.append(turn)
            turn = parents[turn]
        if turn is not None and reached_from[turn] == start and path:
            parents[min(path[path.index(turn) :], key=order.__getitem__)] = None
