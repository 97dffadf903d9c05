"""Says why capture did not store a turn, from the record of the user's consent."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

from chatledger.model.answers.audit import MissingReason
from chatledger.model.consent import Period, Switch
from chatledger.model.observation import Chat, Observation
from chatledger.rules import consent


class Editor(NamedTuple):
    """All that one editor's user has agreed to."""

    folder: str
    periods: list[Period]
    """Without the times at which persistence was off."""
    switches: list[Switch]
    agent_switches: Mapping[str, list[Switch]]

    def was_on(self, at: int) -> bool:
        last = next((switch for switch in reversed(self.switches) if switch.at <= at), None)
        return bool(last and last.enabled) or consent.covering(self.periods, at) is not None

    def exclusions(self, at: int) -> list[str]:
        """The excluded folders, as the last window to open before that time reported them."""
        begun = (period for period in self.periods if period.opened_at <= at)
        last = max(begun, key=lambda period: (period.opened_at, period.id), default=None)
        return list(last.excluded) if last else []


class Coverage:
    """The consent that concerns one chat."""

    def __init__(self, editors: Sequence[Editor], chat: Chat, file: str, is_agent: bool) -> None:
        self._chat = chat
        self._editors = [e for e in editors if is_agent or consent.is_within(file, [e.folder])]
        periods = [period for editor in self._editors for period in editor.periods]
        if is_agent:
            workspace = chat.workspace.value if chat.workspace else None
            folders = [folder for folder in (chat.folder, workspace) if folder]
            source = chat.session.source
            self._editors = self._editors if folders else []  # Only import stores such a chat.
            self._covering = [
                period
                for e in self._editors
                for period in consent.for_agent(e.periods, source, e.agent_switches.get(source, []))
                if consent.covers_agent(period, folders)
            ]
            # A user's opt-in for an untrusted workspace does not reach agents' logs.
            untrusted = (p for p in periods if p.trust == "untrusted" and p.workspace)
            self._untrusted = [
                p for p in untrusted if consent.any_within(folders, [p.workspace or ""])
            ]
        else:
            self._covering = [p for p in periods if not p.lasting and _is_of_window(file, p)]
            self._untrusted = []

    def why_not_captured(self, seen: Observation, postdated: set[int]) -> MissingReason | None:
        """None if no editor that uses this ledger would have looked at the log."""
        at = seen.content.asked_at
        if not self._editors:
            return None
        if at is None or at in postdated:
            return "bad-time"
        if consent.covering(self._covering, at, seen.earliest):
            return "not-captured"
        on = [e for e in self._editors if e.was_on(at) and e.was_on(seen.earliest or at)]
        if not on:
            return "persistence-off"
        if any(consent.excludes(editor.exclusions(at), self._chat) for editor in on):
            return "excluded"
        return "untrusted" if consent.covering(self._untrusted, at) else "not-covered"


def _is_of_window(file: str, period: Period) -> bool:
    """Copilot keeps its own records of a workspace's chats beside the editor's chat folder."""
    folder = PurePath(period.chat_folder)
    return consent.is_within(file, [str(folder.parent)])
