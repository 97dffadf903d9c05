import msgspec
import pytest
from playwright.sync_api import expect

from chatledger.ledger import LedgerService
from tests.editor.driver.endpoint import MODEL, Endpoint
from tests.editor.driver.extension import Extension
from tests.editor.waiting import until

FILES = {
    "notes.txt": "ATTACHED_FILE_MARK\nsecond line\n",
    ".github/copilot-instructions.md": "INSTRUCTIONS_FILE_MARK\n",
}


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server


def messages_of(body):
    """In the ledger's spelling. The chat file differs from the body in outer white space."""
    return [
        {
            "role": message["role"],
            "content": message["content"].strip(),
            "toolCallId": message.get("tool_call_id"),
            "toolCalls": [{"id": c["id"], **c["function"]} for c in message.get("tool_calls", [])],
        }
        for message in body["messages"]
    ]


def chat_of(editor, turn):
    chats = Extension(editor).conversations()
    [chat] = [c for c in chats if turn["id"] in (each["id"] for each in c["turns"])]
    return chat["summary"]


def rebuilt(editor, turn):
    with LedgerService(editor.ledger) as ledger:
        messages = ledger.messages(chat_of(editor, turn)["id"], turn["id"])
    plain = msgspec.json.decode(msgspec.json.encode(messages))
    return plain and [{"toolCallId": None, "toolCalls": []} | message for message in plain]


def test_the_replay_equals_what_the_model_was_sent(start_editor, endpoint):
    settings = {"chatledger.enabled": True, "chatledger.storeAttachments": True}
    editor = start_editor(settings=settings, files=FILES, model_groups=[endpoint.group])
    extension, chat = Extension(editor), editor.chat

    def seen(prompt, *witnesses):
        def find():
            turns = (turn for turn in extension.turns() if turn["prompt"] == prompt)
            return next((t for t in turns if {*witnesses} <= {*t["witnesses"]}), None)

        return until(find, f"{witnesses} to witness {prompt!r}")

    extension.shows("0 turns")
    chat.enable(MODEL)
    chat.ask("With no log", model=MODEL)
    unlogged = seen("With no log", "chat-file")
    assert len(endpoint.bodies) == 1
    assert unlogged["parity"] == "unknown"
    assert rebuilt(editor, unlogged) is None

    chat.new()
    extension.run("Record What Is Sent to the Model")
    expect(editor.dialog).to_contain_text("raw file content")
    editor.screenshot("record-sent")
    editor.answer("Turn On")
    expect(editor.notification("once the window reloads")).to_be_visible()
    editor.reload()
    extension.shows("0 turns")  # The chat on screen is a new one.
    assert extension.prompts() == ["With no log"]
    chat.enable(MODEL)

    prompts, bodies = ["Use the notes DO_TOOL", "And then?"], []
    for prompt, attach in zip(prompts, [["notes.txt"], []], strict=True):
        chat.ask(prompt, attach=attach, model=MODEL)
        bodies.append(endpoint.bodies[-1])
    chat.saved(f"Reply {len(endpoint.bodies)}.")
    until(lambda: seen(prompts[-1], "debug-log").get("last_logged_hash"), "the last call")
    for mark in ("INSTRUCTIONS_FILE_MARK", "ATTACHED_FILE_MARK", "TOOL_RESULT_MARK"):
        assert mark in str(bodies[0]["messages"])
    for prompt, body in zip(prompts, bodies, strict=True):
        turn = seen(prompt, "chat-file", "debug-log")
        assert rebuilt(editor, turn) == messages_of(body)
        assert turn["parity"] == "match"
        [tools] = [s for s in turn["sections"] if s.get("label") == "Tool definitions"]
        assert all(tool["function"]["name"] in tools["originalText"] for tool in body["tools"])
        assert turn["requestOptions"]["maxTokens"] == 4_000

    *same, last = messages_of(bodies[-1])
    differing = [*same, last | {"content": last["content"] + " Answer in French."}]
    call = {"sessionId": chat_of(editor, turn)["sessionId"], "turnId": turn["turnId"]}
    assert extension.api("logPayload", call | {"messages": differing})["persisted"]
    assert [seen(prompt)["parity"] for prompt in prompts] == ["match", "mismatch"]

    extension.run("Replay Current Chat")
    expect(editor.webview().locator("article")).to_contain_text(["Parity match", "Parity mismatch"])
    editor.screenshot("sent")
