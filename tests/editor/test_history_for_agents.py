"""Real agents, on a scripted model, search the ledger and read the hit."""

import json
import sys

import pytest
from playwright.sync_api import expect

from chatledger.ledger import LedgerService
from chatledger.model.observation import NewTurn
from tests.editor.driver.copilot import Copilot
from tests.editor.driver.endpoint import MODEL, Endpoint
from tests.editor.driver.extension import Extension
from tests.editor.waiting import until

SETTINGS = {"chatledger.enabled": True, "chatledger.storeAttachments": True}


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server


def store_chats(editor):
    """The scripted model searches for zebras. Only reading a chat gives its answer."""
    with LedgerService(editor.ledger) as ledger:
        for mark, folder in (("NEAR_MARK", editor.project), ("FAR_MARK", "/elsewhere")):
            new = NewTurn(session_id=mark[:3], turn_id="1", prompt="Count the zebra", response=mark)
            ledger.append(new, trust="trusted", workspace=str(folder))


def results(endpoint):
    """What the tools gave to the model in its latest turn."""
    return [str(m["content"]) for m in endpoint.bodies[-1]["messages"] if m["role"] == "tool"]


def offered(endpoint):
    return "searchChats" in json.dumps(endpoint.bodies[-1]["tools"])


def the_hit_was_read_and_is_not_stored_again(extension, endpoint):
    found, read = results(endpoint)
    assert "Conversations 1 to 1 of 1" in found
    assert "NEAR_MARK" in read
    assert "FAR_MARK" not in json.dumps(endpoint.bodies)

    def reasons():
        calls = (call for turn in extension.turns() for call in turn.get("toolCalls", []))
        return [call.get("result", {}).get("withheld", {}).get("reason") for call in calls]

    until(lambda: reasons() == ["history", "history"], "both calls to be stored without a result")
    extension.api("delete", {"id": "NEA"})
    until(lambda: b"NEAR_MARK" not in extension.bytes(), "the deleted chat to leave no copy")


def test_copilot_cli_searches_and_reads_through_the_mcp_server(start_editor, endpoint):
    editor = start_editor(settings=SETTINGS)
    extension, copilot = Extension(editor), Copilot(editor, endpoint)
    extension.shows("0 turns")
    store_chats(editor)

    def recall(*flags, folder=None):
        server = {"command": sys.executable, "args": ["-m", "chatledger", "mcp", *flags]}
        server |= {"env": {"CHATLEDGER_DB": str(editor.ledger)}, "tools": ["*"]}
        copilot.ask("DO_RECALL", folder=folder, servers={"past": server})

    recall()
    assert (offered(endpoint), results(endpoint)) == (False, [])
    (other := editor.project.with_name("other")).mkdir()
    recall("--history", folder=other)
    (nothing,) = results(endpoint)
    assert "No conversations were found" in nothing
    recall("--history")
    the_hit_was_read_and_is_not_stored_again(extension, endpoint)


def test_the_editor_s_chat_searches_and_reads_once_the_switch_is_on(start_editor, endpoint):
    editor = start_editor(settings=SETTINGS, model_groups=[endpoint.group])
    extension, chat = Extension(editor), editor.chat
    extension.shows("0 turns")
    store_chats(editor)
    chat.enable(MODEL)
    chat.ask("DO_RECALL", model=MODEL)
    assert (offered(endpoint), results(endpoint)) == (False, [])
    expect(extension.status.locator(".codicon-hubot")).to_have_count(0)

    editor.set_setting("chatledger.historyForAgents", "workspace")
    expect(extension.status.locator(".codicon-hubot")).to_be_visible()
    expect(extension.tooltip()).to_contain_text(
        "Agents can read this workspace's chats. What they read goes to their model's provider."
    )
    chat.new()
    chat.ask("DO_RECALL", model=MODEL)
    editor.screenshot("history-for-agents")
    the_hit_was_read_and_is_not_stored_again(extension, endpoint)

    editor.set_setting("chatledger.historyForAgents", "all")
    expect(extension.tooltip()).to_contain_text("Agents can read every workspace's chats.")
    chat.new()
    chat.ask("DO_RECALL", model=MODEL)
    assert "FAR_MARK" in results(endpoint)[1]
