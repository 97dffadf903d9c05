"""The ledger against a model that knows only lists: which turns are stored, and which are current.

Some chats come through the API. The others are VS Code logs, which grow and are captured.
"""

import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from chatledger.capture import editor_files, file_stats
from chatledger.ledger import LedgerService, recovery, removal
from chatledger.ledger.upkeep import runner
from chatledger.ledger.write import intake
from chatledger.model.consent import Period, Privacy
from chatledger.model.record import now
from chatledger.model.reports import Purge
from chatledger.model.upkeep import LimitChange
from chatledger.rules.removal.retention import DAY_MS
from tests.chats import START, guid, lines, push, request, snapshot, turn, write

pytestmark = pytest.mark.slow

LOGS, PROGRAMS = ("log a", "log b"), ("api a", "api b")
WORDS = ("apple", "birch", "cedar")

logs, programs, words = map(st.sampled_from, (LOGS, PROGRAMS, WORDS))
chats = logs | programs
places = st.integers(0, 20)


@dataclass(eq=False)
class Asked:
    name: str
    at: int
    answer: str
    stored: bool = True


@dataclass
class Chat:
    asked: list[Asked] = field(default_factory=list)
    branch: list[Asked] = field(default_factory=list)
    pinned: bool = False

    @property
    def stored(self):
        return [each for each in self.asked if each.stored]


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.folder = str(self.root / "chats")
        self.ledger = LedgerService(self.root / "ledger.db")
        self.chats = {name: Chat() for name in LOGS + PROGRAMS}
        # A removal covers all that was asked before it, so the ledger must share the model's clock.
        self.day = 0
        self.clock = pytest.MonkeyPatch()
        for module in (intake, removal, runner):
            self.clock.setattr(module, "now", lambda: START + self.day * DAY_MS + DAY_MS // 2)
        period = Period(
            chat_folder=self.folder, workspace="/w", trust="trusted", privacy=Privacy(), opened_at=0
        )
        self.period = self.ledger.consent.open(period)
        for name in LOGS:
            write(self.log(name), lines(snapshot(id=name)))

    def teardown(self):
        self.ledger.consent.close(self.period, now())
        self.ledger.close()
        self.clock.undo()
        shutil.rmtree(self.root)

    def log(self, name):
        return Path(self.folder, f"{name}.jsonl")

    def everything(self):
        return [each for chat in self.chats.values() for each in chat.stored]

    def capture(self, name, operation):
        write(self.log(name), lines(operation), "ab")
        assert editor_files.scan(self.ledger, self.folder, file_stats.editor(self.folder)) == []

    def send(self, name, asked, **fields):
        new = turn(asked.name, session_id=guid(name), response=asked.answer, **fields)
        return self.ledger.append(new).outcome

    def add(self, name, word, cut=None):
        chat = self.chats[name]
        self.day += 1
        # Answers repeat, so turns share texts, and are long enough to be extended in place.
        new = Asked(f"t{self.day}", START + self.day * DAY_MS, f"{word} " * 40)
        if name in LOGS:
            added = request(new.name, new.at, answer=new.answer, state=0)
            self.capture(name, push(added, cut=cut))
        else:
            replaced = None if cut is None else chat.branch[cut].name
            assert self.send(name, new, asked_at=new.at, replaces_turn_id=replaced) == "new"
        chat.asked.append(new)
        chat.branch = [*chat.branch[:cut], new]

    def remove(self, going, report):
        assert report.turns == len(going)
        for each in going:
            each.stored = False
        for chat in self.chats.values():
            chat.pinned = chat.pinned and bool(chat.stored)

    @initialize(word=words)
    def begin(self, word):
        for name in (*self.chats, *self.chats):
            self.add(name, word)

    @rule(name=chats, answers=st.lists(words, min_size=1, max_size=3))
    def append(self, name, answers):
        for word in answers:
            self.add(name, word)

    @rule(name=chats, word=words, place=places)
    def edit(self, name, word, place):
        if branch := self.chats[name].branch:
            self.add(name, word, cut=place % len(branch))

    @rule(name=chats)
    def grow_the_last_answer(self, name):
        if not (branch := self.chats[name].branch):
            return
        branch[-1].answer += "more "
        if name in LOGS:
            path, value = ["requests", len(branch) - 1, "response"], [{"value": branch[-1].answer}]
            self.capture(name, {"kind": 2, "k": path, "v": value, "i": 0})
        else:
            outcome = self.send(name, branch[-1], asked_at=branch[-1].at)
            assert outcome == ("updated" if branch[-1].stored else "deleted")

    @rule(name=logs)
    def undo_the_last_turn(self, name):
        if branch := self.chats[name].branch:
            branch.pop()
            self.capture(name, push(cut=len(branch)))

    @rule(name=logs)
    def rescan(self, name):
        report = self.ledger.import_files([self.log(name)])
        chat = self.chats[name]
        assert (report.new_turns, report.updated_turns, report.problems) == (0, 0, [])
        assert report.deleted_turns == len(chat.asked) - len(chat.stored)

    @rule(name=chats, place=places)
    def delete_a_turn(self, name, place):
        if stored := self.chats[name].stored:
            going = stored[place % len(stored)]
            turn_id = f"request_{guid(going.name)}" if name in LOGS else going.name
            self.remove([going], self.ledger.delete(guid(name), turn_id))

    @rule(name=chats)
    def delete_a_conversation(self, name):
        if stored := self.chats[name].stored:
            self.remove(stored, self.ledger.delete(guid(name)))

    @rule(everything=st.booleans())
    def purge_the_workspace_or_all(self, everything):
        going = [
            each
            for name in (self.chats if everything else LOGS)
            for each in self.chats[name].stored
        ]
        self.remove(
            going, self.ledger.purge(Purge(all=True) if everything else Purge(workspace="/w"))
        )

    @rule(place=places)
    def purge_by_age(self, place):
        if stored := sorted(self.everything(), key=lambda each: each.at):
            going = stored[: 1 + place % len(stored) // 3]
            self.remove(going, self.ledger.purge(Purge(before=going[-1].at + 1)))

    @rule(word=words)
    def purge_by_text(self, word):
        going = [each for each in self.everything() if word in each.answer]
        self.remove(going, self.ledger.purge(Purge(text=word)))

    @rule(name=chats)
    def toggle_a_pin(self, name):
        if (chat := self.chats[name]).stored:
            chat.pinned = not chat.pinned
            self.ledger.pin(guid(name), chat.pinned)

    @rule(most=st.integers(1, 8), age=st.none() | st.integers(1, 15))
    def prune(self, most, age):
        self.ledger.upkeep.set_limits(LimitChange(max_turns=most, max_age_days=age, approved=True))
        going = [
            each
            for chat in self.chats.values()
            for each in chat.stored
            if not chat.pinned
            and (
                each in chat.stored[:-most]
                or (age and each.at <= START + (self.day - age) * DAY_MS)
            )
        ]
        assert self.ledger.upkeep.prune(dry_run=True).turns == len(going)
        self.remove(going, self.ledger.upkeep.prune())

    @invariant()
    def the_ledger_equals_the_model(self):
        expected = {
            guid(name): (
                chat.pinned,
                sum(each in chat.branch for each in chat.stored),
                {(each.name, each.answer, each not in chat.branch) for each in chat.stored},
            )
            for name, chat in self.chats.items()
            if chat.stored
        }
        found = {
            about.session_id: (
                about.pinned,
                about.turns,
                {
                    (t.prompt, t.responses[0].text, t.superseded)
                    for t in self.ledger.conversation(about.id).turns
                },
            )
            for about in self.ledger.conversations()
        }
        assert found == expected
        assert recovery.verify(self.ledger.path).findings == []


TestModel = Machine.TestCase
TestModel.settings = settings(max_examples=30, stateful_step_count=30)
