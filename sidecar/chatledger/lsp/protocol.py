"""The parameters and results of the requests in `requests.py`, and the two notifications."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, UnsetType

from chatledger.model.answers.audit import AuditScope, CommandRun, MaskedSecret, Removed
from chatledger.model.answers.usage import Grouping, UsageReport
from chatledger.model.consent import Agent, Privacy
from chatledger.model.content import Message
from chatledger.model.conversation import Summary, Workspace
from chatledger.model.errors import Code
from chatledger.model.fork import Edit
from chatledger.model.mirror import Choices, Target
from chatledger.model.record import Count, Name, Record, Time
from chatledger.model.reports import ExportFormat, FolderMove, Place, Problem, Purge, Totals
from chatledger.model.search import Hit, Search
from chatledger.model.upkeep import Event, Health

PageSize = Annotated[int, Meta(ge=1, le=10_000)]
FilePath = Annotated[str, Meta(min_length=1, pattern=r"^[^\x00]*$")]


class ConfigureParams(Privacy, kw_only=True, frozen=True):
    """A window's settings and trust. The sidecar decides from them what may be stored."""

    enabled: bool
    workspace_trusted: bool = False
    allow_untrusted: bool = False
    """The user opted in for this untrusted workspace."""
    since: Time | None = None
    """Since when these settings have been in force. A restarted sidecar catches up from then."""
    enabled_since: Time | None = None
    """When `enabled` last changed, if before `since`. Among windows, the latest change wins."""
    opted_in_earlier: bool = False
    """The opt-in is not new, so it covers no agent that the ledger has no answer for."""
    capture_while_closed: bool = False
    """Also capture a trusted workspace's agents while its window is closed."""
    workspace: str | None = None
    """The path of the open folder or workspace file."""
    workspace_folders: tuple[str, ...] = ()
    """Agents that work in these folders are captured if the workspace is trusted and local."""
    exclude_folders: tuple[str, ...] = ()
    """Nothing is captured in these folders, or below them."""
    chat_folder: FilePath | None = None
    """Where the editor saves this window's chats. It need not exist yet."""
    history_for_agents: Literal["off", "workspace", "all"] = "off"
    """Whose chats `historyTool` may read: none, this workspace's, or every workspace's."""


class StatusParams(Record, kw_only=True, frozen=True):
    session_id: Name | None = None
    """A session or conversation id. Defaults to the chat last in focus, or the workspace's latest."""


class Fault(Record, kw_only=True, frozen=True):
    """Why a call or the ledger failed. It is also the `data` of every error response."""

    code: Code
    message: str


class Status(Record, kw_only=True, frozen=True):
    state: Literal["on", "disabled", "untrusted", "excluded", "unavailable"]
    persisted: bool
    """Turns are being stored and, if a session was named, the ledger holds it."""
    turns: Count
    """Stored turns on the conversation's current branch."""
    conversation: Summary | None = None
    totals: Totals | None = None
    path: str
    fault: Fault | None = None
    """With state `on`, the fault only delays capture."""
    problems: list[Problem] = []
    """What capture could not read."""
    health: Health | None = None
    events: list[Event] = []
    """The latest telemetry events, oldest first."""
    agents: list[Agent] = []
    """With state `on`, whose chats this window's editor captures."""


class ChooseAgentsParams(Record, kw_only=True, frozen=True):
    capture: dict[str, bool]
    """For an agent's `source`, whether to capture its chats from now on. Others stay as they are."""


class AppendResult(Record, kw_only=True, frozen=True):
    persisted: bool
    """True only after a durable commit."""
    duplicate: bool | None = None
    turns: Count | None = None
    reason: (
        Literal["disabled", "untrusted", "excluded", "unavailable", "deleted", "busy", "disk-full"]
        | None
    ) = None
    dropped_options: tuple[str, ...] = ()
    """Request options that are not on the allowlist."""


class LogPayloadParams(Record, kw_only=True, frozen=True):
    """Give `messages` for the sidecar to hash, or a `hash` of your own."""

    session_id: Name
    turn_id: Name
    messages: list[Message] | None = None
    hash: Name | None = None
    at: Time | None = None


class ListParams(Record, kw_only=True, frozen=True):
    offset: Count = 0
    limit: PageSize = 200
    workspace: str | UnsetType | None = UNSET
    """A `path` from `workspaces`."""
    pinned: bool = False
    """Only pinned conversations."""


class ListResult(Record, kw_only=True, frozen=True):
    conversations: list[Summary]
    total: Count


class ReplayParams(Record, kw_only=True, frozen=True):
    id: Name
    """A conversation id, the start of one, or a session id."""
    start: Count = 0
    limit: PageSize = 50


class WorkspacesResult(Record, kw_only=True, frozen=True):
    workspaces: list[Workspace]


class SearchResult(Record, kw_only=True, frozen=True):
    hits: list[Hit]
    hints: list[str] = []
    """What to tell the user of a filter that seems mistaken. It was searched for as text."""


class HistoryToolParams(Record, kw_only=True, frozen=True):
    name: Name
    """A history tool, such as `searchChats`."""
    arguments: dict[str, Any] = {}


class HistoryToolResult(Record, kw_only=True, frozen=True):
    text: str
    """The answer, ready to give to a model."""


class UsageReportsParams(Record, kw_only=True, frozen=True):
    groupings: Annotated[list[Grouping], Meta(max_length=6)]
    filters: Search | None = None


class UsageReportsResult(Record, kw_only=True, frozen=True):
    reports: list[UsageReport]
    """One for each grouping, in their order."""


class PageParams(Record, kw_only=True, frozen=True):
    id: Name
    turn_id: Name | None = None
    """A turn's id, ours or its source's. It picks the branch, and the page unless `page` is given."""
    every_branch: bool = False
    page: Count | None = None
    limit: PageSize = 50


