"""Any ledger can be merged and stays as it is, and any other file is named."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from chatledger import Ledger, LedgerError
from chatledger.ledger import LedgerService, recovery
from chatledger.model.consent import Privacy
from chatledger.model.content import Attachment
from chatledger.store import schema
from tests.chats import prompts, request, session, turn, write
from tests.ledger.merge.merges import FILES, conversations, merge
from tests.systems import symlink

SAMPLES = Path(__file__).parents[2] / "formats"


def state(folder):
    """Another process hashes the files, since closing one here would drop this one's locks."""
    program = (
        "import hashlib, pathlib, sys\n"
        "for p in sorted(pathlib.Path(sys.argv[1]).parent.rglob('*')):\n"
        "    if p.is_relative_to(sys.argv[1]):\n"
        "        content = p.read_bytes() if p.is_file() and p.stat().st_size else b''\n"
        "        print(p, p.stat().st_mtime_ns, p.stat().st_ctime_ns, hashlib.sha256(content).digest())"
    )
    return subprocess.check_output([sys.executable, "-S", "-X", "utf8", "-c", program, folder])


@pytest.mark.parametrize("name", ["4", "4/agents", "4/secrets", str(schema.VERSION)])
def test_a_released_format_merges_as_it_would_open(ledger, tmp_path, name):
    sample = write(tmp_path / "old" / "ledger.db", (SAMPLES / name / "ledger.db").read_bytes())
    before = state(sample.parent)
    merge(ledger, sample, Privacy(store_attachments=True, mask_secrets=False))
    assert state(sample.parent) == before
    assert recovery.verify(ledger.path).findings == []
    with LedgerService(sample, reread=False) as opened:
        assert shown(ledger) == shown(opened) != []


def shown(ledger):
    return [
        (about.id, about.title, about.pinned, about.workspace, prompts(ledger, about.id))
        for about in ledger.conversations()
    ]


def test_a_backup_from_before_an_upgrade_adds_nothing(db, monkeypatch):
    shutil.copytree(SAMPLES / "4" / "agents", db.parent)
    monkeypatch.chdir(db.parent)
    with LedgerService(db) as ledger:
        before = conversations(ledger)
        report = merge(ledger, SAMPLES / "4" / "agents" / "ledger.db")
        assert (report.new_turns, report.removal, conversations(ledger)) == (0, None, before)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_earlier_format_merges(ledger, other, tmp_path, version):
    other.append(turn("one", title="Old"))
    other.backup(backup := tmp_path / "backup.db")
    with closing(apsw.Connection(str(old := tmp_path / "old.db"))) as db:
        for migration in schema.MIGRATIONS[:version]:
            db.execute(migration.read_text("utf-8"))
        db.execute("ATTACH ? AS new", (str(backup),))
        for table in (
            "texts",
            "observations",
            "notes",
            "session_index",
            "turn_index",
            "conversation_index",
        ):
            db.execute(f"INSERT INTO {table} SELECT * FROM new.{table}")
        db.execute(
            f"PRAGMA application_id = {schema.APPLICATION_ID}; PRAGMA user_version = {version}"
        )
    merge(ledger, old)
    assert conversations(ledger) == conversations(other)


@pytest.mark.parametrize("kind", ["open", "copied with its WAL", "closed", "linked"])
def test_a_ledger_is_read_with_its_wal_and_left_untouched(ledger, other, tmp_path, kind):
    other.append(turn("in the WAL"))
    path = other.path
    if kind == "copied with its WAL":
        path = tmp_path / "copy" / "ledger.db"
        path.parent.mkdir()
        # In another process, since closing the file here would drop this one's locks on it.
        copy = "import shutil, sys; [shutil.copy(each, sys.argv[1]) for each in sys.argv[2:]]"
        files = (path.parent, other.path, f"{other.path}-wal")
        subprocess.run([sys.executable, "-c", copy, *files], check=True)
    if kind == "closed":
        other.close()
    if kind in ("closed", "copied with its WAL"):
        for each in path.parent.iterdir():
            each.chmod(0o400)
        path.parent.chmod(0o500)
    if kind == "linked":
        symlink(tmp_path / "link", path)
    before = state(path.parent)
    report = ledger.import_files([tmp_path / "link" if kind == "linked" else path])
    assert (report.problems, prompts(ledger), state(path.parent)) == ([], ["in the WAL"], before)
    path.parent.chmod(0o700)


