import shutil

from chatledger.ledger import LedgerService
from chatledger.mirror import actions
from chatledger.model.reports import Purge
from tests.formats.test_unmasked_secrets import SAMPLE


def test_a_purge_of_secrets_replaces_the_rows_of_turns_that_come_back(
    db, connect, dump, monkeypatch
):
    shutil.copytree(SAMPLE, db.parent)
    monkeypatch.chdir(db.parent)
    with LedgerService(db) as ledger:
        actions.push(connect(ledger, earlier=True, unknown_trust=True))
        assert "Leaked8yR3" in dump()
        ledger.purge(Purge(secrets=True))
        actions.push(ledger)
    assert ("Leaked" in dump(), "DB_PASSWORD=[masked password] fail" in dump()) == (False, True)