class RenameParams(Record, kw_only=True, frozen=True):
    id: Name
    title: Annotated[str, Meta(max_length=1024)]
    """An empty title restores the one that the source gave."""


class TurnParams(Record, kw_only=True, frozen=True):
    id: Name
    turn_id: Name


class ForkParams(TurnParams, kw_only=True, frozen=True):
    edits: list[Edit] = []


class RestoreParams(Record, kw_only=True, frozen=True):
    id: Name
    turn_id: Name | None = None
    """The last turn to restore. Defaults to the end of the current branch."""


class AuditCommandsResult(Record, kw_only=True, frozen=True):
    commands: list[CommandRun]


class AuditSecretsResult(Record, kw_only=True, frozen=True):
    secrets: list[MaskedSecret]


class AuditRemovalsResult(Record, kw_only=True, frozen=True):
    removals: list[Removed]


class AuditSourcesParams(AuditScope, kw_only=True, frozen=True):
    paths: list[FilePath] = []
    """Files or folders. By default, the logs that the ledger has read and those in the usual places."""
    work_done_token: str | int | None = None


class ImportParams(Record, kw_only=True, frozen=True):
    paths: list[FilePath]
    """Files, or folders to search. A ledger or a backup is merged, if it is named itself."""
    restore_deleted: bool = False
    map_folders: list[FolderMove] = []
    allow_removal: bool = False
    """Without it, a ledger whose deletions would remove something here is a problem, and is not merged."""
    dry_run: bool = False
    """Only count what merging the ledgers would do. Chat files are not read."""
    work_done_token: str | int | None = None


class MapFolderResult(Record, kw_only=True, frozen=True):
    conversations: Count


class ExportParams(Record, kw_only=True, frozen=True):
    """Give `ids` or `all`."""

    format: ExportFormat
    ids: list[Name] = []
    all: bool = False
    path: FilePath | None = None
    """The file to write, or a folder for one file each. Left out, the text is returned."""
    overwrite: bool = False
    details: bool = False
    """Markdown and HTML also get witnesses, request options, prompt sections and tools' payloads."""
    first_turn: Count | None = None
    """With one conversation, leaves out the turns with a lower `number`."""
    last_turn: Count | None = None
    """With one conversation, leaves out the turns with a higher `number`."""
    work_done_token: str | int | None = None


class ExportResult(Record, kw_only=True, frozen=True):
    conversations: Count
    text: str | None = None


class DeleteParams(Record, kw_only=True, frozen=True):
    id: Name
    turn_id: Name | None = None
    """Delete this turn alone."""
    dry_run: bool = False


class PurgeParams(Purge, kw_only=True, frozen=True):
    """Give one of `all`, `workspace`, `before`, `text` and `secrets`."""


class SnapshotParams(Record, kw_only=True, frozen=True):
    text: str | None
    """What the editor exported of the chat in focus: empty if there is none, null if it failed."""
    manual: bool = False
    """True if the user asked for the snapshot, false in answer to `chatledger/snapshotWanted`."""


class SnapshotResult(Record, kw_only=True, frozen=True):
    conversation: Summary | None
    """The chat in focus, if the ledger holds any of it."""
    saved_turns: Count
    """How many turns were new or updated."""


class PayloadResult(Record, kw_only=True, frozen=True):
    messages: list[Message] | None
    """Null if any part of the prompt is unknown or withheld."""


class DiscoverResult(Record, kw_only=True, frozen=True):
    places: list[Place]


class PinParams(Record, kw_only=True, frozen=True):
    id: Name
    pinned: bool = True


class PruneParams(Record, kw_only=True, frozen=True):
    dry_run: bool = False
    work_done_token: str | int | None = None


class NoParams(Record, kw_only=True, frozen=True):
    """An empty object. A request that can be cancelled also takes a token for its progress."""

    work_done_token: str | int | None = None


class SealParams(Record, kw_only=True, frozen=True):
    seal: str
    work_done_token: str | int | None = None


class BackupParams(Record, kw_only=True, frozen=True):
    path: FilePath
    overwrite: bool = False
    work_done_token: str | int | None = None


class ResetParams(Record, kw_only=True, frozen=True):
    approved: bool
    """The user has agreed. Nothing happens otherwise."""


class RemoteParams(Record, kw_only=True, frozen=True):
    url: Name
    """postgresql://USER@HOST:PORT/DATABASE"""
    ca_file: FilePath | None = None
    password: str | None = None
    """The sidecar keeps the password only in memory. Without one, libpq reads its password file."""


class ConnectParams(RemoteParams, kw_only=True, frozen=True):
    choices: Choices = Choices()
    approved: bool = False
    """The user has read `warning` and agreed. Otherwise nothing is stored, and no socket opened."""


class ConnectResult(Record, kw_only=True, frozen=True):
    target: Target
    warning: str
    connected: bool


class PasswordParams(Record, kw_only=True, frozen=True):
    target: Target
    password: str | None


class RemoteRestoreParams(RemoteParams, kw_only=True, frozen=True):
    restore_deleted: bool = False
    work_done_token: str | int | None = None


class RemoteResult(Record, kw_only=True, frozen=True):
    target: Target | None
    """The mirror last connected, if there was one."""
    turns: Count = 0
    """How many turns were pushed or erased."""


PREFIX = "chatledger/"

STATUS_CHANGED = "chatledger/statusChanged"
"""A notification to the client, with a `Status`, after a write or a change of state."""

SNAPSHOT_WANTED = "chatledger/snapshotWanted"
"""A notification to the client, which answers with a `chatledger/snapshot` request."""
