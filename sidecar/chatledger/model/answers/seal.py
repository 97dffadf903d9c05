"""A seal, and what checking one shows."""

from typing import Literal

from chatledger.model.record import Count, Key, Record, Time


class Sealed(Record, kw_only=True, frozen=True):
    seal: str
    """One line with no content of any chat. It proves something only if it is kept elsewhere."""
    facts: Count
    """How many stored facts it covers."""
    broken_facts: Count = 0
    """How many facts of earlier seals were found changed or missing."""


class SealedRemoval(Record, kw_only=True, frozen=True):
    """The sealed facts of one conversation that were removed for one reason, in one minute."""

    reason: Literal["delete", "purge", "prune", "upgrade"]
    removed_at: Time
    conversation_id: Key | None
    turn_ids: list[Key]
    other_facts: Count
    """Facts that are no turn, such as titles and tombstones."""


class SealCheck(Record, kw_only=True, frozen=True):
    holds: bool
    """Every sealed fact is unchanged, or is among the removals."""
    findings: list[str]
    """Why it does not hold."""
    sealed_at: Time
    unchanged_facts: Count = 0
    removals: list[SealedRemoval] = []
    updated_turn_ids: list[Key] = []
    """Sealed turns of which more was stored later. What they show now may be that later version."""
