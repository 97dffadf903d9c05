"""Commands that only read. None of them creates a ledger."""

import re
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
import msgspec

from chatledger.cli import listing
from chatledger.cli.filters import filter_options
from chatledger.cli.terminal import (
    count,
    describe_limits,
    describe_mirror,
    examples,
    json_option,
    local_time,
    megabytes,
    page,
    print_json,
)
from chatledger.export import escape
from chatledger.ledger import LedgerService
from chatledger.model.conversation import TurnRange
from chatledger.model.errors import InvalidInputError
from chatledger.model.reports import ExportFormat
from chatledger.model.search import Search

_FORMAT_OF_SUFFIX = {".md": "markdown", ".markdown": "markdown", ".html": "html", ".htm": "html"}
_FORMAT_NAMES = {"json": "JSON", "markdown": "Markdown", "html": "HTML"}


def _turn_range(_context: object, _option: object, value: str | None) -> TurnRange | None:
    if value is None:
        return None
    found = re.fullmatch(r"(\d{1,15})(?:(-)(\d{1,15})?)?", value)
    if not found:
        raise click.BadParameter("give a turn's number, or a range such as 3-5 or 3-.")
    first, dash, last = found.groups()
    try:
        return TurnRange(int(first), int(last) if last else None if dash else int(first))
    except InvalidInputError as error:
        raise click.BadParameter(f"{error}.") from None


_DETAILS = click.option(
    "--details", is_flag=True, help="Add witnesses, request options and prompt sections."
)
_TURN = click.option(
    "--turn",
    "only",
    metavar="RANGE",
    callback=_turn_range,
    help="Only this turn or range: 3, 3-5, or 3- to the end.",
)


@click.command("list", epilog=examples("list --limit 10", "list --source codex --after 7d"))
@filter_options
@click.option("--limit", type=click.IntRange(1, 2**53), help="Show only this many.")
@json_option
def list_conversations(limit: int | None, as_data: bool, **filters: Any) -> None:
    """List conversations, newest first. With filters, those with a turn that passes them all."""
    wanted = Search(**filters)
    is_filtered = wanted != Search()
    with LedgerService(create=False) as ledger:
        found = (
            ledger.filtered(wanted)[:limit] if is_filtered else ledger.conversations(limit=limit)
        )
    if as_data:
        print_json(found)
    elif not found and is_filtered:
        click.echo("No conversation passes the filters.", err=True)
    elif not found:
        click.echo("No conversations are stored. Try: chatledger import PATH")
    elif sys.stdout.isatty():
        page(listing.for_a_terminal(found))
    else:
        sys.stdout.writelines(listing.for_a_pipe(found))


@click.command(epilog=examples("show 1e27", "show 1e27 --turn 3-5"))
@click.argument("id")
@_TURN
@_DETAILS
@json_option
def show(id: str, only: TurnRange | None, details: bool, as_data: bool) -> None:
    """Print a conversation, with its superseded turns.

    ID is an id from `list`, its first four or more characters, or a session id.
    A terminal gets it rendered, in the pager that PAGER names. A pipe gets Markdown.
    """
    from chatledger.export import as_markdown

    with LedgerService(create=False) as ledger:
        conversation = ledger.stream(ledger.select([id])[0], only)
        if as_data:
            print_json(ledger.conversation(id, only=only))
        elif not sys.stdout.isatty():
            sys.stdout.writelines(as_markdown.write([conversation], details))
        elif find_spec("rich"):
            from chatledger.cli import rendering

            page(rendering.write(conversation, details))
        else:  # The extension's own executable leaves rich out.
            page(as_markdown.write([conversation], details))


@click.command(
    epilog=examples(
        "export --all --format json -o chats.json",
        "export 1e27 --format markdown",
        "export 1e27 --format html --turn 3-5 -o chat.html",
    )
)
@click.argument("ids", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Export every conversation.")
@click.option("--format", type=click.Choice(list(_FORMAT_NAMES)), default="json", show_default=True)
@_TURN
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    help="Write to this file, or one file each into this folder.",
)
@click.option("--force", is_flag=True, help="Overwrite files that exist.")
@_DETAILS
def export(
    ids: tuple[str, ...],
    everything: bool,
    format: ExportFormat,
    only: TurnRange | None,
    output: Path | None,
    force: bool,
    details: bool,
) -> None:
    """Write conversations as Markdown, as a web page, or as JSON that `import` reads back.

    Markdown and HTML are for sharing, and show home folders as ~. JSON is exact, but does not
    record what you deleted: to move to another machine, import a backup there.
    """
    if everything == bool(ids):
        raise click.UsageError("Give conversation ids, or --all.")
    with LedgerService(create=False) as ledger:
        chosen = ledger.select(None if everything else ids)
        if output is None and sys.stdout.isatty():  # A progress line would mix with the text.
            sys.stdout.writelines(ledger.export(chosen, format, details, only))
            return
        if output is None:
            ledger.export_into(sys.stdout, chosen, format, details, only)
            return
        ledger.export_to(output, chosen, format, force, details, only)
    click.echo(f"Exported {count(len(chosen), 'conversation')} to {output}", err=True)
    if everything and format == "json":
        click.echo(
            "An export does not record what you deleted. To move to another machine, run "
            "`chatledger backup` and import that file there.",
            err=True,
        )
    meant = _FORMAT_OF_SUFFIX.get(output.suffix.lower(), format)
    if meant != format:
        holds, wanted = _FORMAT_NAMES[format], _FORMAT_NAMES[meant]
        click.echo(f"That file holds {holds}. For {wanted}, add --format {meant}.", err=True)


@click.command(epilog=examples("status --json"))
@json_option
def status(as_data: bool) -> None:
    """Say where the ledger is, what it holds, and what has happened to it lately."""
    with LedgerService(create=False) as ledger:
        totals, health, events = ledger.totals(), ledger.upkeep.health(), ledger.events()
    if as_data:
        place = {"path": str(ledger.path), "exists": ledger.on_disk}
        print_json(
            place | msgspec.to_builtins(totals) | msgspec.to_builtins(health) | {"events": events}
        )
        return
    click.echo(f"Ledger:  {ledger.path}{'' if ledger.on_disk else ' (not created yet)'}")
    stored = f"{count(totals.turns, 'turn')} in {count(totals.conversations, 'conversation')}"
    click.echo(f"Stored:  {stored}, {megabytes(totals.size_bytes)}")
    if totals.last_stored_at:
        click.echo(f"Last:    {local_time(totals.last_stored_at)}")
    click.echo(f"Limits:  {describe_limits(health.limits)}")
    if health.mirror:
        click.echo(describe_mirror(health.mirror))
    for notice in health.notices:
        click.echo(f"Notice:  {notice.message}")
    for problem in health.unreadable:
        click.echo(f"Unread:  {escape.one_line(str(problem))}")
    for copy in health.copies:
        click.echo(f"Copy:    {copy}")
    for event in events[-10:]:
        details = [
            f"{k}={v}" for k, v in msgspec.to_builtins(event).items() if k not in ("name", "at")
        ]
        click.echo(" ".join(["Event:  ", local_time(event.at), event.name, *details]))


COMMANDS = (list_conversations, show, export, status)
