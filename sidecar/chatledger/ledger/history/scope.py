"""Decides which conversations an agent may read."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

from chatledger.rules import consent
from chatledger.sources import worktrees
from chatledger.sources.json.fields import as_workspace
from chatledger.store.db.database import Connection
from chatledger.store.read import queries, trust


def _spellings(folder: str) -> list[str]:
    """A folder as given and with its links resolved, each also as its place in the main checkout."""
    given = [folder]
    with suppress(OSError, ValueError):
        given += [os.path.realpath(folder)] if Path(folder).is_absolute() else []
    return [each for path in given for each in worktrees.both(as_workspace(path))]


class Scope:
    def __init__(self, folders: Iterable[str], everywhere: bool = False) -> None:
        """It covers the workspaces in and below `folders`, or all chats with `everywhere`."""
        self.everywhere = everywhere
        self._folders = {each for folder in folders for each in _spellings(folder)}
        # Some clients start their servers in the home or root folder, which must not widen the scope.
        homes = _spellings(os.path.expanduser("~"))  # noqa: PTH111 - Path raises if there is none.
        self._with_subfolders = [
            folder
            for folder in self._folders
            if Path(folder).name and not consent.any_within(homes, [folder])
        ]

    @classmethod
    def of_working_directory(cls, everywhere: bool) -> Self:
        return cls([str(Path.cwd())], everywhere)

    def _covers(self, workspace: str | None) -> bool:
        if self.everywhere or not workspace:
            return self.everywhere
        spellings = _spellings(workspace)
        is_own = not self._folders.isdisjoint(spellings)
        return is_own or consent.any_within(spellings, self._with_subfolders)

    def conversations(self, db: Connection) -> list[str]:
        """The keys of those that the agent may read, newest first."""
        covers, untrusted = cache(self._covers), trust.untrusted(db)
        every = queries.newest_first(db)
        return [key for key, workspace in every if key not in untrusted and covers(workspace)]
