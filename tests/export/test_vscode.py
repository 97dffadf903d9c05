import json

from chatledger.model.consent import Origin
from chatledger.model.content import Section, ToolCall, ToolResult
from chatledger.model.fork import Answer, Edit
from tests.chats import turn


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
