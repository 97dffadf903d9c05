"""Reads the files in which VS Code and Copilot Chat record one workspace's Local chats."""

from pathlib import Path

from chatledger.capture import file_stats
from chatledger.capture.file_reader import FileReader
from chatledger.ledger import LedgerService
from chatledger.ledger.write.consent import Stored
from chatledger.ledger.write.growing_turn import GrowingTurn
from chatledger.model.observation import Chat
from chatledger.model.reports import Problem
from chatledger.sources.read_file import Found


def scan(ledger: LedgerService, folder: str, present: file_stats.Stamps) -> list[Problem]:
    """Stores the new turns that a consent period covers, and returns what cannot be read."""

    def store(chat: Chat, growing: GrowingTurn) -> Stored:
        # The periods are fetched after the reading, since one may have ended during it.
        return ledger.consent.store(chat, ledger.consent.periods(folder), growing)

    reader, periods = FileReader(folder), ledger.consent.periods(folder)
    for path, stamp in present.items():
        if file_stats.may_be_covered(stamp, periods):
            reader.read(ledger, Found(Path(path), expected=True), stamp, store, periods)
    return reader.problems
