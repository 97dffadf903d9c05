"""What travels in a merge, what does not, and what each side's removals do to the other."""

import os
import signal
from contextlib import contextmanager

import pytest

from chatledger.ledger import LedgerService, recovery
from chatledger.ledger.merge import chats
from chatledger.model.consent import Period, Privacy
from chatledger.model.content import Attachment, Section
from chatledger.model.errors import NotPermittedError
from chatledger.model.mirror import Choices
from chatledger.model.record import now
from chatledger.model.reports import Purge
from chatledger.model.search import Search
from chatledger.model.upkeep import LimitChange
from chatledger.rules import mirroring
from chatledger.store.db import connection
from tests.chats import (
    all_bytes,
    guid,
    lines,
    prompts,
    request,
    session,
    snapshot,
    turn,
    turns,
    write,
)
from tests.clock import Clock
from tests.formats.make import fill
from tests.harness import call, forked, log, prompt, result, said, start
from tests.ledger.merge.merges import FILES, conversations, facts, merge, merge_both_ways
from tests.witnesses import copilot_request, debug_log, rendered, transcript

TARGET = mirroring.target("postgresql://me@localhost/chats", None)


def chat_file(folder, *names, id="chat", **more):
    asked = (request(name, at) for at, name in enumerate(names, 1))
    return write(folder / f"{id}.json", session(*asked, id=id, **more))


def import_into(file, *ledgers):
    for each in ledgers:
        assert not each.import_files([file]).problems


def test_a_turn_that_was_captured_step_by_step_travels_as_one_observation(ledger, other, tmp_path):
    file = log(tmp_path, "a", start("a"), prompt(1, "one"))
    for step in range(2, 12):
        log(tmp_path, "a", call(step, f"c{step}"), result(step, f"c{step}"), mode="ab")
        import_into(file, other)
    assert merge(ledger, other).new_turns == 1
    assert (facts(other)["observations"], facts(ledger)["observations"]) == ((10,), (1,))
    assert conversations(ledger) == conversations(other)
    assert merge_both_ways(ledger, other).updated_turns == 0


def test_an_empty_ledger_gets_all_but_the_settings(ledger, other, tmp_path):
    fill(other)
    other.mirror.grant(TARGET, Choices())
    period = Period(chat_folder="/f", workspace="/w", trust="trusted", privacy=FILES, opened_at=1)
    other.consent.open(period)
    undated = {key: value for key, value in request("undated").items() if "imestamp" not in key}
    import_into(write(tmp_path / "undated.json", session(undated)), other)

    report = merge(ledger, other)
    assert (report.ledgers, report.new_turns) == (1, other.totals().turns)
    assert conversations(ledger) == conversations(other)
    assert facts(ledger) == facts(other)
    assert ledger.search(Search(query="ривет"))[0].title == "Sample"
    assert ledger.drafts.numbers("essay") == [1]
    assert ledger.memory.read("trip") == other.memory.read("trip")
    assert ledger.append(turn("deleted")).outcome == "deleted"
    assert ledger.append(turn("late", "purged", asked_at=1)).outcome == "deleted"
    assert ledger.upkeep.health().limits.max_turns != 99
    assert (ledger.mirror.last_target(), list(ledger.consent.editors())) == (None, [])
    assert recovery.verify(ledger.path).findings == []


def test_the_witnesses_of_a_turn_meet(ledger, other, tmp_path):
    import_into(write(tmp_path / "chat.jsonl", lines(snapshot(copilot_request("one", 10)))), ledger)
    import_into(write(tmp_path / "t.jsonl", transcript((10, "one", "Answer to one"))), other)
    debug_log(tmp_path / "debug", (10, "one", [("user", rendered("one"))]))
    import_into(tmp_path / "debug", other)
    merge_both_ways(ledger, other)
    assert [each.witnesses for each in turns(ledger)] == [("chat-file", "debug-log", "transcript")]


@pytest.mark.parametrize("deleter", [0, 1])
def test_a_turn_that_was_deleted_under_another_witnesss_key_goes(ledger, other, tmp_path, deleter):
    asked = copilot_request("one", 10), copilot_request("two", 20)
    import_into(write(tmp_path / "chat.jsonl", lines(snapshot(*asked))), ledger)
    import_into(write(tmp_path / "t.jsonl", transcript((10, "one", "A"), (20, "two", "B"))), other)
    remover = (ledger, other)[deleter]
    remover.delete(guid("chat"), turns(remover)[1].id)
    merge_both_ways(ledger, other)
    assert prompts(ledger) == ["one"]


