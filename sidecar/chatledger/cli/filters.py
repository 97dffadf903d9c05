"""The options that narrow a command down to some turns."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from chatledger.rules.search import query

Command = TypeVar("Command", bound=Callable[..., Any])


class _Day(click.ParamType):  # type: ignore[type-arg]  # It is not generic in click 8.2.
    """Gives the start of a local day, in milliseconds."""

    name = "datetime"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if (start := query.day(value)) is None:
            self.fail(f"give {query.DAYS}.", param, ctx)
        return start


_PLACE = (
    click.option("--workspace", help="Only in workspaces whose path has this text."),
    click.option("--source", help="Only from this source, such as vscode or codex."),
)
_CONTENT = (
    click.option("--model", help="Only turns that this model answered."),
    click.option("--tool", help="Only turns that called this tool."),
    click.option("--file", help="Only turns that attached, read or edited this file."),
    click.option("--branch", help="Only turns asked on this git branch."),
    click.option("--pinned", is_flag=True, help="Only pinned conversations."),
)


def _times(what: str) -> tuple[Callable[[Any], Any], ...]:
    after = f"Only {what} on or after this day: 2026-01-31, yesterday or 7d."
    return (
        click.option("--after", metavar="DAY", type=_Day(), help=after),
        click.option("--before", metavar="DAY", type=_Day(), help=f"Only {what} before this day."),
    )


def _with(command: Command, *options: Callable[[Any], Any]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def filter_options(command: Command) -> Command:
    """Adds an option for each filter. The command can pass them on as `Search(**filters)`."""
    return _with(command, *_PLACE, *_CONTENT, *_times("turns asked"))


def scope_options(command: Command) -> Command:
    """Adds the filters that need nothing of a turn's content."""
    return _with(command, *_PLACE, *_times("turns asked"))


def time_options(what: str) -> Callable[[Command], Command]:
    return lambda command: _with(command, *_times(what))
