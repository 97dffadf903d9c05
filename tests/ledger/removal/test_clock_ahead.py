"""A removal that was made while the clock was ahead."""

import pytest

from chatledger.model.record import now
from chatledger.model.reports import Purge
from tests.chats import prompts, request, session, turn, write
from tests.clock import DAY, Clock


@pytest.mark.parametrize(
    "remove",
    [
        lambda ledger: ledger.purge(Purge(all=True)),
        lambda ledger: ledger.purge(Purge(workspace="/w")),
        lambda ledger: ledger.purge(Purge(text="word")),
        lambda ledger: ledger.delete("s"),
    ],
)
def test_new_turns_are_stored_once_the_clock_is_corrected(ledger, monkeypatch, remove):
    clock = Clock(monkeypatch)
    ledger.append(turn("old", workspace="/w", response="word"))
    clock.move(DAY)
    remove(ledger)
    clock.move(-DAY)
    assert ledger.append(turn("new", workspace="/w", response="word")).outcome == "new"
    assert ledger.append(turn("old", workspace="/w")).outcome == "deleted"
    assert prompts(ledger) == ["new"]


def test_the_purge_still_keeps_out_what_it_covered(ledger, monkeypatch, tmp_path):
    clock = Clock(monkeypatch)
    ledger.import_files([write(tmp_path / "a.json", session(request("stored", 20)))])
    clock.move(DAY)
    unsaved = request("asked just before", now() - 1000)
    ledger.purge(Purge(all=True))
    clock.move(-DAY)
    chat = session(request("older", 10), unsaved, request("new", now()), id="other")
    ledger.import_files([write(tmp_path / "b.json", chat)])
    assert prompts(ledger) == ["new"]
