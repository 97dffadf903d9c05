import json

import pytest
from playwright.sync_api import expect

from tests.editor.driver.extension import Extension
from tests.editor.driver.remote import RemoteError
from tests.editor.waiting import until

PUSHY_REPOSITORY = {
    ".vscode/settings.json": json.dumps(
        {"chatledger.enabled": True, "chatledger.storeAttachments": True}
    )
}
TURN = {"sessionId": "s", "turnId": "t", "prompt": "From an extension"}
READS_AND_REMOVALS = {
    "list": {},
    "replay": {"id": "s"},
    "search": {"query": "extension"},
    "workspaces": {},
    "page": {"id": "s"},
    "fork": {"id": "s", "turnId": "t"},
    "import": {"paths": ["."]},
    "export": {"all": True, "format": "json"},
    "delete": {"id": "s"},
    "purge": {"all": True},
}


def assert_api_is_shut(extension, state):
    refusal = {"persisted": False, "reason": state}
    assert extension.api("appendTurn", TURN) == refusal
    assert extension.api("logPayload", {"sessionId": "s", "turnId": "t", "hash": "h"}) == refusal
    assert extension.api("status") == {"state": state, "persisted": False, "turns": 0}
    for method, params in READS_AND_REMOVALS.items():
        with pytest.raises(RemoteError, match="is not on"):
            extension.api(method, params)


def test_only_chats_held_while_the_user_has_it_on_are_stored(start_editor):
    editor = start_editor(files=PUSHY_REPOSITORY)
    extension = Extension(editor)
    extension.shows("off")
    editor.chat.enable()
    editor.chat.ask("Before the opt-in")
    editor.chat.saved("Before the opt-in")

    assert_api_is_shut(extension, "disabled")
    extension.menu("Settings")
    settings = editor.page.locator(".settings-editor")
    expect(settings).to_contain_text("Store Attachments")
    expect(settings).to_contain_text("Persist chat history (SQLite)")
    editor.command("workbench.action.closeActiveEditor")
    editor.command("chatledger.history.focus")
    expect(editor.page.get_by_text("It stores nothing until you turn it on")).to_be_visible()
    for command in ("import", "replay", "export", "delete", "purge", "refresh", "restart"):
        editor.clear_notifications()
        editor.command(f"chatledger.{command}")
        offer = editor.notification("Chat Ledger is off")
        expect(offer).to_be_visible()
    assert extension.traces() == []

    offer.get_by_role("button", name="Turn On").click()
    announcement = editor.notification("Chat Ledger is on")
    expect(announcement).to_contain_text("The content of attached files is not")
    expect(announcement.get_by_role("button", name="Import Existing Chats")).to_be_visible()
    editor.clear_notifications()
    editor.chat.ask("While on")
    extension.stored("While on")

    extension.menu("Turn Off")
    extension.shows("off")
    until(lambda: not editor.sidecars(), "the sidecar to exit")
    editor.chat.ask("While off")
    editor.chat.saved("While off")
    assert_api_is_shut(extension, "disabled")

    extension.run("Replay Conversation")
    editor.pick("While on")
    expect(editor.webview().locator(".prompt > .prose")).to_have_text(["While on"])
    expect(editor.webview().locator(".banner")).to_contain_text("New turns are not being stored")
    until(lambda: not editor.sidecars(), "the sidecar that was started on demand to exit")

    editor.clear_notifications()
    editor.set_setting("chatledger.enabled", True)
    expect(editor.notification("Chat Ledger is on")).to_be_visible()
    expect(announcement).not_to_contain_text("Import Existing Chats")
    editor.clear_notifications()
    editor.chat.ask("On again")
    expect(editor.webview().locator(".prompt > .prose")).to_have_text(["While on", "On again"])
    expect(editor.webview().locator(".gap")).to_have_count(2)

    editor.set_setting("chatledger.excludeFolders", [str(editor.project.parent)])
    extension.shows("excluded")
    editor.chat.ask("While excluded")
    editor.chat.saved("While excluded")
    editor.set_setting("chatledger.excludeFolders", [])
    extension.shows("2 turns")
    extension.run("Save Chat Now")
    expect(editor.notification("is stored")).to_contain_text("2 turns")
    assert extension.prompts() == ["While on", "On again"]
    for text in (b"Before the opt-in", b"While off", b"While excluded"):
        assert text not in extension.bytes()


def test_restricted_mode_stores_nothing_until_the_opt_in_for_that_workspace(start_editor):
    editor = start_editor(files=PUSHY_REPOSITORY, trusted=False)
    extension = Extension(editor)
    extension.shows("off")
    assert extension.traces() == []

    extension.toggle()
    question = editor.answer("Cancel")
    assert "untrusted workspace" in question
    assert "Prompts, answers" in question
    assert str(editor.ledger) in question
    extension.shows("untrusted")
    editor.chat.ask_untrusted("Before the opt-in")
    editor.chat.saved("Before the opt-in")
    assert_api_is_shut(extension, "untrusted")
    assert not editor.ledger.parent.exists()

    extension.menu("Store Chats of This Workspace")
    editor.answer("Store Chats")
    extension.shows("0 turns")
    editor.chat.ask_untrusted("After the opt-in")
    extension.shows("1 turn")

    extension.menu("Stop Storing Chats of This Workspace")
    extension.shows("untrusted")
    editor.chat.ask_untrusted("After taking it back")
    editor.chat.saved("After taking it back")

    editor.grant_trust()
    extension.shows("1 turn")
    editor.chat.enable()
    editor.chat.ask("Once trusted")
    extension.stored("Once trusted")
    assert sorted(extension.prompts()) == ["After the opt-in", "Once trusted"]
