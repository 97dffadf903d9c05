from playwright.sync_api import expect


def test_a_chat_is_edited_retried_and_still_there_after_a_restart(start_editor):
    editor = start_editor(files={"notes.txt": "A note\n"}, extensions=[])
    editor.chat.enable()
    editor.chat.ask("DO_TOOL DO_SAY First answer", attach=["notes.txt"])
    expect(editor.chat.responses.last).to_contain_text("First answer")
    editor.chat.saved("TOOL_RESULT_MARK")

    editor.chat.ask("Add backoff")
    editor.chat.edit("Add backoff", "Add backoff with jitter")
    editor.chat.retry()
    file = editor.chat.saved("a random share")
    editor.chat.new()

    editor.restart()
    editor.chat.enable()
    editor.chat.ask("DO_SAY After the restart")
    assert editor.chat.saved("After the restart") != file
    assert "First answer" in file.read_text()
