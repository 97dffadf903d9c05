"""From the old laptop's backup to its chats in this machine's folder."""

import re

from playwright.sync_api import expect

from chatledger.ledger import LedgerService
from chatledger.model.consent import Privacy
from chatledger.model.content import Attachment
from tests.chats import turn
from tests.editor.driver.extension import Extension
from tests.editor.waiting import until


def test_a_backup_is_merged_after_a_warning_and_its_folder_is_located(start_editor, tmp_path):
    editor = start_editor(settings={"chatledger.enabled": True})
    extension = Extension(editor)
    extension.shows("0 turns")
    editor.command("workbench.action.closeAuxiliaryBar")
    regretted = {"sessionId": "both", "turnId": "t", "prompt": "Regretted"}
    assert extension.api("appendTurn", regretted)["persisted"]
    with LedgerService(tmp_path / "laptop" / "ledger.db") as laptop:
        laptop.append(turn("t", "Regretted", "both"))
        laptop.delete("both")
        attached = (Attachment(name="cart.py", content="total = 0"),)
        asked = turn("t", "Why is the cart empty?", attachments=attached)
        laptop.append(asked, Privacy(store_attachments=True), workspace="c:/Users/me/shop")
        laptop.backup(backup := editor.profile.home / "laptop.db")

    def choose_the_backup():
        extension.run("Import Existing Chats")
        editor.pick("Files...")
        expect(editor.quick_pick.locator(".monaco-list-row", has_text=backup.name)).to_be_visible()
        editor.choose_file(backup)
        expect(editor.dialog).to_contain_text("Merge the other ledger?")

    choose_the_backup()
    editor.screenshot("merge-warning")
    warning = editor.answer("Cancel")
    assert "It removes 1 turn in 1 conversation here" in warning
    assert "It leaves out the file content of 1 turn" in warning
    assert extension.titles() == ["Regretted"]

    # The list draws only the notifications that fit, and those of a first start fill it.
    editor.clear_notifications()
    choose_the_backup()
    editor.answer("Merge and Remove")
    expect(editor.notification("Imported 1 new turn")).to_contain_text("Removed 1 turn")
    assert extension.titles() == ["Why is the cart empty?"]
    editor.screenshot("merge-done")
    editor.clear_notifications()

    editor.command("chatledger.history.focus")
    row = extension.history.first
    expect(row).to_contain_text(re.compile("shop.*folder is gone"))
    row.hover()
    expect(row.get_by_role("button", name="Locate Moved Folder")).to_be_visible()
    editor.screenshot("merge-folder-gone")
    editor.context_menu(row, "Locate Moved Folder")
    expect(editor.quick_pick).to_contain_text("Where is shop now?")
    editor.choose_file(f"{editor.project}/")
    until(
        lambda: extension.conversations()[0]["summary"]["workspace"] == str(editor.project),
        "the move",
    )
    expect(row).to_contain_text(re.compile("project.*this window · 1 conversation"))
    editor.screenshot("merge-folder-located")
