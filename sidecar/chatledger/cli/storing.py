"""Commands that put chats into the ledger."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path

import click

from chatledger.cli import terminal
from chatledger.cli.terminal import amount, answer, count, examples, json_option, yes_option
from chatledger.export import escape
from chatledger.ledger import LedgerService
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
    with terminal.late_progress_bar("Pruning") as progress:
        pruned = ledger.upkeep.run(progress=progress if waited_for else None)
    said = [f"The limits pruned {amount(pruned)}."] if pruned and pruned.turns else []
    notices = ledger.upkeep.health().notices
    return said + [notice.message for notice in notices if notice.code != "unmasked-secrets"]


@click.command("import", epilog=examples("import", "import ~/.config/Code/User/workspaceStorage"))
@_PATHS
@EXCLUDE
@with_privacy
@click.option("--restore-deleted", is_flag=True, help="Also restore deleted and pruned turns.")
@yes_option
@json_option
def import_files(
    paths: Sequence[Path],
    privacy: Privacy,
    excluded: list[str],
    restore_deleted: bool,
    yes: bool,
    as_data: bool,
) -> None:
    """Read chat files, exports, or folders of them.

    With no path, it lists the folders of every editor and agent on this machine, and reads those.
    The format is detected. A bad file is named, the rest go in, and the exit status is 1.
    """
    if not paths and (paths := _discovered()) and sys.stdin.isatty():
        terminal.confirm("Import them?", yes)
    with LedgerService(create=bool(paths)) as ledger:
        with terminal.progress_bar() as progress:
            report = ledger.import_files(paths, privacy, restore_deleted, progress, excluded)
        finish_import(ledger, report, as_data)


def finish_import(
    ledger: LedgerService, report: ImportReport, as_data: bool, unit: str = "chat file"
) -> None:
    _print_problems(report)
    answer(report, _describe(report, unit), as_data)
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
    signal.signal(signal.SIGTERM, signal.default_int_handler)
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


def _describe(report: ImportReport, unit: str = "chat file") -> str:
    lines = [
        f"Read {count(report.files, unit)}: {count(report.new_turns, 'new turn')}, "
        f"{report.updated_turns:,} updated, {report.duplicate_turns:,} already stored."
    ]
    if report.deleted_turns:
        deleted = count(report.deleted_turns, "deleted turn")
        lines.append(f"Passed over {deleted}. --restore-deleted brings them back.")
        lines.append("A purge or a prune also covers older turns that were never stored.")
    if report.expired_turns:
        expired = count(report.expired_turns, "new turn")
        lines.append(f"The age limit prunes {expired}, unless pinned. See: chatledger limits")
    if report.withheld_turns:
        withheld = count(report.withheld_turns, "exported turn")
        lines.append(f"Left out the file content of {withheld}. --attachments keeps it.")
    if report.unknown_records:
        lines.append(f"Passed over {count(report.unknown_records, 'record')} of an unknown kind.")
    return "\n".join(lines)


COMMANDS = (import_files, watch)
