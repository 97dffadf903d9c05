from playwright.sync_api import expect

from tests.editor.driver.extension import Extension


def test_the_user_is_told_why_the_sidecar_cannot_start_and_a_retry_works(start_editor):
    editor = start_editor()
    (program,) = editor.profile.root.glob("extensions/*/bin/chatledger/chatledger")
    program.chmod(0o644)
    editor.set_setting("chatledger.enabled", True)
    extension = Extension(editor)
    extension.shows("unavailable")
    warning = editor.notification("Chat Ledger is not storing chats")
    expect(warning).to_contain_text(f'it has no permission to execute. Run: chmod +x "{program}"')
    editor.screenshot("cannot-start")

    program.chmod(0o755)
    warning.get_by_role("button", name="Retry").click()
    extension.shows("0 turns")
