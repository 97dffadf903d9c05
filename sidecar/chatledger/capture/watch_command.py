"""What `chatledger watch` follows. Running the command is consent to all that it finds."""

from collections.abc import Sequence
from pathlib import Path

from chatledger.capture import file_stats
from chatledger.capture.file_reader import FileReader
from chatledger.ledger import LedgerService
from chatledger.ledger.write.consent import Stored
from chatledger.ledger.write.growing_turn import GrowingTurn
from chatledger.ledger.write.importer import Tally
from chatledger.model.consent import Privacy
from chatledger.model.observation import Chat
from chatledger.model.record import now
from chatledger.model.reports import ImportReport
from chatledger.rules import consent
from chatledger.rules.identity import identity
from chatledger.sources import read_file, registry


class Follower:
    def __init__(self, ledger: LedgerService, privacy: Privacy, excluded: Sequence[str]) -> None:
        self._ledger, self._privacy, self._excluded = ledger, privacy, excluded
        self._reader = FileReader(identity.key("watch", str(privacy), *excluded), is_patient=True)
        self._seen: file_stats.Stamps = {}
        self._seen_at: int | None = None
        self.left_to_import = False
        """Whether a chat was passed over because its workspace cannot be told."""

    def step(self, paths: Sequence[Path]) -> ImportReport:
        self._reader.tally, began = Tally(), now()
        files = read_file.find(paths, self._ledger.path)
        found = {str(each.path.absolute()): each for each in files}
        for path, stamp in file_stats.of(found).items():
            if self._seen.get(path) != stamp:
                file = found[path]._replace(path=Path(path))
                if self._reader.read(
                    self._ledger, file, stamp, self._store, last_seen=self._last_seen
                ):
                    self._seen[path] = stamp
        self._seen_at = began
        return self._reader.tally.report()

    def _last_seen(self, path: str, stamp: file_stats.Stamp | None) -> int | None:
        return self._seen_at if self._seen.get(path) == stamp else None

    def _store(self, chat: Chat, growing: GrowingTurn) -> Stored:
        source = chat.session.source
        needs_folder = source in registry.agent_names() and source not in consent.FIRST_AGENTS
        if needs_folder and chat.file and not chat.folder:
            self.left_to_import = True
            return Stored([], None)
        return self._ledger.consent.store_all(self._privacy, self._excluded, chat, growing)
