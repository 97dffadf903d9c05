"""Limits, health and recovery."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType, field

from chatledger.model.answers.seal import SealCheck
from chatledger.model.errors import Code
from chatledger.model.mirror import MirrorStatus
from chatledger.model.record import Count, Record, Time
from chatledger.model.reports import Problem, Removal

Positive = Annotated[int, Meta(ge=1, le=10**9)]


class Limits(Record, kw_only=True, frozen=True):
    max_size_mb: Positive = field(name="maxSizeMB")
    """The largest size of the database, with its WAL and indexes."""
    max_turns: Positive
    """The most turns per conversation, including superseded ones."""
    max_age_days: Positive | None


DEFAULT_LIMITS = Limits(max_size_mb=2048, max_turns=5000, max_age_days=None)


class LimitChange(Record, kw_only=True, frozen=True):
    """A change to the limits. A limit that is omitted keeps its value."""

    max_size_mb: Positive | UnsetType = field(name="maxSizeMB", default=UNSET)
    max_turns: Positive | UnsetType = UNSET
    max_age_days: Positive | UnsetType | None = UNSET
    """Null means no limit."""
    approved: bool = False
    """The user has seen what the change removes, and agreed."""


class LimitResult(Record, kw_only=True, frozen=True):
    applied: bool
    """False if a lowered limit would remove turns and was not approved."""
    limits: Limits
    """The limits that are now in force."""
    removes: Removal
    """What the requested limits prune, or would prune."""


class Event(Record, kw_only=True, frozen=True):
    """A telemetry event. It has no field for free text, and goes only to the log and the ledger."""

    name: Literal[
        "fault", "recovered", "limit-warning", "prune-approved", "pruned", "vacuumed", "reset"
    ]
    at: Time
    code: Code | None = None
    turns: Count | None = None
    bytes: Count | None = None
    milliseconds: Count | None = None


class Notice(Record, kw_only=True, frozen=True):
    """Something that the user should know, though nothing has failed."""

    code: Literal[
        "prune-soon",
        "pins-over-limit",
        "purge-pending",
        "network-drive",
        "live-capture-off",
        "unmasked-secrets",
    ]
    message: str


class Health(Record, kw_only=True, frozen=True):
    limits: Limits
    notices: list[Notice]
    unreadable: list[Problem] = []
    """What capture could not read, in any workspace."""
    mirror: MirrorStatus | None = None
    """Set while data may leave this machine."""
    copies: list[str]
    """Files that were set aside by a reset, or saved before a migration."""


class Verdict(Record, kw_only=True, frozen=True):
    rows: Count
    """How many checksums were checked."""
    findings: list[str]
    """Empty for a sound ledger. They include those of the seal."""
    seal: SealCheck | None = None
    """Set if a seal was given, and the ledger could be read."""


class Salvage(Record, kw_only=True, frozen=True):
    """What a reset saved and lost."""

    conversations: Count
    turns: Count
    partial_turns: Count
    """Among the saved turns, those that lost some part, which they show as withheld."""
    lost_turns: Count
    """A lower bound, since damage can erase every trace of a turn."""
    tombstones: Count
    set_aside: str
    """The path of the old file's copy. It is kept until the next delete or purge."""
