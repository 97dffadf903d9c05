"""Ledgers to break, and ways to look at what is left of them."""

import json
from contextlib import closing, contextmanager

import apsw

from chatledger.ledger import LedgerService, recovery
from chatledger.ledger.write import intake
from chatledger.model.consent import Privacy
from chatledger.sources import read_file
from chatledger.store import schema
from chatledger.store.db import connection, opening
from chatledger.store.write import append
from tests.chats import START, request, session, write
from tests.faults.workers import answer

MARKER = "zebra-quartz-marker"
"""Planted in chats. No log, error or event may hold it."""


def chat_file(folder, name, count):
    names = (f"{MARKER} {name}.{n}" for n in range(count))
    requests = (request(each, n, answer=answer(each)) for n, each in enumerate(names))
    return write(folder / f"{name}.json", session(*requests, id=name))


EVERYTHING = Privacy(store_attachments=True, mask_secrets=False)


def format_1(path, chat):
    path.parent.mkdir(exist_ok=True)
    with closing(apsw.Connection(str(path))) as db:
        opening.set_up_empty(db)
        db.pragma("journal_mode", "wal")
        with connection.transaction(db, "IMMEDIATE"):
            schema.migrate(db, target=1)
            (found,) = read_file.read(read_file.Found(chat, expected=True)).chats
            append.chat(
                db, intake.pack(found, EVERYTHING), START, restore_deleted=True
            )  # It has no text tombstones.


def execute(path, statement):
    with closing(apsw.Connection(str(path))) as db:
        db.set_busy_timeout(60_000)
        return db.execute(statement).fetchall()


@contextmanager
def stalled(path, table):
    """Meanwhile a view stands in for the table, so that a statement which reads it never ends."""
    endless = (
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
    )
    rename = "PRAGMA legacy_alter_table = on; ALTER TABLE {} RENAME TO {}"
    view = f"CREATE VIEW {table} AS SELECT * FROM (SELECT * FROM aside LIMIT ({endless}))"
    execute(path, f"{rename.format(table, 'aside')}; {view}")
    yield
    execute(path, f"DROP VIEW {table}; {rename.format('aside', table)}")


def dump(path):
    """The format, the schema and every row."""
    tables = execute(path, "SELECT name FROM sqlite_schema WHERE type = 'table'")
    queries = ["PRAGMA user_version", "SELECT sql FROM sqlite_schema"]
    return execute(path, ";".join(queries + [f"SELECT * FROM {name}" for (name,) in tables]))


def verified_prompts(path):
    """Those of a ledger that verifies clean, and in which every turn has its whole answer."""
    assert recovery.verify(path).findings == []
    with LedgerService(path) as ledger:
        turns = [t for c in ledger.conversations() for t in ledger.conversation(c.id).turns]
    for turn in turns:
        assert [response.text for response in turn.responses] == [answer(turn.prompt)]
    prompts = {turn.prompt for turn in turns}
    assert len(prompts) == len(turns)
    return prompts


def logged_events(sidecar):
    lines = sidecar.log.splitlines()
    assert all(line.startswith("event ") for line in lines), sidecar.log
    return [(e["name"], e.get("code")) for e in (json.loads(line[6:]) for line in lines)]


def assert_nothing_leaked(sidecar, *replies):
    """A status shows the title of its conversation by design, so only that is left out."""
    statuses = [note["params"] | {"conversation": None} for note in sidecar.notifications]
    assert statuses
    assert MARKER not in f"{sidecar.log} {statuses} {replies}"
