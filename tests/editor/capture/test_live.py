from playwright.sync_api import expect

from tests.editor.driver.extension import Extension
from tests.editor.waiting import until

EXPLAIN, BACKOFF, JITTER = "Explain retry.py", "Add backoff", "Add jitter"
LOOK_UP, TEST, LAST = "Look up the timeout", "Write a test", "DO_SAY Just before the crash"


def outline(extension):
    return [(t["prompt"], t["superseded"], t.get("state", "done")) for t in extension.turns()]


def test_turns_are_kept_before_the_editor_saves_them_and_only_once_after(start_editor):
    editor = start_editor(settings={"chatledger.enabled": True})
    extension, chat = Extension(editor), editor.chat
    extension.shows("0 turns")
    chat.enable()
    editor.clear_notifications()
    expected = [
        (EXPLAIN, True, "done"),
        (BACKOFF, False, "done"),
        (LOOK_UP, False, "done"),
        (TEST, True, "done"),
        (JITTER, False, "done"),
    ]
    answers = ["It has a bug", "Double the wait", "30 seconds", "fails once", "a random share"]

    with chat.saves_held():
        chat.ask(EXPLAIN)
        chat.edit(EXPLAIN, BACKOFF)
        extension.stored("Double the wait")
        extension.shows("1 turn")

        chat.ask(LOOK_UP)
        typing = editor.page.evaluate_handle("() => document.activeElement")
        extension.shows("2 turns")
        until(lambda: extension.rows("tool_results") == 1, "the tool's result")
        assert typing.evaluate("element => element === document.activeElement")

        chat.ask(TEST)
        chat.edit(TEST, JITTER)
        extension.stored("a random share")
        extension.shows("3 turns")
        until(lambda: outline(extension) == expected, "both versions of both edits")
        assert not any(chat.holding(prompt) for prompt, _, _ in expected)
        expect(editor.dialog).to_have_count(0)
        expect(editor.quick_pick).to_be_hidden()

    chat.saved("a random share")
    until(lambda: "chat-file" in extension.turns()[-1]["witnesses"], "the file to be read")
    assert outline(extension) == expected
    for turn, answer in zip(extension.turns(), answers, strict=True):
        assert answer in turn["responses"][-1]["text"]
    assert extension.rows("conversations") == 1

    extension.run("Replay Current Chat")
    expect(editor.webview().locator(".prompt > .prose")).to_have_text([p for p, _, _ in expected])
    extension.run("Save Chat Now")
    expect(editor.notification("is stored")).to_contain_text("3 turns, 2 superseded")
    editor.clear_notifications()
    (chat.saved("a random share").parent / "damaged.jsonl").write_text("{oops\n{}\n")
    expect(extension.status.locator(".codicon-warning")).to_be_visible()
    extension.status.hover()
    tooltip = editor.page.locator(".monaco-hover", has_text="Last capture")
    expect(tooltip).to_contain_text("damaged.jsonl")
    editor.screenshot("live")

    with chat.saves_held():
        chat.ask(LAST)
        extension.shows("4 turns")
        editor.kill()
    assert not chat.holding(LAST)
    assert extension.prompts() == [*(prompt for prompt, _, _ in expected), LAST]
