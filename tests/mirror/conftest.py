import pytest

from bench.fixtures.postgres import PASSWORD, Postgres
from chatledger.ledger import LedgerService
from chatledger.mirror import actions
from chatledger.model.mirror import Choices
from chatledger.rules import mirroring


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def url(postgres, tmp_path, monkeypatch):
    """Of a new database, whose password is in libpq's own file."""
    passwords = tmp_path / "pgpass"
    passwords.touch(0o600)
    passwords.write_text(f"*:{postgres.port}:*:*:{PASSWORD}\n")
    monkeypatch.setenv("PGPASSFILE", str(passwords))
    return postgres.new_database()


@pytest.fixture
def connect(url):
    def run(ledger, **choices):
        actions.connect(ledger, mirroring.target(url), Choices(**choices))
        return ledger

    return run


@pytest.fixture
def new_ledger(tmp_path):
    opened = []

    def make():
        opened.append(LedgerService(tmp_path / f"other{len(opened)}" / "ledger.db"))
        return opened[-1]

    yield make
    for ledger in opened:
        ledger.close()


@pytest.fixture
def query(postgres, url):
    def run(statement, as_url=url):
        with postgres.connect(as_url) as link:
            result = link.execute(statement)
            return [row[0] for row in result] if result.description else None

    return run


@pytest.fixture
def dump(query):
    """All that the server holds, as text."""
    tables = ("turns", "conversations", "deletions", "ledgers")
    return lambda: "".join(
        row for t in tables for row in query(f"SELECT t::text FROM chatledger.{t} t")
    )
