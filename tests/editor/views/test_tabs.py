"""The replay's tab and a comparison's, across a reload of the window."""

import json

from playwright.sync_api import expect

from tests import chats
from tests.editor.driver.extension import Extension
from tests.editor.driver.launch import NO_CHAT_VIEW
from tests.editor.driver.replay import DIFF_SIDES, click, search
from tests.editor.driver.rig import ROOT
from tests.editor.waiting import until

OPENING = "Please make the retry loop wait a little longer each time. " * 6


def test_both_come_back_and_a_late_change_is_in_sight(start_editor):
    editor = start_editor(settings={**NO_CHAT_VIEW, "chatledger.enabled": True})
    extension, page = Extension(editor), editor.page
    extension.shows("0 turns")
    editor.clear_notifications()
    editor.command("workbench.action.closeSidebar")
    requests = [chats.request(f"Step{n}x", n) for n in range(1, 52)]
    file = chats.write(editor.profile.home / "chat.json", chats.session(*requests, id="long"))
    extension.api("import", {"paths": [str(file)]})
    turn = {"sessionId": "s", "turnId": "a", "title": "Retries", "prompt": f"{OPENING}wombat"}
    extension.api("appendTurn", turn)
    edit = {"turnId": "b", "replacesTurnId": "a", "prompt": f"{OPENING}numbat"}
    extension.api("appendTurn", {**turn, **edit})
    tabs = page.locator(".part.editor").get_by_role("tab")

    def both_changes_are_in_sight():
        expect(page.locator(DIFF_SIDES)).to_contain_text(["wombat", "numbat"])
        for side in page.locator(DIFF_SIDES).all():
            expect(side.locator(".view-line").nth(2)).to_be_visible()
        for change in (".original .char-delete", ".modified .char-insert"):
            expect(page.locator(change).first).to_be_in_viewport()

    expect(search(editor, "wombat").first).to_contain_text("wombat")
    page.keyboard.press("Enter")
    click(editor.webview(), "Compare prompts")
    both_changes_are_in_sight()
    editor.state_saved("chatledger-compare")
    editor.state_saved("everyBranch")
    assert not editor.state_holds("wombat")
    editor.reload_in_place()
    both_changes_are_in_sight()
    editor.screenshot("compare-after-reload")

    # The replay's tab is behind the comparison, so the extension has not been given it yet.
    expect(tabs).to_contain_text(["Replay: Retries", "Turn 1 prompts"])
    editor.command("chatledger.replay", chats.guid("long"))
    click(editor.webview(), "Later turns")
    expect(editor.webview().locator(".prompt")).to_have_text(["Step51x"])
    expect(tabs.filter(has_text="Replay")).to_have_count(1)

    until(lambda: editor.state_holds("Replay: Step1x"), "the browser to save the tab")
    editor.reload_in_place()
    replay = editor.webview()
    expect(replay.locator(".prompt")).to_have_text(["Step51x"])
    the_pager_fits_a_narrow_pane(editor, replay)
    extension.api("rename", {"id": chats.guid("long"), "title": "Still followed"})
    expect(replay.locator("h1")).to_have_text("Still followed")
    the_switch_says_that_it_is_off_and_is_the_first_setting(editor, extension)


def the_pager_fits_a_narrow_pane(editor, replay):
    size = editor.page.viewport_size
    editor.page.set_viewport_size({"width": 380, "height": 900})
    until(lambda: replay.locator("body").evaluate("() => innerWidth < 380"), "a narrow pane")
    editor.screenshot("narrow-pager")
    for part in replay.locator("nav > *").all():
        expect(part).to_be_in_viewport(ratio=0.99)
        assert part.bounding_box()["height"] < 30
    editor.page.set_viewport_size(size)


def the_switch_says_that_it_is_off_and_is_the_first_setting(editor, extension):
    extension.toggle()
    notice = editor.notification("Chat Ledger is now off")
    extension.shows("off")
    notice.get_by_role("button", name="Turn On").click()
    expect(editor.notification("Chat Ledger is on")).to_be_visible()
    editor.clear_notifications()

    extension.menu("Settings")
    settings = editor.page.locator(".settings-editor")
    first = settings.locator('.settings-tree-container .monaco-list-row[data-index="0"]')
    expect(settings).to_contain_text("Store Attachments")
    editor.screenshot("settings")
    expect(first).to_contain_text("Persist chat history (SQLite)")
    ours = json.loads((ROOT / "extension/package.json").read_text())["contributes"][
        "configuration"
    ]["properties"]
    expect(settings).to_contain_text(f"{len(ours)} Settings Found")
