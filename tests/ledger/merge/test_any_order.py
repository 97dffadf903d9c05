"""Two machines go their own ways, and are merged in both orders, twice."""

import random
import time
from contextlib import ExitStack

import pytest

from chatledger.ledger import recovery
from chatledger.model.consent import Origin
from chatledger.model.content import Section
from chatledger.model.record import now
from chatledger.model.reports import Purge
from tests.chats import START, lines, push, request, snapshot, turn, write
from tests.harness import forked, log, said, start
from tests.ledger.merge.merges import conversations, copy_of, facts, merge

WORDS = ("apple", "birch", "cedar", "daisy", "elder", "fern")


class World:
    """Both machines can see the chat files, as with a synced folder. Programs write to only one."""

    def __init__(self, seed, folder, ledgers):
        self.random, self.folder, self.ledgers = random.Random(seed), folder, ledgers
        self.time, self.count = START + 10**6, 0
        self.requests, self.events = {}, {}
        self.deleted = set()
        """The ids of the turns that a user has removed on either machine."""
        self.purged = {}
        """When each word was last purged."""

    def step(self):
        self.time += 1000
        self.count += 1
        ledger = self.random.choice(self.ledgers)
        stored = conversations(ledger)
        adding = [self.append, self.ask_the_editor, self.ask_the_agent] * 3
        changing = [self.rename, self.pin, self.fork, self.delete_a_turn] * 2
        action = self.random.choice(
            adding + ([*changing, self.delete, self.purge] if stored else [])
        )
        if self.random.random() < 0.06:
            merge(ledger, next(each for each in self.ledgers if each is not ledger))
            return
        action(ledger, stored and self.random.choice(list(stored.values())))
        before = {t["id"] for each in stored.values() for t in each["turns"]}
        self.deleted |= before - turn_ids(ledger)

    def text(self):
        return f"{self.random.choice(WORDS)} {self.count}"

    def append(self, ledger, _):
        session = f"api {self.random.randrange(3)}"
        earlier = ledger.conversation(session).turns if ledger.find(session) else []
        replaced = self.random.choice([None, None, *(each.turn_id for each in earlier[-2:])])
        history = tuple(Section(kind="history", original_text=each.prompt) for each in earlier[-1:])
        fields = {"replaces_turn_id": replaced, "sections": history, "workspace": f"/{session}"}
        title = self.random.choice([None, self.text()])
        ledger.append(turn(f"t{self.count}", self.text(), session, title=title, **fields))

    def ask_the_editor(self, ledger, _):
        name = f"editor {self.random.randrange(2)}"
        file = self.folder / f"{name}.jsonl"
        if not (length := self.requests.get(name, 0)):
            write(file, lines(snapshot(id=name, customTitle=self.text())))
        cut = self.random.choice([None, None, length - 1 if length else None])
        write(file, lines(push(request(self.text(), now()), cut=cut)), "ab")
        self.requests[name] = (length if cut is None else cut) + 1
        ledger.import_files([file])

    def ask_the_agent(self, ledger, _):
        name = self.random.choice(["agent", "agent", "its fork"]) if self.events else "agent"
        if name not in self.events:
            copied = (
                [*self.events["agent"][1:], forked(now(), "agent", name)] if self.events else []
            )
            self.events[name] = [start(name, now()), *copied]
        self.events[name] += said(now() + 1, self.text())
        ledger.import_files([log(self.folder, name, *self.events[name])])

    def rename(self, ledger, chat):
        ledger.rename(chat["summary"]["id"], self.random.choice(["", self.text(), self.text()]))

    def pin(self, ledger, chat):
        ledger.pin(chat["summary"]["id"], not chat["summary"].get("pinned"))

    def fork(self, ledger, chat):
        ledger.forks.fork(
            chat["summary"]["id"], self.random.choice(chat["turns"])["id"], [], Origin()
        )

    def delete_a_turn(self, ledger, chat):
        ledger.delete(chat["summary"]["id"], self.random.choice(chat["turns"])["id"])

    def delete(self, ledger, chat):
        ledger.delete(chat["summary"]["id"])

    def purge(self, ledger, chat):
        word = self.random.choice(WORDS)
        wanted = self.random.choice(
            [
                *[Purge(text=word)] * 4,
                Purge(workspace=chat["summary"].get("workspace") or "/w"),
                Purge(before=START + 10**6 + self.count * 300),
            ]
        )
        ledger.purge(wanted)
        if wanted.text:
            self.purged[word] = now()


def turn_ids(ledger):
    return {t["id"] for each in conversations(ledger).values() for t in each["turns"]}


@pytest.mark.parametrize("seed", range(12))
def test_merges_in_both_orders_and_twice_agree_and_bring_no_deleted_turn_back(
    ledger, other, tmp_path, monkeypatch, seed
):
    world = World(seed, tmp_path / "files", [ledger, other])
    monkeypatch.setattr(time, "time_ns", lambda: world.time * 10**6)
    for _ in range(40):
        world.step()
    world.time += 1000
    held, seal = turn_ids(ledger) | turn_ids(other), ledger.seal().seal
    in_both = turn_ids(ledger) & turn_ids(other)

    with ExitStack() as stack:
        one, two = (stack.enter_context(copy_of(each)) for each in (ledger, other))
        merge(ledger, two)
        merge(other, one)
        merged = conversations(ledger)
        assert conversations(other) == merged

        counts = facts(ledger)
        again = merge(ledger, two)
        assert (again.new_turns, again.updated_turns, again.removal) == (0, 0, None)
        assert facts(ledger) == counts
        merge(ledger, one)
        merge(ledger, other)
        assert conversations(ledger) == merged

    assert in_both <= turn_ids(ledger) <= held - world.deleted
    for each in (t for chat in merged.values() for t in chat["turns"]):
        assert each["askedAt"] >= world.purged.get(each["prompt"].split()[0], 0)
    assert ledger.verify_seal(seal).holds
    assert recovery.verify(other.path).findings == []
