"""`chatledger audit`."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import click

from chatledger.cli import terminal
from chatledger.cli.filters import filter_options, scope_options, time_options
from chatledger.cli.storing import EXCLUDE
from chatledger.cli.terminal import count, examples, json_option, local_time, print_json
from chatledger.export import escape
from chatledger.ledger import LedgerService
from chatledger.model.answers.audit import (
    AuditFilters,
    AuditScope,
    AuditTimes,
    CommandRun,
    InTurn,
    MaskedSecret,
    MissingReason,
    MissingTurn,
    Removed,
)

Row = TypeVar("Row", bound=InTurn)

_WHY: dict[MissingReason, str] = {
    "deleted": "deleted",
    "purged": "purged",
    "pruned": "pruned",
    "persistence-off": "asked while persistence was off",
    "excluded": "in an excluded folder",
    "untrusted": "in an untrusted workspace",
    "not-covered": "in a workspace that was untrusted or had no window open, or of an unchosen agent",
    "bad-time": "with no time, or dated ahead of the clock",
    "not-captured": "within consent, but not captured yet",
    "never-imported": "never imported",
    "not-imported-yet": "not imported yet, unlike the rest of the chat",
    "unfinished": "stored before the answer had ended",
    "unreadable": "unreadable",
}


@click.group(epilog=examples("audit commands --after 7d", "audit sources"))
def audit() -> None:
    """List commands that were run, masked secrets, removals, and turns that the ledger lacks."""


@audit.command(epilog=examples("audit commands --after 7d", "audit commands --source codex --json"))
@filter_options
@json_option
def commands(as_data: bool, **filters: Any) -> None:
    """List the commands that agents ran, with their exit codes, oldest first."""
    with LedgerService(create=False) as ledger:
        found = ledger.audit.commands(AuditFilters(**filters))
    _show(found, _by_turn(found, _command), "No command is stored.", as_data)


@audit.command(epilog=examples("audit secrets", "audit secrets --workspace shop --json"))
@filter_options
@json_option
def secrets(as_data: bool, **filters: Any) -> None:
    """List which kinds of secret were masked in which turn, also in withheld text.

    It never prints a value, since the ledger has none.
    """
    with LedgerService(create=False) as ledger:
        found = ledger.audit.secrets(AuditFilters(**filters))
    _show(found, _by_turn(found, _secret), "No secret was masked.", as_data)


@audit.command(epilog=examples("audit removals", "audit removals --after 30d --json"))
@time_options("removals made")
@json_option
def removals(as_data: bool, **times: Any) -> None:
    """List deletes, purges and prunes, with one line for each conversation."""
    with LedgerService(create=False) as ledger:
        found = ledger.audit.removals(AuditTimes(**times))
    _show(found, map(_removal, found), "Nothing was removed.", as_data)


@audit.command(epilog=examples("audit sources", "audit sources --source codex --json"))
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, exists=True, readable=False))
@scope_options
@EXCLUDE
@json_option
def sources(paths: Sequence[Path], excluded: list[str], as_data: bool, **scope: Any) -> None:
    """Compare the ledger with the logs that still exist, and say why each missing turn is missing.

    With no path, it reads the logs that the ledger has read, and those of every editor and agent
    on this machine. It stores nothing, and prints no prompt.
    """
    with LedgerService(create=False, reread=False) as ledger:
        found = ledger.audit.sources(AuditScope(**scope), paths, excluded)
    if as_data:
        print_json(found.missing)
        return
    lacking = sum(row.turn_id is not None for row in found.missing)
    compared = f"{count(found.turns, 'turn')} in {count(found.logs, 'log')}"
    lines = [*_by_file(found.missing), f"Compared {compared}. Missing: {lacking or 'none'}.\n"]
    reasons = Counter(row.reason for row in found.missing).most_common()
    terminal.page([*lines, *(f"{number:7,}  {_WHY[reason]}\n" for reason, number in reasons)])


def _show(rows: Sequence[object], lines: Iterator[str], if_none: str, as_data: bool) -> None:
    if as_data:
        print_json(rows)
    elif rows:
        terminal.page(lines)
    else:
        click.echo(if_none, err=True)


def _when(at: int | None) -> str:
    return "time unknown" if at is None else local_time(at)


def _by_turn(rows: Sequence[Row], line: Callable[[Row], str]) -> Iterator[str]:
    for _, run in groupby(rows, lambda row: row.turn_id):
        turn, *more = run
        name = f"{turn.conversation_id}  turn {turn.number}{' (superseded)' * turn.superseded}"
        about = " · ".join(filter(None, (_when(turn.asked_at), turn.source, turn.workspace)))
        yield f"{click.style(name, bold=True)}  {click.style(escape.one_line(about), dim=True)}\n"
        yield from (f"  {line(row)}\n" for row in (turn, *more))


def _command(run: CommandRun) -> str:
    outcome = "exit unknown" if run.exit_code is None else f"exit {run.exit_code}"
    if run.denied:
        outcome = "denied"
    marks = {"failed": run.failed and not run.exit_code, "user": run.by_user}
    marks["sub-agent"] = run.sub_agent
    said = "".join(f"[{mark}] " for mark in marks if marks[mark])
    # Further lines are indented, so that no command can pass for a row of its own.
    lines = escape.printable(run.command or "(command not stored)").splitlines()
    colour = "red" if run.failed or run.denied else None
    return f"{click.style(f'{outcome:12}', fg=colour)}  {said}" + f"\n{'':16}".join(lines)


def _secret(found: MaskedSecret) -> str:
    place = f"{'withheld ' * found.withheld}{found.place}"
    about = " ".join(filter(None, (found.tool and f"of {found.tool}", found.file)))
    return f"{escape.one_line(found.kind):20}  {place} {escape.one_line(about)}".rstrip()


def _removal(row: Removed) -> str:
    turns = "all turns" if row.turns is None else count(row.turns, "turn")
    rules = {"all": "of everything", "before": "by date", "workspace": "by workspace"}
    notes = (
        row.rule and rules.get(row.rule, "by text"),
        f"{row.stored_again:,} restored, or replaced by a masked copy" if row.stored_again else "",
    )
    line = f"{local_time(row.removed_at)}  {row.reason:6}  {row.conversation_id or '-':16}"
    return f"{line}  {turns:>11}  {'; '.join(filter(None, notes))}".rstrip() + "\n"


def _by_file(rows: Sequence[MissingTurn]) -> Iterator[str]:
    """Turns that follow each other and are missing for the same reason share a line."""
    for file, of_file in groupby(rows, lambda row: row.file):
        yield click.style(escape.one_line(file), bold=True) + "\n"
        for reason, run in groupby(of_file, lambda row: row.reason):
            same = list(run)
            if reason == "unreadable":
                for row in same:
                    place = f"line {row.line}: " if row.line else ""
                    yield f"  {place}{escape.one_line(row.problem or '')}\n"
            else:
                span = " to ".join(
                    dict.fromkeys(_when(row.asked_at) for row in (same[0], same[-1]))
                )
                yield f"  {count(len(same), 'turn')} ({span}): {_WHY[reason]}\n"


COMMANDS = (audit,)
