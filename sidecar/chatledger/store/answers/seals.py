"""Seals the facts, and checks them against a seal.

Sealing saves a salted hash of each fact, and a seal is one hash of all of those. So a fact can be
removed later while its hash stays, and an append has nothing more to do.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from apsw import Connection

from chatledger.model.answers.seal import SealCheck, SealedRemoval
from chatledger.rules.answers import seal
from chatledger.rules.answers.seal import Seal, digest
from chatledger.store.db import sql
from chatledger.store.write import fact_rows

_NOT_SEALED_ALONE = ("texts", "parts", "sealed_facts", "seal_salts")
"""Texts and parts are sealed with the observations that hold them."""
_BROKEN = "broken"
"""The reason that is recorded for a sealed fact that a later sealing finds changed or missing."""
_LISTED = (
    "SELECT id, fact_table, fact_id, session_key, turn_key, digest FROM sealed_facts ORDER BY id"
)
_MINUTE_MS = 60_000

_Place = tuple[str, int]
"""A fact's table and id."""


class Fact(NamedTuple):
    table: str
    id: int
    session_key: str | None
    turn_key: str | None
    digest: bytes


class _Sealed(NamedTuple):
    id: int
    table: str
    fact_id: int
    session_key: str | None
    turn_key: str | None
    digest: bytes

    @property
    def place(self) -> _Place:
        return self.table, self.fact_id

    def fits(self, fact: Fact | None, salt: bytes | None) -> bool:
        return fact is not None and digest(salt, fact.digest) == self.digest


def _rows(db: Connection, table: str) -> Iterator[dict[str, Any]]:
    names = sql.column(db, "SELECT name FROM pragma_table_info(?) WHERE name != 'checksum'", table)
    for row in db.execute(f"SELECT {', '.join(names)} FROM {table} ORDER BY id"):
        yield dict(zip(names, row, strict=True))


def _facts(db: Connection) -> dict[_Place, Fact]:
    """Hashes every fact. A row's hash takes in those of the texts and parts that it holds."""
    texts: dict[int, bytes] = {}
    for row in _rows(db, "texts"):
        texts[row["id"]] = digest(*row.values(), texts.get(row["base_id"]))
    parts: dict[int, bytes] = {}
    for row in _rows(db, "parts"):
        # A borrowed text is sealed with the turn that owns it, and goes with that turn.
        held = texts.get(row["text_id"]), texts.get(row["second_text_id"])
        parts[row["id"]] = digest(*row.values(), *held, parts.get(row["previous_id"]))
    facts = {}
    for table in fact_rows.tables(db):
        for row in () if table in _NOT_SEALED_ALONE else _rows(db, table):
            held = texts.get(row.get("prompt_id", 0)), parts.get(row.get("last_part_id", 0))
            keys = row.get("session_key"), row.get("turn_key")
            facts[table, row["id"]] = Fact(table, row["id"], *keys, digest(*row.values(), *held))
    return facts


def _salts(db: Connection) -> dict[int, bytes]:
    return dict(sql.rows(db, "SELECT sealed_id, salt FROM seal_salts"))


def survey(db: Connection) -> tuple[list[Fact], list[int]]:
    """The facts that are not sealed yet, and the ids of the sealed ones that no longer fit."""
    facts, salts, broken = _facts(db), _salts(db), []
    removed = set(sql.column(db, "SELECT sealed_id FROM sealed_removals"))
    for sealed in map(_Sealed._make, db.execute(_LISTED)):
        if sealed.id not in removed and not sealed.fits(
            facts.pop(sealed.place, None), salts.get(sealed.id)
        ):
            broken.append(sealed.id)
    return list(facts.values()), broken


def mark_broken(db: Connection, sealed_ids: Sequence[int], now: int) -> None:
    """Earlier seals go on failing for these facts. A new seal takes the ledger as it is."""
    fact_rows.unseal(db, sealed_ids, _BROKEN, now)


