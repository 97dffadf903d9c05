import pytest

from chatledger.model.consent import Origin
from chatledger.model.content import Message, Section
from chatledger.model.errors import InvalidInputError
from chatledger.model.fork import Answer, Edit
from tests.chats import exported, prompts, turn, turns


@pytest.fixture
def forks(ledger):
    ledger.append(turn("a", "First", response="One"))
    ledger.append(turn("b", "Second", response="Two"))
    return ledger.forks


def answered(forks, fork, messages=None, response="Three"):
    answer = Answer(
        id=fork.conversation_id,
        turn_id=fork.turn_id,
        messages=messages or fork.messages,
        model="test/model",
        response=response,
    )
    return forks.answer(answer, Origin())


def test_a_draft_spells_out_the_earlier_turns(forks):
    assert [(s.role, s.original_text) for s in forks.draft("s", "b").sections] == [
        ("user", "First"),
        ("assistant", "One"),
        ("user", "Second"),
    ]


def test_a_fork_keeps_both_texts_its_parents_and_what_was_sent(ledger, forks):
    edits = [Edit(position=1, deleted=True), Edit(position=2, text="Changed")]
    fork = forks.fork("s", "b", edits, Origin())
    assert [m.content for m in fork.messages] == ["First", "Changed"]
    answered(forks, fork)
    (stored,) = turns(ledger, fork.conversation_id)
    assert (stored.prompt, stored.edited_prompt) == ("Second", "Changed")
    assert (stored.replay_parent_session_id, stored.replay_parent_turn_id) == ("s", "b")
    assert (stored.replay_payload_version, stored.parity) == (1, "match")
    assert stored.last_logged_hash == stored.replay_payload_hash
    assert stored.last_logged_at >= stored.asked_at
    assert [r.text for r in stored.responses] == ["Three"]
    assert prompts(ledger, "s") == ["First", "Second"]


def test_a_fork_of_a_fork_says_so_once_in_its_title(ledger, forks):
    first = answered(forks, forks.fork("s", "b", [], Origin()))
    second = forks.fork(first.conversation_id, first.turn_id, [], Origin())
    assert second.conversation_id != first.conversation_id
    assert ledger.find(second.conversation_id).title == "Fork of First"


def test_parity_shows_a_payload_that_differs(ledger, forks):
    fork = forks.fork("s", "b", [], Origin())
    answered(forks, fork, [Message(role="user", content="Other")])
    assert turns(ledger, fork.conversation_id)[0].parity == "mismatch"


def test_the_version_rises_with_each_rebuild(ledger, forks):
    first = forks.fork("s", "b", [], Origin())
    second = forks.fork(
        first.conversation_id, first.turn_id, [Edit(position=0, text="x")], Origin()
    )
    assert second.conversation_id == first.conversation_id
    answered(forks, second)
    third = forks.fork(second.conversation_id, second.turn_id, [], Origin())
    versions = [turns(ledger, f.conversation_id)[0].replay_payload_version for f in (second, third)]
    assert versions == [2, 3]


def test_a_second_answer_keeps_the_first(ledger, forks):
    fork = forks.fork("s", "b", [], Origin())
    answered(forks, fork)
    answered(forks, fork, response="Four")
    said = [(t.responses[0].text, t.superseded) for t in turns(ledger, fork.conversation_id)]
    assert said == [("Three", True), ("Four", False)]


def started(forks, fork):
    ids = {"id": fork.conversation_id, "turn_id": fork.turn_id}
    return forks.answer(
        Answer(**ids, messages=[], model="m", response="", state="running"), Origin()
    )


def test_an_edit_during_the_call_is_a_new_fork(ledger, forks):
    call = started(forks, forks.fork("s", "a", [], Origin()))
    edit = forks.fork(call.conversation_id, call.turn_id, [Edit(position=0, text="x")], Origin())
    answered(forks, call)
    (sent,), (unsent,) = (turns(ledger, each.conversation_id) for each in (call, edit))
    assert (sent.edited_prompt, sent.responses[0].text, sent.parity) == (None, "Three", "match")
    assert (unsent.edited_prompt, unsent.responses, unsent.model) == ("x", (), None)


