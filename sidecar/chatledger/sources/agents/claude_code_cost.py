"""Shares out the cost that Claude Code logs: a running total for each model, written as it exits."""

from typing import Any, NamedTuple

from chatledger.model.content import Usage
from chatledger.sources.json.fields import Object, at, number
from chatledger.sources.logs.log import Log
from chatledger.sources.logs.turn_builder import TurnBuilder

_TOKENS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
_WEIGHTS = (20, 2, 25, 100)
"""How the prices of those tokens compare. They only decide each turn's share of a logged cost."""


class _Spent(NamedTuple):
    dollars: float = 0
    weight: int = 0


def _weight(*tokens: int | None) -> int:
    return sum((count or 0) * weight for count, weight in zip(tokens, _WEIGHTS, strict=True))


def _totals(by_model: Any) -> dict[str, _Spent]:
    totals: dict[str, _Spent] = {}
    for name, used in by_model.items() if isinstance(by_model, dict) else ():
        dollars, model = at(used, "costUSD"), name.removesuffix("[1m]")
        if type(dollars) in (int, float) and 0 <= dollars < 1e9:
            weight = _weight(*(number(used, kind) for kind in _TOKENS))
            other = totals.get(model, _Spent())
            totals[model] = _Spent(other.dollars + dollars, other.weight + weight)
    return totals


def note(log: Log, event: Object) -> None:
    """Notes what was spent since the last total, and on which turns."""
    totals, started = _totals(event.get("modelUsage")), event.get("startTime")
    last_started, before, first = log.notes.get("last cost", (started, {}, 0))
    if started != last_started:  # The totals began again from nothing.
        before = {}
    log.notes["last cost"] = started, totals, len(log.turns)
    if event.get("hasUnknownModelCost") or not log.turns:
        return
    for model, now in totals.items():
        earlier = before.get(model, _Spent())
        spent = _Spent(now.dollars - earlier.dollars, now.weight - earlier.weight)
        if spent.dollars > 0:
            log.notes.setdefault("costs", []).append((model, spent, log.turns[first:], log.turn))


def share_out(log: Log) -> None:
    """Runs after the sub-agents' files are read, since their tokens count towards a turn's share."""
    for model, spent, turns, last in log.notes.pop("costs", ()):
        weights = [_used(turn.change(), model) for turn in turns]
        if sum(weights) > spent.weight:
            continue  # The total lacks a run that crashed, so these turns' cost is not known.
        # A fork's total starts from its original's, which may hold turns that were not copied.
        is_fork = any(turn.copied_from or log.is_older(turn) for turn in turns)
        whole = spent.weight if is_fork else sum(weights)
        for turn, weight in zip(turns, weights, strict=True):
            if weight:
                turn.use(object(), Usage(model=model, cost_usd=spent.dollars * weight / whole))
        if not (whole or is_fork):  # Calls that the log does not show, such as for a title.
            last.change().use(object(), Usage(model=model, cost_usd=spent.dollars))


def _used(turn: TurnBuilder, model: str) -> int:
    return sum(
        _weight(u.input_tokens, u.cache_read_tokens, u.cache_write_tokens, u.output_tokens)
        for u in turn.usage()
        if u.model == model
    )
