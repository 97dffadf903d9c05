import json

from playwright.sync_api import expect

from tests.editor.driver.extension import ID, Extension
from tests.editor.driver.launch import VSIX

NOTICE = "Chat Ledger was upgraded"
# All that an earlier release leaves in the editor's state once its user has opted in.
EARLIER_RELEASE = {
    "package.json": json.dumps(
        {
            "name": "chatledger",
            "publisher": "chatledger",
            "version": "0.0.1",
            "engines": {"vscode": "^1.114.0"},
            "main": "extension.js",
            "activationEvents": ["onStartupFinished"],
        }
    ),
    "extension.js": """exports.activate = async ({ globalState }) => {
        await globalState.update("optedIn", true);
        await globalState.update("importOffered", true);
    };""",
}


def test_a_user_who_had_opted_in_is_told_once_that_more_is_stored(start_editor, tmp_path):
    for name, text in EARLIER_RELEASE.items():
        (tmp_path / name).write_text(text)
    editor = start_editor(settings={"chatledger.enabled": True}, extensions=[tmp_path])
    editor.wait_for_extension(ID)
    editor.state_saved("importOffered")
    editor.stop()
    editor.server.install([VSIX])
    editor.start()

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
