"""Runs an import whose paths may name ledgers as well as chat files."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from chatledger.ledger.merge import folders
from chatledger.ledger.merge.options import Options
from chatledger.model.errors import LedgerError, StoreError, bug
from chatledger.model.progress import stage
from chatledger.model.reports import ImportReport, Problem, Removal
from chatledger.rules import moves
from chatledger.sources import read_file
from chatledger.store import moves as stored_moves
from chatledger.store.db.database import Database
from chatledger.store.merge import raw_file

Progress = Callable[[int, int], None]
ReadFiles = Callable[[Sequence[read_file.Found], Sequence[str]], ImportReport]
"""Imports chat files, without those of the excluded folders."""

_COUNTS = (
    *("files", "new_turns", "updated_turns", "duplicate_turns", "deleted_turns"),
    *("unknown_records", "withheld_turns", "expired_turns", "ledgers"),
)
_EMPTY = ImportReport(problems=[], **dict.fromkeys(_COUNTS, 0))  # type: ignore[arg-type]


class _StoppedError(Exception):
    """Carries what the caller's `progress` raised past the handling of one file's faults."""


def run(
    database: Database,
    paths: Sequence[Path],
    options: Options,
    progress: Progress | None,
    read_files: ReadFiles | None,
) -> ImportReport:
    """Ledgers come first, so that their tombstones hold for the chat files.

    Without `read_files`, every path has to be a ledger, and a fault is raised and not reported.
    """
    given = folders.checked(options.folders)
    options = options._replace(excluded=moves.with_old_names(options.excluded, given))
    named = dict.fromkeys(path for path in paths if not read_files or _is_ledger(database, path))
    report, sessions, files = _EMPTY, set[str](), list[read_file.Found]()
    last_id = database.read(stored_moves.last_observation_id)
    try:
        for path in named:
            merged = _merge(database, path, options, progress, sessions, contain=bool(read_files))
            report = _together(report, merged)
        if read_files and not options.dry_run:
            files, met = _find(database, [path for path in paths if path not in named])
            report = _together(report, read_files(files, options.excluded))
            report = replace(report, unmerged_ledgers=[_name(p) for p in met if p not in named])
    finally:  # What a cancelled import has stored is in its new folder too.
        if given and database.on_disk and not options.dry_run:
            read = [found.path for found in files]
            count = folders.move_imported(database, given, last_id, sessions, read)
            report = replace(report, moved_conversations=count)
    return report


def _name(path: Path) -> str:
    return os.fsencode(path).decode("utf-8", "replace")


def _is_ledger(database: Database, path: Path) -> bool:
    return raw_file.is_same(path, database.path) or raw_file.is_ledger(path)


def _find(database: Database, paths: list[Path]) -> tuple[list[read_file.Found], list[Path]]:
    """The chat files, and apart from them the other ledgers that lie in a folder."""
    files, ledgers = [], []
    own = Path(f"{database.path.resolve()}.d")
    for found in read_file.find(paths, database.path):
        path = found.path
        if not (path.name.lower().endswith(".db") and raw_file.is_ledger(path)):
            files.append(found)
        elif own not in path.resolve().parents:
            ledgers.append(path)
    return files, ledgers


def _merge(
    database: Database,
    path: Path,
    options: Options,
    progress: Progress | None,
    sessions: set[str],
    contain: bool,
) -> ImportReport:
    from chatledger.ledger.merge import merging  # Most imports name no ledger.

    def guarded(done: int, total: int) -> None:
        try:
            if progress:
                progress(done, total)
        except Exception as error:
            raise _StoppedError(error) from None

    try:
        with stage("another ledger", unit="turns"):
            return merging.run(database, path, options, guarded, sessions)
    except _StoppedError as stopped:
        raise stopped.args[0] from None
    except StoreError:
        raise
    except Exception as error:  # One file's fault must not keep the others out.
        fault = error if isinstance(error, LedgerError) else bug(error)
        problem = Problem(file=_name(path), message=str(fault))
        if not contain:
            raise type(fault)(str(problem)) from None
        return replace(_EMPTY, problems=[problem])


def _together(first: ImportReport, second: ImportReport) -> ImportReport:
    sums = {name: getattr(first, name) + getattr(second, name) for name in _COUNTS}
    problems = first.problems + second.problems
    return replace(second, problems=problems, removal=_both(first.removal, second.removal), **sums)


def _both(first: Removal | None, second: Removal | None) -> Removal | None:
    if not (first and second):
        return first or second
    return replace(
        second,
        conversations=first.conversations + second.conversations,
        turns=first.turns + second.turns,
        copies=max(first.copies, second.copies),
        remains=list(dict.fromkeys(first.remains + second.remains)),
    )
