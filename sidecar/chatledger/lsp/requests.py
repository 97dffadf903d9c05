"""Every custom request, each declared once by the function that handles it.

`scripts/generate.py` makes the schema, the TypeScript and the reference page from these functions'
annotations and docstrings. They run off the event loop, and know nothing of frames or ids.
"""

from collections.abc import Callable
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from chatledger.ledger import LedgerService, default_path, recovery
from chatledger.lsp import protocol as p
from chatledger.lsp.window import Window
from chatledger.mirror import actions
from chatledger.model import progress
from chatledger.model.answers.audit import AuditFilters, AuditTimes, SourcesAudit
from chatledger.model.answers.blame import Blame, Blamed
from chatledger.model.answers.seal import SealCheck, Sealed
from chatledger.model.answers.usage import UsageQuery, UsageReport
from chatledger.model.conversation import Conversation, Page, Summary, TurnRange
from chatledger.model.errors import InvalidInputError, NotPermittedError, StoreError
from chatledger.model.fork import Answer, Draft, Fork, Restored, Transcript
from chatledger.model.observation import NewTurn
from chatledger.model.record import Record
from chatledger.model.reports import Appended, FolderMove, ImportReport, Removal, Totals
from chatledger.model.search import Search
from chatledger.model.upkeep import LimitChange, LimitResult, Salvage, Verdict
from chatledger.rules import consent, mirroring
from chatledger.rules.search import query
from chatledger.sources.json.fields import as_workspace, path_of


class Call(NamedTuple):
    window: Window


Handler = Callable[[Call, Any], Record]


class Request(NamedTuple):
    handle: Handler
    params: type[Record]
    result: type[Record]
    writes: bool
    """True if the request may change the ledger, so that the editor must refresh its views."""
    slow: bool
    """True if later requests do not wait for this one. It still waits for earlier ones."""
    cancellable: bool
    """True if it reports its progress, and stops at a cancellation."""


REQUESTS: dict[str, Request] = {}


def request(
    name: str, writes: bool = False, slow: bool = False, cancellable: bool = False
) -> Callable[[Handler], Handler]:
    def declare(handle: Handler) -> Handler:
        _, params, result = handle.__annotations__.values()
        REQUESTS[name] = Request(handle, params, result, writes, slow or cancellable, cancellable)
        return handle

    return declare


@request("configure")
def configure(call: Call, params: p.ConfigureParams) -> p.Status:
    """Reports the window's settings and trust."""
    call.window.configure(params)
    return call.window.status()


@request("chooseAgents")
def choose_agents(call: Call, params: p.ChooseAgentsParams) -> p.Status:
    """Turns the capture of agents on or off, for every window of this editor."""
    call.window.choose_agents(params.capture)
    return call.window.status()


@request("upgrade", writes=True, cancellable=True)
def upgrade(call: Call, params: p.NoParams) -> p.NoParams:
    """Migrates an older ledger. With consent, it also rereads and indexes. Can be cancelled."""
    call.window.upgrade()
    return p.NoParams()


@request("status")
def status(call: Call, params: p.StatusParams) -> p.Status:
    """Says whether turns are stored, and how many."""
    return call.window.status(params.session_id)


def _store(window: Window, work: Callable[[LedgerService], Appended]) -> p.AppendResult:
    """Runs a write. A failure is a result and not an error, so that the caller's chat goes on."""
    window.follow_switch()
    state = window.state
    if state != "on":
        return p.AppendResult(persisted=False, reason=state)
    try:
        appended = work(window.permitted_ledger())
    except StoreError as error:
        window.note_outcome(error)
        if error.code == "busy" or error.code == "disk-full":
            return p.AppendResult(persisted=False, reason=error.code)
        return p.AppendResult(persisted=False, reason="unavailable")
    window.note_outcome(None)
    if appended.outcome == "deleted":
        return p.AppendResult(persisted=False, reason="deleted")
    return p.AppendResult(
        persisted=True,
        duplicate=appended.outcome == "duplicate",
        turns=appended.turns,
        dropped_options=appended.dropped_options,
    )


@request("appendTurn", writes=True)
def append_turn(call: Call, turn: NewTurn) -> p.AppendResult:
    """Stores a turn."""
    window = call.window
    privacy, trust, workspace = window.privacy, window.trust, window.facts.workspace
    if turn.workspace:
        turn = replace(turn, workspace=as_workspace(path_of(turn.workspace) or turn.workspace))
        if consent.is_within(turn.workspace or "", window.facts.exclude_folders):
            return p.AppendResult(persisted=False, reason="excluded")
    return _store(window, lambda ledger: ledger.append(turn, privacy, trust, workspace))


