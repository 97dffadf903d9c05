import json
import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from tests.editor.driver.extension import Extension
from tests.editor.waiting import until

MARKER = "PLANTED_MARKER"


def test_chat_outlives_every_fault_and_nothing_is_reset_or_removed_unasked(start_editor):
    editor = start_editor(settings={"chatledger.enabled": True})
    extension = Extension(editor)
    extension.shows("0 turns")
    editor.chat.enable()
    # In no chat file, so only salvage can bring it through a reset.
    append(extension, "kept", f"Only in the ledger {MARKER}")
    answered(editor, "Before any fault")
    extension.stored("Before any fault")

    a_lock_delays_capture(editor, extension)
    a_killed_sidecar_is_replaced(editor, extension)
    damage_is_reset_once_approved(editor, extension)
    diagnostics_hold_no_text(editor, extension)
    a_lowered_limit_waits_and_spares_pins(editor, extension)
    a_text_is_purged_and_a_turn_deleted(editor, extension)

    extension.run("Verify the Ledger")
    expect(editor.notification("The ledger is sound")).to_be_visible()
    assert "SIGKILL" in extension.log()
    assert MARKER not in extension.log()


def append(extension, session, prompt):
    turn = {"sessionId": session, "turnId": prompt, "prompt": prompt}
    assert extension.api("appendTurn", turn)["persisted"]


def answered(editor, prompt):
    editor.chat.ask(prompt)
    # The list reuses its rows, so the last one in the page need not be the latest.
    expect(editor.chat.prompts.filter(has_text=prompt)).to_be_visible()
    latest = editor.chat.responses.and_(editor.page.locator(".chat-most-recent-response"))
    expect(latest).to_contain_text("I am a scripted model")


def connect(editor):
    return closing(sqlite3.connect(editor.ledger, isolation_level=None))


def a_lock_delays_capture(editor, extension):
    with connect(editor) as db:
        db.execute("BEGIN IMMEDIATE")
        answered(editor, f"Behind a lock {MARKER}")
        extension.shows("delayed")
        answered(editor, "While delayed")
        editor.screenshot("faults-delayed")
    extension.shows("3 turns")


def a_killed_sidecar_is_replaced(editor, extension):
    [sidecar] = editor.sidecars()
    sidecar.kill()
    answered(editor, "After a kill")
    extension.shows("4 turns")


def destroy_header(editor):
    """With the WAL empty, or that could hold a sound copy of the first page."""
    [sidecar] = editor.sidecars()

    def stopped_between_transactions():
        sidecar.resume()
        sidecar.suspend()
        with connect(editor) as db:
            return db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0

    until(stopped_between_transactions, "the WAL to be empty")
    with editor.ledger.open("r+b") as file:
        file.write(b"\xff" * 100)
    sidecar.kill()


def damage_is_reset_once_approved(editor, extension):
    destroy_header(editor)
    damaged = editor.ledger.read_bytes()
    extension.shows("unavailable")
    answered(editor, "With a damaged ledger")

    warning = editor.notification("Chat Ledger is not storing chats")
    expect(warning).to_contain_text("is damaged")
    editor.screenshot("faults-damaged")
    warning.get_by_role("button", name="Reset...").click()
    assert "Reset the ledger?" in editor.answer("Cancel")
    answered(editor, "After declining")
    editor.chat.saved("After declining")
    extension.shows("unavailable")
    assert editor.ledger.read_bytes() == damaged
    assert set_aside(editor) == []

    extension.menu("Reset the Ledger...")
    editor.answer("Reset")
    expect(editor.notification("The ledger was reset")).to_contain_text("Saved 5 turns")
    extension.shows("6 turns")
    editor.screenshot("faults-reset")
    editor.clear_notifications()
    assert [file.read_bytes() for file in set_aside(editor)] == [damaged]
    assert set(extension.prompts()) == {
        f"Only in the ledger {MARKER}",
        "Before any fault",
        f"Behind a lock {MARKER}",
        "While delayed",
        "After a kill",
        "With a damaged ledger",
        "After declining",
    }


def set_aside(editor):
    return list(editor.ledger.parent.glob(f"{editor.ledger.name}.d/**/*.db"))


def diagnostics_hold_no_text(editor, extension):
    editor.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    extension.run("Copy Diagnostics")
    expect(editor.notification("Diagnostics copied")).to_be_visible()
    editor.clear_notifications()
    text = editor.page.evaluate("navigator.clipboard.readText()")
    events = {(event["name"], event.get("code")) for event in json.loads(text)["events"]}
    assert events >= {("fault", "corrupt"), ("reset", None)}
    for private in (MARKER, "Before any fault", str(editor.profile.root)):
        assert private not in text


def a_lowered_limit_waits_and_spares_pins(editor, extension):
    for number in range(1, 6):
        append(extension, "long", f"Long {number}")
    extension.menu("Show History")
    expect(extension.history.filter(has_text="5 turns")).to_be_visible()
    chat = extension.history.filter(has_text="6 turns")
    editor.context_menu(chat, "Pin Conversation")
    expect(chat).to_contain_text("pinned")
    expect(extension.history.first).to_have_text("Pinned")

    editor.set_setting("chatledger.maxTurnsPerConversation", 4)
    expect(editor.dialog).to_contain_text("removes 1 turn in 1 conversation")
    editor.screenshot("faults-limit")
    editor.answer("Cancel")
    expect(editor.notification("Nothing was removed")).to_contain_text("stays at 5,000 turns")
    editor.clear_notifications()
    assert extension.rows("turns") == 12

    editor.set_setting("chatledger.maxTurnsPerConversation", 3)
    assert "2 turns in 1 conversation" in editor.answer("Lower Limit")
    expect(extension.history.filter(has_text="3 turns")).to_be_visible()
    expect(chat).to_be_visible()
    assert [p for p in extension.prompts() if "Long" in p] == ["Long 3", "Long 4", "Long 5"]
    editor.screenshot("faults-pruned")
    editor.clear_notifications()


def a_text_is_purged_and_a_turn_deleted(editor, extension):
    extension.run("Purge...")
    editor.pick("Turns that hold a text")
    field = editor.quick_pick.locator("input[type=password]")
    field.fill(MARKER)
    field.press("Enter")
    expect(editor.dialog).to_contain_text("2 turns in 2 conversations")
    editor.screenshot("faults-purge")
    assert "1 old ledger file" in editor.answer("Purge")
    expect(editor.notification("Purged 2 turns")).to_be_visible()
    editor.clear_notifications()
    until(lambda: MARKER.encode() not in extension.bytes(), "the purged text to go")

    extension.history.filter(has_text="3 turns").click()
    replay = editor.webview()
    replay.locator("article", has_text="Long 4").get_by_role("button", name="Delete turn").click()
    assert "1 turn in 1 conversation" in editor.answer("Delete")
    expect(replay.locator(".prompt")).to_have_text(["Long 3", "Long 5"])
    editor.screenshot("faults-turn-deleted")
    editor.clear_notifications()
