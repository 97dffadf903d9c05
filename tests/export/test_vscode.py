import json

import pytest

from chatledger.model.consent import Origin
from chatledger.model.content import Section, ToolCall, ToolResult, failed
from chatledger.model.fork import Answer, Edit
from chatledger.model.search import Search
from tests.chats import lines, snapshot, turn, turns, write


def requests_of(restored):
    return json.loads(restored.text)["requests"]


def test_a_fork_is_restored_with_the_history_that_it_sent(ledger):
    ledger.append(turn("a", "First", response="One"))
    sections = (
        Section(kind="system", original_text="Be brief"),
        Section(kind="user", original_text="Second"),
    )
    ledger.append(turn("b", "Second", sections=sections))
    edits = [Edit(position=2, text="Uno"), Edit(position=3, text="Changed")]
    fork = ledger.forks.fork("s", "b", edits, Origin())
    answer = Answer(
        id=fork.conversation_id,
        turn_id=fork.turn_id,
        messages=fork.messages,
        model="m",
        response="Two",
    )
    ledger.forks.answer(answer, Origin())
    restored = ledger.restore(fork.conversation_id)
    assert [(r["message"], r["response"]) for r in requests_of(restored)] == [
        ("First", [{"value": "Uno"}]),
        ("Changed", [{"value": "Two"}]),
    ]
    assert restored.left_out == ["Sections of a fork that belong to no exchange: 1."]


def test_another_agents_tool_calls_get_a_form_that_providers_accept(ledger):
    calls = (
        ToolCall(name="docs.search", arguments="plain words", result=ToolResult(text="Found")),
        ToolCall(name="lookup", arguments='{"key": 1}'),
    )
    ledger.append(turn("a", tool_calls=calls))
    restored = ledger.restore("s")
    [model_call] = requests_of(restored)[0]["result"]["metadata"]["toolCallRounds"]
    assert [(c["name"], json.loads(c["arguments"])) for c in model_call["toolCalls"]] == [
        ("docs_search", {"input": "plain words"}),
        ("lookup", {"key": 1}),
    ]
    assert restored.left_out == ["Tool results that were not stored: 1."]


@pytest.mark.parametrize(
    ("editors", "title"),
    [(None, "Cart"), ("Forked: a", "Cart"), ("Abgezweigt: a", "Cart"), ("Mine: b", "Mine: b")],
)
def test_a_continued_chat_keeps_its_states_and_title(ledger, tmp_path, editors, title):
    calls = (
        ToolCall(name="lookup", result=ToolResult(text="Found")),
        ToolCall(name="lookup", result=ToolResult(text="No such key", is_error=True)),
        ToolCall(name="shell", exit_code=2),
    )
    ledger.append(turn("a", tool_calls=calls, title="Cart"))
    ledger.append(turn("b", state="failed", error="Over *quota* [429]"))
    ledger.append(turn("c", state="cancelled"))
    # As the editor's `/fork` saves them.
    copies = [
        each | {"requestId": f"copy{n}", "modelState": {"value": 1}, "timestamp": n + 1}
        for n, each in enumerate(requests_of(ledger.restore("s")))
    ]
    saved = snapshot(*copies)
    saved["v"] |= {"sessionId": "copy", "customTitle": editors}
    ledger.import_files([write(tmp_path / "copy.jsonl", lines(saved))])
    copied = turns(ledger, "copy")
    assert [(t.state, t.error) for t in copied] == [(t.state, t.error) for t in turns(ledger, "s")]
    assert list(map(failed, copied[0].tool_calls)) == [False, True, True]
    assert ledger.conversation("copy").summary.title == title
    original, copy = ledger.find("s").id, ledger.find("copy").id
    assert [hit.conversation_id for hit in ledger.search(Search(query="quota"))] == [original]
    ledger.delete("s")
    assert [hit.conversation_id for hit in ledger.search(Search(query="quota"))] == [copy]
