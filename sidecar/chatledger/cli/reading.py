"""Commands that only read. None of them creates a ledger."""

import sys
from pathlib import Path

import click
import msgspec

from chatledger.cli.terminal import (
    count,
    describe_limits,
    describe_mirror,
    examples,
    json_option,
    local_time,
    megabytes,
    print_json,
)
from chatledger.export import escape
from chatledger.ledger import LedgerService
from chatledger.model.reports import ExportFormat

_DETAILS = click.option(
    "--details",
    is_flag=True,
    help="In Markdown, add witnesses, request options and prompt sections.",
)


@click.command("list", epilog=examples("list --limit 10"))
@click.option("--limit", type=click.IntRange(1, 2**53), help="Show only this many.")
@json_option
def list_conversations(limit: int | None, as_data: bool) -> None:
    """List conversations, newest first."""
    with LedgerService(create=False) as ledger:
        found = ledger.conversations(limit=limit)
    if as_data:
        print_json(found)
    elif not found:
        click.echo("No conversations are stored. Try: chatledger import PATH")
    else:
        click.echo(f"{'ID':16}  {'UPDATED':16}  TURNS  SUPERSEDED  TOOLS  TITLE")
        for c in found:
            counts = f"{c.turns:5}  {c.superseded_turns:10}  {c.tool_calls:5}"
            title = escape.one_line(c.title) + (" (source gone)" if c.source_gone else "")
            click.echo(f"{c.id}  {local_time(c.updated_at)}  {counts}  {title}")


@click.command(epilog=examples("show 1e27"))
@click.argument("id")
@_DETAILS
@json_option
def show(id: str, details: bool, as_data: bool) -> None:
    """Print a conversation, with its superseded turns.

    ID is an id from `list`, its first four or more characters, or a session id.
    """
    with LedgerService(create=False) as ledger:
        if as_data:
            print_json(ledger.conversation(id))
        else:
            sys.stdout.writelines(ledger.export(ledger.select([id]), "markdown", details))


@click.command(
    epilog=examples("export --all --format json -o chats.json", "export 1e27 --format markdown")
)
@click.argument("ids", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Export every conversation.")
@click.option(
    "--format", type=click.Choice(["json", "markdown"]), default="json", show_default=True
)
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
    output: Path | None,
    force: bool,
    details: bool,
) -> None:
    """Write conversations as Markdown, or as JSON that `import` reads back."""
    if everything == bool(ids):
        raise click.UsageError("Give conversation ids, or --all.")
    with LedgerService(create=False) as ledger:
        chosen = ledger.select(None if everything else ids)
        if output is None:
            sys.stdout.writelines(ledger.export(chosen, format, details))
        else:
            ledger.export_to(output, chosen, format, force, details)
            click.echo(f"Exported {count(len(chosen), 'conversation')} to {output}", err=True)
            if format == "json" and output.suffix.lower() in (".md", ".markdown"):
                click.echo("That file holds JSON. For Markdown, add --format markdown.", err=True)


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
