"""What counts as damage, and that a damaged row is never shown."""

from contextlib import closing

import apsw
import pytest

from chatledger.ledger import LedgerService
from chatledger.model.errors import CorruptError, LedgerError
from chatledger.model.search import Search
from chatledger.store.db import sql
from chatledger.store.db.database import Database
from tests.chats import exported, turn

READS = {
    "list": lambda ledger: ledger.conversations(),
    "find": lambda ledger: ledger.find("s"),
    "latest": lambda ledger: ledger.latest("/MARK-folder"),
    "workspaces": lambda ledger: ledger.workspaces(),
    "search": lambda ledger: ledger.search(Search(query="second")),
    "search for it": lambda ledger: ledger.search(Search(query="MASK")),
    "page": lambda ledger: ledger.page("s"),
    "export": exported,
}


@pytest.mark.parametrize("altered", ["prompt", "title", "name", "folder", "id", "answer", "hash"])
def test_a_row_that_fails_its_checksum_is_never_shown(db, altered):
    with LedgerService(db) as ledger:
        title = "MARK-title" if altered == "title" else None
        first = turn("MARK-id", "MARK-prompt", title=title, workspace="/MARK-folder")
        ledger.append(first)
        ledger.append(turn("second", response="MARK-answer"))
        ledger.log_payload("s", "second", "MARK-hash")
        if altered == "name":
            ledger.rename("s", "MARK-name")
    db.write_bytes(db.read_bytes().replace(f"MARK-{altered}".encode(), f"MASK-{altered}".encode()))
    refused = []
    with LedgerService(db) as ledger:
        for name, read in READS.items():
            try:
                assert "MASK" not in str(read(ledger)), name
            except CorruptError:
                refused.append(name)
    assert "export" in refused


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT PLANTED FROM texts",
        "SELECT json('PLANTED')",
        "INSERT INTO used_ids VALUES ('x', NULL)",
    ],
)
def test_an_sql_error_in_a_sound_ledger_is_no_damage(ledger, db, statement):
    ledger.append(turn("one"))
    with closing(Database(db)) as database, pytest.raises(LedgerError) as raised:
        database.write(sql.rows, statement)
    assert raised.value.code == "internal"
    assert "PLANTED" not in str(raised.value)


@pytest.mark.parametrize(
    "damage",
    [
        "DROP VIEW turns",
        "DROP TABLE source_files",
        "DROP TRIGGER observations_no_update; UPDATE observations SET details = '{'",
    ],
)
def test_an_sql_error_that_a_check_confirms_is_damage(ledger, db, damage):
    ledger.append(turn("one"))
    with closing(apsw.Connection(str(db))) as client:
        client.execute(damage)
    with pytest.raises(CorruptError):
        ledger.conversation("s")
