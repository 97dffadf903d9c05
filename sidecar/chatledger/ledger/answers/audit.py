"""The four audits: commands, secrets, removals and sources."""

from collections.abc import Sequence
from pathlib import Path

from chatledger.ledger.answers.sources import Comparison
from chatledger.ledger.upkeep import indexing
from chatledger.model import progress
from chatledger.model.answers.audit import (
    AuditFilters,
    AuditScope,
    AuditTimes,
    CommandRun,
    MaskedSecret,
    Removed,
    SourcesAudit,
)
from chatledger.rules.answers import audit as rules
from chatledger.store.answers import audit, removals
from chatledger.store.db.database import Database


class Audit:
    """Each list is oldest first."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def commands(self, filters: AuditFilters) -> list[CommandRun]:
        self._index_for(filters)
        return self._database.read_apart(audit.rows, audit.WITH_COMMANDS, filters, rules.commands)

    def secrets(self, filters: AuditFilters) -> list[MaskedSecret]:
        self._index_for(filters)
        found = rules.masked_secrets
        return self._database.read_apart(audit.rows, audit.WITH_SECRETS, filters, found)

    def _index_for(self, filters: AuditFilters) -> None:
        if filters.model or filters.tool or filters.file or filters.branch:
            indexing.update(self._database)

    def removals(self, times: AuditTimes) -> list[Removed]:
        """`times` are those of the removals, and not of their turns."""
        after, before = times.after or 0, times.before
        return [
            row
            for row in self._database.read_apart(removals.listed)
            if after <= row.removed_at and (before is None or row.removed_at < before)
        ]

    def sources(
        self,
        scope: AuditScope,
        paths: Sequence[Path] = (),
        excluded: Sequence[str] = (),
        editors: Sequence[str] = (),
    ) -> SourcesAudit:
        """Without `paths`, it reads the logs that the ledger has read, and those in the usual places.

        `editors` adds `User` folders to those places.
        """
        with progress.stage("comparing", unit="files", if_cancelled="Nothing was changed."):
            return Comparison(self._database, scope, excluded).run(paths, editors)
