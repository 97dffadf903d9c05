"""A fork or a continued chat never shows what did not happen."""

from playwright.sync_api import expect

from tests.editor.driver.extension import Extension
from tests.editor.driver.replay import click, violations
from tests.editor.waiting import until

TITLE, FIRST, SECOND = "The slow cart", "Find the cart", "Make it faster"
CALLS = [
    {"name": "lookup", "arguments": "{}", "result": {"text": "Found"}},
    {"name": "lookup", "arguments": "{}", "result": {"text": "No such key", "isError": True}},
]
TURNS = [
    {"prompt": FIRST, "response": "It is in cart.py.", "toolCalls": CALLS},
    {"prompt": SECOND, "response": "I will", "state": "failed", "error": "Over quota (429)"},
    {"prompt": "Never mind", "response": "Well", "state": "cancelled"},
]


def test_forks_and_copies_show_their_true_state(start_editor):
    editor = start_editor(settings={"chatledger.enabled": True})
    extension = Extension(editor)
    extension.shows("0 turns")
    editor.chat.enable()
    for n, turn in enumerate(TURNS):
        extension.api("appendTurn", {"sessionId": "s", "turnId": str(n), "title": TITLE, **turn})
    a_continued_chat_keeps_its_states_and_title(editor, extension)
    editor.command("chatledger.replay", "s")
    escape_asks_before_it_discards_edits(editor)
    a_dropped_prompt_is_marked(editor)
    an_edit_during_the_call_leaves_the_sent_prompt(editor, extension)
    a_reload_during_the_call_interrupts_it(editor, extension)


def a_continued_chat_keeps_its_states_and_title(editor, extension):
    editor.command("chatledger.restore", "s")
    expect(editor.notification("Restored 3 turns")).not_to_contain_text("will not save")
    editor.clear_notifications()
    expect(editor.chat.responses.filter(has_text="Over quota (429)")).to_have_count(1)
    editor.screenshot("restored-failures")
    saved = editor.chat.saved(SECOND)

    def captured():
        chats = (c for c in extension.conversations() if c["summary"]["sessionId"] == saved.stem)
        return next((c for c in chats if "chat-file" in c["turns"][-1]["witnesses"]), None)

    copy = until(captured, "the continued chat")
    assert copy["summary"]["title"] == TITLE
    assert [t.get("state", "done") for t in copy["turns"]] == ["done", "failed", "cancelled"]
    calls = copy["turns"][0]["toolCalls"]
    assert [call["result"].get("isError", False) for call in calls] == [False, True]


def open_dialog(replay, turn, label="Fork"):
    click(turn, label)
    dialog = replay.get_by_role("dialog")
    return dialog, dialog.get_by_role("textbox", name="Prompt", exact=True)


def escape_asks_before_it_discards_edits(editor):
    replay, press = editor.webview(), editor.page.keyboard.press
    turn = replay.locator("article", has_text=SECOND)
    dialog, prompt = open_dialog(replay, turn)
    prompt.press("Escape")
    expect(dialog).to_have_count(0)

    dialog, prompt = open_dialog(replay, turn)
    prompt.fill("Typed with care")
    for _ in range(2):
        press("Escape")
        expect(dialog.get_by_role("button", name="Keep Editing")).to_be_focused()
        press("Escape")
        expect(prompt).to_be_focused()
    expect(prompt).to_have_value("Typed with care")
    click(dialog, "Cancel")
    editor.screenshot("fork-discarding")
    assert violations(replay) == {}
    click(dialog, "Discard")
    expect(dialog).to_have_count(0)


def a_dropped_prompt_is_marked(editor):
    replay = editor.webview()
    dialog, _ = open_dialog(replay, replay.locator("article", has_text=SECOND))
    dialog.get_by_role("checkbox", name="Send Prompt", exact=True).uncheck()
    click(dialog, "Save")
    expect(replay.locator(".prompt dt")).to_have_text("Dropped, not sent")
    expect(replay.locator(".prompt del")).to_have_text(SECOND)
    editor.screenshot("fork-dropped")


def send(editor, label, text):
    replay = editor.webview()
    dialog, prompt = open_dialog(replay, replay.locator("article"), label)
    prompt.fill(text)
    click(dialog, "Save and Send…")
    editor.pick("scripted/")
    expect(replay.locator("article header .badge")).to_have_text("Sending")


def an_edit_during_the_call_leaves_the_sent_prompt(editor, extension):
    replay = editor.webview()
    send(editor, "Edit", "DO_HOLD")
    turn = replay.locator("article")
    expect(turn.get_by_role("button", name="Send")).to_have_count(0)
    editor.screenshot("fork-sending")
    dialog, prompt = open_dialog(replay, turn)
    prompt.fill("Never sent")
    click(dialog, "Save")
    expect(turn.locator("header .badge")).to_have_text("Not sent")
    editor.command("scriptedModel.release")

    def answers():
        forks = (t for t in extension.turns() if t.get("editedPrompt"))
        return {t["editedPrompt"]: [r["text"] for r in t.get("responses", [])] for t in forks}

    until(lambda: any(answers().values()), "the answer")
    assert answers() == {"DO_HOLD": ["Done."], "Never sent": []}


def a_reload_during_the_call_interrupts_it(editor, extension):
    send(editor, "Edit", "DO_HOLD again")
    [fork] = [c for c in extension.conversations() if "DO_HOLD again" in str(c["turns"])]
    editor.reload()
    extension.shows(r"\d+ turn.*")
    editor.command("chatledger.replay", fork["summary"]["id"])
    turn = editor.webview().locator("article")
    expect(turn.locator("header .badge")).to_have_text("Interrupted")
    expect(turn.get_by_role("button", name="Send again…")).to_be_visible()
    editor.screenshot("fork-interrupted")
