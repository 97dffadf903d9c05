"""The tables that `chatledger list` prints."""

import shutil
import unicodedata
from collections.abc import Iterator
from itertools import accumulate
from pathlib import PureWindowsPath

import click

from chatledger.cli.terminal import local_time
from chatledger.export import escape
from chatledger.model.conversation import Summary

_HEADER = ("ID", "UPDATED", "AGENT", "WORKSPACE", "TURNS", "TITLE")
_WIDE = 120
"""From this many columns on, there is room for the whole id and the time of day."""
_NARROWEST = 64


def for_a_pipe(found: list[Summary]) -> Iterator[str]:
    """Scripts read these columns by their place, so the newer ones follow the title, after tabs."""
    yield f"{'ID':16}  {'UPDATED':16}  TURNS  SUPERSEDED  TOOLS  TITLE\tAGENT\tWORKSPACE\n"
    for c in found:
        counts = f"{c.turns:5}  {c.superseded_turns:10}  {c.tool_calls:5}"
        title = escape.one_line(c.title) + (" (source gone)" if c.source_gone else "")
        origin = "\t".join(map(escape.one_line, (c.source, c.workspace or "-")))
        yield f"{c.id}  {local_time(c.updated_at)}  {counts}  {title}\t{origin}\n"


def for_a_terminal(found: list[Summary]) -> Iterator[str]:
    """One line for each conversation. The title gets the room that the other columns leave."""
    room = max(shutil.get_terminal_size().columns, _NARROWEST)
    gap = "  " if room >= _WIDE else " "
    rows = [_HEADER, *(_row(conversation, room >= _WIDE) for conversation in found)]
    widths = [max(map(cell_width, column)) for column in zip(*rows, strict=True)][:-1]
    widths[2:4] = [min(width, room // 6) for width in widths[2:4]]
    widths.append(room - sum(widths) - len(gap) * len(widths))
    for row in rows:
        line = gap.join(map(fit, row, widths)).rstrip()
        yield f"{click.style(line, bold=True) if row is _HEADER else line}\n"


def _row(about: Summary, is_wide: bool) -> tuple[str, ...]:
    updated = local_time(about.updated_at)
    return (
        about.id if is_wide else about.id[:8],
        updated if is_wide else updated[:10],
        escape.one_line(about.source),
        escape.one_line(PureWindowsPath(about.workspace or "").name or about.workspace or "-"),
        f"{about.turns:5}",
        "(source gone) " * about.source_gone + escape.one_line(about.title),
    )


def cell_width(text: str) -> int:
    """In a terminal's cells, of which a Chinese character takes two and an accent none."""
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def fit(text: str, width: int) -> str:
    if cell_width(text) > width:
        text = text[: sum(used < width for used in accumulate(map(cell_width, text)))] + "…"
    return text + " " * (width - cell_width(text))
