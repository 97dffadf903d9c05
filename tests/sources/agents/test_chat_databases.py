"""Another program's database is left as it is, and only its chats are read, one at a time."""

import csv
import json
import random
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple
from unittest.mock import Mock

import pytest

from chatledger.capture.watch_command import Follower
from chatledger.capture.watcher import Watcher
from chatledger.model.consent import Period, Privacy
from chatledger.model.errors import InvalidInputError
from chatledger.model.record import now
from chatledger.model.search import Search
from chatledger.sources import read_file, registry, sqlite
from chatledger.sources.agents.cursor import database as cursor
from chatledger.sources.agents.opencode import database as opencode
from chatledger.sources.versions import READER_VERSIONS
from tests import mutation
from tests.chats import SHARED, all_bytes, needs_shared, prompts, turns, write
from tests.editor.waiting import until
from tests.sources.agents import databases
from tests.sources.agents.databases import item, save, statements
from tests.sources.test_fuzz import survives
from tests.systems import symlink

MARKER = "PLANTEDCREDENTIAL"


class Program(NamedTuple):
    file: str
    chat: object
    credentials: list


OPENCODE = Program(
    ".local/share/opencode/opencode.db",
    databases.opencode_chat,
    [{"table": "credential", "value": MARKER}, {"table": "account", "access_token": MARKER}],
)
CURSOR = Program(
    ".config/Cursor/User/globalStorage/state.vscdb",
    databases.cursor_chat,
    item("cursorAuth/accessToken", MARKER, "ItemTable") + item("secret", MARKER),
)
WRITER = """import json, sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=0)
for line in sys.stdin:
    print(json.dumps([db.execute(*each).fetchall() for each in json.loads(line)][-1]), flush=True)
"""


@pytest.fixture(params=[OPENCODE, CURSOR], ids=["opencode", "cursor"])
def program(request):
    return request.param


@pytest.fixture
def path(program, tmp_path):
    return save(tmp_path / "HOME" / program.file, program.chat("a", "One") + program.credentials)