def add(db: Connection, facts: Sequence[Fact]) -> int:
    """Seals those of the facts that have not been removed since they were read."""
    for fact in facts:
        if sql.value(db, f"SELECT 1 FROM {fact.table} WHERE id = ?", fact.id):
            salt = os.urandom(16)
            sealed_id = fact_rows.add(db, "sealed_facts", *fact[:-1], digest(salt, fact.digest))
            fact_rows.add(db, "seal_salts", sealed_id, salt)
    return len(facts)


def current(db: Connection, seconds: int) -> tuple[Seal, int]:
    """The seal of all that has been sealed, and how many of those facts are still stored."""
    stored = sql.value(db, "SELECT count(*) FROM seal_salts")
    return seal.over(db.execute(_LISTED), seconds), stored


def check(db: Connection, given: Seal) -> SealCheck:
    listed = list(map(_Sealed._make, sql.rows(db, f"{_LISTED} LIMIT ?", given.length)))
    if seal.over(listed, given.seconds) != given:
        finding = (
            "The seal does not fit this ledger's list of sealed facts. It was mistyped or made on "
            "another ledger, this is a copy from before it, or the list was changed"
        )
        return SealCheck(holds=False, findings=[finding], sealed_at=given.seconds * 1000)
    facts, salts, covered = _facts(db), _salts(db), {sealed.place for sealed in listed}
    query = "SELECT sealed_id, id, reason, removed_at FROM sealed_removals ORDER BY id DESC"
    removals = {sealed_id: rest for sealed_id, *rest in sql.rows(db, query)}
    faults: dict[tuple[str, str], list[int]] = defaultdict(list)
    removed, unchanged = [], set()
    for sealed in listed:
        fact = facts.get(sealed.place)
        removal_id, reason, removed_at = removals.get(sealed.id, (None, None, None))
        if ("sealed_removals", removal_id) in covered:
            continue  # It was gone before this seal was made.
        if sealed.fits(fact, salts.get(sealed.id)):
            unchanged.add(sealed.place)
        elif fact is None and reason in fact_rows.REASONS:
            removed.append((sealed, reason, removed_at))
        else:
            fault = "were changed" if fact else "are missing, with no record of a removal"
            faults[sealed.table, fault].append(sealed.fact_id)
    last = Counter[str]()
    for table, fact_id in covered:
        last[table] = max(last[table], fact_id)
    reported = {(table, fact_id) for (table, _), ids in faults.items() for fact_id in ids}
    for table, fact_id in facts.keys() - unchanged - reported:
        if fact_id <= last[table]:
            faults[table, "were put in among the sealed ones"].append(fact_id)
    sealed_turns = {sealed.turn_key for sealed in listed if sealed.table == "observations"}
    later = (f for f in facts.values() if f.table == "observations" and f.id > last[f.table])
    return SealCheck(
        holds=not faults,
        findings=[
            f"Rows of {table} that {fault} since the seal: {len(ids)}, from id {min(ids)}"
            for (table, fault), ids in sorted(faults.items())
        ],
        sealed_at=given.seconds * 1000,
        unchanged_facts=len(unchanged),
        removals=_grouped(db, removed),
        updated_turn_ids=sorted(
            {f.turn_key for f in later if f.turn_key and f.turn_key in sealed_turns}
        ),
    )


def _grouped(db: Connection, removed: list[tuple[_Sealed, Any, int]]) -> list[SealedRemoval]:
    conversations = dict(sql.rows(db, "SELECT key, conversation_key FROM session_index"))
    groups = defaultdict(list)
    for sealed, reason, at in removed:
        conversation = conversations.get(sealed.session_key, sealed.session_key)
        groups[at // _MINUTE_MS, reason, conversation or ""].append((sealed, at))
    return [
        SealedRemoval(
            reason=reason,
            removed_at=min(at for _, at in group),
            conversation_id=conversation or None,
            turn_ids=sorted({s.turn_key or "" for s, _ in group if s.table == "observations"}),
            other_facts=sum(s.table != "observations" for s, _ in group),
        )
        for (_, reason, conversation), group in sorted(groups.items())
    ]
