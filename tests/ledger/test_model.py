"""The ledger against a model that knows only lists: which turns are stored, and which are current.

Some chats come through the API. The others are VS Code logs, which grow and are captured, and
forks. Meanwhile the clock jumps, and processes are killed as they write.
"""

import json
import os
import shutil
import signal
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from chatledger.capture import editor_files, file_stats
from chatledger.ledger import LedgerService, recovery
from chatledger.model.consent import Origin, Period, Privacy
from chatledger.model.errors import NotFoundError
from chatledger.model.record import now
from chatledger.model.reports import Purge
from chatledger.model.upkeep import LimitChange
from chatledger.rules.removal.retention import DAY_MS
from chatledger.store.db import connection
from tests.chats import START, exported, guid, lines, push, request, snapshot, turn, write

pytestmark = pytest.mark.slow

LOGS, PROGRAMS = ("log a", "log b"), ("api a", "api b")
WORDS = ("apple", "birch", "pin")
"""A purge by text must not take a pin, or a workspace whose path holds the word."""
WORKSPACES = dict.fromkeys(LOGS, "/w") | dict.fromkeys(PROGRAMS, "/apple")

logs, programs, words = map(st.sampled_from, (LOGS, PROGRAMS, WORDS))
chats = logs | programs
places = st.integers(0, 20)


@dataclass(eq=False)
class Asked:
    name: str
    at: int
    answer: str
    stored: bool = True
    history: str = ""
    """In a fork, the text that it copied."""


