"""Commands that remove chats for good. Each says how much first."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import click
from msgspec.structs import replace

from chatledger import windows
from chatledger.cli import terminal
from chatledger.cli.terminal import amount, count, dry_run_option, examples, json_option, yes_option
from chatledger.ledger import LedgerService
from chatledger.mirror import actions
from chatledger.model.errors import LedgerError
from chatledger.model.record import now
from chatledger.model.reports import Purge, Removal
from chatledger.rules.removal.retention import DAY_MS
from chatledger.sources.json.fields import as_workspace

_DAYS = click.IntRange(0)
_NOT_FOUND = "The text was not found. A secret that was masked is not stored."
_NO_SECRETS = "No secret was found that an earlier release left unmasked."


def _details(removal: Removal) -> Iterator[str]:
    if removal.near_matches:
        yield (
            f"Near matches, in another case or with a secret masked: {removal.near_matches:,}. "
            "To purge them too, add --near."
        )
    if removal.masked and removal.conversations:
        yield "A copy with its secrets masked takes the place of each turn and title."


def remove(
    verb: str,
    run: Callable[[bool], Removal],
    yes: bool,
    dry_run: bool,
    as_data: bool,
    if_none: str = "",
) -> None:
    """Asks, removes and reports. The argument of `run` says whether it is a dry run."""
    if not (yes or dry_run):
        preview = run(True)
        terminal.confirm(" ".join([*_details(preview), f"{verb} {amount(preview)}?"]), yes)
    removal = run(True) if dry_run else pushed(run(False))
    if as_data:
        terminal.print_json(removal)
        return
    click.echo(f"{'Would remove' if dry_run else 'Removed'} {amount(removal)}.")
    if if_none and not (removal.conversations or removal.near_matches):
        click.echo(if_none)
    tell_what_remains(removal, dry_run)


def pushed(removal: Removal) -> Removal:
    """Tells the mirror of a removal, if it can be reached."""
    if removal.mirror_pending:
        with suppress(LedgerError), LedgerService() as ledger:
            actions.push(ledger, wait=5)
            return replace(removal, mirror_pending=False)
    return removal


def tell_what_remains(removal: Removal, dry_run: bool) -> None:
    for sentence in _details(removal):
        click.echo(sentence)
    if removal.copies:
        click.echo(f"Set-aside and pre-migration copies go whole: {count(removal.copies, 'file')}.")
    if removal.pending:
        click.echo(
            "Pending: another program is reading the ledger, so old bytes stay in its log. "
            "Once it stops, an open editor or any chatledger command finishes the purge."
        )
    if removal.mirror_pending and not dry_run:
        click.echo("Pending: the mirror has yet to hear of it. See: chatledger remote status")
    for sentence in removal.remains:
        click.echo(sentence)


@click.command(epilog=examples("delete 1e27 --dry-run"))
@click.argument("id")
@click.option("--turn", help="Delete only the turn with this id (see `show --json`).")
@yes_option
@dry_run_option
@json_option
def delete(id: str, turn: str | None, yes: bool, dry_run: bool, as_data: bool) -> None:
    """Remove a conversation, or one turn of it. No later import brings it back."""
    with LedgerService(create=False) as ledger:
        remove("Delete", lambda dry: ledger.delete(id, turn, dry), yes, dry_run, as_data)


@click.command(epilog=examples("purge --older-than 90 --dry-run", "purge --all --yes"))
@click.option("--all", "everything", is_flag=True, help="Every conversation.")
@click.option("--workspace", metavar="PATH", help="The conversations of this workspace.")
@click.option("--older-than", type=_DAYS, metavar="DAYS", help="Turns older than this many days.")
@click.option(
    "--text",
    help="Turns and titles that hold exactly this text. With -, it is all of standard input.",
)
@click.option("--near", is_flag=True, help="With --text: also in another case, or partly masked.")
@click.option(
    "--secrets",
    is_flag=True,
    help="Secrets that an earlier release missed. Their turns return masked.",
)
@yes_option
@dry_run_option
@json_option
def purge(
    everything: bool,
    workspace: str | None,
    older_than: int | None,
    text: str | None,
    near: bool,
    secrets: bool,
    yes: bool,
    dry_run: bool,
    as_data: bool,
) -> None:
    """Remove many conversations or turns, pinned ones too. No later import brings them back."""
    if text == "-":  # Reading it keeps a secret out of the shell's history.
        if windows.input_is_a_terminal():
            click.echo(
                "Paste the text, then press Enter and Ctrl+D (on Windows, Ctrl+Z).", err=True
            )
        text = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
        text = text.removesuffix("\n").removesuffix("\r")
    if sum((everything, bool(workspace), older_than is not None, bool(text), secrets)) != 1:
        raise click.UsageError(
            "Give one of --all, --workspace, --older-than, --text and --secrets."
        )
    if near and not text:
        raise click.UsageError("--near goes with --text.")
    if workspace and Path(workspace).exists():
        workspace = Path(os.path.normpath(Path(workspace).absolute())).as_posix()
    before = None if older_than is None else max(0, now() - older_than * DAY_MS)
    workspace = as_workspace(workspace) if workspace else None
    what = Purge(
        all=everything,
        workspace=workspace,
        before=before,
        text=text or None,
        near=near,
        secrets=secrets,
    )
    with LedgerService(create=False) as ledger:
        remove(
            "Purge",
            lambda dry: ledger.purge(replace(what, dry_run=dry)),
            yes,
            dry_run,
            as_data,
            _NO_SECRETS if secrets else _NOT_FOUND * bool(text),
        )


COMMANDS = (delete, purge)
