import json
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import apsw
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from chatledger import Ledger
from chatledger.ledger import LedgerService, Telemetry, recovery
from chatledger.model.content import ToolCall, ToolResult
from chatledger.model.errors import InvalidInputError
from chatledger.model.reports import Purge
from chatledger.model.upkeep import LimitChange
from chatledger.rules.answers.seal import digest
from chatledger.store import schema
from chatledger.store.answers import seals
from chatledger.store.write import fact_rows, turn_index
from tests.chats import START, all_bytes, request, session, turn, write


def fill(ledger, folder):
    """Stores turns that share and extend texts, with a title, a pin, limits and tombstones."""
    call = ToolCall(name="lookup", arguments='{"key": 1}', result=ToolResult(text="Found"))
    for n in range(4):
        ledger.append(turn(f"a{n}", f"Ask {n}", "a", response="Same", asked_at=START + n))
    ledger.append(turn("b", "Grow", "b", response="x" * 300, state="running", asked_at=START))
    ledger.append(turn("b", "Grow", "b", response="x" * 400, tool_calls=(call,), asked_at=START))
    ledger.log_payload("b", "b", "sha256:" + "0" * 64)
    chat = session(*(request(f"c{n}", n) for n in range(4)), id="c", customTitle="Imported")
    ledger.import_files([write(folder / "c.json", chat)])
    ledger.append(turn("gone", "Gone early", "gone"))
    ledger.delete("gone")
    ledger.purge(Purge(text="never stored"))
    ledger.pin("b")
    ledger.upkeep.set_limits(LimitChange(max_turns=100))


def tamper(path, change):
    """Changes the file as a forger would: past its triggers, and with checksums and indexes mended."""
    with closing(apsw.Connection(str(path))) as db, db:
        db.config(apsw.SQLITE_DBCONFIG_ENABLE_TRIGGER, 0)
        change(db)
        for table in fact_rows.tables(db):
            for *row, _ in db.execute(f"SELECT * FROM {table}").fetchall():
                mended = (fact_rows.checksum(table, row), row[0])
                db.execute(f"UPDATE {table} SET checksum = ? WHERE id = ?", mended)


@pytest.fixture(scope="module")
def sealed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sealed")
    with LedgerService(folder / "ledger.db") as ledger:
        fill(ledger, folder)
        seal = ledger.seal().seal
        ledger.backup(folder / "backup.db")
    return folder / "backup.db", seal


def other(value):
    if isinstance(value, int):
        return value - 1
    return 7 if value is None else value + (b"x" if isinstance(value, bytes) else " ")


@settings(max_examples=150)
@given(st.data())
def test_any_change_to_a_sealed_fact_breaks_the_seal(sealed, data):
    def change(db):
        tables = [t for t in fact_rows.tables(db) if db.execute(f"SELECT count(*) FROM {t}").get]
        table = data.draw(st.sampled_from(tables))
        names = [name for _, name, *_ in db.execute(f"PRAGMA table_info({table})")][1:-1]
        rows = db.execute(f"SELECT id, {', '.join(names)} FROM {table}").fetchall()
        row_id, *values = data.draw(st.sampled_from(rows))
        times = [name for name in names if name.endswith(("at", "before"))]
        how = data.draw(st.sampled_from(["alter", "drop", "reorder", *["back-date"] * bool(times)]))
        if how == "drop":
            db.execute(f"DELETE FROM {table} WHERE id = ?", (row_id,))
        elif how == "reorder":
            second, *theirs = data.draw(st.sampled_from(rows))
            assume(theirs != values and table != "seal_salts")  # The salts' order means nothing.
            for old, new in ((row_id, -1), (second, row_id), (-1, second)):
                db.execute(f"UPDATE {table} SET id = ? WHERE id = ?", (new, old))
        else:
            name = data.draw(st.sampled_from(times if how == "back-date" else names))
            new = other(values[names.index(name)])
            db.execute(f"UPDATE {table} SET {name} = ? WHERE id = ?", (new, row_id))

    path, seal = sealed
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copy(path, folder))
        tamper(copy, change)
        assert not recovery.verify(copy, seal).seal.holds


def test_a_forgery_that_passes_plain_verify_fails_with_the_seal(cli, ledger, db, tmp_path):
    fill(ledger, tmp_path)
    seal = cli("seal").stdout.strip()
    assert json.loads(cli("seal", "--json").stdout)["seal"].startswith("seal1-")
    assert "holds" in cli("verify", "--seal", f'"{seal[:30]}\r\n{seal[30:].upper()}"').stdout

    tamper(db, lambda db: db.execute("UPDATE texts SET text = 'Lost' WHERE text = 'Found'"))
    cli("verify")
    failed = cli("verify", "--seal", seal, status=1).stdout
    assert "observations that were changed" in failed and "reset" not in failed

    again = cli("seal")
    assert "since an earlier seal: 1 fact" in again.stderr
    cli("verify", "--seal", again.stdout)
    cli("verify", "--seal", seal, status=1)


