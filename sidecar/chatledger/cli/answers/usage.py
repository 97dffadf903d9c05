"""`chatledger usage`."""

import csv
import re
import shutil
import sys
import textwrap
from collections.abc import Iterator
from typing import Any, get_args

import click
from msgspec.structs import astuple

from chatledger.cli.filters import filter_options
from chatledger.cli.listing import cell_width, fit
from chatledger.cli.terminal import count, examples, json_option, print_json
from chatledger.export import escape
from chatledger.ledger import LedgerService
from chatledger.model.answers.usage import Grouping, UsageQuery, UsageReport, UsageRow, UsageTotal
from chatledger.model.search import Search

_UNKNOWN = "?"
_HEADER = ("TURNS", "INPUT", "READ", "WRITE", "OUTPUT", "FAILED", "TIME", "CREDITS", "COST")
_NARROWEST_NAME = 12
# Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[-=+@－＝＋＠])""")


@click.command(
    epilog=examples(
        "usage --after 7d", "usage --by branch --workspace shop", "usage --by model --csv"
    )
)
@click.option("--by", type=click.Choice(get_args(Grouping)), default="day", show_default=True)
@filter_options
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print the rows as CSV.")
def usage(by: Grouping, as_data: bool, as_csv: bool, **filters: Any) -> None:
    """Add up tokens, cost, turns, failed steps and time.

    A cost that the source did not log is estimated from list prices, with no use of the network.
    """
    if as_data and as_csv:
        raise click.UsageError("Give only one of --json and --csv.")
    with LedgerService(create=False) as ledger:
        report = ledger.usage.report(UsageQuery(by=by, filters=Search(**filters)))
    if as_data:
        print_json(report)
    elif as_csv:
        _print_csv(report, by)
    elif report.rows:
        room = shutil.get_terminal_size().columns
        notes = (textwrap.fill(note, max(room, 40)) for note in _notes(report))
        click.echo("\n".join([*_table(report, by, room), "", *notes]))
    else:
        click.echo("No turn matches.", err=True)


def _print_csv(report: UsageReport, by: Grouping) -> None:
    """An unknown figure is an empty cell. There is no row for the total, so a column can be summed."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    names, texts = UsageTotal.__struct_encode_fields__, 2 if by == "conversation" else 1
    writer.writerow([*("key", "title")[:texts], *names])
    for row in report.rows:
        cells = [_FORMULA.sub(r"\1'", escape.one_line(text or "")) for text in (row.key, row.title)]
        writer.writerow([*cells[:texts], *astuple(row)[: len(names)]])


def _table(report: UsageReport, by: Grouping, room: int) -> Iterator[str]:
    names = [by.upper(), *_names(report.rows, by), "Total"]
    columns = [
        column
        for column in zip(_HEADER, *map(_cells, (*report.rows, report.total)), strict=True)
        if column[0] != "CREDITS" or report.total.credits
    ]
    widths = [max(map(len, column)) for column in columns]
    longest, left = max(map(cell_width, names)), room - sum(widths)
    gap = "  " if longest + 2 * len(widths) <= left else " "
    name_width = min(longest, max(left - len(gap) * len(widths), _NARROWEST_NAME))
    for place, (name, *cells) in enumerate(zip(names, *columns, strict=True)):
        line = gap.join([fit(name, name_width), *map(str.rjust, cells, widths)])
        yield click.style(line, bold=True) if place in (0, len(names) - 1) else line


def _names(rows: tuple[UsageRow, ...], by: Grouping) -> Iterator[str]:
    """A workspace goes by the last two names in its path, unless another has the same."""
    folders = [_end_of(row.key or "") for row in rows] if by == "workspace" else []
    for place, row in enumerate(rows):
        name = row.key or f"(no {by})"
        if by == "conversation":
            name = f"{name[:8]} {row.title}"
        elif folders and folders[place] and folders.count(folders[place]) == 1:
            name = folders[place]
        yield escape.one_line(name)


def _end_of(path: str) -> str:
    return "/".join(re.findall(r"[^/\\]+", path)[-2:])


def _cells(sums: UsageTotal) -> tuple[str, ...]:
    tokens = sums.input_tokens, sums.cache_read_tokens, sums.cache_write_tokens, sums.output_tokens
    return (
        f"{sums.turns:,}",
        *map(_short, tokens),
        f"{sums.failed_steps:,}",
        _time(sums.duration_ms),
        _short(sums.credits),
        _cost(sums),
    )


def _short(amount: float | None) -> str:
    if amount is None:
        return _UNKNOWN
    for unit in ("", "k", "M", "B"):
        if amount < 999.5:
            return f"{round(amount, 2):.3g}{unit}"
        amount /= 1000
    return f"{amount:.3g}T"


def _time(milliseconds: int | None) -> str:
    if milliseconds is None:
        return _UNKNOWN
    seconds = milliseconds / 1000
    if seconds >= 3570:
        return f"{seconds / 3600:.{int(seconds < 35_800)}f}h"
    return f"{seconds / 60:.0f}m" if seconds >= 59.5 else f"{seconds:.0f}s"


def _cost(sums: UsageTotal) -> str:
    logged, estimated = sums.logged_cost_usd, sums.estimated_cost_usd
    if logged is None and estimated is None:
        return _UNKNOWN
    dollars = (logged or 0) + (estimated or 0)
    amount = "<$0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"
    lacks_some = bool(sums.turns_without_usage or sums.turns_without_price)
    return "~" * (estimated is not None) + amount + "+" * lacks_some


def _notes(report: UsageReport) -> Iterator[str]:
    total = report.total
    yield "READ and WRITE are cache tokens. ? is unknown, and + leaves out what is unknown."
    if total.estimated_cost_usd is not None:
        yield "~ is an estimate at list prices, not a bill."
    if total.premium_requests:
        yield f"Premium requests: {round(total.premium_requests, 2):,}."
    if total.turns_without_usage:
        yield f"Usage is unknown for {count(total.turns_without_usage, 'turn')}."
    if total.turns_without_price:
        models = escape.one_line(", ".join(report.models_without_price))
        turns = count(total.turns_without_price, "turn")
        yield f"The price is unknown for {turns}{f' ({models})' * bool(models)}."
    if total.partial_turns:
        yield f"Only a part of the usage was logged for {count(total.partial_turns, 'turn')}."


COMMANDS = (usage,)
