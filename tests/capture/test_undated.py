"""Capture of an agent that rewrites its files whole, and gives its turns no times."""

import json
import time
from pathlib import Path

import pytest

from chatledger.capture import file_reader
from chatledger.capture.agent_logs import AgentLogs
from chatledger.capture.watch_command import Follower
from chatledger.model.consent import Period, Privacy
from chatledger.model.record import now
from chatledger.sources import registry
from tests.chats import all_bytes, turns, write
from tests.sources.toys import rows


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    monkeypatch.setattr(registry, "SOURCES", [*registry.SOURCES, rows.UNDATED])


def tick():
    """Waits out the lag of the file system's clock."""
    time.sleep(0.03)


def save(name, *prompts, folder="/w", cut=None):
    """A prompt may be followed by a colon and its answer."""
    said = [(f"{prompt}:Done {prompt}").split(":")[:2] for prompt in prompts]
    whole = json.dumps({"folder": folder, "toyTurns": [name, folder, said]}).encode()
    tick()
    path = write(Path.home() / ".undated-toy" / f"{name}.json", whole[:cut])
    tick()
    return path


class Window:
    """What a watcher does, one step at a time."""

    def __init__(self, ledger, user, lasting=False):
        self.ledger, self.user = ledger, str(user)
        self.period = Period(
            chat_folder=str(user / "workspaceStorage" / "1" / "chatSessions"),
            workspace="/w",
            trust="trusted",
            privacy=Privacy(),
            agent_folders=("/w",),
            opened_at=now(),
        )
        ledger.consent.opt_in(self.user)
        ledger.consent.renew_lasting(self.period, lasting, just_now=True)
        self.id = ledger.consent.open(self.period)
        self.logs = AgentLogs(self.user, (), {})
        self.step()

    def step(self):
        self.logs.step(self.ledger, self.period, everything=True)
        return stored(self.ledger)

    def close(self):
        self.ledger.consent.close(self.id, now())

    def choose(self, wanted):
        self.ledger.consent.switch_agents(self.user, {rows.UNDATED.id: wanted})
        self.step()


@pytest.fixture
def window(ledger, tmp_path):
    return lambda **more: Window(ledger, tmp_path / "User", **more)


def stored(ledger):
    every = (turn for c in ledger.conversations() for turn in turns(ledger, c.id))
    return sorted(f"({turn.prompt})" if turn.superseded else turn.prompt for turn in every)


def test_only_the_turns_that_appear_while_it_is_on_are_captured(window, db):
    save("a", "OLD")
    first = window()
    save("a", "OLD", "one")
    save("b", "two")
    save("elsewhere", "OTHER", folder="/x")
    save("nowhere", "NOWHERE", folder=None)
    assert first.step() == ["one", "two"]
    first.close()
    save("a", "OLD", "one", "OFF")
    save("c", "OFF too")
    second = window()
    save("a", "OLD", "one", "OFF", "three")
    save("b", "two", "four")
    save("c", "OFF too", "five")
    assert second.step() == ["five", "four", "one", "three", "two"]
    assert not [word for word in (b"OLD", b"OFF", b"OTHER", b"NOWHERE") if word in all_bytes(db)]


@pytest.mark.parametrize(
    "versions",
    [
        [("a", "go:OLD 2", "new")],
        [("a", "go:OLD 1", "go:OLD retried", "new")],
        [("a",), ("a", "go:OLD 1", "go:OLD 2", "new")],
        [("fork", "go:OLD 1", "go:OLD 2", "new")],
    ],
    ids=["an earlier turn is deleted", "retried", "gone and back", "forked"],
)
def test_an_old_turn_does_not_pass_for_a_new_one(window, db, versions):
    save("a", "go:OLD 1", "go:OLD 2")
    opened = window()
    for version in versions:
        save(*version)
        opened.step()
    assert (opened.step(), b"OLD" in all_bytes(db)) == (["new"], False)


def test_an_old_prompt_that_is_typed_again_is_new(window, db):
    save("a", "go:OLD")
    opened = window()
    save("a", "go:OLD", "go:new")
    save("b", "go:newer")
    assert (opened.step(), b"OLD" in all_bytes(db)) == (["go", "go"], False)


def test_a_turn_from_while_the_agent_was_not_chosen_stays_out(window):
    opened = window()
    opened.choose(False)
    save("a", "OFF")
    opened.choose(True)
    save("a", "OFF", "on")
    assert opened.step() == ["on"]


@pytest.mark.parametrize("lasting", [True, False])
def test_lasting_consent_covers_the_time_with_no_window(window, lasting):
    save("a", "OLD")
    window(lasting=lasting).close()
    save("a", "OLD", "one")
    save("b", "two")
    assert window(lasting=lasting).step() == (["one", "two"] if lasting else [])


def test_the_latest_edit_is_current_and_an_import_adds_no_twin(window, ledger):
    opened = window()
    for edit in "abcde":
        path = save("a", "first", edit)
        found = opened.step()
    ledger.import_files([path])
    assert found == stored(ledger) == ["(a)", "(b)", "(c)", "(d)", "e", "first"]


def test_a_turn_after_a_delete_is_captured_and_the_deleted_one_stays_out(window, ledger):
    opened = window()
    save("a", "one")
    opened.step()
    ledger.delete(ledger.conversations()[0].id)
    opened.step()
    save("a", "one", "two")
    assert opened.step() == ["two"]


@pytest.mark.parametrize("cut", [0, 5, 40])
@pytest.mark.parametrize("patience", [60, 0])
def test_a_half_rewritten_file_costs_no_turn_and_no_lasting_warning(
    window, monkeypatch, cut, patience
):
    monkeypatch.setattr(file_reader, "PATIENCE", patience)
    first = window()
    save("a", "one")
    first.step()
    first.close()
    second = window()
    save("a", "one", "two", cut=cut)
    assert (second.step(), bool(second.logs.reader.problems)) == (["one"], cut > 0 == patience)
    save("a", "one", "two")
    assert (second.step(), second.logs.reader.problems) == (["one", "two"], [])


def test_watch_waits_for_a_half_rewritten_file_and_leaves_a_chat_with_no_folder(ledger):
    follower, home = Follower(ledger, Privacy(), ()), [save("nowhere", "NO", folder=None).parent]
    follower.step(home)
    for edit in "abcde":
        save("a", "first", edit, cut=40)
        assert follower.step(home).problems == []
        save("a", "first", edit)
        follower.step(home)
    assert stored(ledger) == ["(a)", "(b)", "(c)", "(d)", "e", "first"]
    assert follower.left_to_import
