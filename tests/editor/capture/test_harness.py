"""The main job on Copilot-harness chats, which the real Copilot CLI holds and the real host shows."""

import json
import re
import socket

from playwright.sync_api import expect

from tests.editor.driver.copilot import HARNESS_SETTINGS, Copilot
from tests.editor.driver.endpoint import Endpoint
from tests.editor.driver.extension import Extension
from tests.editor.driver.replay import click, violations
from tests.editor.waiting import until

FIRST, SECOND = "Survey it DO_DELEGATE", "Sum it up"
OTHER, IN_WORKTREE = "Tidy the docs", "Work on the task"
FORK, RENAMED = f"Forked: {FIRST}", "Documentation"


def test_copilots_chats_are_counted_forked_renamed_replayed_continued_and_purged(start_editor):
    with Endpoint() as endpoint:
        editor = start_editor(settings={**HARNESS_SETTINGS, "chatledger.enabled": True})
        extension, copilot = Extension(editor), Copilot(editor, endpoint)
        original = chats_in_the_workspace_and_a_worktree_are_counted(editor, extension, copilot)
        the_status_bar_follows_the_host(editor, extension, copilot)
        a_fork_is_its_own_conversation(editor, extension, copilot, original)
        a_rename_and_a_delete_are_followed(editor, extension, copilot)
        continuing_gives_a_draft_and_sends_nothing(editor, extension, endpoint)
        all_is_exported_and_purged(editor, extension)


def chat_of(extension, session):
    return next((c for c in extension.conversations() if c["summary"]["sessionId"] == session), {})


def chats_in_the_workspace_and_a_worktree_are_counted(editor, extension, copilot):
    extension.shows("0 turns")
    worktree = copilot.make_repository()
    session = copilot.ask(FIRST)
    extension.shows(f"1 turn in “{FIRST}”")
    copilot.ask(SECOND, session=session)
    extension.shows(f"2 turns in “{FIRST}”")
    copilot.ask(OTHER)
    copilot.ask(IN_WORKTREE, folder=worktree)
    extension.shows(f"1 turn in “{IN_WORKTREE}”")
    assert sorted(extension.prompts()) == sorted([FIRST, SECOND, OTHER, IN_WORKTREE])
    assert {c["summary"]["workspace"] for c in extension.conversations()} == {str(editor.project)}

    # code-server calls itself remote, but both harnesses keep their files beside the extension.
    editor.clear_notifications()
    extension.menu("Where Is the Ledger?")
    location = editor.notification("The ledger is on")
    expect(location).to_contain_text(f"{socket.gethostname()}, in {editor.ledger}")
    expect(location).not_to_contain_text("your own computer")
    return session


def the_status_bar_follows_the_host(editor, extension, copilot):
    editor.restart()  # The host looks for the CLI's chats when it starts.
    editor.chat.enable()
    editor.clear_notifications()
    extension.shows("0 turns")
    copilot.open(OTHER)
    extension.shows("1 turn")
    editor.chat.new()
    extension.shows("0 turns")
    copilot.open(FIRST)
    extension.shows("2 turns")
    editor.reload_in_place()
    editor.chat.enable()
    expect(editor.chat.prompts.filter(has_text=SECOND)).to_be_visible()
    extension.shows("2 turns")


