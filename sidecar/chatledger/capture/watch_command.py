"""What `chatledger watch` follows. Running the command is consent to all that it finds."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from chatledger.capture import file_stats
from chatledger.capture.file_reader import FileReader
from chatledger.ledger import LedgerService
from chatledger.ledger.write.importer import Tally
from chatledger.model.consent import Privacy
from chatledger.model.reports import ImportReport
from chatledger.rules.identity import identity
from chatledger.sources import read_file


class Follower:
    def __init__(self, ledger: LedgerService, privacy: Privacy, excluded: Sequence[str]) -> None:
        self._ledger = ledger
        self._store = partial(ledger.consent.store_all, privacy, excluded)
        self._reader = FileReader(identity.key("watch", str(privacy), *excluded))
        self._seen: file_stats.Stamps = {}

    def step(self, paths: Sequence[Path]) -> ImportReport:
        self._reader.tally = Tally()
        files = read_file.find(paths, self._ledger.path)
        found = {str(each.path.absolute()): each for each in files}
        for path, stamp in file_stats.of(found).items():
            if self._seen.get(path) != stamp:
                file = found[path]._replace(path=Path(path))
                self._reader.read(self._ledger, file, stamp, self._store)
                self._seen[path] = stamp
        return self._reader.tally.report()
