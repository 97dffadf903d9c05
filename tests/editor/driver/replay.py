"""The search box and the replay view, as their user meets them."""

from playwright.sync_api import expect

from tests.editor.driver.rig import ROOT

AXE = ROOT / "extension" / "node_modules" / "axe-core" / "axe.min.js"
DIFF_SIDES = ".monaco-diff-editor .editor > .monaco-editor .lines-content > .view-lines"


def search(editor, query):
    """Type a query, and return the rows."""
    editor.command("chatledger.search")
    expect(editor.quick_pick).to_contain_text("Search chats")
    editor.quick_pick.locator(".quick-input-box input").press_sequentially(query)
    return editor.quick_pick.locator(".monaco-list-row")


def click(within, label):
    within.get_by_role("button", name=label, exact=True).click()


def fact(turn, name):
    """A value of the open metadata."""
    return turn.locator(f".metadata dt:text-is('{name}') + dd:visible")


def open_folds(replay):
    replay.locator("details").evaluate_all("all => all.forEach(fold => fold.open = true)")


def violations(replay):
    """What axe-core finds with all its default rules, as each rule's first few elements."""
    body = replay.locator("body")
    body.evaluate(f"() => {{ {AXE.read_text()} }}")
    found = body.evaluate("() => axe.run(document, { resultTypes: ['violations'] })")
    assert "color-contrast" in {rule["id"] for rule in found["passes"]}
    return {
        rule["id"]: [(node["target"], node["failureSummary"]) for node in rule["nodes"][:3]]
        for rule in found["violations"]
    }
