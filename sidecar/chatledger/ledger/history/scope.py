"""Decides which conversations an agent may read."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

from chatledger.model.errors import NotFoundError, NotPermittedError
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
        self._given = list(folders)
        self._folders = {each for folder in self._given for each in _spellings(folder)}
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

    def folder_for(self, file: str | None) -> str:
        """The folder from which an agent's path or revision is looked up. Refuses a file outside."""
        folders = [folder for folder in self._given if os.path.isdir(folder)]  # noqa: PTH112
        having = (folder for folder in folders if os.path.lexists(Path(folder, file or ".git")))
        if (folder := next(having, folders[0] if folders else None)) is None:
            raise NotFoundError("No folder is open")
        if file and not self._covers(os.path.dirname(os.path.realpath(Path(folder, file)))):  # noqa: PTH120
            raise NotPermittedError("That file is outside the workspace")
        return folder

    def conversations(self, db: Connection) -> list[str]:
        """The keys of those that the agent may read, newest first."""
        covers, untrusted = cache(self._covers), trust.untrusted(db)
        every = queries.newest_first(db)
        return [key for key, workspace in every if key not in untrusted and covers(workspace)]
