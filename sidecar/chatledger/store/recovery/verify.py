"""Checks the file, every checksum and reference, and the derived tables. It changes nothing."""

from collections.abc import Iterator
from typing import Any

from apsw import Connection

from chatledger.model import progress
from chatledger.model.answers.seal import SealCheck
from chatledger.model.upkeep import Verdict
from chatledger.rules.answers.seal import Seal
from chatledger.store.answers import seals
from chatledger.store.db import errors, sql
from chatledger.store.search import search_index
from chatledger.store.write import fact_rows, turn_index

REFERENCES = (
    ("observations", "prompt_id", "texts"),
    ("observations", "last_part_id", "parts"),
    ("parts", "previous_id", "parts"),
    ("parts", "text_id", "texts"),
    ("parts", "second_text_id", "texts"),
    ("texts", "base_id", "texts"),
)


def dangling(table: str, column: str, target: str) -> str:
    return f"SELECT id FROM {table} WHERE {column} NOT IN (SELECT id FROM {target}) AND {column} IS NOT NULL"


def unreferenced(target: str) -> str:
    held = (f"SELECT {column} FROM {table}" for table, column, to in REFERENCES if to == target)
    return " EXCEPT ".join([f"SELECT id FROM {target}", *held])


def ledger(db: Connection, seal: Seal | None = None) -> Verdict:
    """Runs every check. It needs a connection of its own, since it leaves temporary tables behind."""
    findings: list[str] = []
    checked: list[int] = []
    sealed: list[SealCheck] = []
    checks = {
        "the file": _file(db),
        "the checksums": _checksums(db, checked),
        "the references": _references(db),
        "the guards": _guards(db),
        "the seal": _seal(db, seal, sealed),
        "the derived tables": _derived(db),
        "the search index": _search(db),
    }
    with progress.stage("verifying", len(checks), if_cancelled="Nothing was changed."):
        for subject, check in checks.items():
            try:
                with progress.stage(subject):
                    findings += check
            except (*errors.UNREADABLE, ValueError, TypeError, LookupError):
                findings.append(f"Damage keeps {subject} from being checked")
            progress.advance()
    return Verdict(rows=sum(checked), findings=findings, seal=next(iter(sealed), None))


def facts_are_sound(db: Connection) -> bool:
    """Checks what every format has: the file, the checksums, and that no text or part is missing."""
    missing = (sql.value(db, f"{dangling(*each)} LIMIT 1") for each in REFERENCES)
    return not (any(_file(db)) or any(_checksums(db, [])) or any(missing))


def _file(db: Connection) -> Iterator[str]:
    if (found := sql.column(db, "PRAGMA integrity_check(5)")) != ["ok"]:
        yield f"SQLite finds the file damaged: {found[0].splitlines()[-1]}"


def _checksums(db: Connection, checked: list[int]) -> Iterator[str]:
    for table in fact_rows.tables(db):
        count, altered = 0, []
        rows: Iterator[Any] = db.execute(f"SELECT * FROM {table}")
        for *values, checksum in rows:
            count += 1
            if fact_rows.checksum(table, values) != checksum:
                altered.append(values[0])
        checked.append(count)
        if altered:
            yield f"Rows of {table} that fail their checksum: {len(altered)}, from id {altered[0]}"


def _references(db: Connection) -> Iterator[str]:
    for table, column, target in REFERENCES:
        if count := len(sql.rows(db, dangling(table, column, target))):
            yield f"Rows of {table} whose {column} is missing: {count}"
    for target in ("parts", "texts"):
        if count := len(sql.rows(db, unreferenced(target))):
            yield f"Rows of {target} that belong to no turn: {count}"


def _guards(db: Connection) -> Iterator[str]:
    triggers = set(sql.column(db, "SELECT name FROM sqlite_schema WHERE type = 'trigger'"))
    for table in fact_rows.tables(db):
        if not triggers >= {f"{table}_no_{verb}" for verb in ("update", "delete", "replace")}:
            yield f"A trigger that keeps {table} append-only is missing"


def _seal(db: Connection, seal: Seal | None, sealed: list[SealCheck]) -> Iterator[str]:
    if seal:
        sealed.append(seals.check(db, seal))
        yield from sealed[0].findings


def _derived(db: Connection) -> Iterator[str]:
    """Derives the tables again, into temporary tables that shadow the real ones, and compares them."""
    for table in turn_index.TABLES:
        query = """SELECT sql FROM main.sqlite_schema
                   WHERE tbl_name = ? AND type IN ('table', 'index') ORDER BY type DESC"""
        for statement in filter(None, sql.column(db, query, table)):
            db.execute(statement.replace("CREATE TABLE", "CREATE TEMP TABLE"))
    turn_index.derive_all(db)
    # `extensible` only allows a short cut, and an earlier release allowed it less often.
    db.execute("""UPDATE temp.conversation_index SET extensible = 0
                  WHERE key IN (SELECT key FROM main.conversation_index WHERE NOT extensible)""")
    for table in turn_index.TABLES:
        query = "SELECT count(*) FROM (SELECT * FROM {1}.{0} EXCEPT SELECT * FROM {2}.{0})"
        both_ways = query.format(table, "main", "temp"), query.format(table, "temp", "main")
        if count := max(sql.value(db, each) for each in both_ways):
            yield f"Rows of {table} that do not follow from the facts: {count}"


def _search(db: Connection) -> Iterator[str]:
    if count := search_index.faults(db):
        yield f"Rows of the search index that do not follow from the facts: {count}"
