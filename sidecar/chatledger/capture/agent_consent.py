"""Tells which of an editor's consent periods cover one agent's chats in one folder."""

from collections.abc import Mapping, Sequence

from chatledger.ledger import LedgerService
from chatledger.model.consent import Period, Switch
from chatledger.rules import consent
from chatledger.sources import worktrees


class AgentConsent:
    def __init__(self, editor: str, excluded: Sequence[str]) -> None:
        self._editor, self._excluded = editor, excluded
        self._all: list[Period] = []
        self._switches: Mapping[str, list[Switch]] = {}
        self._distinct: dict[object, Period] = {}
        """One period for each distinct pair of covered and excluded folders."""
        self._found: dict[tuple[str, str | None], list[Period]] = {}
        self.lasting_folders: set[str] = set()

    @property
    def version(self) -> object:
        """It is another object once consent has changed, or chats have been removed."""
        return self._all

    def refresh(self, ledger: LedgerService) -> None:
        if (periods := ledger.consent.agent_periods(self._editor)) is not self._all:
            self._all, self._found = periods, {}
            self._switches = ledger.consent.agent_switches(self._editor)
            self._distinct = {(p.agent_folders, p.excluded): p for p in periods}
            lasting = (p for p in periods if p.lasting and p.closed_at is None)
            self.lasting_folders = {folder for period in lasting for folder in period.agent_folders}

    def is_chosen(self, source: str) -> bool:
        return bool(consent.captures(source, self._switches.get(source, [])))

    def periods(self, source: str, folder: str | None) -> list[Period]:
        """With no folder, the periods of every folder."""
        if (source, folder) not in self._found:
            self._found[source, folder] = (
                consent.for_agent(self._all, source, self._switches.get(source, []))
                if folder is None
                else self._covering(source, worktrees.both(folder))
            )
        return self._found[source, folder]

    def _covering(self, source: str, worked_in: Sequence[str]) -> list[Period]:
        fitting = {key for key, p in self._distinct.items() if consent.covers_agent(p, worked_in)}
        if not fitting or consent.any_within(worked_in, self._excluded):
            return []
        return [p for p in self.periods(source, None) if (p.agent_folders, p.excluded) in fitting]
