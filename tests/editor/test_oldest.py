import json

from playwright.sync_api import expect

from editor.server import OLDEST
from tests.editor.driver.extension import Extension
from tests.editor.driver.launch import NO_CHAT_VIEW
from tests.editor.driver.rig import ROOT


def test_the_oldest_editor_that_we_claim_stores_and_replays_a_turn(start_editor):
    claimed = json.loads((ROOT / "extension/package.json").read_text())["engines"]["vscode"]
    tested = json.loads((OLDEST.code_server / "lib/vscode/package.json").read_text())["version"]
    assert claimed == f"^{tested}"

    editor = start_editor(install=OLDEST, settings=NO_CHAT_VIEW)
    extension = Extension(editor)
    extension.shows("off")
    extension.toggle()
    extension.shows("0 turns")
    editor.clear_notifications()

    # This editor has no Copilot Chat, so the turn comes through the API.
    turn = {"sessionId": "s", "turnId": "t", "prompt": "Is it on?", "response": "It is."}
    assert extension.api("appendTurn", turn)["persisted"]
    extension.shows(r"1 turn in “Is it on\?”")
    extension.menu("Replay Latest")
    replay = editor.webview()
    expect(replay.locator(".prompt > .prose")).to_have_text(["Is it on?"])
    expect(replay.locator(".answer")).to_contain_text("It is.")
