import re

from playwright.sync_api import expect

from tests.chats import request, session, write
from tests.editor.driver.extension import Extension
from tests.editor.waiting import until
from tests.faults.ledgers import execute, stalled
from tests.formats.test_unmasked_secrets import SAMPLE

NOTICE = "Chat Ledger was upgraded"


def test_a_user_who_had_opted_in_is_told_once_that_more_is_stored(upgraded_editor):
    editor = upgraded_editor
    notice = editor.notification(NOTICE)
    expect(notice).to_contain_text("worktrees and empty windows")
    editor.screenshot("upgrade-notice")
    notice.get_by_role("button", name="Read the Privacy Page").click()
    expect(editor.webview().get_by_role("heading", name="What is stored")).to_be_visible()

    editor.state_saved("toldOfHarnessCapture")
    editor.reload()
    Extension(editor).shows("0 turns")
    editor.command("notifications.showList")
    expect(editor.page.get_by_text(NOTICE)).to_have_count(0)


def test_secrets_that_older_rules_let_through_are_offered_once_and_purged(start_editor):
    editor = start_editor()
    write(editor.ledger, (SAMPLE / "ledger.db").read_bytes())
    Extension(editor).toggle()

    offer = editor.notification("hold secrets that this version would mask")
    offer.get_by_role("button", name="Purge Them...").click()
    assert "3 turns in 3 conversations" in editor.answer("Cancel")
    editor.state_saved("toldOfUnmaskedSecrets")
    editor.reload()

    extension = Extension(editor)
    extension.run("Purge...")
    editor.pick("Turns with unmasked secrets")
    expect(editor.dialog).to_contain_text("A copy with its secrets masked")
    expect(editor.page.get_by_text("hold secrets that this version would mask")).to_have_count(0)
    assert "Leaked" not in editor.answer("Purge")
    expect(editor.notification("Purged 3 turns")).to_be_visible()
    until(lambda: b"Leaked" not in extension.bytes(), "the secrets to go")
    assert "Run PGPASSWORD=[masked password] psql" in extension.prompts()
    editor.clear_notifications()

    near_matches_are_offered(editor, extension)
    an_import_names_the_age_limit(editor, extension)


def test_a_migration_at_the_start_shows_progress_and_can_be_cancelled(start_editor):
    editor = start_editor()
    extension = Extension(editor)
    write(editor.ledger, (SAMPLE / "ledger.db").read_bytes())
    with stalled(editor.ledger, "notes"):
        extension.toggle()
        upgrading = editor.notification("Upgrading the ledger: changing the tables")
        expect(upgrading).to_contain_text(re.compile(r"tables, \d+ s"))
        extension.shows("starting")
        editor.screenshot("upgrade-progress")
        upgrading.get_by_role("button", name="Cancel").click()
        stopped = editor.notification("The ledger keeps format 4")
        extension.shows("unavailable")
        editor.screenshot("upgrade-cancelled")
    assert (editor.sidecars(), execute(editor.ledger, "PRAGMA user_version")) == ([], [(4,)])

    stopped.get_by_role("button", name="Retry").click()
    expect(editor.notification("hold secrets that this version would mask")).to_be_visible()
    is_indexed = "SELECT indexed_id >= (SELECT max(id) FROM observations) FROM search_state"
    until(lambda: execute(editor.ledger, is_indexed) == [(1,)], "the search index")
    editor.clear_notifications()
    with stalled(editor.ledger, "parts"):
        extension.run("Verify the Ledger")
        editor.notification("Verifying").get_by_role("button", name="Cancel").click()
        expect(editor.notification("Cancelled. Nothing was changed.")).to_be_visible()


def near_matches_are_offered(editor, extension):
    extension.run("Purge...")
    editor.pick("Turns that hold a text")
    field = editor.quick_pick.locator("input[type=password]")
    field.fill("Run PGPASSWORD=Leaked7xQ2 psql")
    field.press("Enter")
    editor.pick("Near matches too")
    assert "1 turn in 1 conversation" in editor.answer("Purge")
    expect(editor.notification("Purged 1 turn")).to_be_visible()
    editor.clear_notifications()


def an_import_names_the_age_limit(editor, extension):
    extension.cli("limits", "--max-age-days", "30", "--yes")
    file = write(editor.profile.home / "old.json", session(request("old")))
    extension.run("Import Existing Chats...")
    editor.pick("Files...")
    editor.choose_file(file)
    expect(editor.notification("Imported 1 new turn")).to_contain_text(
        "age limit prunes 1 new turn"
    )
