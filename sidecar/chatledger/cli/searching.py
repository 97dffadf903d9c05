"""`chatledger search`."""

from datetime import datetime
from typing import Any

import click

from chatledger.cli.terminal import examples, json_option, local_time, print_json
from chatledger.export import escape
from chatledger.ledger import LedgerService
from chatledger.model.search import Search
from chatledger.rules.search import query

_DAY = click.DateTime(["%Y-%m-%d"])


@click.command(
    epilog=examples(
        "search index.html",
        """search '"connection reset"' --file retry.py --after 2026-01-31""",
        "search -- --force",
    ),
    context_settings={"ignore_unknown_options": True},
)
@click.argument("words", metavar="QUERY", nargs=-1)
@click.option("--workspace", help="Only in workspaces whose path has this text.")
@click.option("--source", help="Only from this source, such as vscode or codex.")
@click.option("--model", help="Only turns that this model answered.")
@click.option("--tool", help="Only turns that called this tool.")
@click.option("--file", help="Only turns that attached, read or edited this file.")
@click.option("--after", type=_DAY, help="Only turns asked on or after this day.")
@click.option("--before", type=_DAY, help="Only turns asked before this day.")
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, show_default=True)
@json_option
def search(
    words: tuple[str, ...],
    after: datetime | None,
    before: datetime | None,
    limit: int,
    as_data: bool,
    **filters: Any,
) -> None:
    """Find turns in every workspace. Any text is a valid query.

    A turn must hold every word, or a part of one, in either case. Double quotes make a phrase.
    """
    start, end = (query.day(day.date().isoformat()) if day else None for day in (after, before))
    wanted = Search(query=" ".join(words), after=start, before=end, limit=limit, **filters)
    with LedgerService(create=False) as ledger:
        hits = ledger.search(wanted)
    if as_data:
        print_json(hits)
        return
    for hit in hits:
        place = f"turn {hit.number}{' (superseded)' * hit.superseded}, {local_time(hit.asked_at)}"
        name = click.style(escape.one_line(hit.title), bold=True)
        click.echo(f"{hit.conversation_id}  {name}  {place}")
        click.echo(f"  {hit.field}: {escape.one_line(hit.snippet)}")
    if not hits:
        click.echo("No turn matches.", err=True)


COMMANDS = (search,)