@contextmanager
def writer(path, mode="WAL"):
    """A process that has the database open. It runs statements, and fails at once on a lock."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WRITER, path], **pipes) as process:

        def run(*commands):
            listed = [[each] if isinstance(each, str) else each for each in commands]
            print(json.dumps(listed), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        run.process = process
        run(f"PRAGMA journal_mode = {mode}")
        yield run


def state_of(folder):
    files = {file.name: file.read_bytes() for file in folder.iterdir()}
    stats = {each.name: each.stat() for each in (folder, *folder.iterdir())}
    return files, {name: (stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats.items()}


@pytest.mark.parametrize("case", ["closed", "closed WAL", "live", "crash", "crash without index"])
def test_the_source_is_untouched_and_no_credential_is_stored(db, ledger, program, path, case):
    with writer(path, "DELETE" if case == "closed" else "WAL") as run:
        run(*statements(program.chat("a", "One", "Newest") + program.credentials))
        if case.startswith("crash"):
            run.process.kill()
        if case != "live":
            run.process.communicate()
        if case == "crash without index":
            path.with_name(f"{path.name}-shm").unlink()
        assert (b"Newest" in path.read_bytes()) == case.startswith("closed")
        before = state_of(path.parent)
        everything = Privacy(store_attachments=True, mask_secrets=False)
        assert ledger.import_files([path.parent], everything).problems == []
        assert state_of(path.parent) == before
    assert prompts(ledger) == ["One", "Newest"]
    assert MARKER.encode() not in all_bytes(db).upper()


@pytest.mark.parametrize(
    ("program", "query"),
    [
        (OPENCODE, "SELECT value FROM credential"),
        (OPENCODE, "SELECT count(*) FROM account"),
        (OPENCODE, "SELECT sql FROM sqlite_schema"),
        (OPENCODE, "DELETE FROM session"),
        (OPENCODE, "ATTACH ':memory:' AS other"),
        (CURSOR, "SELECT value FROM main.ItemTable"),
        (CURSOR, "SELECT value FROM main.cursorDiskKV"),
    ],
)
def test_the_authorizer_refuses_all_but_the_chat_tables(path, query):
    with (
        sqlite.Database(path, {**opencode.TABLES, **cursor.TABLES}) as db,
        pytest.raises(InvalidInputError) as refused,
    ):
        db.read(sqlite.Database.rows, query)
    assert type(refused.value.__context__).__name__ == "AuthError"


@pytest.mark.parametrize("program", [CURSOR])
def test_a_key_value_table_shows_only_the_chat_keys(path):
    query = "SELECT value FROM ItemTable UNION ALL SELECT value FROM cursorDiskKV"
    with sqlite.Database(path, cursor.TABLES) as db:
        values = db.read(sqlite.Database.rows, query)
    assert (len(values), MARKER in str(values)) == (3, False)


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_a_query_blocks_no_writer_and_starts_again_if_pages_moved(tmp_path, mode):
    path, seen = save(tmp_path / "a.db", [{"table": "chats", "text": "old"}]), []

    def work(db):
        seen.extend(db.rows("SELECT substr(text, 1, 3) FROM chats"))
        if len(seen) == 1:
            change = "UPDATE chats SET text = 'new' || hex(zeroblob(9000))"
            assert run(change, "PRAGMA wal_checkpoint(TRUNCATE)")[0][0] == 0

    with writer(path, mode) as run, sqlite.Database(path, {"chats": ()}) as db:
        db.read(work)
    assert seen == [("old",), ("new",)]


def test_a_half_written_database_is_read_once_it_is_whole(ledger, program, path):
    with writer(path, "DELETE") as run:
        run("PRAGMA cache_size = 1", "BEGIN", *statements(program.chat("b", "Long " * 9999)))
        (problem,) = ledger.import_files([path]).problems
        assert "in the middle of writing" in problem.message
        run("COMMIT")
    assert ledger.import_files([path]).new_turns == 2


def test_only_the_chats_that_changed_are_read_again(ledger, program, path):
    def step():  # Each follower starts from what the ledger has saved.
        report = Follower(ledger, Privacy(), []).step([path.parent])
        return report.new_turns, report.updated_turns, report.duplicate_turns

    with writer(path) as run:
        run(*statements(program.chat("b", "Other")))
        assert step() == (2, 0, 0)
        run(*statements(program.chat("b", "Other", "More")))
        assert step() == (1, 0, 1)
        table, column = ("part", "data") if program is OPENCODE else ("cursorDiskKV", "value")
        grown = f"{column} = replace({column}, 'Answer', 'Answer in full')"
        run(f"UPDATE {table} SET {grown} WHERE rowid <= 2")
        assert step() == (0, 1, 0)
        run(*statements(program.credentials))
        assert step() == (0, 0, 0)


def test_the_editor_captures_its_own_workspace_s_chats(ledger, program, path, tmp_path):
    user = tmp_path / "HOME" / ".config" / "Cursor" / "User"
    period = Period(
        chat_folder=str(user / "workspaceStorage" / "1" / "chatSessions"),
        workspace="/w",
        trust="trusted",
        privacy=Privacy(),
        agent_folders=("/w",),
        opened_at=now(),
    )
    faults = []
    ledger.consent.opt_in(str(user))
    with writer(path) as run:
        watcher = Watcher(lambda: ledger, period, faults.append, lambda: None)
        run(*statements(program.chat("x", "Elsewhere", at=now(), folder="/x")))
        run(*statements(program.chat("b", "Here", at=now())))
        until(ledger.conversations, "the chat")
        watcher.stop(10)
    assert (prompts(ledger), any(faults)) == (["Here"], False)


def test_a_chat_that_is_not_wanted_is_not_read(program, path):
    save(path, program.chat("b", "Elsewhere", folder="/x"))
    reading = read_file.read(read_file.Found(path, True), wanted=lambda folder, _: folder == "/x")
    assert [chat.session.session_id for chat in reading.chats] == ["b"]


@pytest.mark.parametrize("command", ["import", "watch"])
def test_a_large_database_is_stored_in_parts(ledger, program, path, monkeypatch, command):
    monkeypatch.setattr("chatledger.sources.result.PIECE_BYTES", 1)
    monkeypatch.setattr("chatledger.ledger.write.import_worker._LONG_FILE", 0)
    save(path, program.chat("b", "Two") + program.chat("c", "Three"))
    sizes = []
    last = read_file.read(
        read_file.Found(path, True), receiver=lambda r: sizes.append(len(r.chats))
    )
    assert [*sizes, len(last.chats)] == [1, 1, 1]
    run = ledger.import_files if command == "import" else Follower(ledger, Privacy(), []).step
    report = run([path])
    assert (report.files, report.new_turns, report.problems) == (1, 3, [])


def test_a_database_behind_a_link_is_read(ledger, path, tmp_path):
    link = symlink(tmp_path / "link", path.parent)
    assert ledger.import_files([link / path.name]).problems == []
    assert prompts(ledger) == ["One"]


def test_import_finds_it_with_no_path(cli, ledger, path):
    cli("import", VSCODE_APPDATA=str(path.parents[3]))  # Each system has its own default.
    assert prompts(ledger) == ["One"]


def test_other_databases_are_passed_over_in_silence(db, ledger, tmp_path):
    save(tmp_path / "state.vscdb", item("workbench.colour", "dark", "ItemTable"))
    save(tmp_path / "b" / "state.vscdb", item("a", "b", "ItemTable") + item("c", "d"))
    other = save(tmp_path / "app.db", [{"table": "session", "id": {"type": "session_meta"}}])
    write(tmp_path / "cut.db", other.read_bytes()[:500])
    write(tmp_path / "Thumbs.db", b"\xd0\xcf\x11\xe0")
    ledger.totals()
    report = ledger.import_files([tmp_path])
    assert (report.files, report.problems) == (0, [])
    assert db not in [each.path for each in read_file.find([tmp_path], db)]
    assert "holds no chats" in ledger.import_files([other]).problems[0].message


def test_damage_is_named_and_costs_nothing_else(ledger, program, path, tmp_path):
    rows = program.chat("b", "Two")
    rows[-1]["data" if program is OPENCODE else "value"] = "{cut"
    save(path, rows)
    write(tmp_path / "HOME" / "cut" / program.file, path.read_bytes()[:5000])
    report = ledger.import_files([tmp_path / "HOME"])
    messages = [problem.message for problem in report.problems]
    assert messages == ["chat b: damaged rows: 1", "the database is damaged"]
    assert prompts(ledger, "a") == ["One"]


def test_an_unknown_version_of_opencode_s_tables_is_named(ledger, tmp_path):
    save(tmp_path / "in" / "opencode.db", [{"table": "session_v3", "id": 1}])
    (problem,) = ledger.import_files([tmp_path / "in"]).problems
    assert problem.message == sqlite.UNKNOWN_FORM


def _storable(value):
    """Any JSON value as one that a column can hold."""
    is_plain = value is None or (isinstance(value, str) and value.isascii())
    return value if is_plain or (type(value) is int and abs(value) < 2**63) else json.dumps(value)


def _mutated(rng, rows):
    values = mutation.of_values(rng, [[row] for row in rows])
    changed = (each[0] if isinstance(each, list) and each else None for each in values)
    for row, new in zip(rows, changed, strict=False):
        new = new if isinstance(new, dict) and new.get("table") == row["table"] else row
        yield {name: _storable(new.get(name)) for name in row}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["opencode 1", "opencode 2", "cursor", "export", "transcript"])
def test_mutated_files(tmp_path, name):
    for seed in range(30):
        rng, folder = random.Random(seed), tmp_path / str(seed)
        if name == "export":
            export = (databases.RECORDED / f"export_{1 + seed % 2}.json").read_bytes()
            data = json.dumps(mutation.of_values(rng, json.loads(export))).encode()
        elif name == "transcript":
            events = mutation.of_values(rng, databases.CURSOR_TRANSCRIPT)
            data = "".join(json.dumps(event) + "\n" for event in events).encode()
        else:
            scenario = rng.choice(["files", "subagent", "fork", "bang", "undo"])
            rows = databases.CURSOR_WORK
            rows = rows if name == "cursor" else databases.recorded(name[-1], scenario)
            data = save(folder / "source", list(_mutated(rng, rows))).read_bytes()
        survives(folder, mutation.of_bytes(rng, data) if seed % 5 == 0 else data)


def reference_rows():
    table = SHARED / "more-assistants" / "SOURCES.tsv"
    text = table.read_text("utf-8") if table.exists() else ""
    rows = csv.DictReader(text.splitlines(), delimiter="\t")
    return [row for row in rows if row["file"].startswith(("opencode/", "cursor/"))]


@needs_shared
@pytest.mark.parametrize("row", reference_rows(), ids=lambda row: row["file"])
def test_a_real_file_gives_its_reference_counts(ledger, row):
    assert ledger.import_files([SHARED / "more-assistants" / row["file"]]).problems == []
    counts = [(chat.turns, chat.tool_calls) for chat in ledger.conversations()]
    assert list(map(sum, zip(*counts, strict=True))) == [
        int(row["user_turns"]),
        int(row["tool_calls"]),
    ]
    assert ledger.search(Search(query=row["word"]))


def test_a_newer_reader_reads_a_database_once_for_all_its_chats(ledger, tmp_path, monkeypatch):
    rows = [row for name in "abc" for row in databases.opencode_chat(name, f"Chat {name}")]
    ledger.import_files([save(tmp_path / "opencode.db", rows)])
    newer = [replace(s, version=2) if s.id == "opencode" else s for s in registry.SOURCES]
    monkeypatch.setattr(registry, "SOURCES", newer)
    monkeypatch.setitem(READER_VERSIONS, "opencode", 2)
    monkeypatch.setattr(read_file, "read", read := Mock(wraps=read_file.read))
    for _ in range(2):
        ledger.reread()
        assert read.call_count == 1
    assert [turns(ledger, chat.id)[0].revision // 10**9 for chat in ledger.conversations()] == [
        1
    ] * 3
