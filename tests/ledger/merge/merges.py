"""What the tests of merging share."""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from chatledger.ledger import LedgerService, recovery
from chatledger.ledger.merge.options import Options
from chatledger.model.consent import Privacy
from tests.chats import exported

FILES = Privacy(store_attachments=True)


def merge(ledger, other, privacy=FILES, **options):
    path = other.path if isinstance(other, LedgerService) else other
    return ledger.merge(path, Options(privacy, **{"allow_removal": True} | options))


def conversations(ledger):
    """All that an export holds, by conversation."""
    return {each["summary"]["id"]: each for each in json.loads(exported(ledger))["conversations"]}


def facts(ledger):
    """The number of rows in each table of facts."""
    tables = ("observations", "echoes", "notes", "logged_payloads")
    tables += ("turn_tombstones", "scope_tombstones", "text_tombstones")
    with tempfile.TemporaryDirectory() as folder:
        ledger.backup(copy := Path(folder, "copy.db"))
        with closing(sqlite3.connect(copy)) as db:
            return {name: db.execute(f"SELECT count(*) FROM {name}").fetchone() for name in tables}


@contextmanager
def copy_of(ledger):
    folder = Path(tempfile.mkdtemp())
    ledger.backup(folder / "ledger.db")
    try:
        with LedgerService(folder / "ledger.db") as copy:
            yield copy
    finally:
        shutil.rmtree(folder)


def merge_both_ways(one, two):
    """Merges each ledger into the other as it was, and checks that they agree. Returns `one`'s report."""
    with copy_of(one) as before:
        report = merge(one, two)
        merge(two, before)
    assert conversations(one) == conversations(two)
    assert recovery.verify(one.path).findings == recovery.verify(two.path).findings == []
    return report
