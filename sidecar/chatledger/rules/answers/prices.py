"""Estimates what tokens cost, from a list of prices."""

import re
from functools import cache
from typing import Any

from msgspec import Struct

from chatledger.model.content import Usage

Clause = tuple[str, Any]
"""A test of a model's name: its kind, and a text or a list of further clauses."""


class Price(Struct, frozen=True, omit_defaults=True):
    """US dollars for a million tokens, from the time `since` on."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    hour_cache_write: float | None = None
    since: int = 0


class Model(Struct, frozen=True):
    match: Clause
    prices: list[Price]


class Provider(Struct, frozen=True):
    match: Clause
    models: list[Model]


class PriceList(Struct, frozen=True):
    providers: list[Provider]


class Estimator:
    def __init__(self, listed: PriceList) -> None:
        self._providers = listed.providers
        self._prices = cache(self._find)

    def _find(self, model: str) -> list[Price]:
        """Tries the name as it is, and then without a reseller's prefix or a date."""
        whole = model.lower()
        bare = re.sub(r"^.*(/|\banthropic\.)|\[1m\]$", "", whole)
        for name in (whole, bare, re.sub(r"[-@]20\d{6}$", "", bare)):
            for provider in self._providers:
                for listed in provider.models if _matches(provider.match, name) else ():
                    if _matches(listed.match, name):
                        return listed.prices
        return []

    def dollars(self, model: str | None, used: Usage, at: int) -> float | None:
        """None if the model has no price, or no tokens are known."""
        fresh, out = used.input_tokens, used.output_tokens
        read, written = used.cache_read_tokens, used.cache_write_tokens
        prices = self._prices(model[:200]) if model else []
        if not prices or (fresh, out, read, written) == (None,) * 4:
            return None
        price = next((price for price in reversed(prices) if price.since <= at), prices[0])
        # A provider with no price for its cache bills those tokens as plain input.
        read_price = price.input if price.cache_read is None else price.cache_read
        write_price = price.input if price.cache_write is None else price.cache_write
        for_an_hour = min(used.hour_cache_write_tokens or 0, written or 0)
        return (
            (fresh or 0) * price.input
            + (out or 0) * price.output
            + (read or 0) * read_price
            + ((written or 0) - for_an_hour) * write_price
            + for_an_hour * (price.hour_cache_write or write_price)
        ) / 1e6


def _matches(clause: Clause, name: str) -> bool:
    kind, value = clause
    match kind:
        case "or":
            return any(_matches(each, name) for each in value)
        case "and":
            return all(_matches(each, name) for each in value)
        case "starts_with":
            return name.startswith(value)
        case "ends_with":
            return name.endswith(value)
        case "contains":
            return value in name
        case "regex":
            return re.search(value, name) is not None
    return bool(name == value)
