"""The ledger as another SQLite client sees it."""

import sqlite3
import stat
from contextlib import closing

import pytest

from chatledger.ledger import LedgerService
from chatledger.model.consent import Period, Privacy
from chatledger.model.errors import ForeignDatabaseError, NewerFormatError
from chatledger.model.observation import NewTurn
from chatledger.model.record import parse
from chatledger.model.reports import Purge
from chatledger.model.upkeep import LimitChange
from tests.chats import exported, request, session, turn, write
from tests.systems import not_on_windows
from tests.whole_turn import WHOLE_TURN

FACTS = [
    "texts",
    "parts",
    "echoes",
    "observations",
    "logged_payloads",
    "notes",
    "consent_periods",
    "consent_ends",
    "turn_tombstones",
    "scope_tombstones",
    "text_tombstones",
    "limits",
]
VIEWS = [
    "conversations",
    "turns",
    "sections",
    "tool_calls",
    "tool_results",
    "responses",
    "attachments",
]


@pytest.fixture
def client(ledger, db):
    ledger.append(parse(WHOLE_TURN, NewTurn), Privacy(store_attachments=True))
    ledger.append(turn("gone", session_id="other"))
    ledger.log_payload("other", "gone", "hash")
    ledger.import_files(
        [write(db.parents[1] / "chat.json", session(request("captured", response=[])))]
    )
    ledger.delete("other")
    ledger.purge(Purge(text="a secret"))
    ledger.upkeep.set_limits(LimitChange(max_turns=10))
    ledger.append(turn("logged", session_id="third"))
    ledger.log_payload("third", "logged", "hash")
    period = Period(
        chat_folder="f", workspace=None, trust="trusted", privacy=Privacy(), opened_at=1
    )
    ledger.consent.close(ledger.consent.open(period), 2)
    with closing(sqlite3.connect(db, isolation_level=None)) as connection:
        yield connection


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE {0} SET checksum = 0",
        "DELETE FROM {0}",
        "REPLACE INTO {0} SELECT * FROM {0}",
        "INSERT INTO {0} SELECT * FROM {0} WHERE true ON CONFLICT DO UPDATE SET checksum = 0",
    ],
)
def test_facts_cannot_be_changed(ledger, client, statement):
    before = exported(ledger)
    for table in FACTS:
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            client.execute(statement.format(table))
    assert exported(ledger) == before


def test_the_views_have_rows_and_cannot_be_changed(client):
    for view in VIEWS:
        assert client.execute(f"SELECT * FROM {view}").fetchall()
        with pytest.raises(sqlite3.OperationalError, match="view"):
            client.execute(f"DELETE FROM {view}")


def test_the_views_show_the_whole_turn(client):
    def rows(query):
        return client.execute(query).fetchall()

    assert rows(
        """SELECT prompt, edited_prompt, replay_parent_session_id, replay_parent_turn_id,
                  replay_payload_hash, replay_payload_version, last_logged_hash, last_logged_at
           FROM turns WHERE session_id = 's'"""
    ) == [
        (
            WHOLE_TURN["prompt"],
            "Edited",
            "parent",
            "parent turn",
            "own:1",
            3,
            "own:2",
            1700000002000,
        )
    ]
    assert rows(
        "SELECT position, kind, original_text, edited_text, deleted, token_count FROM sections ORDER BY 1"
    ) == [
        (0, "system", "Be brief.", "Be very brief.", 0, 4),
        (1, "context", "Unwanted", None, 1, None),
        (2, "user", WHOLE_TURN["prompt"], None, 0, None),
    ]
    assert rows("SELECT name, text, is_error FROM tool_results") == [("weather", "Rain", 1)]
    assert rows("SELECT kind, text FROM responses ORDER BY position") == [
        ("thinking", "Hm"),
        ("text", "Take a coat."),
    ]
    assert rows("SELECT name, content FROM attachments") == [("a.txt", "Attached")]


@not_on_windows("files have no mode, and take their access rights from the user's folder")
def test_only_the_owner_can_read_the_ledger(client, db):
    modes = {
        path.is_dir(): stat.S_IMODE(path.stat().st_mode)
        for path in (db.parent, *db.parent.rglob("*"))
    }
    assert modes == {True: 0o700, False: 0o600}
    assert client.execute("PRAGMA journal_mode").fetchone() == ("wal",)


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_another_program_s_database_is_refused_untouched(tmp_path, journal):
    path = tmp_path / "theirs" / "app.db"
    path.parent.mkdir()
    with closing(sqlite3.connect(path)) as theirs:
        theirs.executescript(f"PRAGMA journal_mode = {journal}; CREATE TABLE turns (x)")
    before = path.read_bytes()
    with pytest.raises(ForeignDatabaseError, match="another program"):
        LedgerService(path)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)


def test_a_newer_format_is_refused_untouched(db):
    LedgerService(db).close()
    with closing(sqlite3.connect(db)) as future:
        future.execute("PRAGMA user_version = 999")
    before = db.read_bytes()
    with pytest.raises(NewerFormatError, match="Update chatledger"):
        LedgerService(db)
    assert db.read_bytes() == before
