import os
import random
import re
import subprocess
import sys

import pytest

from chatledger.ledger import recovery
from chatledger.ledger.upkeep import runner
from chatledger.model import progress
from chatledger.model.record import now
from chatledger.model.upkeep import LimitChange
from chatledger.rules.removal.retention import DAY_MS, NOTICE_MS
from tests.chats import lines, prompts, request, session, snapshot, turn, write

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def sound_afterwards(ledger, db):
    yield
    assert recovery.verify(db).findings == []


def fill(ledger, name, count, size=10, days_ago=100):
    for n in range(count):
        text = random.Random(f"{name}{n}").randbytes(size // 2).hex()
        asked = now() - days_ago * DAY_MS + n
        ledger.append(turn(f"{name}{n}", session_id=name, response=text, asked_at=asked))


def notices(ledger):
    return [notice.code for notice in ledger.upkeep.health().notices]


def test_the_defaults(ledger):
    limits = ledger.upkeep.health().limits
    assert (limits.max_size_mb, limits.max_turns, limits.max_age_days) == (2048, 5000, None)


def test_a_lowered_limit_waits_for_approval_and_then_takes_the_oldest(ledger):
    fill(ledger, "a", 5)
    asked = ledger.upkeep.set_limits(LimitChange(max_turns=2))
    assert (asked.applied, asked.limits.max_turns, asked.removes.turns) == (False, 5000, 3)
    assert ledger.upkeep.prune().turns == 0

    assert ledger.upkeep.set_limits(LimitChange(max_turns=2, approved=True)).applied
    assert notices(ledger) == []
    assert ledger.upkeep.prune(dry_run=True).turns == 3
    assert len(prompts(ledger)) == 5
    assert ledger.upkeep.run().turns == 3
    assert prompts(ledger) == ["a3", "a4"]
    assert ledger.append(turn("a5", session_id="a")).turns == 3
    assert [(e.name, e.turns) for e in ledger.events() if e.name == "pruned"] == [("pruned", 3)]


def test_the_first_prune_comes_after_a_warning(ledger, monkeypatch):
    assert ledger.upkeep.set_limits(LimitChange(max_turns=10)).applied
    fill(ledger, "a", 8)
    assert notices(ledger) == []
    fill(ledger, "a", 12)
    assert notices(ledger) == ["prune-soon"]
    assert (ledger.upkeep.run(), ledger.upkeep.run()) == (None, None)

    later = now() + NOTICE_MS
    monkeypatch.setattr(runner, "now", lambda: later)
    assert ledger.upkeep.run().turns == 2
    assert notices(ledger) == []


def test_age_counts_from_when_a_turn_was_asked_and_spares_pins(ledger):
    fill(ledger, "new", 2, days_ago=1)
    fill(ledger, "old", 2)
    fill(ledger, "pinned", 2)
    assert ledger.pin("pinned").pinned
    ledger.upkeep.set_limits(LimitChange(max_age_days=30, approved=True))
    ledger.upkeep.prune()
    assert {c.session_id for c in ledger.conversations()} == {"new", "pinned"}
    assert not ledger.pin("pinned", False).pinned
    assert ledger.upkeep.prune().turns == 2


def test_the_size_limit_covers_every_file_and_keeps_the_newest(ledger):
    for age in range(10):
        fill(ledger, f"s{age}-", 30, size=20_000, days_ago=100 - age)
    preview = ledger.upkeep.set_limits(LimitChange(max_size_mb=2, approved=True)).removes
    pruned = ledger.upkeep.prune()
    assert 0.8 * 2**21 < ledger.totals().size_bytes <= 2**21
    assert preview.estimated
    assert abs(preview.turns - pruned.turns) <= 15
    assert [c.session_id for c in ledger.conversations()] == ["s9-", "s8-", "s7-"]


def test_a_prune_ends_though_turns_keep_arriving(ledger):
    fill(ledger, "old", 150, size=20_000)
    ledger.upkeep.set_limits(LimitChange(max_size_mb=2, approved=True))
    arrived = []

    def append_between_steps():
        assert len(arrived) < 500
        arrived.append(fill(ledger, f"new {len(arrived)}-", 1, size=20_000, days_ago=0))

    assert ledger.upkeep.prune(carry_on=append_between_steps).turns


def test_pins_alone_can_pass_the_limit(ledger):
    fill(ledger, "pinned", 60, size=20_000)
    fill(ledger, "old", 2)
    fill(ledger, "today", 2, days_ago=0)
    ledger.pin("pinned")
    ledger.upkeep.set_limits(LimitChange(max_size_mb=1, approved=True))
    ledger.upkeep.prune()
    assert {c.session_id: c.turns for c in ledger.conversations()} == {"pinned": 60, "today": 2}
    assert notices(ledger) == ["pins-over-limit"]


def test_no_copy_brings_a_pruned_chat_back_but_it_can_go_on(ledger, tmp_path):
    old = [request(f"old {n}", n) for n in range(5)]
    ledger.import_files([write(tmp_path / "chat.jsonl", lines(snapshot(*old)))])
    ledger.upkeep.set_limits(LimitChange(max_age_days=1, approved=True))
    ledger.upkeep.prune()
    assert (
        ledger.import_files([write(tmp_path / "export.json", session(*old, id=None))]).deleted_turns
        == 5
    )
    report = ledger.import_files(
        [write(tmp_path / "chat.jsonl", lines(snapshot(*old, request("new", now()))))]
    )
    assert (report.deleted_turns, prompts(ledger)) == (5, ["new"])


def test_a_prune_for_size_leaves_no_hole_among_the_oldest_turns(ledger, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_UPDATES", 0)
    for number in range(100):
        text = random.Random(number).randbytes(15_000).hex()
        ledger.append(turn(str(number), response=text, asked_at=number + 1))
    ledger.upkeep.set_limits(LimitChange(max_size_mb=2, approved=True))
    reports = []
    with progress.Observer(
        lambda message, _: reports.extend(re.findall(r"(\d+) of (\d+) turns", message))
    ):
        pruned = ledger.upkeep.prune().turns
    assert prompts(ledger) == list(map(str, range(pruned, 100)))
    assert pruned in [int(done) for done, _ in reports[1:]]
    assert all(0 < int(done) <= int(total) for done, total in reports)


def test_a_prune_shows_its_progress_on_a_terminal(ledger):
    for number in range(3):
        ledger.append(turn(str(number)))
    ledger.upkeep.set_limits(LimitChange(max_turns=1, approved=True))
    screen, terminal = os.openpty()
    subprocess.run([sys.executable, "-m", "chatledger", "prune"], stderr=terminal, check=True)
    os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as shown:
        assert re.search(rb"Pruning .*100%", shown.read(10_000))
