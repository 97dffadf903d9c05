import json

from playwright.sync_api import expect

from tests.editor.driver.extension import Extension

FILE_MARK = "ATTACHED_FILE_MARK"
FIRST = "Look up the timeout"
ORIGINAL = "Add backoff"
EDITED = "Add backoff with jitter"


def export(editor, extension, which, form, file):
    extension.run("Export...")
    editor.pick(which)
    editor.pick(form)
    suggested = editor.choose_file(file)
    expect(editor.notification(f"Exported 1 conversation to {file.name}")).to_be_visible()
    editor.clear_notifications()
    return suggested


def test_a_chat_is_kept_counted_replayed_after_a_restart_exported_and_purged(start_editor):
    editor = start_editor(files={"notes.txt": f"{FILE_MARK}\n"})
    extension = Extension(editor)
    extension.shows("off")
    editor.chat.enable()
    assert extension.traces() == []

    extension.toggle()
    expect(editor.notification("Chat Ledger is on")).to_contain_text(str(editor.ledger))
    extension.shows("0 turns")
    editor.clear_notifications()

    editor.chat.ask(FIRST, attach=["notes.txt"])
    extension.shows("1 turn")
    editor.chat.saved(FILE_MARK)
    editor.chat.ask(ORIGINAL)
    extension.stored("Double the wait")
    extension.stored_whole()
    editor.chat.edit(ORIGINAL, EDITED)
    extension.stored("a random share")
    extension.stored_whole()
    extension.shows("2 turns")

    editor.restart()
    extension.shows("0 turns")  # A new window begins with an empty chat.
    editor.chat.enable()
    editor.chat.row(FIRST).click()
    extension.shows("2 turns")
    assert extension.prompts() == [FIRST, ORIGINAL, EDITED]
    for view in ("conversations", "tool_calls", "tool_results"):
        assert extension.rows(view) == 1
    for view in ("sections", "responses", "attachments"):
        assert extension.rows(view) > 0

    extension.menu("Replay Latest")
    replay = editor.webview()
    expect(replay.locator(".banner")).to_contain_text("Persisted")
    expect(replay.locator(".banner")).to_contain_text("2 turns, 1 superseded")
    expect(replay.locator(".prompt > .prose")).to_have_text([FIRST, ORIGINAL, EDITED])
    first, original, edited = replay.locator("article").all()
    expect(first.locator(".attachment", has_text="notes.txt")).to_contain_text("Withheld")
    expect(first.locator(".answer, .tool")).to_contain_text(["Let me check", "lookup", "time out"])
    first.locator(".tool summary").press("Enter")
    expect(first.locator(".tool pre:visible")).to_contain_text(["upload_timeout", "30 seconds"])
    expect(first).to_contain_text("Parity unknown")
    expect(original.locator("header .badge")).to_have_text("Superseded")
    expect(original).to_contain_text("Double the wait")
    expect(edited.locator("header .badge")).to_have_text("Edited")
    expect(edited).to_contain_text("a random share")
    original.get_by_role("button", name="Replaced by an edit").click()
    expect(edited).to_be_focused()

    as_json, as_markdown = editor.profile.home / "all.json", editor.profile.home / "one.md"
    export(editor, extension, "All conversations", "JSON", as_json)
    suggested = export(editor, extension, FIRST, "Markdown", as_markdown)
    [chat] = json.loads(as_json.read_text())["conversations"]
    assert [(turn["prompt"], turn["superseded"]) for turn in chat["turns"]] == [
        (FIRST, False),
        (ORIGINAL, True),
        (EDITED, False),
    ]
    assert suggested.name == f"look-up-the-timeout-{chat['summary']['id']}.md"
    assert EDITED in as_markdown.read_text()
    for data in (extension.bytes(), as_json.read_bytes(), as_markdown.read_bytes()):
        assert FILE_MARK.encode() not in data

    extension.run("Purge...")
    editor.pick("All conversations")
    assert "3 turns in 1 conversation" in editor.answer("Cancel")
    assert extension.rows("turns") == 3
    extension.run("Purge...")
    editor.pick("All conversations")
    editor.answer("Purge")
    expect(editor.notification("Purged 3 turns")).to_contain_text("keeps its own chat files")
    extension.shows("0 turns")
    expect(replay.locator("body")).to_have_text("This conversation is not in the ledger.")
    expect(editor.page.get_by_role("tab", name=FIRST)).to_have_count(0)
    assert extension.rows("turns") == 0
    for text in (FIRST, ORIGINAL, "a random share"):
        assert text.encode() not in extension.bytes()
