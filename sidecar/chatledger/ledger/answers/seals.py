"""Makes and checks seals. Sealing writes in short steps, so chats go on being stored meanwhile."""

from functools import partial

from msgspec.structs import replace

from chatledger.ledger.upkeep.throttle import WAITED_FOR, Throttle, exclusive
from chatledger.model.answers.seal import SealCheck, Sealed
from chatledger.model.errors import NotFoundError
from chatledger.model.record import now
from chatledger.rules.answers import seal
from chatledger.store.answers import seals
from chatledger.store.db.database import Database
from chatledger.store.recovery import verify

_BATCH = 1000


def make(database: Database) -> Sealed:
    if not database.on_disk:
        raise NotFoundError(f"There is no ledger at {database.path}")
    with exclusive(database, "seal", 600, "sealing the ledger"):
        began = now()
        facts, broken = database.read_apart(seals.survey)
        if broken:
            database.write(seals.mark_broken, broken, began)
            facts, _ = database.read_apart(seals.survey)
        throttle = Throttle(database, WAITED_FOR)
        for start in range(0, len(facts), _BATCH):
            throttle.step(partial(seals.add, facts=facts[start : start + _BATCH]))
        made, stored = database.read_apart(seals.current, began // 1000)
    return Sealed(seal=str(made), facts=stored, broken_facts=len(broken))


def check(database: Database, line: str) -> SealCheck:
    """Any other finding counts against the seal too, since the derived tables decide what is shown."""
    given = seal.parse(line)
    verdict = database.read_apart(verify.ledger, given)
    found = verdict.seal or SealCheck(holds=False, findings=[], sealed_at=given.seconds * 1000)
    return replace(found, holds=not verdict.findings, findings=verdict.findings)
