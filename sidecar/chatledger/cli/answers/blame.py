"""`chatledger blame`."""

import os
import re
from itertools import groupby

import click

from chatledger.cli.terminal import count, examples, json_option, local_time, print_json
from chatledger.export import escape
from chatledger.ledger import LedgerService
from chatledger.model.answers.blame import Author, Blame

_RANGES_SHOWN = 8


def place_of(target: str) -> tuple[str, int | None, int | None]:
    """Splits FILE:FIRST-LAST. Any other colon, such as a drive's, belongs to the path."""
    found = re.fullmatch(r"(.+):([0-9]{1,15})(?:[-,]([0-9]{1,15}))?", target, re.DOTALL)
    if not found or os.path.lexists(target):
        return target, None, None
    first, last = int(found[2]), int(found[3] or found[2])
    if not (first and last):
        raise click.UsageError("Lines are numbered from 1.")
    return found[1], first, last


@click.command(
    epilog=examples(
        "blame src/retry.py", "blame src/retry.py:40-52", "blame --commit HEAD~2 --json"
    )
)
@click.argument("target", metavar="[FILE[:LINE[-LINE]]]", required=False)
@click.option("--commit", metavar="REV", help="Ask about the lines that this commit adds.")
@click.option(
    "--all", "every", is_flag=True, help="Also list chats whose changes to FILE are gone."
)
@json_option
def blame(target: str | None, commit: str | None, every: bool, as_data: bool) -> None:
    """Tell which chats wrote a file, some of its lines, or a commit.

    The chat with the most lines comes first. Lines are matched by their fingerprints, so this needs
    no stored file content, and survives a rebase, a squash and a change of indentation.
    """
    if bool(target) == bool(commit):
        raise click.UsageError("Give either FILE or --commit.")
    if every and commit:
        raise click.UsageError("--all needs a FILE.")
    file, first, last = place_of(target) if target else (None, None, None)
    # The path is not checked as text, since a file's name need not be UTF-8.
    wanted = Blame(file=file, first_line=first, last_line=last, commit=commit, all=every)
    with LedgerService(create=False) as ledger:
        blamed = ledger.blame(wanted)
    if as_data:
        print_json(blamed.authors)
        return
    for author in blamed.authors:
        _print_author(author)
    click.echo(blamed.summary)


def _print_author(author: Author) -> None:
    title = click.style(escape.one_line(author.title), bold=True)
    source = click.style(escape.one_line(author.source), dim=True)
    click.echo(f"{author.conversation_id}  {title}  {source}")
    when = "" if author.asked_at is None else f", {local_time(author.asked_at)}"
    lines = count(author.lines, "line") if author.lines else "no line of today's file"
    click.echo(f"  turn {author.number}{when}: {lines}{_ranges(author.line_numbers)}")


def _ranges(numbers: list[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda e: e[1] - e[0])]
    spelt = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    more = ["…"] * (len(spelt) > _RANGES_SHOWN)
    return f" ({', '.join(spelt[:_RANGES_SHOWN] + more)})" if spelt else ""


COMMANDS = (blame,)
