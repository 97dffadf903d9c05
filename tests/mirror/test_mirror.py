"""What reaches the server, and what comes back."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from chatledger.ledger import recovery
from chatledger.mirror import actions
from chatledger.model.consent import Origin, Privacy
from chatledger.model.content import Attachment, FileChange, Message, Section, ToolCall, Usage
from chatledger.model.errors import RemoteError
from chatledger.model.fork import Answer
from chatledger.model.mirror import Cursor
from chatledger.model.record import now
from chatledger.model.reports import Purge
from chatledger.model.upkeep import LimitChange
from chatledger.rules import mirroring
from tests.chats import SHARED, exported, needs_shared, prompts, request, session, turn, write
from tests.editor.waiting import until

EVERYTHING = {"earlier": True, "unknown_trust": True, "attachments": True}
PROMPTS = "SELECT prompt FROM chatledger.turns ORDER BY 1"


def say(ledger, name, prompt=None, session_id="s", trust="trusted", workspace=None, **fields):
    new = turn(name, prompt, session_id, **fields)
    ledger.append(new, Privacy(store_attachments=True), trust, workspace)


@pytest.fixture
def restored(url, new_ledger):
    def run(ledger=None, **options):
        ledger = ledger or new_ledger()
        report = actions.restore(
            ledger, mirroring.target(url), None, Privacy(store_attachments=True), **options
        )
        assert (report.problems, recovery.verify(ledger.path).findings) == ([], [])
        return ledger

    return run


def held(*ledgers):
    found = (c for ledger in ledgers for c in json.loads(exported(ledger))["conversations"])
    return {
        (c["summary"]["id"], place, name): value
        for c in found
        for place, record in enumerate([c["summary"], *c["turns"]])
        for name, value in record.items()
    }


def work(ledger, name, rng, steps):
    for step in range(steps):
        session_id = f"{name}{rng.randrange(5)}"
        stored = ledger.conversation(session_id).turns if ledger.find(session_id) else []
        old, choice = stored and rng.choice(stored).turn_id, rng.random()
        new = f"{step} {rng.random()}"
        if choice < 0.55 or not old:
            say(
                ledger, new, "Nul \0 and 寬度", session_id, response=new, workspace=f"/{session_id}"
            )
        elif choice < 0.7:
            say(ledger, new, None, session_id, replaces_turn_id=old)
        elif choice < 0.78:
            say(ledger, old, None, session_id, response="Sent again")
        elif choice < 0.84:
            ledger.log_payload(session_id, old, [Message(role="user", content=new)])
        elif choice < 0.88:
            ledger.pin(session_id, rng.random() < 0.5)
        elif choice < 0.97:
            ledger.delete(session_id, old)
        else:
            ledger.delete(session_id)


def test_two_ledgers_and_a_server_that_is_killed_in_a_batch(
    postgres, url, connect, new_ledger, query, restored
):
    rng = random.Random(7)
    ledgers = {name: connect(new_ledger()) for name in "ab"}
    for _ in range(3):
        for name, ledger in ledgers.items():
            work(ledger, name, rng, 25)
            actions.push(ledger)
            work(ledger, name, rng, 15)
        # A batch ends by moving its cursor. So with that table locked, all its rows are on the server.
        with postgres.connect(url) as blocker, ThreadPoolExecutor() as pool:
            blocker.execute("BEGIN; LOCK chatledger.ledgers IN EXCLUSIVE MODE")
            pushes = [pool.submit(actions.push, ledger) for ledger in ledgers.values()]
            until(
                lambda: query("SELECT count(*) FROM pg_locks WHERE NOT granted") == [2],
                "both to wait",
            )
            postgres.kill()
            blocker.close()
            assert [type(push.exception()) for push in pushes] == [RemoteError] * 2
        postgres.start()
    for ledger in ledgers.values():
        actions.push(ledger)
        status = ledger.mirror.status()
        assert (status.waiting_turns, status.waiting_deletions, status.fault) == (0, 0, None)
    fresh, expected = restored(), held(*ledgers.values())
    assert held(fresh) == expected == held(restored(fresh))
    assert query("SELECT count(*) FROM chatledger.turns") == [fresh.totals().turns]
    assert fresh.totals().turns > 50


@needs_shared
def test_real_chats_come_back_as_they_were(ledger, connect, restored):
    ledger.import_files(
        [SHARED / "corpus", SHARED / "vscode-samples"], Privacy(store_attachments=True)
    )
    actions.push(connect(ledger, **EVERYTHING))
    assert held(restored()) == held(ledger)


def test_the_tables_are_plain_to_query(ledger, connect, query):
    say(connect(ledger), "old", response="One", model="m", title="Title")
    actions.push(ledger)
    say(ledger, "new", replaces_turn_id="old")
    actions.push(ledger)
    statement = """SELECT concat_ws(' ', c.title, t.number, t.prompt, t.answer, t.model, t.superseded::text)
                   FROM chatledger.turns t JOIN chatledger.conversations c ON c.id = t.conversation_id
                   ORDER BY t.asked_at"""
    assert query(statement) == ["Title 1 old One m true", "Title 1 new  false"]


@pytest.mark.parametrize(
    ("choices", "also"),
    [
        ({}, []),
        ({"earlier": True}, ["EARLIER"]),
        ({"unknown_trust": True}, ["IMPORTED"]),
        ({"attachments": True}, ["ATTACHED"]),
        (EVERYTHING, ["EARLIER", "IMPORTED", "ATTACHED"]),
    ],
)
def test_only_what_has_its_own_yes_leaves(ledger, connect, dump, choices, also):
    say(ledger, "1", "EARLIER", title="EARLIER title", asked_at=now() - 1000)
    connect(ledger, **choices)
    history = (Section(kind="history", original_text="EARLIER"),)
    change = FileChange(file="changed.py", diff="+ATTACHED", fingerprints="0f0f0f0f0f")
    say(
        ledger,
        "2",
        "NEW",
        sections=history,
        attachments=(Attachment(name="a", content="ATTACHED"),),
        tool_calls=(ToolCall(name="e", action="edit", changes=(change,)),),
        usage=(Usage(output_tokens=987_654),),
    )
    say(ledger, "1", "IMPORTED", "import", "unknown", title="IMPORTED")
    say(ledger, "1", "UNTRUSTED", "UNTRUSTED id", "untrusted", "/UNTRUSTED", title="UNTRUSTED")
    say(ledger, "2", "UNTRUSTED, though now trusted", "UNTRUSTED id")
    ledger.forks.fork("UNTRUSTED id", "1", [], Origin(trust="trusted"))
    say(ledger, "1", "UNTRUSTED copy", "copy", replay_parent_session_id="UNTRUSTED id")
    actions.push(ledger)
    sent = dump()
    assert [
        word for word in ("NEW", "EARLIER", "IMPORTED", "ATTACHED", "UNTRUSTED") if word in sent
    ] == ["NEW", *also]
    assert ("0f0f0f0f0f" in sent, "changed.py" in sent, "987654" in sent) == (
        "ATTACHED" in also,
        True,
        True,
    )


def test_a_deletion_is_pending_until_pushed_and_leaves_no_copy_in_later_turns(
    ledger, connect, dump, restored
):
    say(connect(ledger), "1", "PLANTED", title="PLANTED title")
    say(ledger, "2", sections=(Section(kind="history", original_text="PLANTED"),))
    actions.push(ledger)
    assert held(restored()) == held(ledger)
    assert ledger.delete("s", "1").mirror_pending
    assert "Pending: 1 deletion." in ledger.mirror.status().notice
    actions.push(ledger)
    assert ("PLANTED" in dump(), ledger.mirror.status().waiting_deletions) == (False, 0)
    assert held(restored()) == held(ledger)


def test_another_ledger_does_not_bring_a_deleted_turn_back(connect, new_ledger, tmp_path, query):
    chat = write(tmp_path / "chat.json", session(request("a"), request("b", 1)))
    first, second = (connect(new_ledger(), **EVERYTHING) for _ in range(2))
    for ledger in (first, second):
        ledger.import_files([chat])
    first.delete(first.conversations()[0].id)
    for ledger in (first, second):
        actions.push(ledger)
    assert query(PROMPTS) == query("SELECT id FROM chatledger.conversations") == []
    first.import_files([chat], restore_deleted=True)
    actions.push(first)
    assert query(PROMPTS) == ["a", "b"]


@pytest.mark.parametrize(
    "remove",
    [
        lambda ledger: ledger.delete("s"),
        lambda ledger: ledger.purge(Purge(all=True)),
        lambda ledger: ledger.purge(Purge(workspace="/w")),
        lambda ledger: ledger.purge(Purge(text='PLANTED "')),
    ],
)
def test_a_prune_stays_local_and_a_purge_reaches_what_was_pruned(
    ledger, connect, new_ledger, query, dump, restored, remove
):
    connect(ledger)
    say(other := connect(new_ledger()), "theirs", session_id="other", workspace="/w")
    for name in "123":
        say(ledger, name, f'PLANTED "{name}"', workspace="/w", title='PLANTED "title"')
    actions.push(ledger)
    ledger.upkeep.set_limits(LimitChange(max_turns=1, approved=True))
    assert ledger.upkeep.prune().turns == 2
    actions.push(ledger)
    assert len(prompts(restored(), "s")) == 3
    assert len(prompts(restored(ledger), "s")) == 1
    actions.push(other)
    remove(ledger)
    actions.push(ledger)
    assert (query(PROMPTS), "PLANTED" in dump()) == (["theirs"], False)


def test_a_prune_takes_what_was_pushed_first(ledger, connect):
    say(connect(ledger, earlier=True), "pushed", session_id="new", response="x" * 600_000)
    actions.push(ledger)
    say(ledger, "waiting", session_id="old", response="y" * 1_400_000, asked_at=1)
    ledger.upkeep.set_limits(LimitChange(max_size_mb=2, approved=True))
    ledger.upkeep.prune()
    assert prompts(ledger) == ["waiting"]


def test_a_server_that_lost_its_rows_gets_them_again(ledger, connect, url, query):
    say(connect(ledger), "1")
    assert (actions.push(ledger), actions.push(ledger)) == (1, 0)
    assert actions.erase(mirroring.target(url)) == 1
    assert (actions.push(ledger), query(PROMPTS)) == (1, ["1"])


def test_an_altered_row_is_named_and_the_rest_come_back(ledger, connect, url, query, new_ledger):
    for name in "12":
        say(connect(ledger), name)
    actions.push(ledger)
    query("UPDATE chatledger.turns SET record = '{}' WHERE prompt = '1'")
    report = actions.restore(new_ledger(), mirroring.target(url), None, Privacy())
    assert (report.new_turns, "altered" in str(report.problems[0])) == (1, True)


def test_a_second_role_reads_and_changes_nothing_of_the_first(
    postgres, ledger, connect, url, new_ledger, query
):
    say(connect(ledger), "first")
    say(ledger, "gone")
    ledger.delete("s", "gone")
    actions.push(ledger)
    theirs = postgres.url(postgres.new_role(), url.rpartition("/")[2])
    for table in ("turns", "conversations", "deletions", "ledgers"):
        assert query(f"SELECT 1 FROM chatledger.{table}")
        assert query(f"SELECT 1 FROM chatledger.{table}", theirs) == []
        assert query(f"DELETE FROM chatledger.{table} RETURNING 1", theirs) == []
    target, second = mirroring.target(theirs), new_ledger()
    assert actions.restore(second, target, None, Privacy()).new_turns == 0
    actions.connect(second, target, ledger.mirror.status().choices)
    say(second, "first", "second")
    actions.push(second)
    assert (query(PROMPTS), query(PROMPTS, theirs)) == (["first"], ["second"])
    assert (actions.erase(target), query(PROMPTS)) == (1, ["first"])


@pytest.mark.parametrize(
    ("choices", "also"),
    [
        ({}, []),
        ({"earlier": True}, ["EARLIER"]),
        ({"unknown_trust": True}, ["IMPORTED"]),
        (EVERYTHING, ["EARLIER", "IMPORTED", "GONE"]),
    ],
)
def test_a_fork_leaves_only_if_all_that_it_copies_may(ledger, connect, choices, also):
    words = ("NEW", "EARLIER", "IMPORTED", "GONE", "MIXED")
    say(ledger, "0", "EARLIER", "EARLIER", asked_at=now() - 1000)
    connect(ledger, **choices)
    for word in words:
        trust = "unknown" if word in ("IMPORTED", "GONE") else "trusted"
        say(ledger, "1", "Go on" if word == "EARLIER" else word, word, trust)
        fork = ledger.forks.fork(word, "1", [], Origin(trust="trusted"))
        answer = Answer(
            id=fork.conversation_id,
            turn_id=fork.turn_id,
            model="m",
            response="Yes",
            messages=fork.messages,
        )
        ledger.forks.answer(answer, Origin(trust="trusted"))
        ledger.forks.fork(fork.conversation_id, fork.turn_id, [], Origin(trust="trusted"))
    say(ledger, "2", "Later", "MIXED", "untrusted")
    say(ledger, "2", "Itself", "NEW", replay_parent_session_id="NEW", replay_parent_turn_id="1")
    ledger.delete("GONE")
    # The server drops a conversation without turns, so only the batches show all that is sent.
    sent, cursor = [], Cursor()
    while batch := ledger.mirror.batch(ledger.mirror.current(), cursor):
        sent += [row.record.decode() for row in batch.turns]
        sent += [row.title or "" for row in batch.conversations]
        cursor = batch.cursor
    copies = "".join(each for each in sent if '"fork"' in each or each.startswith("Fork"))
    assert [word for word in words if word in copies] == ["NEW", *also]


def test_a_purge_by_text_spares_what_was_asked_after_it(ledger, connect, new_ledger, query):
    other = connect(new_ledger(), earlier=True)
    say(other, "1", "PLANTED before", "old", title="PLANTED", asked_at=now() - 1000)
    ledger.purge(Purge(text="PLANTED"))
    say(other, "1", "PLANTED after", "new", title="PLANTED title")
    actions.push(other)
    actions.push(connect(ledger))
    assert query(PROMPTS) == ["PLANTED after"]
    assert query("SELECT title FROM chatledger.conversations") == ["PLANTED title"]


def test_undoing_a_prune_does_not_undo_another_ledgers_delete(ledger, connect, query, restored):
    for name in "12":
        say(connect(ledger), name)
    actions.push(ledger)
    other = connect(restored())
    ledger.upkeep.set_limits(LimitChange(max_turns=1, approved=True))
    assert ledger.upkeep.prune().turns == 1
    assert prompts(restored(ledger, restore_deleted=True), "s") == ["1", "2"]
    other.delete("s", "1")
    for each in (other, ledger):
        actions.push(each)
    assert query(PROMPTS) == ["2"]


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("pushed_after", ["", "delete", "restore", "delete restore"])
def test_of_a_restore_and_another_ledgers_delete_the_later_holds(
    connect, new_ledger, tmp_path, query, pushed_after, whole
):
    chat = write(tmp_path / "chat.json", session(request("a"), request("b", 1)))
    first, second = (connect(new_ledger(), **EVERYTHING) for _ in range(2))
    for ledger in (first, second):
        ledger.import_files([chat])
        actions.push(ledger)
    name = first.conversations()[0].id
    target = (name,) if whole else (name, first.conversation(name).turns[1].id)
    first.delete(*target)
    if "delete" in pushed_after:
        actions.push(first)
    first.import_files([chat], restore_deleted=True)
    if "restore" in pushed_after:
        actions.push(first)
        assert query(PROMPTS) == ["a", "b"]
    second.delete(*target)
    actions.push(second)
    actions.push(connect(first, **EVERYTHING))
    assert query(PROMPTS) == ([] if whole else ["a"])
    first.delete(*target)
    first.import_files([chat], restore_deleted=True)
    actions.push(first)
    assert query(PROMPTS) == ["a", "b"]


def test_a_turn_that_was_pruned_and_then_deleted_can_be_brought_back(
    ledger, connect, tmp_path, query
):
    chat = write(tmp_path / "chat.json", session(request("a"), request("b", 1)))
    connect(ledger, **EVERYTHING).import_files([chat])
    actions.push(ledger)
    ledger.upkeep.set_limits(LimitChange(max_turns=1, approved=True))
    assert ledger.upkeep.prune().turns == 1
    ledger.delete(ledger.conversations()[0].id)
    actions.push(ledger)
    assert query(PROMPTS) == []
    ledger.import_files([chat], restore_deleted=True)
    actions.push(ledger)
    assert query(PROMPTS) == ["a", "b"]


@pytest.mark.parametrize("first", [{"asked_at": 1}, {"trust": "unknown"}, {"trust": "untrusted"}])
def test_a_title_stays_when_the_turn_that_it_came_from_was_pruned(ledger, connect, query, first):
    say(connect(ledger), "1", "PLANTED", title="PLANTED", **first)
    say(ledger, "2")
    ledger.upkeep.set_limits(LimitChange(max_turns=1, approved=True))
    assert ledger.upkeep.prune().turns == 1
    actions.push(ledger)
    assert query("SELECT title FROM chatledger.conversations") == [None]
    ledger.rename("s", "Mine")
    actions.push(ledger)
    assert query("SELECT title FROM chatledger.conversations") == ["Mine"]


def test_a_conversation_that_was_pruned_whole_is_deleted_after_a_restore(
    ledger, connect, query, restored
):
    connect(ledger, earlier=True)
    for name in "123":
        say(ledger, name, asked_at=int(name))
    actions.push(ledger)
    ledger.upkeep.set_limits(LimitChange(max_age_days=1, approved=True))
    assert ledger.upkeep.prune().turns == 3
    assert restored(ledger, restore_deleted=True).delete("s").turns == 3
    actions.push(ledger)
    assert query(PROMPTS) == []
