import json
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chatledger import DraftStore, LedgerError
from chatledger.ledger import recovery
from chatledger.model.record import now
from chatledger.model.upkeep import LimitChange
from chatledger.rules.removal.retention import DAY_MS
from tests.chats import all_bytes, prompts, turn, write

KEY = "ghp_" + "a" * 36
TABLE = """CREATE TABLE drafts (sessionId TEXT, draftNumber INTEGER, jsonData TEXT, createdAt TEXT,
                                PRIMARY KEY (sessionId, draftNumber))"""
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(st.characters())
    | st.sampled_from([KEY, "\ud83d", "<attachment id='a'>\nx"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@pytest.fixture
def store(db):
    with DraftStore(db) as opened:
        yield opened


def draft(number, content="Text"):
    return {"draftNumber": number, "content": content}


def earlier_file(path, rows, *statements):
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as client, client:
        client.executescript(";".join([*statements, TABLE]))
        client.executemany("INSERT INTO drafts VALUES (?, ?, ?, ?)", rows)


@pytest.mark.slow
@settings(max_examples=60)
@given(st.dictionaries(st.text() | st.just("content"), values, max_size=4), st.integers(0, 3))
def test_any_json_object_comes_back_unchanged(store, fields, number):
    given = fields | {"draftNumber": number}
    store.set_draft("s", given)
    assert json.dumps(store.get_draft("s", number)) == json.dumps(given)


def test_the_latest_of_a_number_wins_and_the_earlier_stays(store, ledger):
    for number, content in [(2, "b"), (10, "j"), (1, "a"), (1, "a"), (2, "B"), (2, "b")]:
        store.set_draft("s", draft(number, content))
    assert store.get_recent_drafts("s", 2) == [draft(10, "j"), draft(2, "b")]
    assert (store.get_draft("s", 3), store.get_draft("other", 1)) == (None, None)
    assert store.get_recent_drafts("other", 5) == store.get_recent_drafts("s", 0) == []
    said = [t.responses[0].text for t in ledger.conversation("s").turns]
    assert said == ["b", "j", "a", "B", "b"]


@pytest.mark.parametrize(
    "bad",
    [[], {}, draft("1"), draft(True), draft(float("nan")), draft(1, {1: 2}), draft(1, b"x")],
)
def test_what_would_not_come_back_is_refused(store, bad):
    with pytest.raises(LedgerError, match=r"JSON|draftNumber"):
        store.set_draft("s", bad)
    assert store.get_numbers("s") == []


def test_the_path_comes_from_the_environment_or_a_warning_names_the_default(
    db, tmp_path, monkeypatch
):
    def run():
        code = "from chatledger import DraftStore; DraftStore().initialize()"
        return subprocess.run(
            [sys.executable, "-X", "utf8", "-c", code],
            capture_output=True,
            encoding="utf-8",
            check=True,
        )

    monkeypatch.setenv("MCP_SQLITE_PATH", str(path := tmp_path / "new" / "folder" / "d.db"))
    assert (run().stderr, path.exists(), db.exists()) == ("", True, False)
    monkeypatch.delenv("MCP_SQLITE_PATH")
    done = run()
    assert (done.stdout, db.exists()) == ("", True)
    assert f"MCP_SQLITE_PATH is not set, so drafts go to the default ledger: {db}" in done.stderr


def test_drafts_survive_export_and_import_and_obey_delete(store, cli, db, tmp_path):
    store.set_draft("s", draft(1, f"PLANTED {KEY}"))
    export = write(tmp_path / "e.json", cli("export", "--all").stdout.encode())
    cli("import", export, CHATLEDGER_DB=str(tmp_path / "other.db"))
    with DraftStore(tmp_path / "other.db") as other:
        assert other.get_draft("s", 1) == draft(1, f"PLANTED {KEY}")
    cli("delete", "s", "--yes")
    assert (store.get_draft("s", 1), b"PLANTED" in all_bytes(db)) == (None, False)
    store.set_draft("s", draft(1))
    assert store.get_draft("s", 1) == draft(1)


@pytest.mark.parametrize(
    "setup", ["", "PRAGMA journal_mode = wal", "PRAGMA user_version = 9; CREATE TABLE mine (x)"]
)
def test_an_earlier_servers_file_is_adopted_after_a_backup(db, setup):
    rows = [
        ("a", 1, json.dumps(draft(1, "Ünï")), "2025-01-02 03:04:05"),
        ("a", 2, json.dumps(draft(2)), "2025-01-02T03:04:04.000Z"),
        ("b", 1, '{"content": "no number"}', 1735787045000),
        ("b", 2, "{cut off", None),
    ]
    earlier_file(db, rows, setup)
    for _ in range(2):
        with DraftStore(db) as store:
            assert store.get_recent_drafts("a", 9) == [draft(2), draft(1, "Ünï")]
            assert store.get_recent_drafts("b", 9) == [
                draft(2, "{cut off"),
                {"content": "no number"},
            ]
    (backup,) = db.parent.glob("*.d/copy-*.db")
    with closing(sqlite3.connect(backup)) as client:
        assert [row[2] for row in client.execute("SELECT * FROM drafts")] == [
            row[2] for row in rows
        ]
    assert recovery.verify(db).findings == []


@pytest.mark.slow
def test_servers_that_start_together_adopt_once(db, cli):
    earlier_file(db, [("a", n, json.dumps(draft(n)), 1) for n in range(200)])
    code = (
        f"from chatledger import DraftStore; print(len(DraftStore({str(db)!r}).get_numbers('a')))"
    )
    with ThreadPoolExecutor() as pool:
        said = set(pool.map(subprocess.check_output, [[sys.executable, "-c", code]] * 4))
    assert (
        {int(count) for count in said}
        == {200}
        == {json.loads(cli("list", "--json").stdout)[0]["turns"]}
    )


@pytest.mark.parametrize("other", ["CREATE TABLE drafts (x)", f"{TABLE}; CREATE TABLE notes (x)"])
def test_a_file_that_cannot_be_adopted_keeps_its_tables(db, other):
    db.parent.mkdir()
    with closing(sqlite3.connect(db)) as client:
        client.executescript(other)
        before = list(client.iterdump())
    with pytest.raises(LedgerError, match="left as"):
        DraftStore(db).initialize()
    with closing(sqlite3.connect(db)) as client:
        assert list(client.iterdump()) == before


@pytest.fixture
def aged(db):
    """Two sessions began 40 days ago. One of them is still in use."""
    long_ago = now() - 40 * DAY_MS
    rows = [
        (name, n, json.dumps(draft(n, f"{name}{n} " * 9000)), long_ago + n)
        for name in ("idle", "busy")
        for n in range(20)
    ]
    earlier_file(db, rows)
    with DraftStore(db) as store:
        store.set_draft("busy", draft(20))
    return store


def test_cleanup_takes_only_idle_sessions_of_drafts(aged, ledger):
    ledger.append(turn("t", "A chat", asked_at=1))
    assert (aged.cleanup(50), aged.cleanup(30)) == (0, 1)
    assert (aged.get_numbers("idle"), len(aged.get_numbers("busy"))) == ([], 21)
    assert prompts(ledger, "s") == ["A chat"]


@pytest.mark.parametrize("limit", [{"max_turns": 5}, {"max_age_days": 30}, {"max_size_mb": 4}])
def test_a_limit_prunes_only_whole_idle_sessions(aged, ledger, limit):
    assert ledger.upkeep.set_limits(LimitChange(**limit, approved=True)).removes.turns == 20
    assert ledger.upkeep.prune().turns == 20
    assert (aged.get_numbers("idle"), len(aged.get_numbers("busy"))) == ([], 21)


def test_a_row_that_is_not_utf8_keeps_no_draft_out(db):
    earlier_file(db, [("a", 1, b'{"content": "\xff"}', 1), (b"a", 2, json.dumps(draft(2)), 2)])
    with closing(sqlite3.connect(db)) as client, client:
        client.execute("UPDATE drafts SET jsonData = CAST(jsonData AS TEXT)")
    with DraftStore(db) as store:
        assert store.get_recent_drafts("a") == [draft(2), {"content": "\ufffd"}]
