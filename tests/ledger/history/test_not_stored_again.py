"""What a history tool gave to an agent is in no later chat, so a purge of the original leaves no copy."""

import json

import pytest

from chatledger.ledger.history.scope import Scope
from chatledger.ledger.history.tools import TOOLS
from chatledger.model.consent import Privacy
from chatledger.model.content import Attachment, Content, Section, ToolCall, ToolResult
from chatledger.model.observation import ChatMessage
from chatledger.rules.privacy import policy, quoted_history
from tests import harness
from tests.chats import all_bytes, exported, guid, lines, session, tool_request, turn, turns, write
from tests.witnesses import claude, codex, debug_log

EVERYTHING = Privacy(store_attachments=True)


@pytest.fixture
def answer(ledger):
    """A real answer that quotes a chat, which has since been deleted."""
    ledger.append(turn("1", "The word is QUOKKA", "old"))
    text = ledger.history.run("readChat", {"conversationId": "old"}, Scope([], everywhere=True))
    assert "QUOKKA" in text
    ledger.delete("old")
    return text


def copilot_log(folder, name, result):
    call, outcome = harness.call(2, "c", name, query="word"), harness.result(3, "c", result)
    harness.log(folder, "chat", harness.start("chat"), harness.prompt(1, "Recall"), call, outcome)


def claude_log(folder, name, result):
    use = {"type": "tool_use", "id": "c", "name": name, "input": {"query": "word"}}
    content = [{"type": "text", "text": result}]
    outcome = {"type": "tool_result", "tool_use_id": "c", "content": content}
    records = [
        claude("p", 1, "Recall"),
        claude("a", 2, [use], "p", "assistant"),
        claude("r", 3, [outcome], "a", toolUseResult=content),
    ]
    write(folder / "chat.jsonl", lines(*records))


def codex_log(folder, name, result):
    call = {"name": name, "namespace": "mcp__ledger", "arguments": '{"query": "word"}'}
    output = json.dumps([{"type": "text", "text": result}])
    records = [
        codex("session_meta", 0, id=guid("chat"), cwd="/w"),
        codex("event_msg", 1, type="user_message", message="Recall"),
        codex("response_item", 2, type="function_call", call_id="c", **call),
        codex("response_item", 3, type="function_call_output", call_id="c", output=output),
    ]
    write(folder / "rollout-chat.jsonl", lines(*records))


def chat_file(folder, name, result):
    write(folder / "chat.json", session(tool_request("Recall", name, {"query": "word"}, result)))


@pytest.mark.parametrize("privacy", [Privacy(), EVERYTHING])
@pytest.mark.parametrize(
    ("source", "name"),
    [
        (copilot_log, "my-ledger-searchChats"),
        (claude_log, "mcp__ledger__readChat"),
        (codex_log, "listChats"),
        (codex_log, "mcp__ledger__searchChats"),
        (chat_file, "mcp_ledger_readchat"),
        (chat_file, "chatledger_searchChats"),
    ],
)
def test_a_result_is_known_by_its_tool_s_name(ledger, db, tmp_path, source, name, privacy):
    source(tmp_path / "logs", name, "A part of an answer: QUOKKA")
    ledger.import_files([tmp_path / "logs"], privacy)
    assert turns(ledger)[0].tool_calls[0].result.withheld.reason == "history"
    assert b"QUOKKA" not in all_bytes(db)


@pytest.mark.parametrize("source", [copilot_log, claude_log, codex_log, chat_file])
def test_an_answer_that_another_tool_returns_is_known_by_its_marks(
    ledger, db, tmp_path, answer, source
):
    source(tmp_path / "logs", "exec", f"Output:\n{answer}")
    ledger.import_files([tmp_path / "logs"], EVERYTHING)
    assert turns(ledger)[0].tool_calls[0].result.withheld.reason == "history"
    assert b"QUOKKA" not in all_bytes(db)
    assert "What an agent read of other chats" in "".join(
        ledger.export(ledger.conversations(), "markdown", details=True)
    )


def test_later_prompts_lose_the_answer_and_keep_the_rest(ledger, db, tmp_path, answer):
    sent = [("user", "Recall"), ("tool", answer), ("user", f"A {json.dumps(answer)} B")]
    messages = tuple(ChatMessage(role=role, content=text) for role, text in [*sent, ("user", "On")])
    attachments = (Attachment(name="output.txt", content=answer),)
    ledger.append(turn("2", "On", messages=messages, attachments=attachments), EVERYTHING)
    texts = [section.original_text for section in turns(ledger)[0].sections]
    sizes = len(answer), len(json.dumps(answer)) - 2
    assert texts == [
        "Recall",
        f"[withheld: {sizes[0]} characters]",
        f'A "[withheld: {sizes[1]} characters]" B',
        "On",
    ]
    debug_log(tmp_path / "logs", (1, "Again", [*sent, ("user", "Again")]))
    assert ledger.import_files([tmp_path / "logs"], EVERYTHING).problems == []
    assert "Again" in exported(ledger)
    assert b"QUOKKA" not in all_bytes(db)


def test_an_answer_that_lost_one_end_is_withheld_and_the_rule_is_stable(answer):
    cut = (answer[:-5], answer[5:], f"{answer[5:]} and {answer[:-5]}")
    sections = tuple(Section(kind="history", original_text=text) for text in cut)
    kept = policy.apply(Content(prompt="Hi", sections=sections), EVERYTHING)
    assert "QUOKKA" not in str(kept)
    assert policy.apply(kept, EVERYTHING) == kept


def test_other_tools_keep_their_results():
    names = ("spreadChat", "readChatSettings", "slack-search")
    calls = tuple(ToolCall(name=name, result=ToolResult(text="Kept")) for name in names)
    assert policy.apply(Content(prompt="Hi", tool_calls=calls), EVERYTHING).tool_calls == calls


def test_the_privacy_rule_names_every_tool():
    assert set(quoted_history.TOOL_NAMES) == TOOLS.keys()
