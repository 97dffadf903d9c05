"""What each request does. Handlers run off the event loop, and know nothing of frames or ids."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import UNSET

from chatledger.ledger import LedgerService, default_path, recovery
from chatledger.lsp import protocol as p
from chatledger.lsp.window import Window
from chatledger.mirror import actions
from chatledger.model.conversation import Conversation, Page, Summary
from chatledger.model.errors import (
    BusyError,
    DiskFullError,
    InvalidInputError,
    NotPermittedError,
    StoreError,
)
from chatledger.model.fork import Answer, Draft, Fork, Restored, Transcript
from chatledger.model.observation import NewTurn
from chatledger.model.record import Record
from chatledger.model.reports import Appended, ImportReport, Removal, Totals
from chatledger.model.search import Search
from chatledger.model.upkeep import LimitChange, LimitResult, Salvage, Verdict
from chatledger.rules import mirroring
from chatledger.sources import discovery


class Call(NamedTuple):
    window: Window
    progress: Callable[[int, int], None]
    """Reports work done of a total, and raises if the request was cancelled."""


def configure(call: Call, params: p.ConfigureParams) -> p.Status:
    call.window.configure(params)
    return call.window.status()


def status(call: Call, params: p.StatusParams) -> p.Status:
    return call.window.status(params.session_id)


def _store(window: Window, work: Callable[[LedgerService], Appended]) -> p.AppendResult:
    """A turn that cannot be stored is an answer and not an error, so the caller's chat goes on."""
    window.follow_switch()
    state = window.state
    if state != "on":
        return p.AppendResult(persisted=False, reason=state)
    try:
        appended = work(window.permitted_ledger())
    except StoreError as error:
        window.note(error)
        if isinstance(error, BusyError):
            return p.AppendResult(persisted=False, reason="busy")
        return p.AppendResult(
            persisted=False,
            reason="disk-full" if isinstance(error, DiskFullError) else "unavailable",
        )
    window.note(None)
    if appended.outcome == "deleted":
        return p.AppendResult(persisted=False, reason="deleted")
    return p.AppendResult(
        persisted=True,
        duplicate=appended.outcome == "duplicate",
        turns=appended.turns,
        dropped_options=appended.dropped_options,
    )


def append_turn(call: Call, turn: NewTurn) -> p.AppendResult:
    window = call.window
    return _store(
        window,
        lambda ledger: ledger.append(turn, window.privacy, window.trust, window.facts.workspace),
    )


def log_payload(call: Call, params: p.LogPayloadParams) -> p.AppendResult:
    sent = params.messages or params.hash
    if not sent or (params.messages and params.hash):
        raise InvalidInputError("Give one of `messages` and `hash`")
    return _store(
        call.window,
        lambda ledger: ledger.log_payload(
            params.session_id, params.turn_id, sent, params.at, call.window.privacy
        ),
    )


def list_conversations(call: Call, params: p.ListParams) -> p.ListResult:
    ledger = call.window.ledger()
    found = ledger.conversations(params.offset, params.limit, params.workspace)
    counted = (w for w in ledger.workspaces() if params.workspace in (UNSET, w.path))
    return p.ListResult(conversations=found, total=sum(w.conversations for w in counted))


def workspaces(call: Call, params: p.NoParams) -> p.WorkspacesResult:
    return p.WorkspacesResult(workspaces=call.window.ledger().workspaces())


def search(call: Call, params: Search) -> p.SearchResult:
    return p.SearchResult(hits=call.window.ledger().search(params))


def page(call: Call, params: p.PageParams) -> Page:
    return call.window.ledger().page(
        params.id, params.turn_id, params.every_branch, params.page, params.limit
    )


def rename(call: Call, params: p.RenameParams) -> Summary:
    return call.window.ledger().rename(params.id, params.title)


def draft(call: Call, params: p.TurnParams) -> Draft:
    return call.window.ledger().forks.draft(params.id, params.turn_id)


def fork(call: Call, params: p.ForkParams) -> Fork:
    forks = call.window.permitted_ledger().forks
    return forks.fork(params.id, params.turn_id, params.edits, call.window.origin)


def answer_fork(call: Call, params: Answer) -> Fork:
    return call.window.permitted_ledger().forks.answer(params, call.window.origin)


def restore(call: Call, params: p.RestoreParams) -> Restored:
    return call.window.ledger().restore(params.id, params.turn_id)


def transcript(call: Call, params: p.RestoreParams) -> Transcript:
    return call.window.ledger().transcript(params.id, params.turn_id)


def replay(call: Call, params: p.ReplayParams) -> Conversation:
    return call.window.ledger().conversation(params.id, params.start, params.limit)


def import_files(call: Call, params: p.ImportParams) -> ImportReport:
    def progress(done: int, total: int) -> None:
        call.window.permitted_ledger()  # Turning persistence off stops a running import.
        call.progress(done, total)

    paths = list(map(Path, params.paths))
    return call.window.permitted_ledger().import_files(
        paths,
        call.window.privacy,
        params.restore_deleted,
        progress,
        call.window.facts.exclude_folders,
    )


