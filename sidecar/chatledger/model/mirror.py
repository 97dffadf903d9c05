"""Records for the PostgreSQL mirror: its address, the user's consent, and the batches sent to it."""

from typing import NamedTuple

from chatledger.model.observation import Gap, LoggedPayload, Observation
from chatledger.model.record import Count, Record, Time


class Target(Record, kw_only=True, frozen=True):
    """The address of a mirror's database. It deliberately has no field for a password."""

    host: str
    port: int
    user: str
    database: str
    ca_file: str | None = None
    """The CA certificate that must have signed the server's. By default, the system's CAs are used."""

    def __str__(self) -> str:
        return f"{self.user}@{self.host}:{self.port}/{self.database}"


class Choices(Record, kw_only=True, frozen=True):
    """What else may be mirrored. The user agrees to each of these separately."""

    earlier: bool = False
    """Also send turns that were asked before the consent was given."""
    attachments: bool = False
    unknown_trust: bool = False
    """Also send imported turns and those that programs store, whose workspace trust is unknown."""


class Grant(Record, kw_only=True, frozen=True):
    """The user's consent to one target."""

    id: int = 0
    target: Target
    choices: Choices
    since: Time
    """Turns that were asked before this stay on the machine."""
    ledger_id: str
    """Random. It tells this ledger's rows from those of the user's other ledgers."""


class MirrorStatus(Record, kw_only=True, frozen=True):
    target: Target
    choices: Choices
    notice: str
    """The sentence to show wherever the user looks, with the host and the backlog."""
    waiting_turns: Count
    waiting_deletions: Count
    pushed_at: Time | None
    fault: str | None


class Cursor(NamedTuple):
    """For each table, the id of the last row that was pushed to the server."""

    observations: int = 0
    logged_payloads: int = 0
    notes: int = 0
    turn_tombstones: int = 0
    scope_tombstones: int = 0
    text_tombstones: int = 0


class Account(Observation, kw_only=True, frozen=True):
    borrowed: dict[int, str] = {}
    """Digests, by position, of sections that repeat another turn, so deleting that leaves no copy."""


class TurnRecord(Record, kw_only=True, frozen=True):
    """Everything needed to restore a turn from the mirror."""

    accounts: list[Account]
    """The turn's observations, best first."""
    logged: list[LoggedPayload] = []
    stored_at: Time | None = None
    """When the turn was stored. It is set only if the time of asking is unknown."""


class TurnRow(NamedTuple):
    id: str
    conversation_id: str
    number: int
    superseded: bool
    asked_at: int
    model: str | None
    prompt: str
    answer: str
    record: bytes
    rank: list[int]
    """When two ledgers push the same turn, the server keeps the row with the higher rank."""
    aliases: list[str]
    restored_at: int | None
    """When the user brought the turn back on purpose, if they had deleted it."""


class ConversationRow(NamedTuple):
    id: str
    source: str
    session_id: str | None
    title: str | None
    workspace: str | None
    pinned: bool
    sessions: list[str]
    superseded: list[str]
    gaps: list[Gap]
    """The places of the turns that the user deleted."""


class RemovedScope(NamedTuple):
    """A removal of a session, a workspace or everything. It also covers turns only the server has."""

    scope: str
    key: str
    asked_before: int
    removed_at: int


class MirrorBatch(NamedTuple):
    """One transaction on the server. Sending it twice changes nothing."""

    cursor: Cursor
    """The cursor after this batch."""
    turns: list[TurnRow] = []
    conversations: list[ConversationRow] = []
    deleted: dict[str, int] = {}
    """The keys of deleted turns, each with the time of its deletion."""
    scopes: list[RemovedScope] = []
    purged_texts: list[tuple[int, int, int, bytes, bytes]] = []
    """The time and fingerprint of each purged text. They are used locally, and never sent."""


class Mirrored(NamedTuple):
    """A conversation as the server gives it back."""

    id: str
    title: str | None
    workspace: str | None
    pinned: bool
    records: list[str]
    gaps: list[Gap]
