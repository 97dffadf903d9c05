"""The question about agents that the user's opt-in did not name."""

from playwright.sync_api import expect

from chatledger.model.record import now
from tests.capture import programs
from tests.editor.driver.extension import Extension
from tests.editor.waiting import until

QUESTION = "can now store chats of"
RUNNING = r"\d+ turns?.*"
"""Which chat the status bar counts depends on whether the Chat view has loaded."""


def ask_gemini(editor, monkeypatch, prompt):
    with monkeypatch.context() as patched:
        patched.setenv("HOME", str(editor.profile.home))
        programs.gemini(prompt, editor.profile.project, [(prompt, now())])


def gemini_is_captured(extension):
    agents = extension.api("status")["agents"]
    return next(agent.get("captured") for agent in agents if agent["source"] == "gemini-cli")


def test_an_earlier_user_is_asked_once_and_can_change_the_answer(upgraded_editor, monkeypatch):
    editor, extension = upgraded_editor, Extension(upgraded_editor)

    question = editor.notification(QUESTION)
    expect(question).to_contain_text("Gemini CLI")
    expect(question).not_to_contain_text("Codex")
    editor.screenshot("agents-question")
    ask_gemini(editor, monkeypatch, "Unanswered")
    question.get_by_role("button", name="Store Them").click()
    until(lambda: gemini_is_captured(extension), "the yes")
    ask_gemini(editor, monkeypatch, "Agreed")
    extension.stored("Agreed")

    editor.reload()
    extension = Extension(editor)
    extension.shows(RUNNING)
    editor.command("notifications.showList")
    expect(editor.page.get_by_text(QUESTION)).to_have_count(0)
    editor.clear_notifications()

    extension.menu("Choose Agents to Capture...")
    editor.quick_pick.get_by_text("Gemini CLI").click()
    editor.screenshot("agents-choice")
    editor.quick_pick.get_by_role("button", name="OK").click()
    until(lambda: gemini_is_captured(extension) is False, "the no")
    ask_gemini(editor, monkeypatch, "Refused")
    editor.reload()
    Extension(editor).shows(RUNNING)
    assert extension.prompts() == ["Agreed"]


def test_a_dismissed_question_is_a_no_and_is_not_asked_again(upgraded_editor, monkeypatch):
    editor, extension = upgraded_editor, Extension(upgraded_editor)
    editor.notification(QUESTION)
    editor.clear_notifications()
    ask_gemini(editor, monkeypatch, "Dismissed")

    editor.reload()
    extension.shows(RUNNING)
    assert gemini_is_captured(extension) is False
    extension.menu("Choose Agents to Capture...")
    editor.quick_pick.get_by_text("Gemini CLI").click()
    editor.quick_pick.get_by_role("button", name="OK").click()
    until(lambda: gemini_is_captured(extension), "the yes")
    ask_gemini(editor, monkeypatch, "Agreed")
    extension.stored("Agreed")
    assert extension.prompts() == ["Agreed"]
    editor.command("notifications.showList")
    expect(editor.page.get_by_text(QUESTION)).to_have_count(0)


def test_a_new_user_s_opt_in_names_every_agent_and_nothing_more_is_asked(start_editor, monkeypatch):
    editor = start_editor()
    extension = Extension(editor)
    extension.toggle()
    expect(editor.notification("Chat Ledger is on")).to_contain_text("Gemini CLI")
    editor.screenshot("agents-opt-in")
    ask_gemini(editor, monkeypatch, "Covered")
    extension.stored("Covered")
    editor.command("notifications.showList")
    expect(editor.page.get_by_text(QUESTION)).to_have_count(0)