def export(call: Call, params: p.ExportParams) -> p.ExportResult:
    if params.all == bool(params.ids):
        raise InvalidInputError("Give one of `ids` and `all`")
    ledger = call.window.ledger()
    chosen = ledger.select(None if params.all else params.ids)
    if params.path is None:
        text = "".join(ledger.export(chosen, params.format))
        return p.ExportResult(conversations=len(chosen), text=text)
    ledger.export_to(Path(params.path), chosen, params.format, params.overwrite)
    return p.ExportResult(conversations=len(chosen))


def delete(call: Call, params: p.DeleteParams) -> Removal:
    return call.window.ledger().delete(params.id, params.turn_id, params.dry_run)


def purge(call: Call, params: p.PurgeParams) -> Removal:
    return call.window.ledger().purge(params)


def snapshot(call: Call, params: p.SnapshotParams) -> p.SnapshotResult:
    ledger, live = call.window.permitted_ledger(), call.window.live
    if live is None:
        raise InvalidInputError("A snapshot needs a `chatFolder` in `chatledger/configure`")
    conversation, saved = live.take(ledger, params.text, params.manual)
    call.window.changed()
    return p.SnapshotResult(conversation=conversation, saved_turns=saved)


def payload(call: Call, params: p.TurnParams) -> p.PayloadResult:
    return p.PayloadResult(messages=call.window.ledger().messages(params.id, params.turn_id))


def discover(call: Call, params: p.NoParams) -> p.DiscoverResult:
    return p.DiscoverResult(places=discovery.discover())


def pin(call: Call, params: p.PinParams) -> Summary:
    return call.window.ledger().pin(params.id, params.pinned)


def set_limits(call: Call, params: LimitChange) -> LimitResult:
    return call.window.permitted_ledger().upkeep.set_limits(params)


def prune(call: Call, params: p.PruneParams) -> Removal:
    return call.window.ledger().upkeep.prune(params.dry_run, lambda: call.progress(0, 1))


def verify(call: Call, params: p.NoParams) -> Verdict:
    return recovery.verify(default_path())


def backup(call: Call, params: p.BackupParams) -> Totals:
    ledger = call.window.ledger()
    ledger.backup(Path(params.path), params.overwrite)
    return ledger.totals()


def reset(call: Call, params: p.ResetParams) -> Salvage:
    if not params.approved:
        raise NotPermittedError("A reset needs the user's approval")
    return call.window.reset()


def remote_connect(call: Call, params: p.ConnectParams) -> p.ConnectResult:
    ledger, target = call.window.permitted_ledger(), mirroring.target(params.url, params.ca_file)
    if params.approved:
        actions.connect(ledger, target, params.choices, params.password)
        call.window.pusher.remember(target, params.password)
    return p.ConnectResult(
        target=target, warning=mirroring.warning(target), connected=params.approved
    )


def remote_password(call: Call, params: p.PasswordParams) -> p.NoParams:
    call.window.pusher.remember(params.target, params.password)
    return p.NoParams()


def remote_push(call: Call, params: p.NoParams) -> p.RemoteResult:
    ledger = call.window.ledger()
    turns = actions.push(ledger, call.window.pusher.password, pushed=lambda _: call.progress(0, 1))
    return p.RemoteResult(target=ledger.mirror.last_target(), turns=turns)


def remote_restore(call: Call, params: p.RemoteRestoreParams) -> ImportReport:
    window, target = call.window, mirroring.target(params.url, params.ca_file)
    password = params.password or window.pusher.password(target)
    return actions.restore(
        window.permitted_ledger(),
        target,
        password,
        window.privacy,
        params.restore_deleted,
        call.progress,
    )


def remote_disconnect(call: Call, params: p.NoParams) -> p.RemoteResult:
    mirror = call.window.ledger().mirror
    mirror.revoke()
    return p.RemoteResult(target=mirror.last_target())


def remote_erase(call: Call, params: p.NoParams) -> p.RemoteResult:
    mirror = call.window.ledger().mirror
    if mirror.current() or not (target := mirror.last_target()):
        raise NotPermittedError("Only a mirror that has been turned off can be erased")
    return p.RemoteResult(
        target=target, turns=actions.erase(target, call.window.pusher.password(target))
    )


HANDLERS: dict[str, Callable[[Call, Any], Record]] = {
    "configure": configure,
    "status": status,
    "appendTurn": append_turn,
    "logPayload": log_payload,
    "list": list_conversations,
    "replay": replay,
    "page": page,
    "workspaces": workspaces,
    "search": search,
    "rename": rename,
    "draft": draft,
    "fork": fork,
    "answerFork": answer_fork,
    "restore": restore,
    "transcript": transcript,
    "import": import_files,
    "export": export,
    "delete": delete,
    "purge": purge,
    "snapshot": snapshot,
    "payload": payload,
    "discover": discover,
    "pin": pin,
    "setLimits": set_limits,
    "prune": prune,
    "verify": verify,
    "backup": backup,
    "reset": reset,
    "remoteConnect": remote_connect,
    "remotePassword": remote_password,
    "remotePush": remote_push,
    "remoteRestore": remote_restore,
    "remoteDisconnect": remote_disconnect,
    "remoteErase": remote_erase,
}

SLOW = frozenset({"import", "export", "search", "prune", "verify", "backup"}) | {
    "remoteConnect",
    "remotePush",
    "remoteRestore",
    "remoteErase",
}
"""These start in their turn, but later requests do not wait for them."""
