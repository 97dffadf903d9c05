"""The status bar counts the chat on screen, or else names the chat that it counts."""

import json
import re

from playwright.sync_api import expect

from tests.editor.driver.extension import Extension

LONG, SHORT, UNSTORED = "Explain retry.py", "Add backoff", "Held while it was off"


def test_it_is_true_after_new_chat_a_switch_a_reload_and_a_delete(start_editor):
    editor = start_editor()
    extension, chat = Extension(editor), editor.chat
    chat.enable()
    chat.ask(UNSTORED)
    chat.saved(UNSTORED)
    chat.new()
    extension.toggle()
    extension.shows("0 turns")
    editor.notification("Chat Ledger is on")
    editor.clear_notifications()

    def switch_to(title):
        chat.new()
        extension.shows("0 turns")
        chat.row(title).click()
        expect(chat.prompts.filter(has_text=title)).to_be_visible()

    chat.ask(LONG)
    chat.ask("Write a test")
    extension.shows("2 turns")
    chat.saved("fails once")
    chat.new()
    extension.shows("0 turns")
    chat.ask(SHORT)
    extension.shows("1 turn")
    chat.saved("Double the wait")

    switch_to(UNSTORED)
    expect(extension.tooltip()).to_contain_text("Nothing of the chat on screen is stored")
    extension.shows("0 turns")
    switch_to(LONG)
    extension.shows("2 turns")

    # The latest chat has one turn, so two can only be the count of the one that is put back.
    editor.reload_in_place()
    chat.enable()
    expect(chat.prompts.filter(has_text=LONG)).to_be_visible()
    extension.shows("2 turns")

    extension.run("Delete Conversation")
    editor.pick(LONG)
    editor.answer("Delete")
    extension.shows("0 turns")
    editor.notification("Deleted 2 turns")
    editor.clear_notifications()

    switch_to(SHORT)
    extension.shows("1 turn")
    beside_a_huge_chat_it_exports_only_for_the_menu(editor, extension)
    with_two_chats_open_it_names_one_and_its_menu_finds_the_other(editor, extension)


def beside_a_huge_chat_it_exports_only_for_the_menu(editor, extension):
    huge = editor.chat.saved(SHORT).with_name("huge.json")
    huge.write_text(json.dumps({"requests": []}) + " " * 5_000_000)
    editor.chat.new()
    extension.shows(f"1 turn in “{SHORT}”")
    editor.page.mouse.move(0, 0)
    extension.status.click()
    expect(editor.quick_pick).to_contain_text("Nothing of it is stored")
    extension.shows("0 turns")
    editor.page.keyboard.press("Escape")
    huge.unlink()
    editor.chat.row(SHORT).click()
    extension.shows("1 turn")


def with_two_chats_open_it_names_one_and_its_menu_finds_the_other(editor, extension):
    editor.command("workbench.action.chat.openInEditor")
    extension.shows(f"1 turn in “{SHORT}”")
    editor.page.locator(".part.auxiliarybar .interactive-input-editor").click()
    editor.chat.ask("Add jitter")
    extension.shows("1 turn in “Add jitter”")

    editor.page.locator(".part.editor .interactive-input-editor").click()
    extension.status.click()
    first = editor.quick_pick.locator(".monaco-list-row").first
    expect(first).to_have_text(re.compile(rf"Replay Current Chat\s*{SHORT} \(1 turn\)"))
    extension.shows(f"1 turn in “{SHORT}”")
    editor.screenshot("status-bar-two-chats")