def test_a_removal_here_needs_leave_and_then_leaves_no_byte(ledger, other, tmp_path):
    import_into(chat_file(tmp_path, "quokka", "kept", customTitle="On the quokka"), ledger, other)
    other.delete(guid("chat"), turns(other)[0].id)
    other.append(turn("new"))
    seal, before = ledger.seal().seal, facts(ledger)

    preview = merge(ledger, other, dry_run=True, allow_removal=False)
    assert (preview.removal.turns, preview.new_turns, preview.duplicate_turns) == (1, 1, 1)
    with pytest.raises(NotPermittedError, match="turns: 1, conversations: 1"):
        merge(ledger, other, allow_removal=False)
    assert facts(ledger) == before

    assert merge(ledger, other).removal.turns == 1
    assert b"quokka" not in all_bytes(ledger.path)
    check = ledger.verify_seal(seal)
    assert check.holds
    assert [len(each.turn_ids) for each in check.removals] == [1]
    assert facts(ledger) == facts(other)


def test_a_purge_by_text_takes_what_only_the_other_ledger_has(ledger, other, monkeypatch):
    clock = Clock(monkeypatch)
    other.append(turn("early", "the quokka"))
    other.append(turn("plain"))
    other.rename("s", "A quokka")
    clock.move(10)
    ledger.purge(Purge(text="quokka"))
    clock.move(10)
    other.append(turn("late", "another quokka"))
    assert merge_both_ways(ledger, other).deleted_turns == 1
    assert (prompts(ledger), ledger.find("s").title) == (["plain", "another quokka"], "plain")


def test_a_purged_text_goes_from_a_version_of_a_turn_that_only_one_ledger_has(ledger, other):
    for each in (ledger, other):
        each.append(turn("t", asked_at=5, response="So far"))
    other.append(turn("t", response="So far, a quokka"))
    ledger.purge(Purge(text="quokka"))
    merge_both_ways(ledger, other)
    assert turns(other)[0].responses[0].text == "So far"
    assert b"quokka" not in all_bytes(other.path)


def test_the_history_of_a_later_turn_does_not_bring_a_deleted_turn_back(ledger, other):
    other.append(turn("first", "the quokka"))
    merge(ledger, other)
    ledger.delete("s", "first")
    other.append(turn("second", sections=(Section(kind="history", original_text="the quokka"),)))
    merge(ledger, other)
    assert turns(ledger)[0].sections[0].withheld.reason == "deleted"
    assert b"quokka" not in all_bytes(ledger.path)


@pytest.mark.parametrize(
    "remove",
    [
        lambda ledger: ledger.delete(guid("chat")),
        lambda ledger: ledger.purge(Purge(text="one")),
        lambda ledger: ledger.purge(Purge(all=True)),
    ],
)
def test_a_restored_turn_is_restored_on_both_machines(ledger, other, tmp_path, remove):
    import_into(file := chat_file(tmp_path, "one"), ledger)
    import_into(chat_file(tmp_path, "one", "one more"), other)
    remove(ledger)
    merge(other, ledger)
    assert other.conversations() == []
    ledger.import_files([file], restore_deleted=True)
    assert merge_both_ways(ledger, other).removal is None
    assert prompts(other) == ["one", "one more"]

    other.delete(guid("chat"))
    merge_both_ways(ledger, other)
    assert ledger.conversations() == []


def test_restore_deleted_keeps_every_turn_of_both(ledger, other, tmp_path):
    import_into(chat_file(tmp_path, "one", "two"), ledger, other)
    ledger.delete(guid("chat"), turns(ledger)[0].id)
    other.delete(guid("chat"), turns(other)[1].id)
    report = merge(ledger, other, restore_deleted=True, allow_removal=False)
    assert (report.new_turns, prompts(ledger)) == (1, ["one", "two"])
    assert merge(ledger, other).removal is None


def test_a_prune_removes_nothing_elsewhere_and_holds_where_it_was_made(ledger, other, tmp_path):
    import_into(file := chat_file(tmp_path, "one", "two", "three"), ledger, other)
    other.upkeep.set_limits(LimitChange(max_turns=1, approved=True))
    other.upkeep.prune()
    assert merge(ledger, other).removal is None
    assert prompts(ledger) == ["one", "two", "three"]
    assert (merge(other, ledger).deleted_turns, prompts(other)) == (2, ["three"])

    with LedgerService(tmp_path / "new" / "ledger.db") as new:
        merge(new, other)
        assert conversations(new) == conversations(other)
        assert new.import_files([file]).new_turns == 2


def test_a_deleted_fork_goes_and_its_original_stays_whole(ledger, other, tmp_path):
    one = said(1, "one")
    original = log(tmp_path, "a", start("a"), *one, *said(2, "two"))
    fork = log(tmp_path, "b", start("b", 5), *one, forked(5, "a", "b"), *said(6, "fork"))
    for file in (original, fork):
        import_into(file, ledger, other)
    other.delete(guid("b"))
    assert merge_both_ways(ledger, other).removal.turns == 1
    assert prompts(ledger) == ["one", "two"]


def test_the_name_of_an_export_reaches_the_chat_that_it_was_made_from(ledger, other, tmp_path):
    import_into(chat_file(tmp_path, "one"), ledger)
    import_into(chat_file(tmp_path, "one", id=None), other)
    other.rename(other.conversations()[0].id, "Named")
    merge(ledger, other)
    assert [each.title for each in ledger.conversations()] == ["Named"]


