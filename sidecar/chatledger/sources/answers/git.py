"""Asks git what a commit adds, and where a file's lines come from. It changes and fetches nothing."""

import codecs
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from chatledger.model.errors import InvalidInputError, LedgerError, NotFoundError

_BLAME_SECONDS = 10
_BLAMED_LINES = re.compile(rb"([0-9a-f]{40,64}) \d+ (\d+) (\d+)")


class Origin(NamedTuple):
    """The commit that added some lines, and the name that their file had in it."""

    file: str
    authored_at: int
    committed_at: int


class Addition(NamedTuple):
    path: Path
    origin: Origin
    """Its `file` is the name before the commit, if that renames it."""
    lines: list[bytes]


def _run(folder: Path, *arguments: str, given: bytes = b"", seconds: int | None = None) -> bytes:
    import subprocess

    env = os.environ | {"GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
    if "_PYI_ARCHIVE_FILE" in env:  # The bundled executable's libraries are not git's.
        env["LD_LIBRARY_PATH"] = env.get("LD_LIBRARY_PATH_ORIG", "")
    settings = ("-c", "core.fsmonitor=false", "-c", "protocol.allow=never")
    command = ["git", "-C", str(folder), *settings, *arguments]
    try:
        done = subprocess.run(command, input=given, capture_output=True, env=env, timeout=seconds)
    except (OSError, subprocess.TimeoutExpired):
        raise NotFoundError("Cannot run git. Is it installed, and on the PATH?") from None
    except ValueError:
        raise InvalidInputError("A path or revision has a character that none can hold") from None
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        if "not a git repository" in reason:
            raise NotFoundError(f"{folder} is not in a git repository")
        raise NotFoundError(f"git failed: {reason}" if reason else "There is no such commit")
    return done.stdout


def _unquoted(name: bytes) -> str:
    name = name.removesuffix(b"\t")
    return os.fsdecode(codecs.escape_decode(name[1:-1])[0] if name.startswith(b'"') else name)


def additions(folder: Path, revision: str) -> Iterator[Addition]:
    """The lines that a commit adds to each file. A merge is compared with its first parent."""
    if revision.startswith("-"):
        raise InvalidInputError("A revision cannot begin with a dash")
    up = os.fsdecode(_run(folder, "rev-parse", "--show-cdup")).strip()
    root = Path(os.path.normpath(folder / up))
    named = _run(folder, "rev-parse", "--verify", "--quiet", revision).decode().strip()
    if named.startswith("^"):
        raise NotFoundError("There is no such commit")
    facts = _run(folder, "rev-list", "-1", "--format=%H %at %ct %P", named, "--").splitlines()
    if not facts:
        raise InvalidInputError("That revision names a file or a folder, and not a commit")
    commit, authored, committed, *parents = facts[-1].decode(errors="replace").split()
    options = ("-r", "-p", "-U0", "-M", "--root", "--no-ext-diff", "--no-textconv")
    patch = _run(root, "diff-tree", *options, *parents[:1], commit, "--")
    for change in re.split(rb"(?m)^diff --git ", patch)[1:]:
        header, _, hunks = change.partition(b"\n@@")
        names = dict(re.findall(rb"(?m)^(---|\+\+\+) (.*)", header))
        if added := [line[1:] for line in hunks.split(b"\n") if line.startswith(b"+")]:
            new, old = (_unquoted(names[side]) for side in (b"+++", b"---"))
            origin = Origin(
                new if old == "/dev/null" else old, int(authored) * 1000, int(committed) * 1000
            )
            yield Addition(root / new.removeprefix("b/"), origin, added)


def origins(file: Path, content: bytes) -> dict[int, Origin]:
    """By line number. It leaves out uncommitted lines, and is empty where git cannot tell."""
    options = ("--incremental", "-w", "--no-textconv", "--ignore-revs-file=", "--contents", "-")
    try:
        told = _run(
            file.parent, "blame", *options, "--", file.name, given=content, seconds=_BLAME_SECONDS
        )
    except LedgerError:
        return {}
    found: dict[int, Origin] = {}
    times: dict[tuple[bytes, bytes], int] = {}
    commit, numbers = b"", range(0)
    for line in told.split(b"\n"):
        key, _, value = line.partition(b" ")
        if group := _BLAMED_LINES.fullmatch(line):
            commit, numbers = group[1], range(int(group[2]), int(group[2]) + int(group[3]))
        elif key in (b"author-time", b"committer-time"):
            times[commit, key] = int(value) * 1000
        elif key == b"filename" and commit.strip(b"0"):
            dates = times[commit, b"author-time"], times[commit, b"committer-time"]
            found |= dict.fromkeys(numbers, Origin(_unquoted(value), *dates))
    return found
