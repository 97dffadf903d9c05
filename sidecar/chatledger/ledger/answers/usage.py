"""Reports what the stored turns used and cost."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from chatledger.ledger.upkeep import indexing
from chatledger.model.answers.usage import Grouping, UsageGroup, UsageQuery, UsageReport
from chatledger.model.errors import InvalidInputError
from chatledger.model.search import Search
from chatledger.rules.answers import usage
from chatledger.rules.answers.prices import Estimator, PriceList
from chatledger.rules.search import query
from chatledger.store.answers import usage as stored
from chatledger.store.db.database import Connection, Database


@cache
def list_prices() -> Estimator:
    """scripts/price_list.py makes the file."""
    listed = Path(__file__).with_name("prices.json").read_bytes()
    return Estimator(msgspec.json.decode(listed, type=PriceList))


class UsageReports:
    def __init__(self, database: Database) -> None:
        self._database = database

    def report(self, asked: UsageQuery) -> UsageReport:
        return self.reports([asked.by], asked.filters, asked.within)[0]

    def reports(
        self, groupings: Sequence[Grouping], search: Search | None, within: UsageGroup | None = None
    ) -> list[UsageReport]:
        """A report for each grouping. It reads the turns once."""
        filters = query.parse(search or Search())
        if filters.terms:
            cause = "Usage takes only filters, such as model:gpt, and no words to search for."
            raise InvalidInputError(" ".join([cause, *filters.hints]))
        if filters.column_filters():
            indexing.update(self._database)

        def read(db: Connection) -> list[UsageReport]:
            made = usage.reports(stored.counted(db, filters), groupings, within, list_prices())
            pairs = zip(groupings, made, strict=True)
            return [_titled(db, each) if by == "conversation" else each for by, each in pairs]

        return self._database.read_apart(read)


def _titled(db: Connection, report: UsageReport) -> UsageReport:
    titles = stored.titles(db, [row.key for row in report.rows if row.key])
    return replace(report, rows=tuple(replace(row, title=titles[row.key]) for row in report.rows))
