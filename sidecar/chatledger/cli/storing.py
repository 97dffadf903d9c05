"""Commands that put chats into the ledger."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import NoReturn

import click
from msgspec.structs import replace

from chatledger import windows
from chatledger.cli import terminal
from chatledger.cli.interrupts import interrupt_on
from chatledger.cli.terminal import amount, answer, count, examples, json_option, yes_option
from chatledger.export import escape
from chatledger.ledger import LedgerService
from chatledger.ledger.merge import folders
from chatledger.model import progress
from chatledger.model.consent import Privacy
from chatledger.model.errors import DelayedError, LedgerError
from chatledger.model.reports import ImportReport, Place

_LEFT_TO_IMPORT = "Chats whose workspace cannot be told were passed over. `import` stores them."
_PATHS = click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False))
EXCLUDE = click.option(
    "--exclude",
    "excluded",
    multiple=True,
    type=click.Path(path_type=Path),
    callback=lambda _, __, folders: [folder.absolute().as_posix() for folder in folders],
    help="Leave out the chats of this folder.",
)


def with_privacy(command: Callable[..., None]) -> Callable[..., None]:
    @click.option("--attachments", is_flag=True, help="Store file content too.")
    @click.option("--no-tool-output", is_flag=True, help="Store no tool's arguments or results.")
    @click.option("--keep-secrets", is_flag=True, help="Do not mask keys and tokens.")
    @click.option("--no-fingerprints", is_flag=True, help="Store no hashes of added lines.")
    @wraps(command)
    def run(**options: object) -> None:
        privacy = Privacy(
            store_attachments=bool(options.pop("attachments")),
            store_tool_output=not options.pop("no_tool_output"),
            mask_secrets=not options.pop("keep_secrets"),
            store_fingerprints=not options.pop("no_fingerprints"),
        )
        command(privacy=privacy, **options)

    return run


def _places(ledger: LedgerService) -> list[Place]:
    from chatledger.sources import discovery  # It loads every reader.

    return discovery.discover(editors=ledger.consent.editors())


def _discovered() -> list[Path]:
    with LedgerService(create=False, reread=False) as ledger:
        found = _places(ledger)
    heading = "Chats are kept in:" if found else "No editor's or agent's chat folder was found."
    click.echo(heading, err=True)
    for place in found:
        click.echo(escape.printable(f"  {place.program:16} {place.path}"), err=True)
    return [Path(place.path) for place in found]


def _print_problems(report: ImportReport) -> None:
    for problem in report.problems:
        click.echo(escape.one_line(str(problem)), err=True)


def _run_upkeep(ledger: LedgerService, waited_for: bool = False) -> list[str]:
    """Runs the upkeep, and returns the messages to show the user."""
    pruned = ledger.upkeep.run(waited_for=waited_for)
    said = [f"The limits pruned {amount(pruned)}."] if pruned and pruned.turns else []
    notices = ledger.upkeep.health().notices
    return said + [notice.message for notice in notices if notice.code != "unmasked-secrets"]


@click.command(
    "import",
    epilog=examples(
        "import",
        "import ~/.config/Code/User/workspaceStorage",
        "import laptop.db --map-folder /home/me/code ~/code",
    ),
)
@_PATHS
@EXCLUDE
@with_privacy
@click.option("--restore-deleted", is_flag=True, help="Also restore deleted and pruned turns.")
@click.option(
    "--map-folder",
    "mapped",
    nargs=2,
    multiple=True,
    metavar="OLD NEW",
    help="The chats in and below the folder OLD belong in NEW. Can be repeated.",
)
@yes_option
@click.option("--dry-run", is_flag=True, help="Only say what merging a ledger would do.")
@json_option
def import_files(
    paths: Sequence[Path],
    privacy: Privacy,
    excluded: list[str],
    restore_deleted: bool,
    mapped: Sequence[tuple[str, str]],
    yes: bool,
    dry_run: bool,
    as_data: bool,
) -> None:
    """Read chat files, exports or folders of them, or merge another ledger or a backup.

    With no path, it lists the folders of every editor and agent on this machine, and reads those.
    The format is detected. A bad file is named, the rest go in, and the exit status is 1.
    A merge asks first if it would remove turns that the other ledger deleted, or leave out file content.
    """
    if dry_run and not paths:
        raise click.UsageError("--dry-run needs the path of a ledger.")
    if not paths and (paths := _discovered()) and windows.input_is_a_terminal():
        terminal.confirm("Import them?", yes)
    moves = [folders.from_user(*pair) for pair in mapped]
    with LedgerService(create=bool(paths) and not dry_run) as ledger:

        def run(dry_run: bool, allow_removal: bool = False) -> ImportReport:
            return ledger.import_files(
                paths,
                privacy,
                restore_deleted,
                progress.report,
                excluded,
                moves,
                allow_removal,
                dry_run,
            )

        if dry_run:
            _finish_dry_run(run(dry_run=True), as_data)
        report = run(dry_run=False, allow_removal=yes or _agrees_to_removal(run(dry_run=True)))
        if report.removal:
            from chatledger.cli import removing  # It loads the mirror.

            report = replace(report, removal=removing.pushed(report.removal))
        finish_import(ledger, report, as_data)


def _warnings(preview: ImportReport) -> list[str]:
    said = []
    if preview.removal:
        said.append(
            f"Merging removes {amount(preview.removal)} here, which the other ledger has deleted "
            "or purged. --restore-deleted keeps every turn of both."
        )
    if preview.withheld_turns:
        withheld = count(preview.withheld_turns, "turn")
        said.append(f"Merging leaves out the file content of {withheld}. --attachments keeps it.")
    return said


def _agrees_to_removal(preview: ImportReport) -> bool:
    """Asks if there is anything to warn of, and ends the command if the answer is no."""
    if warnings := _warnings(preview):
        terminal.confirm(" ".join([*warnings, "Merge?"]), yes=False)
    return bool(preview.removal)


def _finish_dry_run(preview: ImportReport, as_data: bool) -> NoReturn:
    if not (preview.ledgers or preview.problems):
        raise click.UsageError("--dry-run needs the path of a ledger. Nothing was read.")
    _print_problems(preview)
    lines = [f"Would merge {count(preview.ledgers, 'ledger')}: {_turns(preview)}."]
    if preview.deleted_turns:
        lines.append(f"Would pass over {count(preview.deleted_turns, 'deleted turn')}.")
    answer(preview, "\n".join([*lines, *_warnings(preview)]), as_data)
    sys.exit(1 if preview.problems else 0)


def finish_import(
    ledger: LedgerService, report: ImportReport, as_data: bool, unit: str = "chat file"
) -> None:
    _print_problems(report)
    answer(report, _describe(report, unit), as_data)
    if report.removal and not as_data:
        from chatledger.cli import removing

        click.echo(f"Removed {amount(report.removal)}, as the other ledger had.")
        removing.tell_what_remains(report.removal, dry_run=False)
    if report.new_turns or report.updated_turns:
        for message in _run_upkeep(ledger, waited_for=True):
            click.echo(message, err=True)
    sys.exit(1 if report.problems else 0)


@click.command(epilog=examples("watch --exclude ~/clients"))
@_PATHS
@EXCLUDE
@with_privacy
@json_option
def watch(paths: Sequence[Path], privacy: Privacy, excluded: list[str], as_data: bool) -> None:
    """Import, then go on storing new turns until stopped. It needs no editor.

    With no path, it follows every editor and agent on this machine, also one that is installed later.
    """
    from chatledger.capture.watch_command import Follower

    if not paths:
        _discovered()
    interrupt_on(signal.SIGTERM)
    shown: list[str] = []
    with LedgerService() as ledger, suppress(KeyboardInterrupt):
        follower = Follower(ledger, privacy, excluded)
        if mirror := ledger.mirror.status():
            click.echo(mirror.notice, err=True)
            threading.Thread(target=_push_for_ever, args=[ledger], daemon=True).start()
        while True:
            began = time.thread_time()
            try:
                followed = paths or [Path(place.path) for place in _places(ledger)]
                report = follower.step(followed)
                _print_problems(report)
                if report.new_turns or report.updated_turns:
                    answer(report, _describe(report), as_data)
                messages = _run_upkeep(ledger) if report.files else shown
            except DelayedError as error:
                messages = [str(error)]
            if follower.left_to_import and _LEFT_TO_IMPORT not in messages:
                messages = [*messages, _LEFT_TO_IMPORT]
            for message in messages:
                if message not in shown:
                    click.echo(message, err=True)
            shown = messages
            time.sleep(min(10, max(1, 50 * (time.thread_time() - began))))


def _push_for_ever(ledger: LedgerService) -> None:
    from chatledger.mirror.actions import Pusher

    pusher = Pusher()
    while True:
        with suppress(LedgerError):
            pusher.step(ledger)
        time.sleep(1)


def _turns(report: ImportReport) -> str:
    new = count(report.new_turns, "new turn")
    return f"{new}, {report.updated_turns:,} updated, {report.duplicate_turns:,} already stored"


def _describe(report: ImportReport, unit: str = "chat file") -> str:
    files = report.files - report.ledgers
    read = [count(report.ledgers, "ledger")] if report.ledgers else []
    read += [count(files, unit)] if files or not read else []
    lines = [f"Read {' and '.join(read)}: {_turns(report)}."]
    if report.moved_conversations:
        lines.append(f"Mapped {count(report.moved_conversations, 'conversation')} to a new folder.")
    for path in report.unmerged_ledgers:
        lines.append(
            escape.one_line(f"Passed over the ledger {path}. To merge it, import it by name.")
        )
    if report.deleted_turns:
        deleted = count(report.deleted_turns, "deleted turn")
        lines.append(f"Passed over {deleted}. --restore-deleted brings them back.")
        lines.append("A purge or a prune also covers older turns that were never stored.")
    if report.expired_turns:
        expired = count(report.expired_turns, "new turn")
        lines.append(f"The age limit prunes {expired}, unless pinned. See: chatledger limits")
    if report.withheld_turns:
        withheld = count(report.withheld_turns, "turn" if report.ledgers else "exported turn")
        lines.append(f"Left out the file content of {withheld}. --attachments keeps it.")
    if report.unknown_records:
        lines.append(f"Passed over {count(report.unknown_records, 'record')} of an unknown kind.")
    return "\n".join(lines)


@click.command("map-folder", epilog=examples("map-folder ~/old/shop ~/code/shop"))
@click.argument("old")
@click.argument("new")
@json_option
def map_folder(old: str, new: str, as_data: bool) -> None:
    """Say that the folder OLD is now NEW, so that the chats in and below it follow.

    OLD may be a path of another system. No file is moved, and no turn is changed.
    """
    with LedgerService(create=False) as ledger:
        moved = ledger.map_folder(folders.from_user(old, new))
    sentence = f"Mapped {count(moved, 'conversation')} to the new folder."
    answer({"conversations": moved}, sentence, as_data)


COMMANDS = (import_files, watch, map_folder)
