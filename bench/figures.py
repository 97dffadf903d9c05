"""Percentiles, and how figures are printed."""

import os
from collections.abc import Callable
from statistics import median, quantiles


def p99(seconds: list[float]) -> float:
    return quantiles(seconds, n=100, method="inclusive")[-1]


def show(name: str, seconds: list[float]) -> None:
    p50, high, worst = (1000 * pick(seconds) for pick in (median, p99, max))
    print(f"  {name:10} n {len(seconds):5}  p50 {p50:6.1f}  p99 {high:6.1f}  max {worst:6.1f} ms")


def load() -> str:
    return f"Load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"


def within(target: float, name: str, figure: float) -> bool:
    print(
        f"{name}: {figure:.2f}, target {target}: {'met' if figure <= target else 'MISSED'}",
        flush=True,
    )
    return figure <= target


def ratio_within(target: float, name: str, rounds: int, measure: Callable[[], float]) -> bool:
    """Whether the median of the rounds' ratios is within the target."""
    print(f"{name}. {load()}", flush=True)
    ratios = [measure() for _ in range(rounds)]
    return within(
        target, f"{name}, median of {', '.join(f'{r:.2f}' for r in ratios)}", median(ratios)
    )
