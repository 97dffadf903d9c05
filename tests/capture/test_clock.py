"""Capture while the clock is set back, and turns that a clock ahead has dated."""

import pytest

from chatledger.capture import editor_files, file_stats
from chatledger.capture.watcher import Watcher
from chatledger.ledger import recovery
from chatledger.model.consent import Period, Privacy, Switch
from chatledger.model.record import now
from chatledger.rules import consent
from tests.chats import all_bytes, lines, prompts, push, request, snapshot, turn, turns, write
from tests.clock import DAY, HOUR, Clock
from tests.editor.waiting import until

MINUTE = HOUR // 60


@pytest.fixture
def clock(monkeypatch):
    clock = Clock(monkeypatch)
    clock.move(-2 * DAY)  # Files are dated by the real clock, and must not look older than consent.
    return clock


@pytest.fixture
def log(tmp_path):
    return tmp_path / "User" / "workspaceStorage" / "w" / "chatSessions" / "chat.jsonl"


def period_of(log):
    folder = str(log.parent)
    return Period(
        chat_folder=folder, workspace="/w", trust="trusted", privacy=Privacy(), opened_at=now()
    )


@pytest.fixture
def watch(ledger, log, clock):
    watchers, faults = [], []

    def start():
        watchers.append(Watcher(lambda: ledger, period_of(log), faults.append, lambda: None))
        return watchers[-1]

    yield start
    for watcher in watchers:
        watcher.stop(60)
    assert not any(faults)
    assert recovery.verify(ledger.path).findings == []


@pytest.fixture
def ask(clock):
    def ask(name):
        clock.move(10)
        return request(name, now())

    return ask


def expect(ledger, *expected):
    wanted = sorted(expected)
    until(lambda: ledger.conversations() and sorted(prompts(ledger)) == wanted, f"{wanted}")


def set_back(ledger, log, clock):
    """Returns once the watcher has noticed."""
    clock.move(-HOUR)
    periods = lambda: ledger.consent.periods(str(log.parent))  # noqa: E731
    until(lambda: consent.covering(periods(), now()), "a period that covers the new time")


@pytest.mark.slow
@pytest.mark.parametrize("was_off", [False, True])
def test_capture_goes_on_when_the_clock_is_set_back(ledger, db, log, clock, watch, ask, was_off):
    editor = consent.editor_of(str(log.parent))
    if was_off:
        ledger.consent.switch(Switch(editor=editor, enabled=False, at=now() - DAY), True)
    earlier = [request(f"OFF {ago}", now() - ago * MINUTE) for ago in (58, 20)]
    write(log, lines(snapshot(*earlier)))
    ledger.consent.switch(Switch(editor=editor, enabled=True, at=now()), True)
    watch()
    write(log, lines(push(ask("before"))), "ab")
    expect(ledger, "before")
    unsaved = ask("unsaved")
    set_back(ledger, log, clock)
    write(log, lines(push(unsaved), push(ask("after"))), "ab")
    expect(ledger, "before", "unsaved", "after")
    clock.move(50 * MINUTE)
    write(log, lines(push(ask("later"))), "ab")
    expect(ledger, "before", "unsaved", "after", "later")
    assert prompts(ledger) == ["before", "unsaved", "after", "later"]
    assert b"OFF" not in all_bytes(db)


@pytest.mark.slow
@pytest.mark.parametrize("rewritten", [False, True])
def test_an_edit_after_the_clock_was_set_back_is_current(ledger, log, clock, watch, ask, rewritten):
    watch()
    one, two = ask("one"), ask("two")
    write(log, lines(snapshot(one, two)))
    expect(ledger, "one", "two")
    set_back(ledger, log, clock)
    edit, more = ask("edit"), ask("more")
    if rewritten:  # The file then has no sign of the turn that was replaced.
        write(log, lines(snapshot(one, edit, more)))
    else:
        write(log, lines(push(edit, more, cut=1)), "ab")
    expect(ledger, "one", "(two)", "edit", "more")
    assert [t.change for t in turns(ledger)] == [None, None, "edit", None]


def test_an_import_takes_a_log_s_order_over_its_times(ledger, tmp_path):
    asks = snapshot(request("one", 5000), request("two", 5010))
    edit = push(request("edit", 1500), request("more", 1510), cut=1)
    ledger.import_files([write(tmp_path / "chat.jsonl", lines(asks, edit))])
    assert prompts(ledger) == ["one", "(two)", "edit", "more"]


def test_a_program_s_edit_replaces_a_deleted_turn_from_before_the_change(ledger, clock):
    ledger.append(turn("one"))
    clock.move(HOUR)
    ledger.append(turn("two"))
    ledger.delete("s", "two")
    clock.move(-HOUR + MINUTE)
    ledger.append(turn("edit", replaces_turn_id="two"))
    assert prompts(ledger) == ["one", "edit"]


def test_a_turn_from_before_consent_that_is_dated_tomorrow_stays_out(ledger, db, log, clock, ask):
    def scan():
        return editor_files.scan(ledger, str(log.parent), file_stats.editor(str(log.parent)))

    postdated = request("OFF", now() + DAY)
    period_id = ledger.consent.open(period_of(log))
    today = ask("today")
    write(log, lines(snapshot(postdated, today)))
    assert "ahead of this machine's clock" in str(scan())
    clock.move(DAY + HOUR)
    write(log, lines(snapshot(postdated, today, ask("tomorrow"))))
    scan()
    ledger.consent.close(period_id, now())
    assert prompts(ledger) == ["today", "tomorrow"]
    assert b"OFF" not in all_bytes(db)


def test_a_browser_s_clock_may_be_a_few_minutes_ahead(ledger, log, clock):
    period_id = ledger.consent.open(period_of(log))
    write(log, lines(snapshot(request("one", now() + 3 * MINUTE))))
    assert editor_files.scan(ledger, str(log.parent), file_stats.editor(str(log.parent))) == []
    ledger.consent.close(period_id, now())
    assert prompts(ledger) == ["one"]
