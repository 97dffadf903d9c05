"""Runs the named benchmarks, or all. Exits with 1 if a target is missed."""

import argparse
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

BENCHMARKS = [
    "appenders",
    "importers",
    "logs",
    "footprint",
    "live",
    "following",
    "upkeep",
    "search",
    "answers.blame",
    "ingestion",
    "mirror",
    "growth",
    "answers.usage",
]
"""Modules of this package. Each has `run(rounds)`, which says whether its targets were met."""
NEED_LOGS = {"logs", "growth", "answers.usage"}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--logs", type=Path, metavar="FOLDER", help="a .claude folder of real logs")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {min(unknown)}; choose from {', '.join(BENCHMARKS)}")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if (needing := NEED_LOGS.intersection(options.names)) and not options.logs:
        parser.error(f"{min(needing)} needs --logs")
    met = True
    for name in options.names or BENCHMARKS:
        run: Callable[..., bool] = import_module(f"bench.{name}").run
        if name not in NEED_LOGS:
            met &= run(options.rounds)
        elif options.logs:
            met &= run(options.rounds, options.logs)
        else:
            print(f"{name} was left out, since it needs --logs")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
