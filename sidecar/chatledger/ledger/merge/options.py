"""What the user chose for an import."""

from collections.abc import Sequence
from typing import NamedTuple

from chatledger.model.consent import Privacy
from chatledger.model.reports import FolderMove


class Options(NamedTuple):
    privacy: Privacy
    excluded: Sequence[str] = ()
    restore_deleted: bool = False
    allow_removal: bool = False
    dry_run: bool = False
    """Only count what merging the ledgers would do. Chat files are not read."""
    folders: Sequence[FolderMove] = ()
