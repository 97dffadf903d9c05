"""Asks a ledger of real chats which of them wrote a commit, with attachments off."""

import csv
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from chatledger.ledger import LedgerService
from chatledger.model.answers.blame import Blame

_TARGET, _OLDER_COMMITS = 0.9, 200


def main(logs: str, repository: str, commits: str) -> int:
    """`commits` is a table of `commit` and `session_ids`. Rows whose `blame` is 1 are asked."""
    with Path(commits).open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["blame"] == "1"]
    with tempfile.TemporaryDirectory() as folder, LedgerService(Path(folder, "x.db")) as ledger:
        ledger.import_files([Path(logs)])

        def first(commit: str) -> str | None:
            authors = ledger.blame(Blame(commit=commit, folder=repository)).authors
            return authors[0].session_id if authors else None

        right = sum(first(r["commit"]) in re.findall(r"[\w-]+", r["session_ids"]) for r in rows)
        began = min(about.started_at for about in ledger.conversations()) // 1000
        before = ["rev-list", f"-{_OLDER_COMMITS}", f"--min-age={began}", "HEAD"]
        older = subprocess.check_output(["git", "-C", repository, *before], text=True).split()
        guessed = sum(first(commit) is not None for commit in older)
    print(f"The right chat comes first for {right} of {len(rows)} commits")
    print(f"{guessed} of {len(older)} commits from before the first log get an answer")
    return int(right < _TARGET * len(rows) or guessed > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
