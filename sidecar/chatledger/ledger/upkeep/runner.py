"""Keeps the ledger within its limits, in small paced steps and in one process at a time."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from functools import partial

from msgspec import UNSET
from msgspec.structs import replace

from chatledger.ledger import removal
from chatledger.ledger.telemetry import Telemetry
from chatledger.ledger.upkeep import indexing
from chatledger.ledger.upkeep.throttle import BACKGROUND, WAITED_FOR, CarryOn, Throttle, exclusive
from chatledger.model import progress
from chatledger.model.errors import BusyError
from chatledger.model.record import now
from chatledger.model.reports import Removal
from chatledger.model.upkeep import Event, Health, LimitChange, LimitResult, Limits, Notice
from chatledger.rules.removal import retention
from chatledger.store import checkpoints, telemetry_events
from chatledger.store.db import vacuum
from chatledger.store.db.database import Connection, Database
from chatledger.store.mirror import mirror_state
from chatledger.store.read import queries
from chatledger.store.removal import deletion, limits, unmasked

_TURNS_PER_STEP = {BACKGROUND: 8, WAITED_FOR: 32}
_PAGES_PER_STEP = {BACKGROUND: 32, WAITED_FOR: 512}
_WORTH_VACUUMING = 1 << 20
_LARGE_WAL = 16 << 20
_TRANSCRIPT_LIFE_MS = 7 * retention.DAY_MS

_PRUNE_SOON = Notice(
    code="prune-soon",
    message="The ledger is at or near a limit, so its oldest turns will be pruned. "
    "To keep them, raise the limit, or pin or export their conversations.",
)
_PINS_OVER_LIMIT = Notice(
    code="pins-over-limit",
    message="Pinned conversations alone pass the size limit, so all others are pruned after a "
    "day. Raise the limit, or unpin some.",
)
_PURGE_PENDING = Notice(
    code="purge-pending",
    message="A purge is pending: another program is reading the ledger. It finishes when that stops.",
)
_INTERRUPTED = Notice(
    code="purge-pending",
    message="A delete or purge was interrupted, so some of its turns may remain. Run it again.",
)
_UNMASKED = Notice(
    code="unmasked-secrets",
    message="Some chats from before the upgrade hold secrets that this version would mask. "
    "To remove them, run Purge in the editor, or: chatledger purge --secrets",
)
_NETWORK_DRIVE = Notice(
    code="network-drive",
    message="The ledger is on a network drive, so it uses a rollback journal, which is slower.",
)


class Upkeep:
    def __init__(self, database: Database, telemetry: Telemetry) -> None:
        self._database, self._telemetry = database, telemetry

    def health(self) -> Health:
        database = self._database
        notices = database.read(_limit_notices)
        if database.side_files.is_purge_held_up():
            notices.append(_PURGE_PENDING)
        if database.side_files.interrupted_removals():
            notices.append(_INTERRUPTED)
        if database.read(unmasked.any_left):
            notices.append(_UNMASKED)
        if not database.uses_wal():
            notices.append(_NETWORK_DRIVE)
        return Health(
            limits=database.read(limits.current),
            notices=notices,
            copies=list(map(str, database.side_files.copies())),
            mirror=database.read(mirror_state.status),
            unreadable=database.read(checkpoints.problems),
        )

    def set_limits(self, change: LimitChange) -> LimitResult:
        """Lowering a limit needs approval if it would remove turns. The next upkeep removes them."""
        values = {name: getattr(change, name) for name in Limits.__struct_fields__}
        given = {name: value for name, value in values.items() if value is not UNSET}

        def apply(db: Connection) -> Limits:
            limits.change(db, replace(limits.current(db), **given), now())
            if change.approved:
                telemetry_events.add(db, [Event(name="prune-approved", at=now())])
            return limits.current(db)

        old = self._database.read(limits.current)
        wanted = replace(old, **given)
        removes = self._preview(wanted)
        if removes.turns and retention.is_lowered(old, wanted) and not change.approved:
            return LimitResult(applied=False, limits=old, removes=removes)
        new = self._database.write(apply) if wanted != old else old
        return LimitResult(applied=True, limits=new, removes=removes)

    def _preview(self, wanted: Limits) -> Removal:
        plan = self._database.read_apart(limits.plan, wanted, now())
        going = plan.beyond + plan.for_size
        conversations = len({candidate.conversation for candidate in going})
        return Removal(conversations=conversations, turns=len(going), estimated=bool(plan.for_size))

    def prune(self, dry_run: bool = False, carry_on: CarryOn = lambda: None) -> Removal:
        """Prunes and vacuums now. `carry_on` is called between steps, and may raise to stop."""
        if dry_run or not self._database.on_disk:
            return self._preview(self._database.read(limits.current))
        throttle = Throttle(self._database, WAITED_FOR, carry_on)
        with _pruning(), self._alone(wait=600):
            indexing.catch_up(throttle)
            pruned = self._prune(throttle)
            with progress.stage("freeing space"):
                indexing.scrub(throttle)
                self._vacuum(throttle, everything=True)
        self._telemetry.save(self._database)
        return pruned

    def run(self, carry_on: CarryOn = lambda: None, waited_for: bool = False) -> Removal | None:
        """Does the upkeep that is due, unless another process is doing it. Warns before the first prune.

        If a user is waiting for it, the work rests less.
        """
        current = self._database.read(limits.current)
        pruned = None
        throttle = Throttle(self._database, WAITED_FOR if waited_for else BACKGROUND, carry_on)
        with suppress(BusyError), self._alone(wait=0):
            self._database.side_files.remove_transcripts(now() - _TRANSCRIPT_LIFE_MS)
            indexing.catch_up(throttle)
            is_near = self._database.read(limits.is_near, current, now())
            if is_near and self._warn_or_allow_pruning():
                with _pruning():
                    pruned = self._prune(throttle)
            indexing.scrub(throttle, last_before=now() - retention.DAY_MS)
            self._vacuum(throttle, everything=self._database.size() > retention.max_bytes(current))
        self._telemetry.save(self._database)
        return pruned

    def _alone(self, wait: float) -> AbstractContextManager[None]:
        return exclusive(self._database, "upkeep", wait, "pruning the ledger")

    def _warn_or_allow_pruning(self) -> bool:
        first = self._database.read(telemetry_events.first_times)
        if "limit-warning" not in first:
            self._telemetry.emit(Event(name="limit-warning", at=now()))
        approved = "prune-approved" in first or "pruned" in first
        return retention.may_prune(approved, first.get("limit-warning"), now())

    def _prune(self, throttle: Throttle) -> Removal:
        began, turns, shrinking = now(), 0, False
        conversations: set[str] = set()
        try:
            while True:
                current = self._database.read(limits.current)
                plan = self._database.read_apart(limits.plan, current, now(), shrinking)
                shrinking = shrinking or bool(plan.for_size)
                # Turns past the age or count limit go first. The next round estimates the size anew.
                going, for_size = (plan.beyond, False) if plan.beyond else (plan.for_size, True)
                if not going:
                    break
                total = turns + len(going) + (0 if for_size else len(plan.for_size))
                for removed in _prune_in_steps(throttle, going, current, for_size):
                    turns += len(removed)
                    conversations.update(candidate.conversation for candidate in removed)
                    progress.report(turns, total)
                if for_size:
                    indexing.scrub(throttle)  # Frees the removed turns' share of the index.
                    # Leave newer turns to the next run, or a steady writer would keep this one going.
                    if (self._database.read(queries.last_stored_at) or 0) > began:
                        break
            return Removal(conversations=len(conversations), turns=turns)
        finally:
            if turns:
                self._telemetry.emit_timed("pruned", began, turns=turns)

    def _vacuum(self, throttle: Throttle, everything: bool) -> None:
        began, freed = now(), 0
        if self._database.read(vacuum.free) > (0 if everything else _WORTH_VACUUMING):
            while step := throttle.step(
                partial(vacuum.vacuum_step, pages=_PAGES_PER_STEP[throttle.rest])
            ):
                freed += step
            self._telemetry.emit_timed("vacuumed", began, bytes=freed)
            self._telemetry.save(self._database)
        unused = self._database.size() - self._database.read(vacuum.used)
        if everything or freed or unused > _LARGE_WAL:
            removal.empty_log(self._database)


def _pruning() -> AbstractContextManager[None]:
    state = "The turns that were pruned are gone, and all others are whole."
    return progress.stage("pruning", unit="turns", if_cancelled=state)


def _limit_notices(db: Connection) -> list[Notice]:
    current, first = limits.current(db), telemetry_events.first_times(db)
    just_agreed = now() < first.get("prune-approved", 0) + retention.NOTICE_MS
    soon = not (just_agreed or "pruned" in first) and limits.is_near(db, current, now())
    return [_PRUNE_SOON] * soon + [_PINS_OVER_LIMIT] * limits.pins_pass_limit(db, current)


def _prune_in_steps(
    throttle: Throttle, going: list[retention.Candidate], planned: Limits, for_size: bool
) -> Iterator[list[retention.Candidate]]:
    """Yields what each transaction removed, and ends early once one removes nothing."""
    for batch in retention.steps(going, _TURNS_PER_STEP[throttle.rest]):
        while batch:
            if not (removed := throttle.step(partial(_prune_some, batch, planned, for_size))):
                return
            yield batch[:removed]
            del batch[:removed]


def _prune_some(
    batch: list[retention.Candidate], planned: Limits, for_size: bool, db: Connection
) -> int:
    """Returns how many turns it removed: none if a limit or pin has changed, or enough is gone."""
    if limits.current(db) != planned:
        return 0
    keys = [candidate.key for candidate in batch]
    if len(limits.prunable(db, keys, now())) < len(keys):
        return 0
    if for_size:
        excess = retention.excess(planned, vacuum.used(db))
        keys = [candidate.key for candidate in retention.for_size(batch, excess, None)]
    deletion.turns(db, keys, "prune", now())
    return len(keys)