def newer(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")


def replaced(old, new):
    return lambda path: path.write_bytes(path.read_bytes().replace(old, new))


def without_a_table(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("DROP TABLE text_tombstones")


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (newer, "has format 99"),
        (lambda path: os.truncate(path, 9000), "damaged"),
        (lambda path: os.truncate(path, 90), "damaged"),
        (replaced(b"quokka", b"wombat"), "damaged"),
        (replaced(b"SQLite format 3", bytes(15)), "damaged"),
        (lambda path: path.write_bytes(b"\xff" * 512 + path.read_bytes()[512:]), "damaged"),
        (without_a_table, "damaged"),
    ],
)
def test_a_bad_ledger_is_named_and_costs_no_other_file(ledger, other, tmp_path, spoil, said):
    other.append(turn("the quokka"))
    other.backup(bad := tmp_path / "bad.db")
    spoil(bad)
    good = write(tmp_path / "good.json", session(request("good")))
    (problem,) = ledger.import_files([bad, good]).problems
    assert (problem.file, prompts(ledger)) == (str(bad), ["good"])
    assert said in problem.message
    assert list(ledger.path.parent.rglob("other.db*")) == []


def test_the_ledger_itself_is_named_under_any_name(ledger, tmp_path):
    symlink(tmp_path / "link.db", ledger.path)
    problems = ledger.import_files([ledger.path, tmp_path / "link.db"]).problems
    assert [problem.message for problem in problems] == ["it is the ledger itself"] * 2


@pytest.fixture
def deleting(ledger, other):
    """The other ledger has deleted a chat that this one has, and has one more."""
    other.append(turn("one"))
    merge(ledger, other)
    other.delete("s")
    other.append(turn("new", session_id="new"))
    return other.path


def sessions(ledger):
    return [each.session_id for each in ledger.conversations()]


def test_a_ledger_in_a_folder_is_named_and_not_merged(cli, ledger, deleting, tmp_path):
    said = cli("import", tmp_path, "--yes").stdout
    assert (said.count("Passed over the ledger"), sessions(ledger)) == (1, ["s"])
    assert str(deleting) in said


def test_the_command_asks_before_it_removes(cli, ledger, deleting):
    warning = "Merging removes 1 turn from 1 conversation here"
    assert warning in cli("import", deleting, status=1).stderr
    said = cli("import", deleting, "--dry-run").stdout
    assert said.startswith(
        f"Would merge 1 ledger: 1 new turn, 0 updated, 0 already stored.\n{warning}"
    )
    assert sessions(ledger) == ["s"]
    report = json.loads(cli("import", deleting, "--yes", "--json").stdout)
    assert (report["removal"]["turns"], sessions(ledger)) == (1, ["new"])
    assert cli("import", deleting).stdout.startswith("Read 1 ledger: 0 new turns")


def test_the_command_asks_before_it_leaves_out_file_content(cli, other, db):
    other.append(turn("one", attachments=(Attachment(name="a.py", content="x = 1"),)), FILES)
    warning = "Merging leaves out the file content of 1 turn."
    assert warning in cli("import", other.path, "--dry-run").stdout
    assert not db.parent.exists()
    assert warning in cli("import", other.path, status=1).stderr
    assert "1 new turn" in cli("import", other.path, "--attachments").stdout
    assert "backup" in cli("export", "--all", "-o", db.with_name("all.json")).stderr


def test_the_protocol_previews_and_removes_only_if_asked(sidecar, ledger, deleting):
    paths = [str(deleting)]
    assert sidecar.call("import", paths=paths, dryRun=True)["removal"]["turns"] == 1
    assert "no removal was allowed" in sidecar.call("import", paths=paths)["problems"][0]["message"]
    assert sessions(ledger) == ["s"]
    assert sidecar.call("import", paths=paths, allowRemoval=True)["newTurns"] == 1
    assert sessions(ledger) == ["new"]


def test_the_api_previews_and_removes_only_if_asked(ledger, deleting, tmp_path):
    with Ledger() as api:
        assert api.merge(deleting, dry_run=True).removal.turns == 1
        for path, said in [
            (deleting, "no removal was allowed"),
            (tmp_path / "missing.db", "no such file"),
            (write(tmp_path / "chat.json", session()), "not a chatledger ledger"),
            (5, "as a path"),
        ]:
            with pytest.raises(LedgerError, match=said):
                api.merge(path)
        assert sessions(ledger) == ["s"]
        assert api.merge(str(deleting), allow_removal=True).new_turns == 1
    assert sessions(ledger) == ["new"]
