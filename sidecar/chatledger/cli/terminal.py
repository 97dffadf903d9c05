"""What the commands share: options, printing, progress and confirmation."""

import os
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime

import click

from chatledger import windows
from chatledger.export import as_json
from chatledger.model.mirror import MirrorStatus
from chatledger.model.progress import Observer
from chatledger.model.reports import Removal
from chatledger.model.upkeep import Limits

json_option = click.option("--json", "as_data", is_flag=True, help="Print JSON.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Only say what would be removed.")


def examples(*arguments: str) -> str:
    """The end of a command's help. The first line keeps click from wrapping the rest."""
    return "\n".join(["\b", "Examples:", *(f"  chatledger {line}" for line in arguments)])


def print_json(value: object) -> None:
    click.echo(as_json.dumps(value))


def page(pieces: Iterable[str]) -> None:
    """Shows text in the user's pager, as it is made. `less` ends at once if it fits the screen."""
    if (
        os.environ.get("PAGER") in ("", "cat") or not windows.input_is_a_terminal()
    ):  # Styles are kept.
        for piece in pieces:
            click.echo(piece, nl=False)
        return
    os.environ.setdefault("LESS", "-FRX")
    click.echo_via_pager(pieces)


def answer(data: object, sentence: str, as_data: bool) -> None:
    """Prints a command's result: as JSON with --json, else as text."""
    click.echo(as_json.dumps(data) if as_data else sentence)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def amount(removal: Removal) -> str:
    about = "about " if removal.estimated else ""
    conversations = count(removal.conversations, "conversation")
    return f"{about}{count(removal.turns, 'turn')} from {conversations}"


def describe_limits(limits: Limits) -> str:
    age = count(limits.max_age_days, "day") if limits.max_age_days else "any age"
    return f"{limits.max_size_mb:,} MB, {count(limits.max_turns, 'turn')} per conversation, {age}"


def describe_mirror(mirror: MirrorStatus | None) -> str:
    if mirror is None:
        return ""
    also = {
        "earlier chats": mirror.choices.earlier,
        "imports": mirror.choices.unknown_trust,
        "file content": mirror.choices.attachments,
    }
    lines = {
        "Mirror:": mirror.notice,
        "Server:": str(mirror.target),
        "Sends:": ", ".join(["new chats from trusted workspaces", *filter(also.get, also)]),
        "Pushed:": local_time(mirror.pushed_at) if mirror.pushed_at else "never",
        "Fault:": mirror.fault,
    }
    return "\n".join(f"{name:8} {text}" for name, text in lines.items() if text)


class ProgressLine:
    """Shows progress on one line of standard error, and erases it when the work ends."""

    _BAR = 20

    def __init__(self) -> None:
        self._shown = ""

    def __call__(self, message: str, percentage: int) -> None:
        bar = "#" * (percentage * self._BAR // 100)
        line = f"{message}  [{bar:-<{self._BAR}}] {percentage}%" if message else ""
        room = _columns() - 1
        if len(line) > room:  # A line that wraps could not be drawn over.
            line = f"{percentage}% {message}"[:room]
        if line != self._shown:
            # The blanks also cover the "^C" that a terminal prints after the line.
            blanks = " " * min(room, len(self._shown) + 2)
            self._shown = line
            click.echo(f"\r{blanks}\r{line}", nl=False, err=True)


def _columns() -> int:
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except OSError:  # Windows takes NUL for a terminal.
        return 80


def showing_progress() -> AbstractContextManager[object]:
    return Observer(ProgressLine()) if sys.stderr.isatty() else nullcontext()


def megabytes(size: int) -> str:
    return f"{size / 2**20:,.1f} MB"


def local_time(milliseconds: int) -> str:
    try:
        return datetime.fromtimestamp(milliseconds / 1000).strftime("%Y-%m-%d %H:%M")
    except OSError:  # On Windows, past the year 3000.
        return "unknown"


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not windows.input_is_a_terminal():
        raise click.ClickException(
            f"{question} Nothing was changed: there is no terminal to ask on, so pass --yes."
        )
    click.confirm(question, abort=True, err=True)
