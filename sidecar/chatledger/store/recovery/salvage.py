"""Fills an empty ledger with every fact that can still be read from a damaged one."""

from collections.abc import Iterable
from typing import NamedTuple

from apsw import Connection
from msgspec.structs import replace

from chatledger.model.content import Section, Withheld
from chatledger.rules.identity import ranking
from chatledger.store.db import sql
from chatledger.store.recovery import verify
from chatledger.store.recovery.raw_pages import Row
from chatledger.store.removal import unmasked
from chatledger.store.write import fact_rows, parts, texts, turn_index

_ID_GAP = 1_000_000
"""New ids skip this many, since other rows and open windows may still refer to lost rows."""


class Losses(NamedTuple):
    partial: int
    lost: int


def fill(db: Connection, found: Iterable[Row]) -> Losses:
    listed = _copy_facts(db, found)
    fact_rows.retire_ids(db, skip=_ID_GAP)
    mended = _mend(db)
    for target, release in (("parts", parts.release), ("texts", texts.release)):
        for row_id in sql.column(db, verify.unreferenced(target)):
            release(db, row_id)
    db.execute(
        "DELETE FROM logged_payloads WHERE turn_key NOT IN (SELECT turn_key FROM observations)"
    )
    db.execute("DELETE FROM notes WHERE session_key NOT IN (SELECT session_key FROM observations)")
    # No later purge could reach the salt of a fact that is lost.
    for table in fact_rows.tables(db):
        lost = f"SELECT id FROM sealed_facts WHERE fact_table = ? AND fact_id NOT IN (SELECT id FROM {table})"
        db.execute(f"DELETE FROM seal_salts WHERE sealed_id IN ({lost})", (table,))
    turn_index.derive_all(db)
    unmasked.suspect_all(db)
    shown = dict(sql.rows(db, "SELECT key, observation_id FROM turn_index"))
    return Losses(partial=len(mended & set(shown.values())), lost=len(listed - shown.keys()))


def _copy_facts(db: Connection, found: Iterable[Row]) -> set[str]:
    """Copies each row whose checksum fits a table. Returns the turn keys found in the old index."""
    widths = {t: len(sql.rows(db, f"PRAGMA table_info({t})")) for t in fact_rows.tables(db)}
    listed = set()
    for rowid, values in found:
        match rowid, values:
            case None, [str(key), str(), int()] if len(key) == 16:  # An entry of its index by key.
                listed.add(key)
            case None, [str(), int(), str(key), *_] if len(key) == 16 and len(values) == 13:
                listed.add(key)  # A row of `turn_index`.
            case int(), [None, *rest, int(checksum)]:
                row = [rowid, *rest]
                for table, width in widths.items():
                    if width == len(values) and fact_rows.checksum(table, row) == checksum:
                        insert = f"INSERT OR IGNORE INTO {table} VALUES ({'?, ' * len(row)}?)"
                        db.execute(insert, (*row, checksum))
    return listed


def _mend(db: Connection) -> set[int]:
    """Writes each observation that lost a part again, with the loss marked. Returns their ids."""

    def dangling(table: str) -> str:
        return " UNION ".join(verify.dangling(*r) for r in verify.REFERENCES if r[0] == table)

    while sql.rows(db, f"DELETE FROM texts WHERE id IN ({dangling('texts')}) RETURNING id"):
        pass  # Deleting a text leaves those that extend it dangling in turn.
    query = f"""WITH RECURSIVE bad (id) AS (
                  {dangling("parts")} UNION SELECT parts.id FROM bad JOIN parts ON previous_id = bad.id)
                SELECT id FROM bad"""
    bad_parts = sql.column(db, query)
    query = f"{dangling('observations')} UNION SELECT id FROM observations WHERE last_part_id {sql.IN_LIST}"
    mended = {_rewrite(db, row_id) for row_id in sql.column(db, query, sql.listed(bad_parts))}
    return {row_id for row_id in mended if row_id}


def _rewrite(db: Connection, row_id: int) -> int | None:
    *fields, prompt_id, last_part_id, details = fact_rows.get(db, "observations", row_id)
    content = parts.unpack(db, details, prompt_id, last_part_id)
    db.execute("DELETE FROM observations WHERE id = ?", (row_id,))
    if texts.get(db, prompt_id) is None:
        if not any(response.text for response in content.responses):
            return None
        lost = Section(kind="user", label="Prompt", withheld=Withheld(reason="damaged"))
        content = replace(content, sections=(*content.sections, lost))
    packed = parts.pack(content)
    header = turn_index.Header._make((*fields, prompt_id))
    # The mended copy must rank below the intact turn, which a later import may bring back.
    header = header._replace(digest=packed.digest, size=min(ranking.size(content), header.size - 1))
    stored = parts.put(db, header.session_key, packed, [])
    return fact_rows.add(db, "observations", *header[1:-1], *stored, packed.details)