def test_a_call_that_was_not_announced_is_still_filed_under_the_prompt_it_sent(ledger, forks):
    fork = forks.fork("s", "a", [], Origin())
    forks.fork(fork.conversation_id, fork.turn_id, [Edit(position=0, text="x")], Origin())
    answered(forks, fork)
    edit, sent = turns(ledger, fork.conversation_id)
    assert (sent.edited_prompt, sent.responses[0].text, sent.parity) == (None, "Three", "match")
    assert (edit.edited_prompt, edit.responses) == ("x", ())


def test_an_interrupted_call_stays_on_record_when_it_is_sent_again(ledger, forks):
    lost = started(forks, forks.fork("s", "a", [], Origin()))
    answered(forks, started(forks, lost))
    stored = turns(ledger, lost.conversation_id)
    assert [(t.state, t.superseded) for t in stored] == [("running", True), ("done", False)]


@pytest.mark.parametrize("text", [None, "Changed"])
def test_a_dropped_prompt_is_marked_until_it_is_put_back(ledger, forks, text):
    fork = forks.fork("s", "b", [Edit(position=2, text=text, deleted=True)], Origin())
    (stored,) = turns(ledger, fork.conversation_id)
    assert (stored.prompt, stored.edited_prompt) == ("Second", "")
    assert "Dropped before sending" in exported(ledger, "markdown")
    forks.fork(fork.conversation_id, fork.turn_id, [Edit(position=2, text=text)], Origin())
    (stored,) = turns(ledger, fork.conversation_id)
    assert (stored.prompt, stored.edited_prompt) == ("Second", text)


def test_a_programs_own_sections_are_the_draft(ledger):
    sections = (
        Section(kind="system", original_text="Be brief"),
        Section(kind="user", original_text="Hi"),
    )
    ledger.append(turn("a", "Hi", sections=sections))
    assert [s.original_text for s in ledger.forks.draft("s", "a").sections] == ["Be brief", "Hi"]


@pytest.mark.parametrize(
    ("around", "sent"),
    [
        ("The current date is 2026-01-31.", ["The current date is 2026-01-31.", "Hello"]),
        ("A line of a file", ["Hello"]),
    ],
)
def test_copilots_wrapping_is_apart_from_the_prompt_and_unsent_if_withheld(ledger, around, sent):
    text = f"{around}\n<userRequest>\nHi\n</userRequest>\n"
    wrapped = Section(kind="user", original_text=text, holds="rendered")
    ledger.append(turn("a", "Hi", sections=(wrapped,)))
    fork = ledger.forks.fork("s", "a", [Edit(position=1, text="Hello")], Origin())
    assert [m.content for m in fork.messages] == sent
    assert ledger.messages(fork.conversation_id, fork.turn_id) == fork.messages
    (stored,) = turns(ledger, fork.conversation_id)
    assert (stored.prompt, stored.edited_prompt) == ("Hi", "Hello")


def test_bad_edits_and_answers_are_refused(ledger, forks):
    with pytest.raises(InvalidInputError, match="past the draft"):
        forks.fork("s", "a", [Edit(position=1)], Origin())
    with pytest.raises(InvalidInputError, match="at least one section"):
        forks.fork("s", "a", [Edit(position=0, deleted=True)], Origin())
    with pytest.raises(InvalidInputError, match="Only a fork"):
        forks.answer(Answer(id="s", turn_id="a", messages=[], model="m", response="x"), Origin())
    assert len(ledger.conversations()) == 1


def test_deleting_the_parent_names_the_fork_that_keeps_a_copy(ledger, forks):
    fork = forks.fork("s", "b", [], Origin())
    for name in (None, "a", "b"):
        assert fork.conversation_id in ledger.delete("s", name, dry_run=True).remains[0]
