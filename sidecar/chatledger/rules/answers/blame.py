"""Decides which edit wrote a line, from the fingerprints that both have."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from chatledger.model.content import Content, ToolCall, failed, steps
from chatledger.rules.privacy import fingerprints

_CLOCK_SKEW_MS = 120_000
_TURNS_TRIED = 4
"""A line is compared with the edits of this many turns, the likeliest first."""
_TELLING_HERE, _TELLING_ELSEWHERE = 20, 60
"""The characters, beyond the shortest line's, that matching lines need to be more than a coincidence.
A file in another folder needs more, since it may be another project's."""


class Line(NamedTuple):
    """A line that is long enough to have a fingerprint."""

    number: int
    length: int
    fingerprints: tuple[str, ...]
    """One for each name that its file has had."""
    authored_at: int | None
    committed_at: int | None


class Code(NamedTuple):
    """The lines of one file, or those that a commit adds to it."""

    path: str
    lines: list[Line]
    asked: Sequence[int]
    """The numbers of the lines in question. The others tell which edit those belong to."""


class Edit(NamedTuple):
    step: int
    file: str
    fingerprints: frozenset[str]


def line(
    number: int,
    text: str,
    files: Sequence[str],
    authored_at: int | None = None,
    committed_at: int | None = None,
) -> Line | None:
    found = tuple(filter(None, (fingerprints.of_line(file, text) for file in dict.fromkeys(files))))
    length = len(" ".join(text.split()))
    return Line(number, length, found, authored_at, committed_at) if found else None


def edits(turn: Content) -> Iterator[Edit]:
    """What a turn did to each file. An edit that failed or was denied did nothing."""
    for place, step in enumerate(steps(turn)):
        if not isinstance(step, ToolCall):
            changed = [(step.file, step.fingerprints)] if step.file else []
        elif step.denied or failed(step):
            changed = []
        else:
            changed = [(change.file, change.fingerprints) for change in step.changes]
            if not changed and step.action == "edit":
                changed = [(file, None) for file in step.files]
        for file, hashes in changed:
            yield Edit(place, file, frozenset((hashes or "").split()))


def index_terms(turn: Content) -> str:
    """What the index finds a turn by: its fingerprints, and the names of the files that it changed."""
    terms: set[str] = set()
    for edit in edits(turn):
        terms.update(edit.fingerprints, [fingerprints.of_name(edit.file)])
    return " ".join(sorted(terms))


def _is_after(asked_at: int | None, moment: int | None, skew: int = _CLOCK_SKEW_MS) -> bool:
    return asked_at is not None and moment is not None and asked_at > moment + skew


def _runs(holders: Sequence[set[int]]) -> list[dict[int, int]]:
    """For each line and each turn that has it, how many lines in a row around it that turn has."""
    runs: list[dict[int, int]] = []
    for turns in holders:
        before = runs[-1] if runs else {}
        runs.append({turn: before.get(turn, 0) + 1 for turn in turns})
    for at in range(len(runs) - 2, -1, -1):
        for turn in runs[at].keys() & runs[at + 1].keys():
            runs[at][turn] = runs[at + 1][turn]
    return runs


def attribute(
    code: Code,
    turns_with: Mapping[str, Sequence[int]],
    asked_at: Mapping[int, int | None],
    edits_of: Callable[[int], Sequence[Edit]],
    is_here: Callable[[int, Edit], bool],
) -> Iterator[tuple[int, int, Edit]]:
    """Yields the number of each line in question that has an author, with its turn and edit.

    A turn asked after a line was committed did not write it. The committer's date decides that, since
    a squash keeps the author's date of its first commit. `is_here` tells an edit of this very file.
    """
    holders = [
        {
            turn
            for fingerprint in each.fingerprints
            for turn in turns_with.get(fingerprint, ())
            if not _is_after(asked_at[turn], each.committed_at)
        }
        for each in code.lines
    ]
    lengths = {fingerprint: each.length for each in code.lines for fingerprint in each.fingerprints}
    repeats = Counter(each.fingerprints[0] for each in code.lines)

    @cache
    def is_telling(turn: int, edit: Edit, after_authoring: bool) -> bool:
        found = [lengths[each] for each in edit.fingerprints if each in lengths]
        beyond = sum(found) - len(found) * fingerprints.SHORTEST_LINE
        if 2 * len(found) >= len(edit.fingerprints) or beyond >= _TELLING_ELSEWHERE:
            return True
        return beyond >= _TELLING_HERE and not after_authoring and is_here(turn, edit)

    def author(each: Line, run: dict[int, int]) -> tuple[int, Edit] | None:
        def likelihood(turn: int) -> tuple[int, bool, int, int]:
            in_time = not _is_after(asked_at[turn], each.authored_at, skew=1000)
            return run[turn], in_time, asked_at[turn] or 0, turn

        for turn in islice(sorted(run, key=likelihood, reverse=True), _TURNS_TRIED):
            # A line that the file repeats is told from its twins only by a neighbour.
            is_alone = run[turn] == 1 and repeats[each.fingerprints[0]] > 1
            is_late = _is_after(asked_at[turn], each.authored_at)
            for edit in reversed(edits_of(turn)):
                if (
                    not edit.fingerprints.isdisjoint(each.fingerprints)
                    and not (is_alone and len(edit.fingerprints) > 1)
                    and is_telling(turn, edit, is_late)
                ):
                    return turn, edit
        return None

    asked = set(code.asked)
    for each, run in zip(code.lines, _runs(holders), strict=True):
        if each.number in asked and (found := author(each, run)):
            yield each.number, *found


def summary(lines: int, short: int, matched: int) -> str:
    limit = f"under {fingerprints.SHORTEST_LINE} characters"
    if not lines:
        return "None: there is no line to look up."
    if short == lines:
        which = "this line is" if lines == 1 else f"these {lines:,} lines are"
        return f"None: {which} too short to have a fingerprint ({limit})."
    if lines == 1:
        return "1 of 1 line matched." if matched else "None: no stored chat wrote this line."
    said = f"{matched:,} of {lines:,} lines matched."
    if not matched:
        said = f"None: no stored chat wrote any of these {lines:,} lines."
    if short:
        said += f" {short:,} {'is' if short == 1 else 'are'} too short to tell ({limit})."
    return said
