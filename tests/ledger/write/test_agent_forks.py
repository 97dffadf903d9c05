"""A fork that an agent makes is a conversation of its own, which shares turns with its original."""

from itertools import permutations

import pytest

from chatledger.ledger import LedgerService, recovery
from chatledger.model.errors import NotFoundError
from chatledger.model.reports import Purge
from chatledger.model.search import Search
from chatledger.model.upkeep import LimitChange
from tests.chats import START, all_bytes, exported, guid, lines, prompts, turns, write
from tests.harness import forked, log, said, start
from tests.witnesses import claude, codex

A, B = guid("a"), guid("b")
ONE = said(1, "one")


def copilot_logs(folder, declared=True):
    marker, began = ([forked(5, "a", "b")], 5) if declared else ([], 0)
    return [
        log(folder, "a", start("a"), *ONE, *said(2, "two")),
        log(folder, "b", start("b", began), *ONE, *marker, *said(6, "fork")),
    ]


def claude_logs(folder, new_ids):
    """The fork goes on before its original does, so the order of the turns does not tell which."""

    def typed(name, at, session, follows=None, **more):
        return claude(name, at, name, follows, sessionId=session, **more)

    copy = typed("one", 1, B)
    began = {"type": "queue-operation", "sessionId": B, "timestamp": typed("x", 5, B)["timestamp"]}
    if new_ids:
        copy |= {"uuid": guid("copy"), "forkedFrom": {"sessionId": A, "messageUuid": guid("one")}}
    return [
        write(folder / "a.jsonl", lines(typed("one", 1, A), typed("two", 7, A, "one"))),
        write(
            folder / "b.jsonl",
            lines(began, copy, typed("fork", 6, B, "copy" if new_ids else "one")),
        ),
    ]


def codex_task(name, asked, stamped=None):
    time = f"{START + asked * 1000:012x}"
    task_id = f"{time[:8]}-{time[8:]}-7000-8000-000000000000"
    return [
        codex("event_msg", stamped or asked, type="task_started", turn_id=task_id),
        codex("event_msg", stamped or asked, type="user_message", message=name),
    ]


def codex_logs(folder, copied):
    shared = [codex("session_meta", 0, id=A, cwd="/w"), *codex_task("one", 1)]
    base = None if copied else {"thread_id": A, "end_byte_offset": len(lines(*shared))}
    history = [shared[0], *codex_task("one", 1, stamped=5)] if copied else []
    meta = codex("session_meta", 5, id=B, cwd="/w", forked_from_id=A, history_base=base)
    return [
        write(folder / f"sessions/2023/11/14/r-{A}.jsonl", lines(*shared, *codex_task("two", 2))),
        write(
            folder / f"sessions/2023/11/15/r-{B}.jsonl",
            lines(meta, *history, *codex_task("fork", 6)),
        ),
    ]


SOURCES = {
    "copilot": copilot_logs,
    "copilot, undeclared": lambda folder: copilot_logs(folder, declared=False),
    "claude, same ids": lambda folder: claude_logs(folder, new_ids=False),
    "claude, new ids": lambda folder: claude_logs(folder, new_ids=True),
    "codex, copied": lambda folder: codex_logs(folder, copied=True),
    "codex, by reference": lambda folder: codex_logs(folder, copied=False),
}


@pytest.fixture(params=SOURCES)
def logs(request, tmp_path, db):
    yield SOURCES[request.param](tmp_path)
    assert recovery.verify(db).findings == []


@pytest.mark.parametrize("step", [1, -1])
def test_both_are_current_and_the_shared_turn_counts_once(ledger, logs, step, tmp_path):
    for path in logs[::step]:
        ledger.import_files([path])
    assert (prompts(ledger, A), prompts(ledger, B)) == (["one", "two"], ["one", "fork"])
    original = turns(ledger, A)[0]
    assert (original.shared, original.replay_parent_session_id) == (False, None)
    assert [
        (t.shared, t.replay_parent_session_id, t.replay_parent_turn_id) for t in turns(ledger, B)
    ] == [
        (True, A, original.turn_id),
        (False, A, original.turn_id),
    ]
    assert (ledger.totals().conversations, ledger.totals().turns) == (2, 3)
    assert [t.prompt for t in ledger.page(B, original.id).turns] == ["one", "fork"]
    assert len(ledger.search(Search(query="one"))) == 1
    with LedgerService(tmp_path / "other.db") as other:
        other.import_files([write(tmp_path / "export.json", exported(ledger).encode())])
        assert exported(other) == exported(ledger)


def test_deleting_the_fork_leaves_the_original_whole(ledger, logs):
    ledger.import_files(logs)
    removal = ledger.delete(B)
    ledger.import_files(logs)
    assert (removal.conversations, removal.turns, prompts(ledger)) == (1, 1, ["one", "two"])
    with pytest.raises(NotFoundError):
        ledger.delete(B)


