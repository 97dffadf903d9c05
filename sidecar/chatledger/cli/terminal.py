"""What the commands share: options, printing, progress and confirmation."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import cache

import click

from chatledger.export import as_json
from chatledger.model.mirror import MirrorStatus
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
    if os.environ.get("PAGER") in ("", "cat") or not sys.stdin.isatty():  # Styles are kept.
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


@contextmanager
def progress_bar(label: str = "") -> Iterator[Callable[[int, int], None]]:
    """Gives a function that takes what is done and the total. It shows only on a terminal."""
    with click.progressbar(
        length=1, label=label, file=sys.stderr, hidden=not sys.stderr.isatty()
    ) as bar:

        def progress(done: int, total: int) -> None:
            bar.length = max(1, total)
            bar.update(done - bar.pos)

        yield progress
        bar.update((bar.length or 1) - bar.pos)


@contextmanager
def late_progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar that appears with the first progress, for work that often has nothing to do."""
    with ExitStack() as stack:
        bar = cache(lambda: stack.enter_context(progress_bar(label)))
        yield lambda done, total: bar()(done, total)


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
    if not sys.stdin.isatty():
        raise click.ClickException(
            f"{question} Nothing was changed: there is no terminal to ask on, so pass --yes."
        )
    click.confirm(question, abort=True, err=True)
