"""The rows of the four audits, and the filters that narrow them."""

from typing import Literal

from chatledger.model.record import Count, Key, Record, Time

RemovalReason = Literal["delete", "purge", "prune"]
PurgeRule = Literal["all", "before", "workspace", "text"]
SecretPlace = Literal[
    "prompt", "answer", "section", "attachment", "arguments", "output", "edit", "other"
]
MissingReason = Literal[
    "deleted",
    "purged",
    "pruned",
    "persistence-off",
    "excluded",
    "untrusted",
    "not-covered",
    "bad-time",
    "not-captured",
    "never-imported",
    "not-imported-yet",
    "unfinished",
    "unreadable",
]


class AuditTimes(Record, kw_only=True, frozen=True):
    after: Time | None = None
    before: Time | None = None


class AuditScope(AuditTimes, kw_only=True, frozen=True):
    """The filters of a search that need nothing of a turn's content."""

    workspace: str | None = None
    source: str | None = None


class AuditFilters(AuditScope, kw_only=True, frozen=True):
    """The filters of a search. They choose turns, and the audit lists all that is in those."""

    model: str | None = None
    tool: str | None = None
    file: str | None = None
    branch: str | None = None
    pinned: bool = False


class InTurn(Record, kw_only=True, frozen=True):
    """The stored turn that a row of an audit belongs to."""

    conversation_id: Key
    session_id: str | None
    turn_id: Key
    number: Count
    asked_at: Time | None
    superseded: bool
    source: str
    workspace: str | None


class CommandRun(InTurn, kw_only=True, frozen=True):
    """A command that an agent ran, or asked to run."""

    command: str | None
    """Null if it was withheld, or the source does not give it."""
    exit_code: int | None
    """Null if the source does not give it."""
    failed: bool
    denied: bool
    by_user: bool
    """The user typed it, as with `!`."""
    sub_agent: bool
    tool: str
    call_id: str | None


class MaskedSecret(InTurn, kw_only=True, frozen=True):
    """One kind of secret in one part of a turn. The ledger does not have its value."""

    kind: str
    place: SecretPlace
    withheld: bool
    """The text that held it was not stored at all."""
    tool: str | None = None
    call_id: str | None = None
    file: str | None = None
    """The file that was attached, read or edited there."""


class Removed(Record, kw_only=True, frozen=True):
    """What one delete, purge or prune took from one conversation."""

    reason: RemovalReason
    removed_at: Time
    conversation_id: Key | None
    """Null for a purge that found no stored turn. It still keeps turns out."""
    session_id: str | None
    turns: Count | None
    """Null for a conversation that was pruned whole, of which no count is kept."""
    rule: PurgeRule | None = None
    """What a purge selected by. Null for a purge of secrets."""
    stored_again: Count = 0
    """How many of the turns the ledger holds now: restored ones, or masked copies."""


class MissingTurn(Record, kw_only=True, frozen=True):
    """A turn that a log has and the ledger lacks, or a part of a log that cannot be read."""

    reason: MissingReason
    file: str
    line: Count | None = None
    problem: str | None = None
    """Why it cannot be read."""
    source: str | None = None
    session_id: str | None = None
    conversation_id: Key | None = None
    """Set if the ledger has other turns of the session."""
    turn_id: Key | None = None
    """The id that the turn had, or would have, in the ledger."""
    source_turn_id: str | None = None
    asked_at: Time | None = None


class SourcesAudit(Record, kw_only=True, frozen=True):
    logs: Count
    turns: Count
    """In those logs. A turn that several of them hold counts once."""
    missing: list[MissingTurn]
