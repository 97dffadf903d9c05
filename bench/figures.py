"""Percentiles, and how figures are printed."""

import os
from collections.abc import Callable
from statistics import median, quantiles


def p99(seconds: list[float]) -> float:
    return quantiles(seconds, n=100, method="inclusive")[-1]


def show(name: str, seconds: list[float]) -> None:
    p50, high, worst = (1000 * pick(seconds) for pick in (median, p99, max))
    print(f"  {name:10} n {len(seconds):5}  p50 {p50:6.1f}  p99 {high:6.1f}  max {worst:6.1f} ms")


def ratio_within(target: float, name: str, rounds: int, measure: Callable[[], float]) -> bool:
    """Whether the median of the rounds' ratios is within the target."""
    ratios = []
    for number in range(1, rounds + 1):
        load = f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"
        print(f"{name}, round {number}, {load}", flush=True)
        ratios.append(measure())
    met = median(ratios) <= target
    each = ", ".join(f"{ratio:.1f}" for ratio in ratios)
    verdict = "met" if met else "MISSED"
    print(f"{name}: median {median(ratios):.1f} times ({each}), target {target}: {verdict}")
    return met
