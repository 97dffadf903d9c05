"""`chatledger.Ledger`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from chatledger.api.background_upkeep import LedgerWithUpkeep
from chatledger.api.handle import AnyPath, shared
from chatledger.api.threads import in_thread
from chatledger.ledger import default_path
from chatledger.ledger.merge import folders
from chatledger.ledger.merge.options import Options
from chatledger.model.answers.audit import (
    AuditFilters,
    AuditScope,
    AuditTimes,
    CommandRun,
    MaskedSecret,
    MissingTurn,
    Removed,
)
from chatledger.model.answers.blame import Blame, Blamed
from chatledger.model.answers.seal import SealCheck
from chatledger.model.answers.usage import Grouping, UsageQuery, UsageReport
from chatledger.model.consent import Privacy
from chatledger.model.conversation import Conversation, Summary, TurnRange
from chatledger.model.errors import InvalidInputError
from chatledger.model.observation import NewTurn
from chatledger.model.record import Count, Name, checked, made
from chatledger.model.reports import Appended, ExportFormat, ImportReport, Removal
from chatledger.model.search import Hit, Search
from chatledger.sources.json.fields import as_workspace


def _path(given: object) -> str:
    if not isinstance(given, str | os.PathLike) or "\0" in (path := os.fsdecode(given)) or not path:
        raise InvalidInputError("Give each file or folder as a path")
    return path


class Ledger:
    """The ledger that the editor and the command line use, or another at `path`.

    The file opens with the first call. One object can be shared by threads and sent to other
    processes. Each method has an async twin whose name starts with `a`. Faults raise `LedgerError`.
    """

    def __init__(
        self,
        path: AnyPath | None = None,
        *,
        store_attachments: bool = False,
        store_tool_output: bool = True,
        mask_secrets: bool = True,
        store_fingerprints: bool = True,
    ) -> None:
        self._handle = shared(LedgerWithUpkeep, path or default_path())
        self._privacy = Privacy(
            store_attachments=store_attachments,
            store_tool_output=store_tool_output,
            mask_secrets=mask_secrets,
            store_fingerprints=store_fingerprints,
        )

    @property
    def path(self) -> Path:
        return self._handle.path

    def append(
        self,
        session_id: str,
        prompt: str,
        response: str | None = None,
        *,
        turn_id: str | None = None,
        **fields: Any,
    ) -> Appended:
        """Stores a turn after the session's latest, and returns once it is durable.

        With a `turn_id`, sending it again updates it or is a duplicate. `fields` are the others of
        `chatledger/appendTurn` in snake case, such as `model`, `usage`, `workspace` and `messages`.
        """
        turn_id = os.urandom(12).hex() if turn_id is None else turn_id
        if isinstance(folder := fields.get("workspace"), str | os.PathLike):
            fields["workspace"] = as_workspace(Path(folder).expanduser().absolute().as_posix())
        turn = made(
            NewTurn,
            session_id=session_id,
            turn_id=turn_id,
            prompt=prompt,
            response=response,
            **fields,
        )
        with self._handle as ledger:
            appended = ledger.append(turn, self._privacy, source="python")
            ledger.written()
        return appended

    def conversations(self, limit: int | None = None, offset: int = 0) -> list[Summary]:
        """Newest first."""
        offset, limit = checked((offset, limit), tuple[Count, Count | None])
        with self._handle as ledger:
            return ledger.conversations(offset, limit)

    def read(self, id: str, start: int = 0, limit: int | None = None) -> Conversation:
        """`id` is a session id, a conversation id or its start. Superseded turns are included."""
        id, start, limit = checked((id, start, limit), tuple[Name, Count, Count | None])
        with self._handle as ledger:
            return ledger.conversation(id, start, limit)

    def search(self, query: str, limit: int = 20, *, any: bool = False) -> list[Hit]:
        """Any text is a valid query. Filters stand in it, as in `retry model:gpt`.

        A hit holds every word, or with `any` at least one. The best comes first.
        """
        wanted = made(Search, query=query, limit=limit, any=any)
        with self._handle as ledger:
            return ledger.search(wanted)

    def blame(
        self,
        file: AnyPath | None = None,
        first_line: int | None = None,
        last_line: int | None = None,
        *,
        commit: str | None = None,
        folder: AnyPath | None = None,
        all: bool = False,
    ) -> Blamed:
        """The chats that wrote a file, some of its lines, or a commit of the repository at `folder`.

        `all` adds the chats that changed the file, but wrote none of today's lines.
        """
        file, folder = (os.fspath(p) if isinstance(p, os.PathLike) else p for p in (file, folder))
        lines = {"first_line": first_line, "last_line": last_line}
        wanted = made(Blame, file=file, commit=commit, folder=folder, all=all, **lines)
        with self._handle as ledger:
            return ledger.blame(wanted)

    def export(
        self,
        ids: str | Sequence[str] | None = None,
        format: ExportFormat = "json",
        *,
        details: bool = False,
        first_turn: int | None = None,
        last_turn: int | None = None,
    ) -> str:
        """One, many or all conversations, as Markdown, HTML, or JSON that `chatledger import` reads.

        `first_turn` and `last_turn` choose a range of one conversation, by the turns' numbers.
        """
        if format not in ("json", "markdown", "html"):
            raise InvalidInputError('The format is "json", "markdown" or "html"')
        only = TurnRange.of(*checked((first_turn, last_turn), tuple[int | None, int | None]))
        names = checked([ids] if isinstance(ids, str) else ids, list[Name] | None)
        with self._handle as ledger:
            return "".join(ledger.export(ledger.select(names), format, details, only))

    def usage(self, by: Grouping = "day", filters: str = "") -> UsageReport:
        """Tokens, cost, turns and time. `filters` are those of a search, as in `branch:main after:7d`."""
        asked = made(UsageQuery, by=by, filters=made(Search, query=filters))
        with self._handle as ledger:
            return ledger.usage.report(asked)

    def delete(self, id: str, turn_id: str | None = None) -> Removal:
        """Removes a conversation, or one turn of it, for good."""
        id, turn_id = checked((id, turn_id), tuple[Name, Name | None])
        with self._handle as ledger:
            return ledger.delete(id, turn_id)

    def merge(
        self,
        path: AnyPath,
        *,
        dry_run: bool = False,
        allow_removal: bool = False,
        restore_deleted: bool = False,
        map_folders: Mapping[Any, AnyPath] | None = None,
        exclude: Sequence[AnyPath] = (),
    ) -> ImportReport:
        """Merges another ledger or a backup, under this object's privacy options. It stays untouched.

        If its deletions would remove something here, this raises unless `allow_removal` is true.
        `dry_run` only counts. `map_folders` maps old folders to new ones.
        """
        if isinstance(exclude, str | os.PathLike) or not isinstance(map_folders or {}, Mapping):
            raise InvalidInputError("`exclude` is a list of folders, and `map_folders` a dict")
        flags = checked((restore_deleted, allow_removal, dry_run), tuple[bool, bool, bool])
        excluded = [folders.absolute(_path(folder)) for folder in exclude]
        moves = [folders.from_user(*map(_path, pair)) for pair in (map_folders or {}).items()]
        options = Options(self._privacy, excluded, flags[0], flags[1], flags[2], moves)
        with self._handle as ledger:
            report = ledger.merge(Path(_path(path)).expanduser(), options)
            if not dry_run:
                ledger.written()
        return report

    def map_folder(self, old: AnyPath, new: AnyPath) -> int:
        """Gives the conversations in and below the folder `old` a new one. Returns their number."""
        with self._handle as ledger:
            return ledger.map_folder(folders.from_user(_path(old), _path(new)))

    def seal(self) -> str:
        """One line to keep elsewhere. With it, `verify_seal` shows later whether the record changed."""
        with self._handle as ledger:
            return ledger.seal().seal

    def verify_seal(self, seal: str) -> SealCheck:
        """Whether every fact that was stored before the seal is unchanged, or is listed as removed."""
        with self._handle as ledger:
            return ledger.verify_seal(checked(seal, str))

    def audit_commands(self, **filters: Any) -> list[CommandRun]:
        """What agents ran, oldest first. `filters` are those of a search, such as `source`."""
        wanted = made(AuditFilters, **filters)
        with self._handle as ledger:
            return ledger.audit.commands(wanted)

    def audit_secrets(self, **filters: Any) -> list[MaskedSecret]:
        """Which kinds of secret were masked in which turn, with the filters of a search."""
        wanted = made(AuditFilters, **filters)
        with self._handle as ledger:
            return ledger.audit.secrets(wanted)

    def audit_removals(self, after: int | None = None, before: int | None = None) -> list[Removed]:
        """Deletes, purges and prunes, oldest first. Times are milliseconds since 1970."""
        times = made(AuditTimes, after=after, before=before)
        with self._handle as ledger:
            return ledger.audit.removals(times)

    def audit_sources(self, *paths: AnyPath, **filters: Any) -> list[MissingTurn]:
        """The turns that logs hold and the ledger lacks, each with its reason.

        Without `paths`, it reads the logs that the ledger has read and those in the usual places.
        `filters` are `workspace`, `source`, `after` and `before`.
        """
        scope = made(AuditScope, **filters)
        if not all(isinstance(path, str | os.PathLike) and "\0" not in str(path) for path in paths):
            raise InvalidInputError("Give each file or folder as a path of its own")
        with self._handle as ledger:
            return ledger.audit.sources(scope, [Path(path).expanduser() for path in paths]).missing

    def close(self) -> None:
        self._handle.close()

    aappend = in_thread(append)
    aconversations = in_thread(conversations)
    aread = in_thread(read)
    asearch = in_thread(search)
    ablame = in_thread(blame)
    aexport = in_thread(export)
    ausage = in_thread(usage)
    adelete = in_thread(delete)
    amerge = in_thread(merge)
    amap_folder = in_thread(map_folder)
    aseal = in_thread(seal)
    averify_seal = in_thread(verify_seal)
    aaudit_commands = in_thread(audit_commands)
    aaudit_secrets = in_thread(audit_secrets)
    aaudit_removals = in_thread(audit_removals)
    aaudit_sources = in_thread(audit_sources)
    aclose = in_thread(close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