def test_the_drafts_of_both_machines_can_be_read(ledger, other):
    ledger.drafts.add("essay", {"draftNumber": 1, "content": "Here"})
    other.drafts.add("essay", {"draftNumber": 2, "content": "There"})
    merge_both_ways(ledger, other)
    assert ledger.drafts.numbers("essay") == [1, 2]


def test_this_imports_privacy_options_and_exclusions_apply(ledger, other):
    secret = "ghp_" + "a1B2" * 9
    anything = Privacy(store_attachments=True, mask_secrets=False)
    attached = (Attachment(name="a.py", content="the quokka"),)
    other.append(turn("t", f"Use {secret}", attachments=attached, title=secret), anything)
    other.append(turn("t", "the client", "c"), workspace="/clients/a")
    for dry_run in (True, False):
        report = merge(ledger, other, Privacy(), excluded=["/clients"], dry_run=dry_run)
        assert (report.new_turns, report.withheld_turns) == (1, 1)
    stored = all_bytes(ledger.path)
    assert [text for text in ("quokka", "client", secret) if text.encode() in stored] == []

    for dry_run in (True, False):
        assert merge(ledger, other, excluded=["/clients"], dry_run=dry_run).updated_turns == 1
    assert turns(ledger)[0].attachments[0].content == "the quokka"


def test_the_mirrors_outbox_gets_merged_turns_and_deletions_within_its_consent(ledger, other):
    ledger.mirror.grant(TARGET, Choices(earlier=True))
    for trust in ("trusted", "untrusted", "unknown"):
        other.append(turn("t", trust, trust), trust=trust)
    other.append(turn("gone", session_id="gone"), trust="trusted")
    gone = turns(other, "gone")[0].id
    other.delete("gone")
    merge(ledger, other)
    grant = ledger.mirror.current()
    deletions = ledger.mirror.batch(grant, ledger.mirror.cursor(grant))
    additions = ledger.mirror.batch(grant, deletions.cursor)
    assert (list(deletions.deleted), [row.prompt for row in additions.turns]) == (
        [gone],
        ["trusted"],
    )


def test_a_delete_during_a_merge_holds(ledger, other):
    for name in "ab":
        other.append(turn("one", session_id=name))
    merge(ledger, other)
    other.append(turn("two", session_id="b", asked_at=now()))

    def progress(done, total):
        if (done, total) == (1, 3) and ledger.find("b"):
            ledger.delete("b")

    ledger.import_files([other.path], progress=progress)
    assert [each.session_id for each in ledger.conversations()] == ["a"]


def test_a_cancelled_merge_stops_and_leaves_no_copy(ledger, other, monkeypatch):
    monkeypatch.setattr(chats, "_BATCH_ROWS", 1)
    for name in "abc":
        other.append(turn("one", session_id=name))

    def progress(done, total):
        if (done, total) == (1, 3):
            raise NotPermittedError("Stop")

    with pytest.raises(NotPermittedError, match=r"^Stop$"):
        ledger.import_files([other.path], progress=progress)
    assert (len(ledger.conversations()), list(ledger.path.parent.rglob("other.db*"))) == (1, [])
    assert merge(ledger, other).new_turns == 2


def killed_at(commits, path, backup):
    """Merges in a process that dies after so many commits. False if it got to its end."""
    real = connection.transaction

    @contextmanager
    def transaction(db, kind):
        nonlocal commits
        with real(db, kind):
            yield
        if (commits := commits - (kind == "IMMEDIATE")) < 0:
            os.kill(os.getpid(), signal.SIGKILL)

    if not (child := os.fork()):
        try:
            connection.transaction = transaction
            merge(LedgerService(path), backup)
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


@pytest.mark.slow
def test_a_merge_that_is_killed_at_any_commit_can_be_run_again(
    ledger, other, tmp_path, monkeypatch
):
    monkeypatch.setattr(chats, "_BATCH_ROWS", 1)
    import_into(chat_file(tmp_path, "one", "two", customTitle="Title"), other)
    import_into(chat_file(tmp_path, "one", "two", "three", customTitle="Title"), ledger)
    other.delete(guid("chat"))
    ledger.append(turn("here", "the quokka"))
    ledger.append(turn("kept"))
    other.purge(Purge(text="quokka"))
    other.append(turn("there", session_id="theirs"))
    other.pin("theirs")
    other.backup(theirs := tmp_path / "theirs.db")
    ledger.backup(ours := tmp_path / "ours.db")
    merge(ledger, theirs)
    expected = conversations(ledger), facts(ledger)
    ledger.close()
    other.close()

    for commits in range(100):
        path = write(tmp_path / str(commits) / "ledger.db", ours.read_bytes())
        if not killed_at(commits, path, theirs):
            break
        with LedgerService(path) as again:
            assert list(path.parent.rglob("other.db*")) == []
            merge(again, theirs)
            assert (conversations(again), facts(again)) == expected
            assert b"quokka" not in all_bytes(path)
            assert again.upkeep.health().notices == []
    assert 5 < commits < 99
