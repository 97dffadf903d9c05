"""What the check must know about an agent. Each file in agents/ declares one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from drift_check.measure import Counts
from drift_check.scripted_model import Api, Scripts

if TYPE_CHECKING:
    from drift_check.user import User

KEY = "made-up-key"

Actions = Callable[["User"], object]


@dataclass(frozen=True)
class Scenario:
    actions: Actions
    expected: Counts
    marks: Sequence[str] = ()
    """The words of file content that the agent must log, or the search for leaks proves nothing."""


@dataclass(frozen=True)
class Terminal:
    """How to work an agent's terminal interface."""

    flags: Sequence[str]
    ready: str
    """Text that is on the screen once the agent takes a prompt."""
    quit: str
    dialogs: Mapping[str, str] = field(default_factory=dict)
    """The text of each question of a first run, and the key that answers it. The first match wins."""


@dataclass(frozen=True)
class Setup:
    """What points an agent at the scripted model, and turns off its updates and telemetry."""

    env: Mapping[str, str]
    files: Mapping[str, str] = field(default_factory=dict)
    """The text of each settings file, by its path in the private home."""


@dataclass(frozen=True)
class Agent:
    package: str
    """Its name on npm."""
    program: str
    """The path of its executable in node_modules."""
    api: Api
    setup: Callable[[str, Path], Setup]
    """Takes the model's URL and the project's folder."""
    scripts: Callable[[Path], Scripts]
    """Takes the project's folder, and gives the model's replies in terms of this agent's tools."""
    ask: Callable[[str, bool], list[str]]
    """Gives the arguments that send one prompt, in a new chat or, if true, in the last one."""
    terminal: Terminal
    scenarios: Mapping[str, Scenario]
