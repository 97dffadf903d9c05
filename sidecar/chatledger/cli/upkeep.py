"""Commands for limits, checks and recovery."""

import sys
from pathlib import Path

import click
from msgspec import UNSET
from msgspec.structs import replace

from chatledger.cli import terminal
from chatledger.cli.answers import seals
from chatledger.cli.terminal import amount, answer, count, examples, json_option, yes_option
from chatledger.ledger import LedgerService, Telemetry, default_path, recovery
from chatledger.model.upkeep import LimitChange

_LIMIT, _LIMIT_OR_0 = click.IntRange(1, 10**9), click.IntRange(0, 10**9)


@click.command(epilog=examples("limits --max-size-mb 500 --max-age-days 365"))
@click.option("--max-size-mb", type=_LIMIT, metavar="N", help="The ledger's size, with its WAL.")
@click.option("--max-turns", type=_LIMIT, metavar="N", help="Turns per conversation.")
@click.option("--max-age-days", type=_LIMIT_OR_0, metavar="N", help="0 means no limit.")
@yes_option
@json_option
def limits(
    max_size_mb: int | None,
    max_turns: int | None,
    max_age_days: int | None,
    yes: bool,
    as_data: bool,
) -> None:
    """Show or change the limits, which every window shares.

    A lowered limit says what it would remove, and asks. The turns go with the next prune: at once
    if an editor is open, else with the next `import` or `prune`.
    """
    change = LimitChange(
        max_size_mb=max_size_mb or UNSET,
        max_turns=max_turns or UNSET,
        max_age_days=UNSET if max_age_days is None else max_age_days or None,
    )
    with LedgerService(create=change != LimitChange()) as ledger:
        result = ledger.upkeep.set_limits(replace(change, approved=yes))
        if not result.applied:
            terminal.confirm(f"These limits remove {amount(result.removes)}. Apply them?", yes)
            result = ledger.upkeep.set_limits(replace(change, approved=True))
    text = f"Limits: {terminal.describe_limits(result.limits)}"
    if result.removes.turns:
        text += f"\nThe next prune removes {amount(result.removes)}. To do it now: chatledger prune"
    answer(result.limits, text, as_data)


@click.command(epilog=examples("prune --dry-run"))
@terminal.dry_run_option
@json_option
@click.option("--yes", "-y", is_flag=True, hidden=True, expose_value=False)
def prune(dry_run: bool, as_data: bool) -> None:
    """Remove the oldest turns that are past a limit, and give free space back."""
    with LedgerService(create=False) as ledger:
        removal = ledger.upkeep.prune(dry_run)
        notices = ledger.upkeep.health().notices
    answer(removal, f"{'Would prune' if dry_run else 'Pruned'} {amount(removal)}.", as_data)
    for notice in notices:
        if notice.code == "pins-over-limit":
            click.echo(notice.message, err=True)


@click.command(epilog=examples("pin 1e27"))
@click.argument("id")
@click.option("--off", is_flag=True, help="Unpin it.")
@json_option
def pin(id: str, off: bool, as_data: bool) -> None:
    """Keep a conversation from being pruned."""
    with LedgerService(create=False) as ledger:
        summary = ledger.pin(id, not off)
    answer(summary, f"{'Unpinned' if off else 'Pinned'} {summary.id}.", as_data)


@click.command(epilog=examples('rename 1e27 "Upload retries"'))
@click.argument("id")
@click.argument("title")
@json_option
def rename(id: str, title: str, as_data: bool) -> None:
    """Give a conversation a title. An empty title restores the original one."""
    with LedgerService(create=False) as ledger:
        summary = ledger.rename(id, title)
    answer(summary, f"Renamed {summary.id}.", as_data)


@click.command(epilog=examples("verify --json", "verify --seal SEAL"))
@click.option("--seal", help="Also check that all is as it was when `seal` printed this line.")
@json_option
def verify(seal: str | None, as_data: bool) -> None:
    """Check the file, every checksum and the derived tables. Exits with 1 on any finding."""
    verdict = recovery.verify(default_path(), seal)
    sound = f"The ledger is sound: {count(verdict.rows, 'checksum')} and the derived tables agree."
    lines = [*verdict.findings] or [sound]
    if verdict.findings != (verdict.seal.findings if verdict.seal else []):
        lines.append("To save all that can be read: chatledger reset")
    if verdict.seal:
        lines += seals.describe(verdict.seal)
    answer(verdict, "\n".join(lines), as_data)
    sys.exit(1 if verdict.findings else 0)


@click.command(epilog=examples("backup chats-backup.db"))
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--force", is_flag=True, help="Overwrite the file if it exists.")
@json_option
def backup(path: Path, force: bool, as_data: bool) -> None:
    """Copy the ledger to a file, while others go on writing."""
    with LedgerService(create=False) as ledger:
        ledger.backup(path, force)
        totals = ledger.totals()
    answer(totals, f"Saved a backup to {path}. No purge reaches it.", as_data)


@click.command(epilog=examples("reset --yes"))
@yes_option
@json_option
def reset(yes: bool, as_data: bool) -> None:
    """Set a damaged ledger aside, and rebuild it with every turn that can still be read."""
    terminal.confirm(f"Set {default_path()} aside and rebuild it?", yes)
    saved = recovery.reset(default_path(), Telemetry())
    text = (
        f"Saved {count(saved.turns, 'turn')} in {count(saved.conversations, 'conversation')} "
        f"({saved.partial_turns:,} in part) and {count(saved.tombstones, 'tombstone')}.\n"
        f"Known to be lost: {count(saved.lost_turns, 'turn')}. "
        "An import brings back those that the editor still has.\n"
        f"The old file is {saved.set_aside}, until the next delete or purge."
    )
    answer(saved, text, as_data)


COMMANDS = (limits, prune, pin, rename, verify, backup, reset)
