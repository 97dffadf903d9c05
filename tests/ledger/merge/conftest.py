import pytest

from chatledger.ledger import LedgerService


@pytest.fixture
def other(tmp_path):
    """The ledger of another machine. It stays open, so its newest turns are in its WAL."""
    with LedgerService(tmp_path / "other" / "ledger.db") as opened:
        yield opened
