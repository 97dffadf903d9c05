import json
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.editor.driver.extension import Extension
from tests.editor.driver.remote import RemoteError
from tests.editor.waiting import until

MARKUP = "$(bug) [run](command:chatledger.purge) <img src=x>"
FORK = {
    "sessionId": "fork",
    "turnId": "f1",
    "title": MARKUP,
    "prompt": MARKUP,
    "editedPrompt": "What was sent",
    "response": "<script>document.body.remove()</script>",
    "state": "failed",
    "error": "The quota is used up",
    "requestOptions": {"temperature": 0.25},
    "sections": [
        {"kind": "system", "originalText": "Be brief.", "editedText": "Be thorough."},
        {"kind": "context", "originalText": "Stale notes", "deleted": True},
    ],
    "replayParentSessionId": "parent-session",
    "replayParentTurnId": "parent-turn",
    "replayPayloadHash": "own:abc",
    "replayPayloadVersion": 2,
}


def chat_log(name, prompt):
    request = {"requestId": name, "timestamp": 1_700_000_000_000, "message": {"text": prompt}}
    session = {"version": 3, "sessionId": name, "requests": [request]}
    return json.dumps({"kind": 0, "v": session}) + "\n"


def write_claude_log(editor, folder, prompt):
    event = {
        "type": "user",
        "uuid": prompt,
        "parentUuid": None,
        "sessionId": folder.name,
        "cwd": str(folder),
        "timestamp": datetime.now(UTC).isoformat(),
        "message": {"role": "user", "content": prompt},
    }
    log = editor.profile.home / ".claude" / "projects" / folder.name / "log.jsonl"
    log.parent.mkdir(parents=True)
    log.write_text(json.dumps(event) + "\n")


def test_another_extensions_turns_are_replayed_as_text_in_pages_and_never_logged(start_editor):
    editor = start_editor(settings={"chatledger.trace.server": "verbose"})
    extension = Extension(editor)
    assert extension.api("appendTurn", FORK) == {"persisted": False, "reason": "disabled"}
    editor.palette("Developer: Set Log Level...")
    editor.pick("Trace")
    extension.toggle()
    extension.shows("0 turns")
    assert extension.api("appendTurn", FORK) == {"persisted": True, "duplicate": False, "turns": 1}
    with pytest.raises(RemoteError, match="prompt"):
        extension.api("appendTurn", {"sessionId": "s", "turnId": "t"})
    with pytest.raises(RemoteError, match="not a function"):
        extension.api("configure", {"enabled": True})

    extension.menu("Show History")
    extension.history.filter(has_text=MARKUP).click()
    replay = editor.webview()
    expect(replay.locator("h1")).to_have_text(MARKUP)
    expect(replay.locator(".prompt dd")).to_have_text([MARKUP, "What was sent"])
    expect(replay.locator(".answer")).to_have_text(FORK["response"])
    expect(replay.locator("body a, body img, article script")).to_have_count(0)
    expect(replay.locator("article header .badge")).to_have_text("Failed")
    expect(replay.locator(".error")).to_have_text(FORK["error"])
    expect(replay.locator(".section").first.locator("dd")).to_have_text(
        ["Be brief.", "Be thorough."]
    )
    expect(replay.locator(".section").last).to_contain_text("Deleted before sending")

    def field(name):
        return replay.locator(f".metadata dt:text-is('{name}') + dd:visible")

    replay.locator(".metadata summary").click()
    expect(field("Replay parent session")).to_have_text("parent-session")
    expect(field("Replay parent turn")).to_have_text("parent-turn")
    expect(field("Request options")).to_contain_text('"temperature": 0.25')
    expect(field("Payload hash")).to_have_text("own:abc")
    expect(field("Parity")).to_have_text("unknown")
    extension.api("logPayload", {"sessionId": "fork", "turnId": "f1", "hash": "own:abc"})
    expect(field("Parity")).to_have_text("match")

    for number in range(2, 52):
        turn = {"sessionId": "fork", "turnId": f"f{number}", "prompt": f"Prompt {number}"}
        assert extension.api("appendTurn", turn)["persisted"]
    expect(replay.locator(".banner")).to_contain_text("51 turns")
    expect(replay.locator("article")).to_have_count(50)
    replay.get_by_role("button", name="Later turns").click()
    expect(replay.locator(".prompt")).to_have_text(["Prompt 51"])
    replay.get_by_role("button", name="Earlier turns").click()
    expect(replay.locator("article")).to_have_count(50)

    replay.get_by_role("button", name="Delete", exact=True).click()
    assert "51 turns in 1 conversation" in editor.answer("Delete")
    expect(replay.locator("body")).to_have_text("This conversation is not in the ledger.")
    expect(editor.page.get_by_text("No conversations yet")).to_be_visible()

    # A crash makes sure that there is a log to search.
    editor.sidecars()[0].kill()
    until(lambda: "SIGKILL" in extension.log(), "the log to be written")
    for text in ("What was sent", "Prompt 51"):
        assert text not in extension.log()


