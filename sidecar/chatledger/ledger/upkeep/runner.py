"""Keeps the ledger within its limits, in small paced steps and in one process at a time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from msgspec import UNSET
from msgspec.structs import replace

from chatledger.ledger import removal
from chatledger.ledger.telemetry import Telemetry
from chatledger.ledger.upkeep import indexing
from chatledger.ledger.upkeep.throttle import BACKGROUND, CarryOn, Throttle
from chatledger.model.errors import BusyError
from chatledger.model.record import now
from chatledger.model.reports import Removal
from chatledger.model.upkeep import Event, Health, LimitChange, LimitResult, Limits, Notice
from chatledger.rules.removal import retention
from chatledger.store import checkpoints, telemetry_events
from chatledger.store.db import errors, vacuum
from chatledger.store.db.database import Connection, Database
from chatledger.store.mirror import mirror_state
from chatledger.store.read import queries
from chatledger.store.removal import deletion, limits

_WORTH_VACUUMING = 1 << 20
_LONG_LOG = 16 << 20
_TRANSCRIPT_DAYS = 7


class Upkeep:
    def __init__(self, database: Database, telemetry: Telemetry) -> None:
        self._database, self._telemetry = database, telemetry

    def health(self) -> Health:
        database = self._database

        def work(db: Connection) -> tuple[Limits, bool, bool]:
            current = limits.current(db)
            first = telemetry_events.first_times(db)
            just_agreed = now() < first.get("prune-approved", 0) + retention.NOTICE_MS
            soon = not (just_agreed or "pruned" in first) and limits.is_near(db, current, now())
            return current, soon, limits.pins_pass_limit(db, current)

        current, soon, pins = database.read(work)
        notices = {
            Notice(
                code="prune-soon",
                message="The ledger is at or near a limit, so its oldest turns will be pruned. "
                "To keep them, raise the limit, or pin or export their conversations.",
            ): soon,
            Notice(
                code="pins-over-limit",
                message="Pinned conversations alone pass the size limit, so all others are pruned after a "
                "day. Raise the limit, or unpin some.",
            ): pins,
            Notice(
                code="purge-pending",
                message="A purge is pending: another program is reading the ledger. "
                "It finishes when that stops.",
            ): database.side_files.purge_pending.exists(),
            Notice(
                code="network-drive",
                message="The ledger is on a network drive, so it uses a rollback journal, which is slower.",
            ): not database.uses_wal(),
        }
        copies = list(map(str, database.side_files.copies()))
        return Health(
            limits=current,
            notices=[n for n, holds in notices.items() if holds],
            copies=copies,
            mirror=database.read(mirror_state.status),
            unreadable=database.read(checkpoints.problems),
        )

    def set_limits(self, change: LimitChange) -> LimitResult:
        """A lowered limit that would remove turns needs approval. Pruning comes with the upkeep."""

        def changed(old: Limits) -> Limits:
            given = {name: getattr(change, name) for name in Limits.__struct_fields__}
            return replace(
                old, **{name: value for name, value in given.items() if value is not UNSET}
            )

        def apply(db: Connection) -> Limits:
            limits.change(db, changed(limits.current(db)), now())
            if change.approved:
                telemetry_events.add(db, [Event(name="prune-approved", at=now())])
            return limits.current(db)

        old = self._database.read(limits.current)
        removes = self._preview(changed(old))
        if removes.turns and retention.is_lowered(old, changed(old)) and not change.approved:
            return LimitResult(applied=False, limits=old, removes=removes)
        new = self._database.write(apply) if changed(old) != old else old
        return LimitResult(applied=True, limits=new, removes=removes)

    def _preview(self, wanted: Limits) -> Removal:
        plan = self._database.read_apart(limits.plan, wanted, now())
        going = plan.beyond + plan.for_size
        return Removal(
            conversations=len({c.conversation for c in going}),
            turns=len(going),
            estimated=bool(plan.for_size),
        )

    def prune(self, dry_run: bool = False, carry_on: CarryOn = lambda: None) -> Removal:
        """Prunes and vacuums now. `carry_on` is called between steps, and may raise to stop."""
        if dry_run or not self._database.on_disk:
            return self._preview(self._database.read(limits.current))
        throttle = Throttle(self._database, BACKGROUND, carry_on)
        with self._alone(wait=True):
            indexing.catch_up(throttle)
            pruned = self._prune(throttle)
            indexing.scrub(throttle)
            self._vacuum(throttle, everything=True)
        self._telemetry.save(self._database)
        return pruned

    def run(self, carry_on: CarryOn = lambda: None) -> Removal | None:
        """Does what is due, unless another process is at it. The first prune waits for its warning."""
        current = self._database.read(limits.current)
        pruned, throttle = None, Throttle(self._database, BACKGROUND, carry_on)
        with suppress(BusyError), self._alone(wait=False):
            self._database.side_files.remove_transcripts(
                now() - _TRANSCRIPT_DAYS * retention.DAY_MS
            )
            indexing.catch_up(throttle)
            if self._database.read(limits.is_near, current, now()) and self._warned():
                pruned = self._prune(throttle)
            indexing.scrub(throttle, last_before=now() - retention.DAY_MS)
            self._vacuum(throttle, everything=self._database.size() > retention.max_bytes(current))
        self._telemetry.save(self._database)
        return pruned

    @contextmanager
    def _alone(self, wait: bool) -> Iterator[None]:
        with errors.explained(self._database.path):
            lock = self._database.side_files.lock("upkeep")
            try:
                lock.acquire(timeout=600, blocking=wait)
            except TimeoutError:
                raise BusyError("Another process is pruning the ledger. Try again later.") from None
        try:
            yield
        finally:
            lock.release()

    def _warned(self) -> bool:
        first = self._database.read(telemetry_events.first_times)
        if "limit-warning" not in first:
            self._telemetry.emit(Event(name="limit-warning", at=now()))
        approved = "prune-approved" in first or "pruned" in first
        return retention.may_prune(approved, first.get("limit-warning"), now())

    def _prune(self, throttle: Throttle) -> Removal:
        began, turns, begun = now(), 0, False
        conversations: set[str] = set()
        try:
            while True:
                current = self._database.read(limits.current)
                plan = self._database.read_apart(limits.plan, current, now(), begun)
                begun = begun or bool(plan.for_size)
                # The estimate for size is made again once the rest is gone.
                going, for_size = (plan.beyond, False) if plan.beyond else (plan.for_size, True)
                if not going:
                    break
                for batch in retention.steps(going):
                    removed = throttle.step(partial(_prune_some, batch, current, for_size))
                    if not removed:
                        break
                    turns += removed
                    conversations.update(candidate.conversation for candidate in batch[:removed])
                if for_size:
                    indexing.scrub(throttle)  # Only that frees their share of the index.
                    # Chasing a steady writer would rewrite the index for ever. The next run goes on.
                    if (self._database.read(queries.last_stored_at) or 0) > began:
                        break
            return Removal(conversations=len(conversations), turns=turns)
        finally:
            if turns:
                self._telemetry.emit(
                    Event(name="pruned", at=now(), turns=turns, milliseconds=max(0, now() - began))
                )

    def _vacuum(self, throttle: Throttle, everything: bool) -> None:
        began, freed = now(), 0
        if self._database.read(vacuum.free) > (0 if everything else _WORTH_VACUUMING):
            while step := throttle.step(vacuum.vacuum_step):
                freed += step
            self._telemetry.emit(
                Event(name="vacuumed", at=now(), bytes=freed, milliseconds=max(0, now() - began))
            )
            self._telemetry.save(self._database)
        if (
            everything
            or freed
            or self._database.size() - self._database.read(vacuum.used) > _LONG_LOG
        ):
            removal.empty_log(self._database)


def _prune_some(
    batch: list[retention.Candidate], planned: Limits, for_size: bool, db: Connection
) -> int:
    """0 if the plan no longer holds: a limit or pin has changed, or enough is gone."""
    if limits.current(db) != planned:
        return 0
    keys = [candidate.key for candidate in batch]
    if len(limits.prunable(db, keys, now())) < len(keys):
        return 0
    if for_size and (excess := retention.excess(planned, vacuum.used(db))) < sum(
        c.weight for c in batch
    ):
        keys = [] if not excess else keys if batch[0].whole else keys[:1]
    deletion.turns(db, keys, "prune", now())
    return len(keys)
