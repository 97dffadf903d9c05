"""200 SIGKILLs: 60 and 20 during appends, and 40 each during imports, prunes and migrations."""

import itertools
import random
import shutil
import time
from contextlib import suppress

from chatledger.ledger import LedgerService
from chatledger.model.upkeep import LimitChange
from tests.chats import guid
from tests.faults import workers
from tests.faults.ledgers import MARKER, chat_file, dump, execute, format_1, verified_prompts


def kill_points(steps, count):
    """Spread over the steps of a run that was left alone."""
    rng = random.Random(count)
    kinds = itertools.islice(itertools.cycle(("statement", "write", "sync", "write")), count)
    return [(kind, rng.randint(1, steps[kind])) for kind in kinds]


def killed_copies(template, count, work, *arguments):
    """Yields copies of a ledger, each with what was acknowledged before its worker was killed."""

    def copy(name):
        return (
            shutil.copytree(template.parent, template.parents[1] / f"copy-{name}") / template.name
        )

    steps = workers.run(work, copy("whole"), *arguments).steps
    for number, point in enumerate(kill_points(steps, count)):
        ended = workers.run(work, path := copy(number), *arguments, kill_at=point)
        assert ended.killed, point
        yield path, ended.acknowledged
        shutil.rmtree(path.parent)


def test_kills_during_appends(db, tmp_path):
    steps = workers.run(workers.append, tmp_path / "whole.db", "whole", 12).steps
    acknowledged, interrupted = set(), 0
    # The first kills land in the making of the ledger. Each worker inherits what the last one left.
    early = [("statement", 30), ("write", 1), ("write", 20), ("sync", 2), ("sync", 4)]
    for number, point in enumerate(early + kill_points(steps, 55)):
        ended = workers.run(workers.append, db, f"s{number}", 1000, kill_at=point)
        assert ended.killed
        acknowledged.update(ended.acknowledged)
        interrupted += bool(ended.acknowledged)
        if number % 4 == 3:
            assert verified_prompts(db) >= acknowledged
    assert interrupted >= 40


def test_kills_of_the_sidecar_during_appends(db, start_sidecar):
    rng, acknowledged, interrupted = random.Random(0), set(), 0
    for session in (f"s{number}" for number in range(20)):
        sidecar, names, replies = start_sidecar(enabled=True), {}, []
        # The kill is not timed by a step here, so the sidecar is kept well supplied with work.
        for name in (f"{session}.{n}" for n in range(300)):
            turn = {"sessionId": session, "turnId": name, "prompt": name}
            request = sidecar.send(
                "chatledger/appendTurn", turn | {"response": workers.answer(name)}
            )
            names[request] = name
        replies += (sidecar.reply() for _ in range(rng.randint(1, 10)))
        time.sleep(rng.uniform(0, 0.005))
        sidecar.kill()
        with suppress(EOFError):
            while True:
                replies.append(sidecar.reply())
        assert all(reply["result"]["persisted"] for reply in replies)
        acknowledged.update(names[reply["id"]] for reply in replies)
        interrupted += len(replies) < len(names)
        assert verified_prompts(db) >= acknowledged
    assert interrupted >= 15


def test_kills_during_imports(db, tmp_path):
    sizes = {"a": 10, "long": 130, "b": 10}  # The long one takes two transactions.
    files = [chat_file(tmp_path, name, size) for name, size in sizes.items()]
    held = {f: {f"{MARKER} {f.stem}.{n}" for n in range(sizes[f.stem])} for f in files}
    everything = set().union(*held.values())
    LedgerService(db).close()
    partial = 0
    for path, acknowledged in killed_copies(db, 40, workers.import_files, files):
        stored = verified_prompts(path)
        assert all(stored >= held[file] for file in acknowledged)
        partial += set() < stored < everything
        with LedgerService(path) as ledger:
            assert ledger.import_files(files).new_turns == len(everything - stored)
        assert verified_prompts(path) == everything
    assert partial >= 20


def test_kills_during_prunes(db, tmp_path):
    files = [chat_file(tmp_path, name, 100) for name in ("a", "b", "pinned")]
    with LedgerService(db) as ledger:
        ledger.import_files(files)
        ledger.pin(guid("pinned"))
        ledger.upkeep.set_limits(LimitChange(max_turns=10, approved=True))
    everything = verified_prompts(db)
    spared = {p for p in everything if "pinned" in p or int(p.rpartition(".")[2]) >= 90}
    partial = 0
    for path, _ in killed_copies(db, 40, workers.prune):
        stored = verified_prompts(path)
        assert stored >= spared
        partial += spared < stored < everything
        with LedgerService(path) as ledger:
            assert ledger.import_files(files).new_turns == 0, "A turn went without a tombstone"
            ledger.upkeep.prune()
        assert verified_prompts(path) == spared
    assert partial >= 15


def test_kills_during_migrations(db, tmp_path):
    format_1(db, chat_file(tmp_path, "old", 30))
    before, formats = dump(db), []
    for path, _ in killed_copies(db, 40, workers.migrate):
        formats += execute(path, "PRAGMA user_version")[0]
        assert formats[-1] > 1 or dump(path) == before
        assert len(verified_prompts(path)) == 30
        with LedgerService(path) as ledger:
            (backup,) = ledger.upkeep.health().copies
        assert sorted(dump(backup), key=repr) == sorted(before, key=repr)
    assert formats.count(1) >= 20
    assert max(formats) > 1
