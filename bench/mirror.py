"""The first push of 100,000 turns beside a bare COPY of the same bytes, and beside 10,000 turns."""

import tempfile
import time

from bench import figures
from bench.fixtures import corpus
from bench.fixtures.postgres import PASSWORD, Postgres
from chatledger.ledger import LedgerService
from chatledger.mirror import actions
from chatledger.model.mirror import Choices
from chatledger.rules import mirroring


def run(rounds: int) -> bool:
    growth = []
    with Postgres() as server:

        def one_round() -> float:
            (small, _), (large, bare) = (_push(server, turns) for turns in (10_000, 100_000))
            growth.append(large / small)
            return large / bare

        met = figures.ratio_within(5, "First push beside COPY", rounds, one_round)
    return figures.ratio_within(12, "Ten times the turns", rounds, growth.pop) and met


def _push(server: Postgres, turns: int) -> tuple[float, float]:
    url = server.new_database()
    with corpus.ledger_of(turns) as path, LedgerService(path) as ledger:
        actions.connect(
            ledger, mirroring.target(url), Choices(earlier=True, unknown_trust=True), PASSWORD
        )
        began = time.perf_counter()
        assert actions.push(ledger, lambda _: PASSWORD) == turns
        ours = time.perf_counter() - began
    # The same rows, already in COPY's binary form, into a table with no index and no policy.
    with server.connect(url) as link, tempfile.TemporaryFile() as rows:
        with link.cursor().copy("COPY (TABLE chatledger.turns) TO STDOUT (FORMAT binary)") as copy:
            rows.writelines(copy)
        size = rows.tell()
        rows.seek(0)
        link.execute("CREATE TABLE bare (LIKE chatledger.turns)")
        began = time.perf_counter()
        with link.cursor().copy("COPY bare FROM STDIN (FORMAT binary)") as copy:
            while block := rows.read(1 << 20):
                copy.write(block)
        bare = time.perf_counter() - began
        link.execute("DROP TABLE bare; DROP SCHEMA chatledger CASCADE")
    print(f"  {turns:7,} turns, {size / 2**20:4.0f} MB: push {ours:5.1f} s, COPY {bare:5.1f} s")
    return ours, bare
