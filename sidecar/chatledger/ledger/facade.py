"""`LedgerService`, through which every front end reads and changes the stored chats.

A command uses few of these methods, and loading all their modules would take longer than its work.
So only reading is imported here, and each other part is imported when it is first used.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, TextIO

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from chatledger.export.stream import Exported
from chatledger.ledger.merge.options import Options
from chatledger.ledger.telemetry import Telemetry
from chatledger.model.answers.blame import Blame, Blamed
from chatledger.model.answers.seal import SealCheck, Sealed
from chatledger.model.consent import Origin, Privacy, Trust
from chatledger.model.content import Message
from chatledger.model.conversation import Conversation, Page, Summary, Turn, TurnRange, Workspace
from chatledger.model.errors import (
    CannotWriteError,
    DelayedError,
    DiskFullError,
    InvalidInputError,
    NotFoundError,
)
from chatledger.model.fork import Restored, Transcript
from chatledger.model.observation import NewTurn, Observation
from chatledger.model.progress import advance, report, stage
from chatledger.model.record import now
from chatledger.model.reports import (
    Appended,
    ExportFormat,
    FolderMove,
    ImportReport,
    Purge,
    Removal,
    Totals,
)
from chatledger.model.search import Hit, Search
from chatledger.model.upkeep import Event
from chatledger.sources.versions import READER_VERSIONS
from chatledger.store import checkpoints, telemetry_events
from chatledger.store.db import errors
from chatledger.store.db.database import Connection, Database
from chatledger.store.read import branches, queries

if TYPE_CHECKING:
    from chatledger.ledger.answers.audit import Audit
    from chatledger.ledger.answers.usage import UsageReports
    from chatledger.ledger.history.tools import History
    from chatledger.ledger.mirror import Mirroring
    from chatledger.ledger.programs.drafts import Drafts
    from chatledger.ledger.programs.memory import Memory
    from chatledger.ledger.upkeep.runner import Upkeep
    from chatledger.ledger.write.consent import Consent
    from chatledger.ledger.write.forks import Forking
    from chatledger.sources.read_file import Found

_DEFAULT_PRIVACY = Privacy()
_EXPORT_PAGE = 50


def default_path() -> Path:
    if chosen := os.environ.get("CHATLEDGER_DB"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("chatledger", appauthor=False) / "ledger.db"


def _check_range(conversations: Sequence[Summary], only: TurnRange | None) -> None:
    if only and len(conversations) != 1:
        raise InvalidInputError("A range of turns needs exactly one conversation")


def _exporting(conversations: Sequence[Summary], state: str) -> AbstractContextManager[None]:
    turns = sum(about.turns + about.superseded_turns for about in conversations)
    return stage("exporting", turns, "turns", if_cancelled=state)


class LedgerService:
    """Safe to share between threads. Any number of processes may open the same file."""

    def __init__(
        self,
        path: Path | None = None,
        create: bool = True,
        telemetry: Telemetry | None = None,
        reread: bool = True,
    ) -> None:
        """Without `create`, a missing ledger reads as an empty one, and no file is made.

        A caller that must not wait passes `reread=False`, and calls `reread()` in the background.
        """
        self.path = path or default_path()
        self._database = Database(self.path, create)
        self._telemetry = telemetry or Telemetry()
        self._database.side_files.remove_abandoned_merge()
        self.finish_purge()
        if reread:
            with suppress(DelayedError):  # The next start continues the rereading.
                self.reread()

    def reread(self, carry_on: Callable[[], object] = lambda: None) -> None:
        """The work after an upgrade. `carry_on` may raise, to stop.

        It rereads the logs that an older reader stored, looks for secrets that older rules missed and,
        if someone watches its progress, builds the search index.
        """
        if self._database.read(checkpoints.is_upgrade_unfinished, READER_VERSIONS):
            from chatledger.ledger.write import rereading

            rereading.run(self._database, carry_on)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    @property
    def on_disk(self) -> bool:
        return self._database.on_disk

    @cached_property
    def upkeep(self) -> "Upkeep":
        from chatledger.ledger.upkeep.runner import Upkeep

        return Upkeep(self._database, self._telemetry)

    @cached_property
    def consent(self) -> "Consent":
        from chatledger.ledger.write.consent import Consent

        return Consent(self._database)

    @cached_property
    def forks(self) -> "Forking":
        from chatledger.ledger.write.forks import Forking

        return Forking(self._database)

    @cached_property
    def drafts(self) -> "Drafts":
        from chatledger.ledger.programs.drafts import Drafts

        return Drafts(self._database)

    @cached_property
    def memory(self) -> "Memory":
        from chatledger.ledger.programs.memory import Memory

        return Memory(self._database)

    @cached_property
    def usage(self) -> "UsageReports":
        from chatledger.ledger.answers.usage import UsageReports

        return UsageReports(self._database)

    @cached_property
    def audit(self) -> "Audit":
        from chatledger.ledger.answers.audit import Audit

        return Audit(self._database)

    @cached_property
    def mirror(self) -> "Mirroring":
        from chatledger.ledger.mirror import Mirroring

        return Mirroring(self._database)

    @cached_property
    def history(self) -> "History":
        from chatledger.ledger.history.tools import History

        return History(self._database)

    def append(
        self,
        turn: NewTurn,
        privacy: Privacy = _DEFAULT_PRIVACY,
        trust: Trust = "unknown",
        workspace: str | None = None,
        source: str = "extension",
    ) -> Appended:
        """Returns once the turn is durable."""
        from chatledger.ledger.write import intake

        origin = Origin(source=source, privacy=privacy, trust=trust, workspace=workspace)
        return self._database.write(intake.prepare_append(turn, origin))

    def log_payload(
        self,
        session_id: str,
        turn_id: str,
        sent: list[Message] | str,
        at: int | None = None,
        privacy: Privacy = _DEFAULT_PRIVACY,
    ) -> Appended:
        """Records a turn's real model call, from its messages or their hash."""
        from chatledger.ledger.write import intake

        at = now() if at is None else at
        return self._database.write(intake.logged_payload, session_id, turn_id, sent, at, privacy)

    def import_files(
        self,
        paths: Sequence[Path],
        privacy: Privacy = _DEFAULT_PRIVACY,
        restore_deleted: bool = False,
        progress: Callable[[int, int], None] = report,
        excluded: Sequence[str] = (),
        folders: Sequence[FolderMove] = (),
        allow_removal: bool = False,
        dry_run: bool = False,
    ) -> ImportReport:
        """Reads chat files, and merges the ledgers that are named. A dry run reads only those.

        `progress` gets the files or turns done and their total. It may raise, to stop the import.
        """
        from chatledger.ledger.merge import imports
        from chatledger.ledger.write import importer
        from chatledger.ledger.write.import_worker import Rules

        def read(found: "Sequence[Found]", left_out: Sequence[str]) -> ImportReport:
            rules = Rules(privacy, left_out)
            return importer.of_files(self._database, found, rules, restore_deleted, progress)

        options = Options(privacy, excluded, restore_deleted, allow_removal, dry_run, folders)
        stored = "What was read is stored. To read the rest, import again."
        title, state = ("checking", "Nothing was changed.") if dry_run else ("importing", stored)
        with stage(title, unit="files", if_cancelled=state):
            return imports.run(self._database, paths, options, progress, read)

    def merge(self, path: Path, options: Options) -> ImportReport:
        """Like an import of one ledger, but a fault is raised and not reported."""
        from chatledger.ledger.merge import imports

        return imports.run(self._database, [path], options, None, None)

    def map_folder(self, move: FolderMove) -> int:
        """Gives the conversations in and below a folder a new one. Returns their number."""
        from chatledger.ledger.merge import folders

        return folders.move(self._database, move)

    def conversations(
        self,
        offset: int = 0,
        limit: int | None = None,
        workspace: str | UnsetType | None = UNSET,
        pinned: bool = False,
    ) -> list[Summary]:
        """Lists conversations, newest first. `workspace=None` selects those without a workspace."""
        limit = -1 if limit is None else limit
        return self._database.read(queries.summaries, offset, limit, workspace, pinned)

    def workspaces(self) -> list[Workspace]:
        return self._database.read(queries.workspaces)

    def search(self, search: Search) -> list[Hit]:
        """The best hits, best first."""
        from chatledger.ledger.upkeep import indexing

        return indexing.search(self._database, search)

    def blame(self, wanted: Blame, use_git: bool = True) -> Blamed:
        """The chats that wrote some code. Without git, a file's earlier names and dates are unknown."""
        from chatledger.ledger.answers import blame

        return blame.run(self._database, wanted, use_git)

    def filtered(self, search: Search) -> list[Summary]:
        """The conversations with a turn that passes the search's filters, newest first."""
        from chatledger.ledger.upkeep import indexing
        from chatledger.store.search import find

        indexing.update(self._database)

        def read(db: Connection) -> list[Summary]:
            passing = find.conversations(db, search)
            return [
                queries.summary(db, key) for key, _ in queries.newest_first(db) if key in passing
            ]

        return self._database.read(read)

    def page(
        self,
        name: str,
        turn: str | None = None,
        every_branch: bool = False,
        number: int | None = None,
        size: int = 50,
    ) -> Page:
        """A page of the branch through `turn`. Without a `number`, the page that holds that turn."""
        return self._database.read(branches.page, name, turn, every_branch, number, size)

    def restore(self, name: str, turn: str | None = None) -> Restored:
        """The branch up to `turn`, or else the current branch, in the editor's import format."""
        from chatledger.export import as_vscode

        about = self._database.read(queries.summary, name)
        return as_vscode.write(about, self._database.read(branches.up_to, about.id, turn))

    def transcript(self, name: str, turn: str | None = None) -> Transcript:
        """Writes a branch to a file for a model to read. The next delete or purge removes the file."""
        from chatledger.export import as_transcript, file
        from chatledger.rules.replay import forks

        about = self._database.read(queries.summary, name)
        branch = self._database.read(branches.up_to, about.id, turn)
        file_name = forks.transcript_name(about.id, branch[-1].id)
        with errors.explained(self.path):
            path = self._database.side_files.new_transcript(file_name)
        file.write(path, as_transcript.write(about, branch), overwrite=True)
        return Transcript(path=str(path), turns=len(branch))

    def latest(self, workspace: str | None) -> Summary | None:
        return self._database.read(queries.latest, workspace)

    def find(self, session_id: str) -> Summary | None:
        """The conversation with exactly this id or session id."""
        with suppress(NotFoundError):
            return self._database.read(
                lambda db: queries.summary(db, queries.resolve(db, session_id, by_prefix=False))
            )
        return None

    def conversation(
        self, name: str, start: int = 0, limit: int | None = None, only: TurnRange | None = None
    ) -> Conversation:
        """`name` is a conversation's id, the start of it, or a session id."""
        return self._database.read(branches.conversation, name, start, limit, only)

    def holding(self, turn_keys: list[str]) -> Summary | None:
        """The conversation that has any of these turns."""
        return self._database.read(queries.holding, turn_keys)

    def showing(self, exported: list[Observation]) -> Summary | None:
        """The stored conversation that the editor's export of a harness chat shows."""
        return self._database.read(queries.showing, exported)

    def messages(self, name: str, turn: str) -> list[Message] | None:
        """The messages of a turn's last model call, rebuilt. None if any is unknown or withheld."""
        return self._database.read(queries.messages, name, turn)

    def totals(self) -> Totals:
        conversations, turns = self._database.read(queries.totals)
        return Totals(
            conversations=conversations,
            turns=turns,
            size_bytes=self._database.size(),
            last_stored_at=self._database.read(queries.last_stored_at),
            last_logged_at=self._database.read(queries.last_logged_at),
        )

    def version(self) -> object:
        """Changes whenever any process writes to the ledger."""
        return self._database.version()

    def select(self, names: Sequence[str] | None) -> list[Summary]:
        """The named conversations, once each, or all of them for None."""
        if names is None:
            return self.conversations()
        return list(dict.fromkeys(self._database.read(queries.summary, name) for name in names))

    def stream(self, about: Summary, only: TurnRange | None = None) -> Exported:
        """A conversation whose turns are read as they are needed. Refuses a range with no turn."""
        named = self._database.read(queries.is_named, about.id)
        if only and not self.conversation(about.id, limit=1, only=only).turns:
            raise NotFoundError(f"The conversation has no {only} (turns stored: {about.turns})")
        if only and only.first > 1 and not named:  # The title quotes a turn that is left out.
            about = replace(about, title=f"Excerpt of {about.id}")
        gaps = self._database.read(queries.gaps, about.id)
        turns = self._turns(about.id, only)
        return Exported(replace(about, source_gone=False), named, gaps, turns, only)

    def export(
        self,
        conversations: Sequence[Summary],
        format: ExportFormat,
        details: bool = False,
        only: TurnRange | None = None,
    ) -> Iterator[str]:
        """JSON is exact. The other formats are for sharing, so their home folders become `~`."""
        from chatledger.export import as_html, as_json, as_markdown, homes

        _check_range(conversations, only)
        exported: Iterable[Exported] = (self.stream(about, only) for about in conversations)
        if only:
            exported = list(exported)  # A wrong range fails before anything is written.
        if format == "json":
            return as_json.write(exported)
        write = as_html.write if format == "html" else as_markdown.write
        return write(map(homes.shortened, exported), details)

    def export_to(
        self,
        target: Path,
        conversations: Sequence[Summary],
        format: ExportFormat,
        overwrite: bool,
        details: bool = False,
        only: TurnRange | None = None,
    ) -> None:
        """Writes one file, or into a folder one per conversation. Checks all names before writing."""
        from chatledger.export import file

        _check_range(conversations, only)
        if os.path.isdir(target):  # noqa: PTH112 - Path raises for a name that is too long.
            paths = {target / file.name_for(about, format): [about] for about in conversations}
            file.check_all(paths, overwrite)
        else:
            paths = {self._output_path(target): list(conversations)}
        files = ((path, self.export(held, format, details, only)) for path, held in paths.items())
        with _exporting(conversations, "No file was written."):
            file.write_all(files, overwrite)

    def export_into(
        self,
        stream: TextIO,
        conversations: Sequence[Summary],
        format: ExportFormat,
        details: bool = False,
        only: TurnRange | None = None,
    ) -> None:
        with _exporting(conversations, "The output is incomplete."):
            stream.writelines(self.export(conversations, format, details, only))

    def _output_path(self, target: Path) -> Path:
        """Refuses a path for output that is one of the ledger's own files."""
        own_files = [f"{self.path.resolve()}{end}" for end in ("", "-wal", "-shm", "-journal")]
        if target.resolve() in map(Path, own_files):
            raise InvalidInputError(f"{target} is the ledger itself. Choose another path.")
        return target

    def _turns(self, key: str, only: TurnRange | None = None) -> Iterator[Turn]:
        """Reads a page at a time, since one long read would keep a purge from emptying the WAL."""
        start: int | None = 0
        while start is not None:
            page = self.conversation(key, start, _EXPORT_PAGE, only)
            yield from page.turns
            advance(len(page.turns))
            start = page.next

    def delete(self, name: str, turn: str | None = None, dry_run: bool = False) -> Removal:
        from chatledger.ledger import removal
        from chatledger.store.removal import selection

        def choose(db: Connection) -> selection.Selection:
            if turn is None:
                return selection.of_conversation(db, name)
            return selection.of_turn(db, name, turn)

        return removal.remove(self._database, choose, "delete", dry_run)

    def purge(self, purge: Purge) -> Removal:
        from chatledger.ledger import removal

        return removal.purge(self._database, purge)

    def finish_purge(self) -> bool:
        """True if a purge was pending and is now done."""
        if not self._database.side_files.purge_pending.exists():
            return False
        from chatledger.ledger import removal

        return removal.finish(self._database)

    def pin(self, name: str, pinned: bool = True) -> Summary:
        """A pinned conversation is never pruned, but it can still be deleted or purged."""
        from chatledger.store.write import notes

        self._database.write(notes.set_by_user, name, "pin", "pinned" if pinned else "", now())
        return self._database.read(queries.summary, name)

    def rename(self, name: str, title: str) -> Summary:
        """An empty title restores the one that the source gave."""
        from chatledger.rules.privacy import secrets
        from chatledger.store.write import notes

        self._database.write(notes.set_by_user, name, "name", secrets.mask(title.strip()), now())
        return self._database.read(queries.summary, name)

    def seal(self) -> Sealed:
        from chatledger.ledger.answers import seals

        return seals.make(self._database)

    def verify_seal(self, seal: str) -> SealCheck:
        from chatledger.ledger.answers import seals

        return seals.check(self._database, seal)

    def backup(self, target: Path, overwrite: bool = False) -> None:
        from chatledger.export import file

        if not self.on_disk:
            raise NotFoundError(f"There is no ledger at {self.path}")
        copying = stage("copying the ledger", if_cancelled="No file was written.")
        with copying, file.replacing(self._output_path(target), overwrite) as scratch:
            try:
                self._database.copy_to(scratch)
            except DiskFullError:
                raise CannotWriteError(f"Cannot write {target}: the disk is full") from None

    def events(self) -> list[Event]:
        return self._telemetry.latest(self._database)

    def probe(self) -> None:
        """Raises unless the ledger takes a write."""
        self._database.write(telemetry_events.touch)
