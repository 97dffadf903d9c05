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
from chatledger.store.write import fact_rows, parts, texts, turn_index

_ID_GAP = 1_000_000
"""New ids start this far on, since other rows and windows may still hold those of lost rows."""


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
    turn_index.derive_all(db)
    shown = dict(sql.rows(db, "SELECT key, observation_id FROM turn_index"))
    return Losses(partial=len(mended & set(shown.values())), lost=len(listed - shown.keys()))


def _copy_facts(db: Connection, found: Iterable[Row]) -> set[str]:
    """Returns the turns that the damaged ledger's index listed."""
    widths = {
        table: len(sql.rows(db, f"PRAGMA table_info({table})")) for table in fact_rows.tables(db)
    }
    listed = set()
    for rowid, values in found:
        match rowid, values:
            case None, [str(key), str(), int()] | [
                str(),
                int(),
                str(key),
                _,
                _,
                _,
                _,
                _,
                _,
                _,
                _,
                _,
                _,
            ] if len(key) == 16:
                listed.add(key)
            case int(), [None, *rest, int(checksum)]:
                row = [rowid, *rest]
                for table, width in widths.items():
                    if width == len(values) and fact_rows.checksum(table, row) == checksum:
                        db.execute(
                            f"INSERT OR IGNORE INTO {table} VALUES ({'?, ' * len(row)}?)",
                            (*row, checksum),
                        )
    return listed


def _mend(db: Connection) -> set[int]:
    """Writes each observation that lost a part again, with the loss marked. Returns their ids."""
    while (
        db.execute(
            f"DELETE FROM texts WHERE id IN ({verify.dangling('texts', 'base_id', 'texts')})"
        )
        and db.changes()
    ):
        pass
    broken = " UNION ".join(verify.dangling(*r) for r in verify.REFERENCES if r[0] == "parts")
    bad_parts = sql.column(
        db,
        f"""WITH RECURSIVE bad (id) AS (
              {broken} UNION SELECT parts.id FROM bad JOIN parts ON previous_id = bad.id)
            SELECT id FROM bad""",
    )
    lacking = " UNION ".join(
        verify.dangling(*r) for r in verify.REFERENCES if r[0] == "observations"
    )
    query = f"""{lacking} UNION SELECT id FROM observations
                WHERE last_part_id IN (SELECT value FROM json_each(?))"""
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
    header = turn_index.Header(*fields)
    # It must rank below the whole turn, which its source may still have.
    header = header._replace(digest=packed.digest, size=min(ranking.size(content), header.size - 1))
    stored = (
        texts.put(db, content.prompt),
        parts.put(db, header.session_key, packed, []),
    )
    return fact_rows.add(db, "observations", *header[1:], *stored, packed.details)