def test_a_fact_cannot_be_slipped_in_or_passed_off_as_removed(ledger, db, tmp_path):
    fill(ledger, tmp_path)
    ledger.append(turn("last", session_id="last"))
    seal = ledger.seal().seal
    ledger.backup(tmp_path / "slipped.db")

    def slip_in(db):
        (gap,) = {*range(1, 12)} - {n for (n,) in db.execute("SELECT id FROM observations")}
        row = db.execute("SELECT * FROM observations WHERE id = 1").fetchone()
        db.execute(f"INSERT INTO observations VALUES (?{', ?' * (len(row) - 1)})", (gap, *row[1:]))
        turn_index.derive_all(db)

    tamper(tmp_path / "slipped.db", slip_in)
    assert "put in among" in recovery.verify(tmp_path / "slipped.db", seal).seal.findings[0]

    def pass_off(db):
        db.execute("UPDATE observations SET stored_at = 1 WHERE id = 1")
        query = "SELECT id FROM sealed_facts WHERE fact_table = 'observations' AND fact_id = 1"
        fact_rows.unseal(db, [db.execute(query).get], "delete", START)

    tamper(db, pass_off)
    assert "were changed" in ledger.verify_seal(seal).findings[0]


USES = {
    "append": lambda ledger, n: ledger.append(turn(f"new{n}", session_id="a")),
    "grow": lambda ledger, n: ledger.append(turn("b", "Grow", "b", response="x" * (500 + n))),
    "rename": lambda ledger, n: ledger.rename(ledger.conversations()[0].id, f"Name {n}"),
    "delete": lambda ledger, n: ledger.delete(ledger.conversations()[-1].id),
    "purge": lambda ledger, n: ledger.purge(Purge(text=["Ask 1", "Imported", "Found"][n % 3])),
    "purge all": lambda ledger, n: ledger.purge(Purge(all=True)),
    "prune": lambda ledger, n: (
        ledger.upkeep.set_limits(LimitChange(max_age_days=1, approved=True)),
        ledger.upkeep.prune(),
    ),
}


@settings(max_examples=15)
@given(st.lists(st.sampled_from(sorted(USES)), min_size=1, max_size=5))
def test_every_seal_holds_after_honest_use(sealed, uses):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(shutil.copy(sealed[0], folder))
        with LedgerService(path) as ledger:
            made = [sealed[1]]
            for n, use in enumerate(uses):
                if ledger.conversations() or use == "append":
                    USES[use](ledger, n)
                made.append(ledger.seal().seal)
            assert [ledger.verify_seal(seal).findings for seal in made] == [[]] * len(made)
            assert ledger.verify_seal(made[-1]).removals == []


def test_removals_and_later_versions_are_listed(cli, ledger, tmp_path):
    fill(ledger, tmp_path)
    seal = ledger.seal().seal
    chat, grown = ledger.conversation("a"), ledger.conversation("b").turns[0]
    ledger.delete("a", "a2")
    ledger.append(turn("b", "Grow", "b", response="Other words", asked_at=START))
    check = ledger.verify_seal(seal)
    (removal,) = check.removals
    assert (check.holds, removal.reason) == (True, "delete")
    assert (removal.conversation_id, removal.turn_ids) == (chat.summary.id, [chat.turns[2].id])
    assert check.updated_turn_ids == [grown.id]
    printed = cli("verify", "--seal", seal).stdout
    assert f"Deleted: 1 turn of {chat.summary.id}" in printed and "1 sealed turn" in printed


def test_a_seal_holds_after_a_reset_and_a_migration(ledger, db, tmp_path, monkeypatch):
    fill(ledger, tmp_path)
    seal = ledger.seal().seal
    ledger.delete("a")
    ledger.close()
    recovery.reset(db, Telemetry())
    later = tmp_path / "later.sql"
    later.write_text(
        "CREATE TABLE more (id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL) STRICT;"
    )
    with closing(apsw.Connection(str(db))) as file, file:
        monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, later])
        schema.migrate(file, schema.VERSION + 1)
    monkeypatch.setattr(schema, "VERSION", schema.VERSION + 1)
    with Ledger(db) as opened:
        check = opened.verify_seal(seal)
    assert (check.holds, len(check.removals[0].turn_ids)) == (True, 4)


def test_no_guess_of_a_purged_turn_can_be_confirmed(ledger, db):
    ledger.append(turn("1", "The PIN is 4711"))
    ledger.seal()
    with closing(apsw.Connection(str(db))) as file:
        fact = seals._facts(file)["observations", 1]
        query = """SELECT salt, digest FROM sealed_facts f JOIN seal_salts ON sealed_id = f.id
                   WHERE fact_table = 'observations'"""
        salt, kept = file.execute(query).fetchone()
    assert digest(salt, fact.digest) == kept
    ledger.purge(Purge(text="4711"))
    left = all_bytes(db)
    assert (kept in left, salt in left, fact.digest in left) == (True, False, False)


def test_a_seal_of_another_ledger_or_a_cut_one_is_refused(cli, ledger, sealed, tmp_path):
    fill(ledger, tmp_path)
    own = ledger.seal().seal
    assert "another ledger" in cli("verify", "--seal", sealed[1], status=1).stdout
    assert not ledger.verify_seal(own.replace("seal1-2", "seal1-3")).holds
    for cut in (own[:-1], "", "seal1-99999999T999999Z-1-" + "a" * 32):
        with pytest.raises(InvalidInputError, match="not a whole seal"):
            ledger.verify_seal(cut)
