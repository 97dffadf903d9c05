"""The PostgreSQL mirror: where it is, what may go there, and what is on its way."""

from typing import NamedTuple

from chatledger.model.observation import Gap, LoggedPayload, Observation
from chatledger.model.record import Count, Record, Time


class Target(Record, kw_only=True, frozen=True):
    """It has no field for a password."""

    host: str
    port: int
    user: str
    database: str
    ca_file: str | None = None
    """The certificate that the server's must be signed by. Left out, the system's."""

    def __str__(self) -> str:
        return f"{self.user}@{self.host}:{self.port}/{self.database}"


class Choices(Record, kw_only=True, frozen=True):
    """Each needs its own yes."""

    earlier: bool = False
    """Turns that were asked before the consent go too."""
    attachments: bool = False
    unknown_trust: bool = False
    """Imports, and what programs store, go too."""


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
    """The last row of each table that the server has been told of."""

    observations: int = 0
    logged_payloads: int = 0
    notes: int = 0
    turn_tombstones: int = 0
    scope_tombstones: int = 0
    text_tombstones: int = 0


class Account(Observation, kw_only=True, frozen=True):
    borrowed: dict[int, str] = {}
    """A section that repeats a turn has only that text's digest, so deleting the turn leaves no copy."""


class TurnRecord(Record, kw_only=True, frozen=True):
    """All that a restore needs of a turn."""

    accounts: list[Account]
    """The best first."""
    logged: list[LoggedPayload] = []
    stored_at: Time | None = None
    """Of a turn with no time of its own."""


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
    """Of two ledgers' rows for one turn, the higher stays."""
    revived: bool
    """It was deleted, and then brought back on purpose."""
    aliases: list[str]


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
    """It reaches turns that the server has and the ledger has pruned."""

    scope: str
    key: str
    asked_before: int


class MirrorBatch(NamedTuple):
    """One transaction on the server. Sending it twice changes nothing."""

    cursor: Cursor
    """Where it ends."""
    turns: list[TurnRow] = []
    conversations: list[ConversationRow] = []
    deleted: list[str] = []
    scopes: list[RemovedScope] = []
    purged_texts: list[tuple[int, int, int, bytes, bytes]] = []
    """The time of each purge and its fingerprint, which never leaves the machine."""


class Mirrored(NamedTuple):
    """A conversation as the server gives it back."""

    id: str
    title: str | None
    workspace: str | None
    pinned: bool
    records: list[str]
    gaps: list[Gap]