@pytest.mark.parametrize("fork_is_stored", [True, False])
def test_a_fork_keeps_nothing_of_a_deleted_original(ledger, logs, db, fork_is_stored):
    ledger.import_files(logs[: 1 + fork_is_stored])
    removal = ledger.delete(A)
    ledger.import_files(logs)
    assert [(t.prompt, t.follows_gap) for t in turns(ledger)] == [("fork", True)]
    assert any("lose the turns" in line for line in removal.remains) == fork_is_stored
    assert b"Answer to one" not in all_bytes(db)


def test_a_fork_that_has_not_gone_on_is_listed_and_can_be_deleted(ledger, tmp_path, db):
    log(tmp_path / "logs", "a", start("a"), *ONE)
    fork = log(tmp_path / "logs", "b", start("b", 5), *ONE, forked(5, "a", "b"))
    write(fork.with_name("workspace.yaml"), b"name: FORK\nuser_named: true")
    ledger.import_files([tmp_path / "logs"])
    assert {(c.title, c.turns, c.shared_turns) for c in ledger.conversations()} == {
        ("one", 1, 0),
        ("FORK", 1, 1),
    }
    assert ledger.delete(B).conversations == 1
    ledger.import_files([tmp_path / "logs"])
    assert [c.session_id for c in ledger.conversations()] == [A]
    assert (b"FORK" in all_bytes(db), recovery.verify(db).findings) == (False, [])


def test_a_copy_is_one_conversation_until_both_go_on_and_then_both_keep_the_pin(ledger, tmp_path):
    ledger.import_files(
        [log(tmp_path, "a", start("a"), *ONE), copilot_logs(tmp_path / "x", False)[1]]
    )
    assert prompts(ledger) == ["one", "fork"]
    ledger.pin(A)
    ledger.import_files([log(tmp_path, "a", *said(2, "two"), mode="ab")])
    assert [(c.turns, c.superseded_turns, c.pinned) for c in ledger.conversations()] == [
        (2, 0, True)
    ] * 2


@pytest.mark.slow
def test_forks_of_forks_and_edits_in_them_agree_in_any_order(tmp_path):
    second = [*ONE, forked(5, "a", "b"), *said(6, "fork")]
    paths = [
        *copilot_logs(tmp_path),
        log(tmp_path, "c", start("c", 8), *second, forked(8, "b", "c"), *said(9, "third")),
        log(tmp_path / "later", "b", start("b", 5), *said(10, "edited")),
    ]
    results = set()
    for number, order in enumerate(permutations(paths)):
        with LedgerService(tmp_path / f"{number}.db") as ledger:
            for path in order:
                ledger.import_files([path])
            results.add(exported(ledger))
            found = [prompts(ledger, guid(name)) for name in "abc"]
            assert found == [
                ["one", "two"],
                ["(one)", "(fork)", "edited"],
                ["one", "fork", "third"],
            ]
    assert len(results) == 1


def test_a_purge_by_text_takes_a_shared_turn_from_both(ledger, logs):
    ledger.import_files(logs)
    assert ledger.purge(Purge(text="one")).conversations == 2
    assert (prompts(ledger, A), prompts(ledger, B)) == (["two"], ["fork"])


def test_a_log_that_is_declared_a_fork_after_its_first_reading_parts_then(ledger, tmp_path, db):
    log(tmp_path / "logs", "a", start("a"), *ONE)
    log(tmp_path / "logs", "b", start("b", 5), *ONE)
    ledger.import_files([tmp_path / "logs"])
    ledger.import_files([log(tmp_path / "logs", "b", forked(5, "a", "b"), mode="ab")])
    assert {c.session_id: c.shared_turns for c in ledger.conversations()} == {A: 0, B: 1}
    assert recovery.verify(db).findings == []


def test_a_fork_s_pin_spares_the_turns_that_it_shares(ledger, logs):
    ledger.import_files(logs)
    ledger.pin(B)
    ledger.upkeep.set_limits(LimitChange(max_age_days=1, approved=True))
    ledger.upkeep.prune()
    assert (prompts(ledger, A), prompts(ledger, B)) == (["one"], ["one", "fork"])


@pytest.mark.parametrize("declared", [True, False])
def test_a_long_fork_brings_back_no_pruned_turn(ledger, tmp_path, declared):
    shared = [event for at in range(1, 151) for event in said(at, f"old {at}")]
    ledger.import_files([log(tmp_path, "a", start("a"), *shared)])
    ledger.upkeep.set_limits(LimitChange(max_age_days=1, approved=True))
    ledger.upkeep.prune()
    marker = [forked(200, "a", "b")] * declared
    ledger.import_files([log(tmp_path, "b", start("b", 200), *shared, *marker, *said(201, "new"))])
    assert prompts(ledger) == ["new"]
