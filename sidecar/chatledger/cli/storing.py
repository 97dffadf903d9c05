"""Commands that put chats into the ledger."""

import sys
from contextlib import ExitStack
from pathlib import Path

import click

from chatledger.cli.terminal import amount, count, json_option, print_json
from chatledger.export import inert
from chatledger.ledger import Ledger
from chatledger.model.observation import Privacy
from chatledger.model.reports import ImportReport


@click.command("import", epilog="Example: chatledger import ~/.config/Code/User/workspaceStorage")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("--attachments", is_flag=True, help="Store file content too.")
@click.option("--no-tool-output", is_flag=True, help="Store no tool's arguments or results.")
@click.option("--keep-secrets", is_flag=True, help="Do not mask keys and tokens.")
@click.option(
    "--restore-deleted", is_flag=True, help="Bring back turns that were deleted or pruned."
)
@json_option
def import_files(
    paths: tuple[Path, ...],
    attachments: bool,
    no_tool_output: bool,
    keep_secrets: bool,
    restore_deleted: bool,
    as_data: bool,
) -> None:
    """Read chat files, exports, or folders of them.

    The format is detected. A bad file is named, the rest go in, and the exit status is 1.
    """
    privacy = Privacy(
        store_attachments=attachments,
        store_tool_output=not no_tool_output,
        mask_secrets=not keep_secrets,
    )
    with Ledger() as ledger, ExitStack() as stack:
        bar = stack.enter_context(
            click.progressbar(length=1, file=sys.stderr, hidden=not sys.stderr.isatty())
        )

        def progress(done: int, total: int) -> None:
            bar.length = total
            bar.update(done + 1 - bar.pos)

        report = ledger.import_files(paths, privacy, restore_deleted, progress)
        pruned = ledger.upkeep.run()
        notices = ledger.upkeep.health().notices
    for problem in report.problems:
        click.echo(inert.one_line(str(problem)), err=True)
    if as_data:
        print_json(report)
    else:
        click.echo(_describe(report))
    if pruned and pruned.turns:
        click.echo(f"The limits pruned {amount(pruned)}.", err=True)
    for notice in notices:
        click.echo(notice.message, err=True)
    sys.exit(1 if report.problems else 0)


def _describe(report: ImportReport) -> str:
    lines = [
        f"Read {count(report.files, 'chat file')}: {count(report.new_turns, 'new turn')}, "
        f"{report.updated_turns:,} updated, {report.duplicate_turns:,} already stored."
    ]
    if report.deleted_turns:
        lines.append(
            f"Passed over {count(report.deleted_turns, 'deleted turn')}. --restore-deleted brings them back."
        )
    if report.unknown_records:
        lines.append(f"Passed over {count(report.unknown_records, 'record')} of an unknown kind.")
    return "\n".join(lines)


COMMANDS = (import_files,)
