"""What the user has agreed to: privacy options, consent periods, and how far capture has read."""

from typing import Literal, NamedTuple

from chatledger.model.record import Record
from chatledger.model.reports import Problem

Trust = Literal["trusted", "untrusted", "unknown"]


class Privacy(Record, kw_only=True, frozen=True):
    store_attachments: bool = False
    store_tool_output: bool = True
    mask_secrets: bool = True
    store_fingerprints: bool = True
    """Keep a short hash of each line that an edit adds."""


class Origin(Record, kw_only=True, frozen=True):
    """Where a program's turns come from, and the privacy options and trust that apply to them."""

    source: str = "extension"
    privacy: Privacy = Privacy()
    trust: Trust = "unknown"
    workspace: str | None = None


class Agent(Record, kw_only=True, frozen=True):
    """A program whose chats an editor can capture."""

    source: str
    name: str
    captured: bool | None = None
    """Left out until the user has been asked. Until then its chats are not captured."""


class TurnMark(NamedTuple):
    """By this, capture knows a turn with no time again. The hashes are too short to confirm a guess."""

    prompt: str
    answer: str
    earliest: int | None
    """It was asked between these two times. Both are None if nothing tells when."""
    latest: int | None


class ReadPosition(Record, kw_only=True, frozen=True):
    """How far capture has read a file."""

    size: int
    modified_ns: int
    resume: str | None
    reader_versions: int
    """The sum of all readers' versions. When it changes, the file is read again from the start."""
    last_period_id: int
    """The newest consent period that existed when the file was read."""
    passed_over_at: int | None
    """The time of the latest turn that was skipped because no consent period covered it."""
    problems: list[Problem]
    marks: list[TurnMark] | None = None
    """For a file whose turns have no times, every turn that it has been seen to hold."""
    marked_at: int = 0


class Switch(Record, kw_only=True, frozen=True):
    """The user turned persistence, or the capture of one agent, on or off in one editor."""

    editor: str
    enabled: bool
    at: int


class Period(Record, kw_only=True, frozen=True):
    """A time during which the user agreed to the capture of one folder's chats."""

    id: int = 0
    chat_folder: str
    workspace: str | None
    trust: Trust
    privacy: Privacy
    agent_folders: tuple[str, ...] = ()
    """Agents that work in these folders are covered too."""
    excluded: tuple[str, ...] = ()
    lasting: bool = False
    """True if the period outlasts its window. Such a period covers only agents' logs."""
    opened_at: int
    closed_at: int | None = None
