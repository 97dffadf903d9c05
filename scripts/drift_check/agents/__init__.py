"""One file per agent. The file's name is the agent's name, and its `AGENT` describes it."""

from importlib import import_module
from pkgutil import iter_modules

from drift_check.agent import Agent


def load() -> dict[str, Agent]:
    return {m.name: import_module(f"{__name__}.{m.name}").AGENT for m in iter_modules(__path__)}