def test_existing_chats_are_imported_and_a_deleted_one_stays_deleted(start_editor):
    editor = start_editor()
    extension = Extension(editor)
    editor.chat.enable()
    editor.chat.ask("An older chat")
    editor.chat.saved("I am a scripted model")

    extension.toggle()
    editor.notification("Chat Ledger is on").get_by_role("button", name="Import Existing").click()
    editor.pick("This workspace")
    expect(editor.notification("Imported 1 new turn from 1 file")).to_be_visible()
    editor.clear_notifications()
    extension.menu("Show History")
    editor.context_menu(
        extension.history.filter(has_text="An older chat"), "Delete Conversation..."
    )
    assert "An older chat" in editor.answer("Delete")
    expect(editor.notification("Deleted 1 turn")).to_be_visible()
    expect(extension.history).to_have_count(0)
    editor.clear_notifications()

    other = editor.profile.user_data / "User/workspaceStorage/other/chatSessions"
    other.mkdir(parents=True)
    for number in range(200):
        (other / f"{number}.jsonl").write_text(chat_log(f"chat-{number}", f"Elsewhere {number}"))
    (other / "damaged.jsonl").write_text(chat_log("damaged", "Readable") + "{oops\n" + "{}\n")
    extension.run("Import Existing Chats...")
    editor.pick("All workspaces")
    report = editor.notification("Imported 201 new turns")
    expect(report).to_contain_text("Passed over 1 deleted turn")
    expect(report).to_contain_text("damaged.jsonl:2")
    assert b"An older chat" not in extension.bytes()
    editor.clear_notifications()

    editor.command("chatledger.history.focus")
    expect(extension.history.first).to_contain_text("201 conversations")
    expect(extension.history.nth(2)).to_have_attribute("aria-setsize", "200")
    editor.page.get_by_role("tree", name="History").press("End")
    extension.history.filter(has_text="Load more").click()
    expect(extension.history.filter(has_text="Load more")).to_have_count(0)
    expect(extension.history.filter(has_text="1 turn").last).to_have_attribute(
        "aria-setsize", "201"
    )

    picked = editor.profile.home / "picked.jsonl"
    picked.write_text(chat_log("picked", "From a picked file"))
    extension.run("Import Existing Chats...")
    editor.pick("Files...")
    editor.choose_file(picked)
    expect(editor.notification("Imported 1 new turn from 1 file")).to_be_visible()
    assert extension.rows("conversations") == 202
    editor.clear_notifications()

    write_claude_log(editor, editor.profile.home, "An agent elsewhere")
    write_claude_log(editor, editor.project, "An agent in this workspace")
    extension.stored("An agent in this workspace")
    assert b"An agent elsewhere" not in extension.bytes()
    extension.run("Import Existing Chats...")
    editor.pick("Every editor and agent")
    expect(editor.quick_pick).to_contain_text("Import from these folders")
    expect(editor.quick_pick).to_contain_text(".claude/projects")
    editor.screenshot("import-everywhere")
    editor.quick_pick.get_by_role("button", name="OK").click()
    # The running editor's own 202 files are among them.
    expect(editor.notification("Imported 1 new turn from 204 files")).to_be_visible()
    assert b"An agent elsewhere" in extension.bytes()
    editor.clear_notifications()

    extension.run("Import Existing Chats...")
    editor.pick("A folder...")
    editor.choose_file(other.parents[1])
    offer = editor.notification("1 turn stayed out")
    editor.screenshot("import-offer")
    offer.get_by_role("button", name="Bring Them In").click()
    extension.stored("An older chat")
