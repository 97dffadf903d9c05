"""`chatledger search`."""

import re
from pathlib import PureWindowsPath
from typing import Any

import click
from msgspec.structs import replace

from chatledger.cli.filters import filter_options
from chatledger.cli.terminal import examples, json_option, local_time, print_json
from chatledger.export import escape
from chatledger.ledger import LedgerService
from chatledger.model.search import Hit, Search
from chatledger.rules.search import query

_CLOSEST = 5


@click.command(
    epilog=examples(
        "search index.html",
        "search --any why the upload kept timing out",
        """search '"connection reset"' --file retry.py --after 7d""",
        "search -- --force",
    ),
    context_settings={"ignore_unknown_options": True},
)
@click.argument("words", metavar="QUERY", nargs=-1)
@click.option("--any", is_flag=True, help="Also find turns that hold only some of the words.")
@filter_options
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, show_default=True)
@json_option
def search(words: tuple[str, ...], as_data: bool, **options: Any) -> None:
    """Find turns in every workspace, the best first. Any text is a valid query.

    A turn must hold every word, or a part of one, in either case. Double quotes make a phrase.
    With --any, other forms of a word and near spellings count too.
    """
    wanted = Search(query=" ".join(words), **options)
    for hint in query.parse(wanted).hints:
        click.echo(hint, err=True)
    with LedgerService(create=False) as ledger:
        hits = ledger.search(wanted)
        if as_data:
            print_json(hits)
            return
        if not hits and not wanted.any:
            hits = ledger.search(replace(wanted, any=True, limit=min(wanted.limit, _CLOSEST)))
            if hits:
                click.echo("No turn holds every word. The closest are:", err=True)
    if not hits:
        click.echo("No turn matches.", err=True)
    for conversation in dict.fromkeys(hit.conversation_id for hit in hits):
        _print_conversation([hit for hit in hits if hit.conversation_id == conversation])


def _print_conversation(hits: list[Hit]) -> None:
    best = hits[0]
    workspace = best.workspace and PureWindowsPath(best.workspace).name
    about = escape.one_line(" · ".join(filter(None, (best.source, workspace))))
    title = click.style(escape.one_line(best.title), bold=True)
    click.echo(f"{best.conversation_id}  {title}  {click.style(about, dim=True)}")
    for hit in hits:
        place = f"turn {hit.number}{' (superseded)' * hit.superseded}, {local_time(hit.asked_at)}"
        click.echo(f"  {click.style(f'{place}, {hit.field}:', dim=True)} {_marked(hit)}")


def _marked(hit: Hit) -> str:
    snippet = escape.one_line(hit.snippet)
    either = "|".join(map(query.pattern, sorted(hit.matches, key=len, reverse=True)))
    return re.sub(either or "$^", lambda m: click.style(m[0], underline=True), snippet, flags=re.I)


COMMANDS = (search,)