@dataclass
class Chat:
    session_id: str
    workspace: str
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
        self.chats = {name: Chat(guid(name), folder) for name, folder in WORKSPACES.items()}
        self.count, self.time = 0, START + 1000 * DAY_MS
        self.purged_at = dict.fromkeys(WORDS, 0)
        self.clock = pytest.MonkeyPatch()
        self.clock.setattr(time, "time_ns", lambda: self.time * 10**6)
        self.start()
        for name in LOGS:
            write(self.log(name), lines(snapshot(id=name)))

    def start(self):
        self.ledger = LedgerService(self.root / "ledger.db")
        period = Period(
            chat_folder=self.folder,
            workspace="/w",
            trust="trusted",
            privacy=Privacy(),
            opened_at=now(),
        )
        self.period = self.ledger.consent.open(period)

    def stop(self):
        self.time += 1
        self.ledger.consent.close(self.period, now())
        self.ledger.close()

    def teardown(self):
        self.stop()
        self.clock.undo()
        shutil.rmtree(self.root)

    def kill(self, work, commits):
        """Runs `work` in a process that dies just before or after one of its commits."""
        self.ledger.consent.heartbeat(self.period, now())
        consent, real = self.ledger.consent, connection.transaction
        self.ledger.close()  # No connection may cross a fork.

        def count(kind):
            nonlocal commits
            commits -= kind == "IMMEDIATE"
            if commits < 0:
                os.kill(os.getpid(), signal.SIGKILL)

        @contextmanager
        def transaction(db, kind):
            with real(db, kind):
                yield
                count(kind)
            count(kind)

        if not (child := os.fork()):
            try:
                self.ledger = LedgerService(self.ledger.path)
                connection.transaction = transaction
                work()
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) in (0, -signal.SIGKILL)
        self.time += 1
        consent.abandon(self.period, now())
        self.start()

    def log(self, name):
        return Path(self.folder, f"{name}.jsonl")

    def turn_id(self, name, asked):
        return f"request_{guid(asked.name)}" if name in LOGS else asked.name

    def holding(self, word):
        """The turns that a purge of this word takes."""
        self.purged_at[word] = max(self.purged_at[word], now())
        return [each for each in self.everything() if word in each.answer + each.history]

    def everything(self):
        return [each for chat in self.chats.values() for each in chat.stored]

    def scan(self):
        assert editor_files.scan(self.ledger, self.folder, file_stats.editor(self.folder)) == []

    def capture(self, name, operation):
        write(self.log(name), lines(operation), "ab")
        self.scan()

    def send(self, name, asked, **fields):
        fields |= {"response": asked.answer, "workspace": WORKSPACES[name]}
        return self.ledger.append(turn(asked.name, session_id=guid(name), **fields)).outcome

    def add(self, name, word, cut=None, killed_at=None):
        chat = self.chats[name]
        self.count, self.time = self.count + 1, self.time + DAY_MS
        # Answers repeat, so turns share texts, and are long enough to be extended in place.
        new = Asked(f"t{self.count}", now(), f"{word} " * 60)
        if name in LOGS:
            added = request(new.name, new.at, answer=new.answer, state=0)
            write(self.log(name), lines(push(added, cut=cut)), "ab")
            if killed_at is not None:
                self.kill(self.scan, killed_at)
            self.scan()
        else:
            replaced = None if cut is None else chat.branch[cut].name
            if killed_at is not None:
                self.kill(lambda: self.send(name, new, replaces_turn_id=replaced), killed_at)
            outcome = self.send(name, new, replaces_turn_id=replaced)
            assert outcome == "new" or (killed_at and outcome == "duplicate")
            stored = self.ledger.conversation(chat.session_id).turns
            new.at = next(each.asked_at for each in stored if each.prompt == new.name)
        chat.asked.append(new)
        chat.branch = [*chat.branch[:cut], new]
        self.time += 1000

    def remove(self, going, report):
        assert report is None or report.turns == len(going)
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

    @rule(name=chats, place=places)
    def fork(self, name, place):
        if stored := self.chats[name].stored:
            parent = stored[place % len(stored)]
            where = (guid(name), self.turn_id(name, parent))
            copied = " ".join(s.original_text for s in self.ledger.forks.draft(*where).sections)
            self.time += DAY_MS
            made = self.ledger.forks.fork(*where, [], Origin(workspace="/forks"))
            session_id = self.ledger.find(made.conversation_id).session_id
            new = Asked(parent.name, now(), "", history=copied)
            self.chats[session_id] = Chat(session_id, "/forks", [new], [new])
            self.time += 1000

    @rule(days=st.integers(-12, 12))
    def set_the_clock(self, days):
        self.stop()  # A watcher, too, ends its period and opens another.
        self.time += days * DAY_MS - DAY_MS // 7
        self.start()

    @rule(name=chats, word=words, commits=st.integers(0, 3))
    def be_killed_while_storing(self, name, word, commits):
        self.add(name, word, killed_at=commits)

    @rule(name=chats, word=st.none() | words, commits=st.integers(0, 5))
    def be_killed_while_removing(self, name, word, commits):
        def remove():
            with suppress(NotFoundError):
                self.ledger.purge(Purge(text=word)) if word else self.ledger.delete(guid(name))

        going = self.holding(word) if word else self.chats[name].stored
        self.kill(remove, commits)
        left = {(session, t[0]) for session, (*_, turns) in self.found().items() for t in turns}
        for chat in self.chats.values():
            assert left >= {(chat.session_id, t.name) for t in chat.stored if t not in going}
        remove()
        self.remove(going, None)

    @rule(name=chats)
    def grow_the_last_answer(self, name):
        if not (branch := self.chats[name].branch):
            return
        if branch[-1].stored and branch[-1].at < self.purged_at[branch[-1].answer.split()[0]]:
            return  # By its time it was asked before that purge, which keeps out what it adds.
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
            self.remove([going], self.ledger.delete(guid(name), self.turn_id(name, going)))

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
            before = stored[place % len(stored) // 3].at + 1
            going = [each for each in stored if each.at < before]
            self.remove(going, self.ledger.purge(Purge(before=before)))

    @rule(word=words)
    def purge_by_text(self, word):
        self.remove(self.holding(word), self.ledger.purge(Purge(text=word)))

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
                each in sorted(chat.stored, key=lambda each: each.at)[:-most]
                or (age and each.at < now() - age * DAY_MS)
            )
        ]
        assert self.ledger.upkeep.prune(dry_run=True).turns == len(going)
        self.remove(going, self.ledger.upkeep.prune())

    def found(self):
        """What an export holds."""
        return {
            each["summary"]["sessionId"]: (
                each["summary"].get("pinned", False),
                each["summary"]["workspace"],
                each["summary"]["turns"],
                {
                    (
                        t["prompt"],
                        "".join(r["text"] for r in t.get("responses", ())),
                        t["superseded"],
                    )
                    for t in each["turns"]
                },
            )
            for each in json.loads(exported(self.ledger))["conversations"]
        }

    @invariant()
    def the_ledger_equals_the_model(self):
        expected = {
            chat.session_id: (
                chat.pinned,
                chat.workspace,
                sum(each in chat.branch for each in chat.stored),
                {(each.name, each.answer, each not in chat.branch) for each in chat.stored},
            )
            for chat in self.chats.values()
            if chat.stored
        }
        assert self.found() == expected
        assert recovery.verify(self.ledger.path).findings == []


TestModel = Machine.TestCase
TestModel.settings = settings(max_examples=30, stateful_step_count=30)
