"""Asks a ledger of real chats which of them made a commit, with the commit's subject as the query."""

import csv
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from chatledger.ledger import LedgerService
from chatledger.model.search import Search

_FIRST, _TARGET = 5, 84 / 114


def main(logs: str, repository: str, commits: str) -> int:
    """`commits` is a table of `commit` and `session_ids`. Rows whose `search` is 1 are asked."""
    with Path(commits).open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["search"] == "1"]
    with tempfile.TemporaryDirectory() as folder, LedgerService(Path(folder, "x.db")) as ledger:
        ledger.import_files([Path(logs)])
        sessions = {about.id: about.session_id for about in ledger.conversations()}
        right = 0
        for row in rows:
            log = ["git", "-C", repository, "log", "-1", "--format=%s", row["commit"]]
            subject = subprocess.check_output(log, encoding="utf-8")
            hits = ledger.search(Search(query=subject, any=True))
            first = list(dict.fromkeys(sessions[hit.conversation_id] for hit in hits))[:_FIRST]
            right += bool(set(first) & set(re.findall(r"[\w-]+", row["session_ids"])))
    print(f"{right} of {len(rows)} questions find their chat among the first {_FIRST}")
    return int(right < _TARGET * len(rows))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