def a_fork_is_its_own_conversation(editor, extension, copilot, original):
    before = set(copilot.sessions.iterdir())
    editor.start_command("workbench.action.chat.open", {"query": "/fork"})
    [folder] = until(lambda: set(copilot.sessions.iterdir()) - before, "the fork's folder")
    until(lambda: FORK in extension.titles(), "the fork to be stored")
    expect(editor.page.locator(".chat-view-title-container")).to_contain_text(FORK)
    extension.run("Save Chat Now")
    expect(editor.notification("is stored")).to_contain_text(f"“{FORK}” is stored (2 turns")
    editor.clear_notifications()
    assert (extension.rows("conversations"), extension.rows("turns")) == (4, 4)

    extension.run("Replay Current Chat")
    replay = editor.webview()
    expect(replay.locator("h1")).to_have_text(FORK)
    expect(replay.locator(".prompt > .prose")).to_have_text([FIRST, SECOND])
    expect(replay.locator("article header .badge")).to_have_text(["Shared with the original"] * 2)
    parent, fork = chat_of(extension, original), chat_of(extension, folder.name)
    assert [(t["replay_parent_session_id"], t["replay_parent_turn_id"]) for t in fork["turns"]] == [
        (original, turn["turnId"]) for turn in parent["turns"]
    ]
    assert not any(turn["superseded"] for turn in parent["turns"])

    first = replay.locator("article").first
    expect(first.locator("> .tool > summary")).to_contain_text(["Delegated: "])
    expect(first.locator("> .tool dd > code")).to_have_text(["task"])
    first.locator(".subagent > summary").click()
    expect(first.locator(".subagent .tool > summary")).to_contain_text(["Searched for "])
    expect(first.locator(".subagent .tool dd > code")).to_have_text(["glob"])
    expect(first.locator(".subagent .answer")).to_have_text(["Let me check.", "Reply 3."])
    expect(first.locator("> .answer")).to_have_text(["Let me check.", "Reply 4."])
    editor.screenshot("harness-fork")
    assert violations(replay) == {}

    click(first, "Delete turn")
    assert "goes from the original too" in editor.answer("Cancel")
    click(replay, "Delete")
    assert "Its original keeps the 2 turns" in editor.answer("Cancel")
    click(first, "Show in the original")
    expect(replay.locator("h1")).to_have_text(FIRST)
    click(replay, "Delete")
    assert "forks lose the turns that they share" in editor.answer("Cancel")


def a_rename_and_a_delete_are_followed(editor, extension, copilot):
    editor.context_menu(copilot.listed(OTHER), "Rename...")
    field = editor.page.locator("input:focus")
    expect(field).to_have_value(OTHER)
    field.fill(RENAMED)
    field.press("Enter")
    until(lambda: RENAMED in extension.titles(), "the new title")

    editor.chat.row(RENAMED).click()
    extension.shows("1 turn")
    extension.run("Delete Conversation")
    editor.pick(RENAMED)
    editor.answer("Delete")
    extension.shows("0 turns")
    editor.notification("Deleted 1 turn")
    editor.clear_notifications()
    assert extension.titles() == sorted([FIRST, FORK, IN_WORKTREE])


def continuing_gives_a_draft_and_sends_nothing(editor, extension, endpoint):
    # The draft opens in the default harness, whichever one the chat on screen has.
    editor.command("workbench.action.chat.newLocalChat")
    calls = len(endpoint.bodies)
    click(editor.webview(), "Continue in Chat")
    box = editor.page.locator(".part.auxiliarybar .interactive-input-part")
    expect(box.locator(".interactive-input-editor")).to_contain_text(
        re.compile(r"attached\stranscript")
    )
    [transcript] = editor.ledger.parent.rglob("chatledger-*.md")
    expect(box.locator(".chat-attached-context-attachment")).to_contain_text([transcript.name])
    expect(box.get_by_text("Copilot", exact=True)).to_be_visible()
    editor.screenshot("harness-draft")
    assert re.search(f"{FIRST}.*Reply 4.*{SECOND}.*Reply 5", transcript.read_text(), re.DOTALL)
    expect(editor.chat.prompts).to_have_count(0)
    expect(editor.dialog).to_have_count(0)
    assert len(endpoint.bodies) == calls
    extension.shows("0 turns")


def all_is_exported_and_purged(editor, extension):
    file = editor.profile.home / "all.json"
    extension.run("Export...")
    editor.pick("All conversations")
    editor.pick("JSON")
    editor.choose_file(file)
    editor.notification("Exported 3 conversations")
    editor.clear_notifications()
    exported = json.loads(file.read_text())["conversations"]
    assert {c["summary"]["title"]: [t["prompt"] for t in c["turns"]] for c in exported} == {
        FIRST: [FIRST, SECOND],
        FORK: [FIRST, SECOND],
        IN_WORKTREE: [IN_WORKTREE],
    }

    extension.run("Purge...")
    editor.pick("All conversations")
    assert "3 turns" in editor.answer("Purge")
    editor.notification("Purged 3 turns")
    # A new sidecar reads the logs, which are still there, and must bring nothing back.
    editor.command("chatledger.restart")
    extension.shows("0 turns")
    assert extension.conversations() == []
    for text in (FIRST, SECOND, OTHER, IN_WORKTREE, RENAMED):
        assert text.encode() not in extension.bytes()
