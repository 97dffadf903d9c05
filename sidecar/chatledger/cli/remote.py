"""`chatledger remote`: the PostgreSQL mirror."""

from functools import partial

import click

from chatledger import windows
from chatledger.cli import terminal
from chatledger.cli.storing import finish_import, with_privacy
from chatledger.cli.terminal import answer, count, examples, json_option, yes_option
from chatledger.ledger import LedgerService
from chatledger.mirror import actions
from chatledger.model import progress
from chatledger.model.consent import Privacy
from chatledger.model.errors import NotFoundError
from chatledger.model.mirror import Choices
from chatledger.rules import mirroring

_NOT_CONNECTED = "No mirror is connected. Nothing leaves this machine."
_HOW_TO_PUSH = (
    "An open editor and `chatledger watch` push as they go. To push now: chatledger remote push"
)
_ca_option = click.option(
    "--ca-file",
    type=click.Path(exists=True, dir_okay=False),
    help="The certificate that signed the server's. By default, the system's.",
)


@click.group(epilog=examples("remote connect postgresql://ada@db.example.com/chats", "remote push"))
def remote() -> None:
    """Keep a copy on a PostgreSQL server. It is off until you connect it.

    The password comes from libpq's password file (~/.pgpass), and is never stored by chatledger.
    """


@remote.command(epilog=examples("remote connect postgresql://ada@db.example.com/chats"))
@click.argument("url")
@_ca_option
@click.option("--earlier/--no-earlier", default=None, help="Send the turns from before now too.")
@click.option("--attachments", is_flag=True, help="Send stored file content too.")
@click.option("--unknown-trust", is_flag=True, help="Send imports, and what programs store, too.")
@yes_option
@json_option
def connect(
    url: str,
    ca_file: str | None,
    earlier: bool | None,
    attachments: bool,
    unknown_trust: bool,
    yes: bool,
    as_data: bool,
) -> None:
    """Agree to a mirror. --yes agrees to new chats from trusted workspaces, and to nothing more."""
    target = mirroring.target(url, ca_file)
    with LedgerService(create=False) as ledger:
        click.echo(mirroring.warning(target, ledger.mirror.status()), err=True)
    terminal.confirm("Connect?", yes)
    if not yes:
        ask = partial(click.confirm, err=True)
        earlier = ask("Send earlier chats too?") if earlier is None else earlier
        unknown_trust = unknown_trust or ask("Send imports, whose trust is unknown, too?")
        attachments = attachments or ask("Send stored file content too?")
    choices = Choices(earlier=bool(earlier), attachments=attachments, unknown_trust=unknown_trust)
    with LedgerService() as ledger:
        actions.connect(ledger, target, choices)
        connected = ledger.mirror.status()
    answer(connected, f"{terminal.describe_mirror(connected)}\n{_HOW_TO_PUSH}", as_data)


@remote.command(epilog=examples("remote status --json"))
@json_option
def status(as_data: bool) -> None:
    """Say where data goes, and what is still waiting. It does not contact the server."""
    with LedgerService(create=False) as ledger:
        found = ledger.mirror.status()
    answer(found, terminal.describe_mirror(found) or _NOT_CONNECTED, as_data)


@remote.command(epilog=examples("remote push"))
@json_option
def push(as_data: bool) -> None:
    """Send the turns and deletions that are waiting."""
    with LedgerService(create=False) as ledger:
        if (waiting := ledger.mirror.status()) is None:
            raise NotFoundError(_NOT_CONNECTED)
        with progress.stage(
            "pushing", waiting.waiting_turns, "turns", "The rest is still waiting."
        ):
            sent = actions.push(ledger, pushed=progress.advance)
    say = f"Pushed {count(sent, 'turn')} to {waiting.target.host}."
    answer({"pushedTurns": sent}, say, as_data)


@remote.command(epilog=examples("remote restore postgresql://ada@db.example.com/chats"))
@click.argument("url", required=False)
@_ca_option
@with_privacy
@click.option("--restore-deleted", is_flag=True, help="Also restore deleted and pruned turns.")
@json_option
def restore(
    url: str | None, ca_file: str | None, privacy: Privacy, restore_deleted: bool, as_data: bool
) -> None:
    """Import your conversations from a mirror: the one at URL, or else the one last connected.

    It sends nothing, and does not connect the mirror.
    """
    target = mirroring.target(url, ca_file) if url else None
    with LedgerService(create=bool(url)) as ledger:
        if not (target := target or ledger.mirror.last_target()):
            raise click.UsageError("Give the mirror's URL.")
        report = actions.restore(ledger, target, None, privacy, restore_deleted)
        finish_import(ledger, report, as_data, "conversation")


@remote.command(epilog=examples("remote disconnect --erase"))
@click.option("--erase/--keep", default=None, help="Erase the copy on the server, or keep it.")
@json_option
def disconnect(erase: bool | None, as_data: bool) -> None:
    """Stop at once, and offer to erase the copy on the server."""
    with LedgerService(create=False) as ledger:
        before, target = ledger.mirror.status(), ledger.mirror.last_target()
        ledger.mirror.revoke()
    click.echo(_NOT_CONNECTED, err=as_data)
    if target and erase is None and windows.input_is_a_terminal():
        question = f"Erase all that {target} holds, also from your other machines?"
        erase = click.confirm(question, err=True)
    erased = actions.erase(target) if target and erase else None
    if as_data:
        terminal.print_json({"erasedTurns": erased})
    elif erased is not None:
        click.echo(f"Erased {count(erased, 'turn')}. The server's WAL and backups may keep them.")
    elif target:
        has_deleted = before and before.waiting_deletions
        copy = "its copy, with turns that you have since deleted" if has_deleted else "its copy"
        click.echo(f"{target.host} keeps {copy}. To erase it: chatledger remote disconnect --erase")


@remote.command(epilog=examples("remote schema | psql --single-transaction chats"))
def schema() -> None:
    """Print the SQL that sets the tables up, for an administrator to run."""
    click.echo(actions.schema(), nl=False)


COMMANDS = (remote,)
