import re

from playwright.sync_api import expect

from tests.editor.driver.extension import Extension


def test_a_seal_is_made_and_verified_from_the_palette(start_editor):
    editor = start_editor(settings={"chatledger.enabled": True})
    extension = Extension(editor)
    extension.shows("0 turns")
    for name in ("kept", "deleted"):
        assert extension.api("appendTurn", {"sessionId": name, "turnId": "1", "prompt": name})
    editor.clear_notifications()
    extension.run("Seal the Ledger")
    expect(editor.dialog).to_contain_text("seal1-")
    editor.screenshot("seal")
    seal = re.search(r"seal1-\w+-\d+-[a-z2-7]{32}", editor.answer("Copy"))[0]
    extension.api("delete", {"id": "deleted"})

    def verify(line):
        extension.run("Verify a Seal...")
        expect(editor.quick_pick).to_contain_text("Verify a seal")
        editor.quick_pick.locator(".quick-input-box input").fill(line)
        editor.page.keyboard.press("Enter")
        expect(editor.dialog).to_be_visible()
        editor.screenshot("seal-verified" if line == seal else "seal-refused")
        return editor.answer("OK")

    assert re.search("holds.*deleted 1 turn", verify(seal), re.DOTALL)
    assert "does not hold" in verify(seal[:-32] + "a" * 32)