@request("logPayload", writes=True)
def log_payload(call: Call, params: p.LogPayloadParams) -> p.AppendResult:
    """Records a turn's real model call."""
    sent = params.messages or params.hash
    if not sent or (params.messages and params.hash):
        raise InvalidInputError("Give one of `messages` and `hash`")
    logged = (params.session_id, params.turn_id, sent, params.at, call.window.privacy)
    return _store(call.window, lambda ledger: ledger.log_payload(*logged))


@request("list")
def list_conversations(call: Call, params: p.ListParams) -> p.ListResult:
    """Lists conversations, newest first."""
    ledger = call.window.ledger()
    if params.pinned:
        pins = ledger.conversations(workspace=params.workspace, pinned=True)
        return p.ListResult(conversations=pins[params.offset :][: params.limit], total=len(pins))
    found = ledger.conversations(params.offset, params.limit, params.workspace)
    counted = (w for w in ledger.workspaces() if params.workspace in (UNSET, w.path))
    return p.ListResult(conversations=found, total=sum(w.conversations for w in counted))


@request("workspaces")
def workspaces(call: Call, params: p.NoParams) -> p.WorkspacesResult:
    """Lists workspaces, newest first."""
    return p.WorkspacesResult(workspaces=call.window.ledger().workspaces())


@request("search", slow=True)
def search(call: Call, params: Search) -> p.SearchResult:
    """Finds turns in every workspace."""
    return p.SearchResult(hits=call.window.ledger().search(params), hints=query.parse(params).hints)


@request("blame", slow=True)
def blame(call: Call, params: Blame) -> Blamed:
    """Tells which chats wrote a file, some of its lines, or a commit."""
    return call.window.ledger().blame(params, use_git=call.window.facts.workspace_trusted)


@request("historyTool", slow=True)
def history_tool(call: Call, params: p.HistoryToolParams) -> p.HistoryToolResult:
    """Runs one of the tools with which an agent reads past chats, if the user has turned them on."""
    scope = call.window.history_scope()
    text = call.window.ledger().history.run(params.name, params.arguments, scope)
    return p.HistoryToolResult(text=text)


@request("usage", slow=True)
def usage(call: Call, params: UsageQuery) -> UsageReport:
    """Adds up tokens, cost, turns, failed steps and time."""
    return call.window.ledger().usage.report(params)


@request("usageReports", slow=True)
def usage_reports(call: Call, params: p.UsageReportsParams) -> p.UsageReportsResult:
    """Gives several groupings of `usage`, from one reading of the turns."""
    reports = call.window.ledger().usage.reports(params.groupings, params.filters)
    return p.UsageReportsResult(reports=reports)


@request("page")
def page(call: Call, params: p.PageParams) -> Page:
    """Reads a page of one branch, or the page with a turn."""
    ledger = call.window.ledger()
    return ledger.page(params.id, params.turn_id, params.every_branch, params.page, params.limit)


@request("rename", writes=True)
def rename(call: Call, params: p.RenameParams) -> Summary:
    """Gives a conversation a title."""
    return call.window.ledger().rename(params.id, params.title)


@request("draft")
def draft(call: Call, params: p.TurnParams) -> Draft:
    """Gives the sections that a fork of a turn starts from."""
    return call.window.ledger().forks.draft(params.id, params.turn_id)


@request("fork", writes=True)
def fork(call: Call, params: p.ForkParams) -> Fork:
    """Stores an edited prompt as a new conversation."""
    forks = call.window.permitted_ledger().forks
    return forks.fork(params.id, params.turn_id, params.edits, call.window.origin)


@request("answerFork", writes=True)
def answer_fork(call: Call, params: Answer) -> Fork:
    """Stores that a fork is being sent, or the model's answer and what was sent."""
    return call.window.permitted_ledger().forks.answer(params, call.window.origin)


@request("restore")
def restore(call: Call, params: p.RestoreParams) -> Restored:
    """Gives a branch in the editor's own format."""
    return call.window.ledger().restore(params.id, params.turn_id)


@request("transcript")
def transcript(call: Call, params: p.RestoreParams) -> Transcript:
    """Writes a branch to a file that a new chat can be given."""
    return call.window.ledger().transcript(params.id, params.turn_id)


