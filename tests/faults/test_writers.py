import pytest

from chatledger.ledger import LedgerService
from tests.faults import workers
from tests.faults.ledgers import chat_file, execute, format_1, verified_prompts

SESSIONS = [f"writer {number}" for number in range(8)]


def race(path, count):
    together = workers.FORKS.Barrier(len(SESSIONS), timeout=120)
    racing = [
        workers.FORKS.Process(target=workers.race, args=(path, session, count, together))
        for session in SESSIONS
    ]
    for process in racing:
        process.start()
    for process in racing:
        process.join()
    assert [process.exitcode for process in racing] == [0] * len(SESSIONS)
    return {f"{session}.{n}" for session in SESSIONS for n in range(count)}


@pytest.mark.parametrize("count", [100, *range(1, 10)])
def test_eight_writers_race_from_the_first_open(db, count):
    assert race(db, count) == verified_prompts(db)
    assert execute(db, "PRAGMA journal_mode; PRAGMA auto_vacuum") == [("wal",), (2,)]


def test_eight_writers_race_to_migrate(db, tmp_path):
    format_1(db, chat_file(tmp_path, "old", 30))
    appended, stored = race(db, 5), verified_prompts(db)
    assert (appended - stored, len(stored - appended)) == (set(), 30)
    with LedgerService(db) as ledger:
        (backup,) = ledger.upkeep.health().copies
    assert execute(backup, "PRAGMA user_version; SELECT count(*) FROM turn_index") == [(1,), (30,)]
