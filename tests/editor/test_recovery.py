from playwright.sync_api import expect

from tests.editor.driver.extension import Extension
from tests.editor.waiting import until


def test_an_empty_windows_chat_survives_a_killed_sidecar(start_editor):
    editor = start_editor(settings={"chatledger.enabled": True}, empty_window=True)
    extension = Extension(editor)
    extension.shows("0 turns")
    editor.chat.enable()
    editor.chat.ask("Before the crash")
    extension.shows("1 turn")
    assert editor.chat.saved("Before the crash").parent.name == "emptyWindowChatSessions"

    # Suspended, it cannot store the next turn, so only its successor can.
    [sidecar] = editor.sidecars()
    sidecar.suspend()
    editor.chat.ask("Missed by the first sidecar")
    editor.chat.saved("Missed by the first sidecar")
    sidecar.kill()
    extension.shows("2 turns")

    killed = {sidecar}

    def kill_until_it_gives_up():
        for process in set(editor.sidecars()) - killed:
            process.kill()
            killed.add(process)
        return "unavailable" in extension.status.inner_text()

    editor.clear_notifications()
    until(kill_until_it_gives_up, "the restarts to end")
    assert len(killed) <= 6
    expect(editor.notification("Chat Ledger is not storing chats")).to_contain_text("SIGKILL")
    editor.clear_notifications()
    turn = {"sessionId": "s", "turnId": "t", "prompt": "Hi"}
    assert extension.api("appendTurn", turn) == {"persisted": False, "reason": "unavailable"}

    editor.chat.ask("Asked with no sidecar")
    editor.chat.saved("Asked with no sidecar")
    assert editor.sidecars() == []
    extension.menu("Retry")
    extension.shows("3 turns")
    assert extension.prompts() == [
        "Before the crash",
        "Missed by the first sidecar",
        "Asked with no sidecar",
    ]
    assert len(editor.sidecars()) == 1

    extension.stored_whole()
    editor.chat.retry()
    extension.menu("Replay Latest")
    expect(editor.webview().locator("article header .badge")).to_have_text(
        ["Superseded", "Retried"]
    )
