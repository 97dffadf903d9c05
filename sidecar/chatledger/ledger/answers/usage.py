"""Reports what the stored turns used and cost."""

from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from chatledger.ledger.upkeep import indexing
from chatledger.model.answers.usage import UsageQuery, UsageReport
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
        filters = query.parse(asked.filters or Search())
        if filters.terms:
            cause = "Usage takes only filters, such as model:gpt, and no words to search for."
            raise InvalidInputError(" ".join([cause, *filters.hints]))
        if filters.column_filters():
            indexing.update(self._database)
        return self._database.read_apart(_report, asked, filters)


def _report(db: Connection, asked: UsageQuery, filters: query.Query) -> UsageReport:
    report = usage.report(stored.counted(db, filters), asked, list_prices())
    if asked.by != "conversation":
        return report
    titles = stored.titles(db, [row.key for row in report.rows if row.key])
    return replace(report, rows=tuple(replace(row, title=titles[row.key]) for row in report.rows))
