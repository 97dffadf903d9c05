"""The usage tab: its figures, the way from a row to its chats, the keyboard and every theme."""

import time

from playwright.sync_api import expect

from tests.editor.driver.extension import Extension
from tests.editor.driver.replay import click, violations

DAY = 86_400_000
MARKUP = "<img src=x onerror=alert(1)>"
THEMES = {
    "Default Light Modern": "vscode-light",
    "Default Dark Modern": "vscode-dark",
    "Default High Contrast": "vscode-high-contrast",
}


def test_the_usage_tab_leads_from_each_figure_to_its_chats(start_editor):
    editor = start_editor(settings={"chatledger.enabled": True})
    extension = Extension(editor)
    extension.shows("0 turns")
    editor.command("workbench.action.closeAuxiliaryBar")

    def append(prompt, days_ago, **more):
        asked = int(time.time() * 1000) - days_ago * DAY
        fields = {"sessionId": prompt, "turnId": "1", "prompt": prompt, "askedAt": asked, **more}
        assert extension.api("appendTurn", fields)["persisted"]

    used = [{"model": "claude-haiku-4-5", "inputTokens": 1_000_000, "outputTokens": 200_000}]
    append("Older chat", 12, usage=used, git={"branch": "main"})
    append("Newer chat", 2, usage=used, git={"branch": MARKUP})
    editor.palette("Chat Ledger: Show Usage")
    view = editor.webview()
    expect(view.locator("dd").first).to_have_text("~$4.00")
    append("Chat without usage", 1, model="home-made")
    expect(view.locator("dd").first).to_have_text("~$4.00+")
    expect(view.locator(".notes")).to_contain_text("Usage is unknown for 1 turn.")
    expect(view.locator("tr", has_text="home-made").locator("td").last).to_have_text("unknown")
    expect(view.get_by_role("button", name=MARKUP)).to_be_visible()
    expect(view.locator("img")).to_have_count(0)

    bars, chats = view.locator(".bar"), editor.quick_pick.locator(".monaco-list-row")
    expect(bars).to_have_count(3)
    view.locator("h1").click()
    view.get_by_label("Chart shows").focus()
    editor.page.keyboard.press("Tab")
    expect(bars.last).to_be_focused()
    editor.page.keyboard.press("ArrowLeft")
    expect(view.locator("figcaption")).to_contain_text("1 turn, tokens 1.2M, cost ~$2.00")
    editor.page.keyboard.press("Enter")
    expect(chats).to_contain_text(["Newer chat"])
    expect(chats).to_have_count(1)
    editor.command("workbench.action.closeQuickOpen")

    view.get_by_label("Period").select_option("Last 7 days")
    expect(bars).to_have_count(2)
    view.get_by_label("Period").select_option("All time")
    expect(bars).to_have_count(3)
    for theme, look in THEMES.items():
        editor.set_setting("workbench.colorTheme", theme)
        expect(view.locator("body")).to_have_attribute("data-vscode-theme-kind", look)
        editor.screenshot(f"usage-{look}")
        assert violations(view) == {}, theme

    click(view, "home-made")
    expect(chats).to_contain_text(["Chat without usage"])
    editor.pick("Chat without usage")
    expect(editor.page.get_by_role("tab", name="Replay: Chat without usage")).to_be_visible()
