"""Tells which chats wrote a file, some of its lines, or a commit."""

import os
import posixpath
from collections.abc import Collection, Sequence
from functools import cache

from chatledger.ledger.upkeep import indexing
from chatledger.model.answers.blame import Blame, Blamed
from chatledger.rules.answers.blame import Code
from chatledger.rules.privacy import fingerprints
from chatledger.sources import worktrees
from chatledger.sources.answers import code
from chatledger.sources.json.fields import as_workspace
from chatledger.store.answers import blame
from chatledger.store.db.database import Connection, Database


def run(database: Database, wanted: Blame, use_git: bool = True) -> Blamed:
    files = code.read(wanted, use_git)
    indexing.update(database)
    return database.read(find, wanted, files)


def find(
    db: Connection, wanted: Blame, files: Sequence[Code], within: Collection[str] | None = None
) -> Blamed:
    return blame.find(db, wanted, files, cache(_is_same_file), within)


def _is_same_file(path: str, named: str, workspace: str | None) -> bool:
    """A chat may name a file from its workspace, through a link, or in another worktree."""
    if fingerprints.of_name(path) != fingerprints.of_name(named) or "\0" in named:
        return False
    named = as_workspace(named).replace("\\", "/")
    if named[1:2] != ":":
        named = posixpath.join(workspace or "", named)
    return not _spellings(path).isdisjoint(_spellings(named))


def _spellings(path: str) -> set[str]:
    spelt = {posixpath.normpath(as_workspace(path))}
    # Looking at a path on a file share would reach the network.
    if os.path.isabs(path) and not path.startswith(("//", "\\\\")):  # noqa: PTH117
        spelt.add(worktrees.main_folder(as_workspace(os.path.realpath(path))))
    return spelt