@request("replay")
def replay(call: Call, params: p.ReplayParams) -> Conversation:
    """Reads a page of turns. Calls no model."""
    return call.window.ledger().conversation(params.id, params.start, params.limit)


@request("import", writes=True, cancellable=True)
def import_files(call: Call, params: p.ImportParams) -> ImportReport:
    """Reads chat files, and merges other ledgers. Can be cancelled."""

    def report(done: int, total: int) -> None:
        call.window.permitted_ledger()  # Turning persistence off stops a running import.
        progress.report(done, total)

    ledger, privacy = call.window.permitted_ledger(), call.window.privacy
    paths, excluded = list(map(Path, params.paths)), call.window.facts.exclude_folders
    merging = params.map_folders, params.allow_removal, params.dry_run
    return ledger.import_files(paths, privacy, params.restore_deleted, report, excluded, *merging)


@request("mapFolder", writes=True)
def map_folder(call: Call, params: FolderMove) -> p.MapFolderResult:
    """Gives the conversations in and below a folder a new one."""
    return p.MapFolderResult(conversations=call.window.ledger().map_folder(params))


@request("export", cancellable=True)
def export(call: Call, params: p.ExportParams) -> p.ExportResult:
    """Writes JSON, Markdown or HTML. Can be cancelled."""
    if params.all == bool(params.ids):
        raise InvalidInputError("Give one of `ids` and `all`")
    ledger = call.window.ledger()
    chosen = ledger.select(None if params.all else params.ids)
    only = TurnRange.of(params.first_turn, params.last_turn)
    if params.path is None:
        ledger.export_into(
            text := StringIO(newline=""), chosen, params.format, params.details, only
        )
        return p.ExportResult(conversations=len(chosen), text=text.getvalue())
    ledger.export_to(
        Path(params.path), chosen, params.format, params.overwrite, params.details, only
    )
    return p.ExportResult(conversations=len(chosen))


@request("delete", writes=True)
def delete(call: Call, params: p.DeleteParams) -> Removal:
    """Removes a conversation or a turn for good."""
    return call.window.ledger().delete(params.id, params.turn_id, params.dry_run)


@request("purge", writes=True)
def purge(call: Call, params: p.PurgeParams) -> Removal:
    """Removes many conversations or turns for good."""
    return call.window.ledger().purge(params)


@request("snapshot", writes=True)
def snapshot(call: Call, params: p.SnapshotParams) -> p.SnapshotResult:
    """Stores the chat in focus before the editor saves it."""
    ledger, live = call.window.permitted_ledger(), call.window.live
    if live is None:
        raise InvalidInputError("A snapshot needs a `chatFolder` in `chatledger/configure`")
    conversation, saved = live.take(ledger, params.text, params.manual)
    call.window.changed()
    return p.SnapshotResult(conversation=conversation, saved_turns=saved)


@request("payload")
def payload(call: Call, params: p.TurnParams) -> p.PayloadResult:
    """Rebuilds the messages of a turn's last model call."""
    return p.PayloadResult(messages=call.window.ledger().messages(params.id, params.turn_id))


@request("discover")
def discover(call: Call, params: p.NoParams) -> p.DiscoverResult:
    """Lists the folders where editors and agents keep chats."""
    from chatledger.sources import discovery  # It loads every reader.

    return p.DiscoverResult(places=discovery.discover(editors=call.window.editors()))


@request("auditCommands", slow=True)
def audit_commands(call: Call, params: AuditFilters) -> p.AuditCommandsResult:
    """Lists the commands that agents ran, oldest first."""
    return p.AuditCommandsResult(commands=call.window.ledger().audit.commands(params))


@request("auditSecrets", slow=True)
def audit_secrets(call: Call, params: AuditFilters) -> p.AuditSecretsResult:
    """Lists which kinds of secret were masked in which turn."""
    return p.AuditSecretsResult(secrets=call.window.ledger().audit.secrets(params))


@request("auditRemovals", slow=True)
def audit_removals(call: Call, params: AuditTimes) -> p.AuditRemovalsResult:
    """Lists the deletes, purges and prunes that were made between two times."""
    return p.AuditRemovalsResult(removals=call.window.ledger().audit.removals(params))


@request("auditSources", cancellable=True)
def audit_sources(call: Call, params: p.AuditSourcesParams) -> SourcesAudit:
    """Compares the ledger with the logs, and says why each missing turn is missing. Can be cancelled."""
    window, paths = call.window, list(map(Path, params.paths))
    excluded, editors = window.facts.exclude_folders, window.editors()
    return window.ledger().audit.sources(params, paths, excluded, editors)


