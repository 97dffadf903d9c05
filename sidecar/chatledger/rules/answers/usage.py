"""Adds up what turns used. Each figure goes to exactly one row, so every grouping has one total."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import cache
from typing import Any, NamedTuple

from chatledger.model.answers.usage import Grouping, UsageGroup, UsageReport, UsageRow, UsageTotal
from chatledger.model.content import Content, Usage
from chatledger.rules.answers.prices import Estimator

_DOLLARS_PER_CREDIT = 0.01
"""GitHub's price for a Copilot credit."""
_TOKENS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
_COUNTS = ("turns", "failed_steps", "turns_without_usage", "turns_without_price", "partial_turns")
_COSTS = ("logged_cost_usd", "estimated_cost_usd")
_FRACTIONS = ("credits", "premium_requests", *_COSTS)
_BILLION = 10**9
"""Fractions are summed as whole billionths, so that the order of adding does not matter."""
_QUARTER_HOUR_MS = 900_000

Figures = dict[str, int]
"""By the name of a field of `UsageTotal`. What is unknown is absent."""
_Groups = dict[str | None, Figures]


class CountedTurn(NamedTuple):
    conversation: str
    source: str
    workspace: str | None
    time: int
    details: Content
    """The turn without its text and its steps."""
    has_calls: bool
    failed_steps: int


def usage_of(turn: Content, has_calls: bool) -> tuple[Usage, ...]:
    """An older turn has only two counts. Its prompt's count is that of one model call."""
    given, said = turn.prompt_tokens, turn.completion_tokens
    if turn.usage or (given is None and said is None):
        return turn.usage
    partial = has_calls or given is None or said is None
    return (Usage(input_tokens=given, output_tokens=said, partial=partial),)


def reports(
    turns: Iterable[CountedTurn],
    groupings: Sequence[Grouping],
    within: UsageGroup | None,
    prices: Estimator,
) -> list[UsageReport]:
    """A report for each grouping, from one pass over the turns."""
    day = cache(_day)
    keys: dict[Grouping, Callable[[CountedTurn, str | None], str | None]] = {
        "day": lambda turn, _: day(turn.time // _QUARTER_HOUR_MS),
        "model": lambda _, model: model,
        "workspace": lambda turn, _: turn.workspace,
        "branch": lambda turn, _: (turn.details.git.branch or None) if turn.details.git else None,
        "source": lambda turn, _: turn.source,
        "conversation": lambda turn, _: turn.conversation,
    }
    groups: dict[Grouping, _Groups] = {
        by: defaultdict(lambda: defaultdict(int)) for by in groupings
    }
    without_price = set()
    for turn in turns:
        for model, figures in _by_model(turn, prices):
            if within and keys[within.by](turn, model) != within.key:
                continue
            for by in groups:
                sums = groups[by][keys[by](turn, model)]
                for name, value in figures.items():
                    sums[name] += value
            if model and "turns_without_price" in figures:
                without_price.add(model)
    return [_report(by, groups[by], without_price) for by in groupings]


def _report(by: Grouping, groups: _Groups, without_price: set[str]) -> UsageReport:
    total: Figures = defaultdict(int, {} if groups else dict.fromkeys(_TOKENS, 0))
    for sums in groups.values():
        for name, value in sums.items():
            total[name] += value
    order = sorted(groups, key=lambda key: key or "")
    if by != "day":
        order.sort(key=lambda key: _size(groups[key]), reverse=True)
    return UsageReport(
        rows=tuple(UsageRow(key=key, **_fields(groups[key])) for key in order),
        total=UsageTotal(**_fields(total)),
        models_without_price=tuple(sorted(without_price)),
    )


def _by_model(turn: CountedTurn, prices: Estimator) -> list[tuple[str | None, Figures]]:
    """What belongs to the whole turn, such as its count and time, goes to its main model."""
    main, whole = turn.details.model or None, {"turns": 1}
    if turn.failed_steps:
        whole["failed_steps"] = turn.failed_steps
    if turn.details.duration_ms is not None:
        whole["duration_ms"] = turn.details.duration_ms
    every = usage_of(turn.details, turn.has_calls)
    # The editor gives a turn's credits on its first model, and they cover the others too.
    has_credits = bool(every) and any(used.credits for used in every)
    shares, is_priced = [], True
    for used in every:
        model = used.model or main
        if figures := _figures(used, model, turn.time, has_credits, prices):
            if figures.keys().isdisjoint(_COSTS):
                figures["turns_without_price"], is_priced = int(is_priced), False
            if used.partial:
                whole["partial_turns"] = 1
            shares.append((model, figures))
    if not shares:
        whole["turns_without_usage"] = 1
        return [(main, whole)]
    max(shares, key=lambda s: (s[0] == main, s[1].get("output_tokens", 0)))[1].update(whole)
    return shares


def _figures(
    used: Usage, model: str | None, at: int, has_credits: bool, prices: Estimator
) -> Figures:
    figures = {
        name: value
        for name in (*_TOKENS, "reasoning_tokens")
        if (value := getattr(used, name)) is not None
    }
    fractions = {"credits": used.credits, "premium_requests": used.premium_requests}
    if used.cost_usd is not None:
        fractions["logged_cost_usd"] = used.cost_usd
    elif has_credits:
        fractions["logged_cost_usd"] = (used.credits or 0) * _DOLLARS_PER_CREDIT
    else:
        fractions["estimated_cost_usd"] = prices.dollars(model, used, at)
    for name, fraction in fractions.items():
        if fraction is not None:
            figures[name] = round(min(fraction, 2**53) * _BILLION)
    return figures


def _day(quarter_hour: int) -> str | None:
    """The local day. Every time zone's midnight falls on a quarter of an hour."""
    try:
        return date.fromtimestamp(quarter_hour * _QUARTER_HOUR_MS // 1000).isoformat()
    except OSError:  # On Windows, past the year 3000.
        return None


def _size(sums: Figures) -> list[int]:
    return [sum(sums.get(name, 0) for name in names) for names in (_COSTS, _TOKENS, ("turns",))]


def _fields(sums: Figures) -> dict[str, Any]:
    known = {name: n / _BILLION if name in _FRACTIONS else n for name, n in sums.items()}
    return dict.fromkeys(UsageTotal.__struct_fields__) | dict.fromkeys(_COUNTS, 0) | known