@request("pin", writes=True)
def pin(call: Call, params: p.PinParams) -> Summary:
    """Pins a conversation, so that it is never pruned, or unpins it."""
    return call.window.ledger().pin(params.id, params.pinned)


@request("setLimits", writes=True)
def set_limits(call: Call, params: LimitChange) -> LimitResult:
    """Changes the limits, or says what the change would remove."""
    return call.window.permitted_ledger().upkeep.set_limits(params)


@request("prune", writes=True, cancellable=True)
def prune(call: Call, params: p.PruneParams) -> Removal:
    """Prunes and vacuums now. Can be cancelled."""
    return call.window.ledger().upkeep.prune(params.dry_run)


@request("verify", cancellable=True)
def verify(call: Call, params: p.NoParams) -> Verdict:
    """Checks every checksum and derived table. Can be cancelled."""
    return recovery.verify(default_path())


@request("seal", slow=True)
def seal(call: Call, params: p.NoParams) -> Sealed:
    """Gives a line by which `verifySeal` can later show that the stored facts are unchanged."""
    return call.window.ledger().seal()


@request("verifySeal", cancellable=True)
def verify_seal(call: Call, params: p.SealParams) -> SealCheck:
    """Checks the ledger as `verify` does, and its facts against a seal. Can be cancelled."""
    return call.window.ledger().verify_seal(params.seal)


@request("backup", cancellable=True)
def backup(call: Call, params: p.BackupParams) -> Totals:
    """Copies the ledger to a file. Can be cancelled."""
    ledger = call.window.ledger()
    ledger.backup(Path(params.path), params.overwrite)
    return ledger.totals()


@request("reset", writes=True)
def reset(call: Call, params: p.ResetParams) -> Salvage:
    """Sets the file aside and rebuilds it from what can be read."""
    if not params.approved:
        raise NotPermittedError("A reset needs the user's approval")
    return call.window.reset()


@request("remoteConnect", writes=True, slow=True)
def remote_connect(call: Call, params: p.ConnectParams) -> p.ConnectResult:
    """Returns the warning about a mirror, and turns the mirror on if the user has approved."""
    ledger, target = call.window.permitted_ledger(), mirroring.target(params.url, params.ca_file)
    warning = mirroring.warning(target, ledger.mirror.status())
    if params.approved:
        actions.connect(ledger, target, params.choices, params.password)
        call.window.pusher.remember(target, params.password)
    return p.ConnectResult(target=target, warning=warning, connected=params.approved)


@request("remotePassword")
def remote_password(call: Call, params: p.PasswordParams) -> p.NoParams:
    """Gives this sidecar the mirror's password."""
    call.window.pusher.remember(params.target, params.password)
    return p.NoParams()


@request("remotePush", cancellable=True)
def remote_push(call: Call, params: p.NoParams) -> p.RemoteResult:
    """Sends the waiting turns and deletions to the mirror now. Can be cancelled."""
    ledger = call.window.ledger()
    turns = actions.push(ledger, call.window.pusher.password, pushed=lambda _: progress.check())
    return p.RemoteResult(target=ledger.mirror.last_target(), turns=turns)


@request("remoteRestore", writes=True, cancellable=True)
def remote_restore(call: Call, params: p.RemoteRestoreParams) -> ImportReport:
    """Imports from a mirror. Can be cancelled."""
    window, target = call.window, mirroring.target(params.url, params.ca_file)
    password = params.password or window.pusher.password(target)
    ledger, privacy = window.permitted_ledger(), window.privacy
    return actions.restore(ledger, target, password, privacy, params.restore_deleted)


@request("remoteDisconnect", writes=True)
def remote_disconnect(call: Call, params: p.NoParams) -> p.RemoteResult:
    """Turns the mirror off at once."""
    mirror = call.window.ledger().mirror
    mirror.revoke()
    return p.RemoteResult(target=mirror.last_target())


@request("remoteErase", slow=True)
def remote_erase(call: Call, params: p.NoParams) -> p.RemoteResult:
    """Erases the user's rows from a mirror that is off."""
    mirror = call.window.ledger().mirror
    if mirror.current() or not (target := mirror.last_target()):
        raise NotPermittedError("Only a mirror that has been turned off can be erased")
    erased = actions.erase(target, call.window.pusher.password(target))
    return p.RemoteResult(target=target, turns=erased)
