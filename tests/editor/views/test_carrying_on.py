"""From a stored chat back to a model: through the Chat view, and through a fork."""

import re

from playwright.sync_api import expect

from tests.editor.driver.endpoint import MODEL, Endpoint
from tests.editor.driver.extension import Extension
from tests.editor.driver.replay import DIFF_SIDES, click, fact, search, violations
from tests.editor.waiting import until

LOOK_UP, EXPLAIN, CONTINUED = "Look it up DO_TOOL", "Explain retry.py", "And how do I fix it?"
EDITED = "Explain retry.py in French"


def test_a_chat_outlives_its_folder_and_is_continued_and_forked(start_editor):
    with Endpoint() as endpoint:
        editor = start_editor(
            settings={"chatledger.enabled": True},
            files={"notes.txt": "Notes\n"},
            model_groups=[endpoint.group],
        )
        extension = Extension(editor)
        original = a_chat_is_held_and_its_folder_renamed(editor, extension)
        it_is_found_restored_and_continued(editor, extension, endpoint, original)
        a_turn_is_forked_and_sent(editor, extension, endpoint, original)


def a_chat_is_held_and_its_folder_renamed(editor, extension):
    extension.shows("0 turns")
    editor.chat.enable()
    editor.chat.ask(LOOK_UP, attach=["notes.txt"])
    editor.chat.ask(EXPLAIN)
    editor.chat.saved("instead of raising")
    editor.close_window()
    editor.open(editor.project.rename(editor.project.with_name("renamed")))
    extension.shows("0 turns")
    editor.chat.enable(MODEL)
    expect(editor.chat.prompts).to_have_count(0)
    [original] = extension.conversations()
    return original


def it_is_found_restored_and_continued(editor, extension, endpoint, original):
    extension.menu("Show History")
    expect(extension.history.first).to_contain_text(re.compile("project.*folder is gone"))
    hit = search(editor, "raising").filter(has_text="instead of raising")
    expect(hit).to_contain_text(re.compile(f"Answer.*{LOOK_UP} · turn 2 · project"))
    editor.screenshot("search")
    editor.page.keyboard.press("Enter")
    replay = editor.webview()
    expect(replay.locator("article", has_text=EXPLAIN)).to_be_focused()

    click(replay, "Continue in Chat")
    report = editor.notification("Restored 2 turns")
    expect(report).to_contain_text("Left out: Attachments")
    expect(report).not_to_contain_text("will not save")
    editor.clear_notifications()
    expect(editor.chat.prompts).to_contain_text([LOOK_UP, EXPLAIN])
    assert endpoint.bodies == []

    editor.chat.ask(CONTINUED, model=MODEL)
    editor.screenshot("restored")
    sent = [(m["role"], m["content"]) for m in endpoint.bodies[-1]["messages"]]
    expected = [
        ("user", LOOK_UP),
        ("assistant", "Let me check."),
        ("tool", "TOOL_RESULT_MARK"),
        ("assistant", "Done."),
        ("user", EXPLAIN),
        ("assistant", "instead of raising"),
        ("user", CONTINUED),
    ]
    assert [role for role, _ in sent[-7:]] == [role for role, _ in expected]
    for (_, content), (_, text) in zip(sent[-7:], expected, strict=True):
        assert text in content

    saved = editor.chat.saved(CONTINUED)

    def captured():
        chats = (c for c in extension.conversations() if c["summary"]["sessionId"] == saved.stem)
        return next(
            (
                c
                for c in chats
                if "chat-file" in c["turns"][-1]["witnesses"][:1]
                and c["turns"][-1]["prompt"] == CONTINUED
            ),
            None,
        )

    restored = until(captured, "the continued chat")
    assert len(extension.conversations()) == 2
    assert restored["summary"]["workspace"].endswith("renamed")
    *copies, continued = restored["turns"]
    assert [(t["replay_parent_session_id"], t["replay_parent_turn_id"]) for t in copies] == [
        (original["summary"]["sessionId"], turn["turnId"]) for turn in original["turns"]
    ]
    assert continued["parentId"] == copies[-1]["id"]

    extension.run("Replay Current Chat")
    expect(replay.locator(".prompt > .prose")).to_have_text([LOOK_UP, EXPLAIN, CONTINUED])
    click(replay.locator("article").nth(1), "Copied from…")
    expect(replay.locator(".prompt > .prose")).to_have_text([LOOK_UP, EXPLAIN])


def a_turn_is_forked_and_sent(editor, extension, endpoint, original):
    replay = editor.webview()
    parent = original["turns"][1]
    click(replay.locator("article", has_text=EXPLAIN), "Fork")
    dialog = replay.get_by_role("dialog")
    dialog.wait_for()
    for box in dialog.get_by_role("checkbox").all():
        box.uncheck()
    click(dialog, "Save")
    expect(dialog.get_by_role("alert")).to_contain_text("at least one section")
    dialog.get_by_role("checkbox", name="Send Turn 1 prompt").check()
    dialog.get_by_role("checkbox", name="Send Turn 1 answer").last.check()
    dialog.get_by_role("textbox", name="Prompt", exact=True).fill(EDITED)
    editor.screenshot("fork-editing")
    assert violations(replay) == {}
    click(dialog, "Save")
    turn = replay.locator("article")
    expect(turn.locator("header .badge")).to_have_text("Not sent")
    assert EDITED not in str(endpoint.other_bodies)

    click(turn, "Send to a Model…")
    editor.pick(f"{MODEL['vendor']}/")
    expect(turn.locator(".answer")).to_have_text("Reply 1.")
    [body] = [body for body in endpoint.other_bodies if EDITED in str(body)]
    assert [(m["role"], m["content"]) for m in body["messages"] if m["role"] != "system"] == [
        ("user", LOOK_UP),
        ("assistant", original["turns"][0]["responses"][-1]["text"]),
        ("user", EDITED),
    ]

    [fork] = [c for c in extension.conversations() if c["summary"]["source"] == "fork"]
    [stored] = fork["turns"]
    section = stored["sections"][-1]
    assert (section["originalText"], section["editedText"]) == (EXPLAIN, EDITED)
    assert stored["replay_parent_session_id"] == original["summary"]["sessionId"]
    assert stored["replay_parent_turn_id"] == parent["turnId"]
    assert re.fullmatch("sha256:[0-9a-f]{64}", stored["last_logged_hash"])
    assert stored["last_logged_at"] >= stored["askedAt"]

    expect(turn.locator(".prompt dd")).to_have_text([EXPLAIN, EDITED])
    turn.locator(".metadata summary").click()
    for name, field in {
        "Replay parent session": "replay_parent_session_id",
        "Replay parent turn": "replay_parent_turn_id",
        "Payload hash": "replay_payload_hash",
        "Payload version": "replay_payload_version",
        "Last logged hash": "last_logged_hash",
    }.items():
        expect(fact(turn, name)).to_have_text(str(stored[field]))
    expect(fact(turn, "Parity")).to_have_text("match")
    expect(fact(turn, "Last logged at")).to_have_text(
        editor.page.evaluate(
            "at => new Date(at).toLocaleString([], { dateStyle: 'medium', timeStyle: 'short' })",
            stored["last_logged_at"],
        )
    )
    editor.screenshot("fork-sent")

    turn.locator(".sections > summary").click()
    turn.locator(".section summary").last.click()
    click(turn, "Compare original and edited")
    expect(editor.page.locator(DIFF_SIDES)).to_have_text([EXPLAIN, EDITED])
    editor.command("workbench.action.closeActiveEditor")

    fact(turn, "Replay parent turn").get_by_role("button").click()
    expect(replay.locator(f"article[id='{parent['id']}']")).to_be_focused()

    click(replay.locator("article", has_text=EXPLAIN), "Fork")
    dialog.get_by_role("textbox", name="Prompt", exact=True).fill("DO_FAIL")
    click(dialog, "Save and Send…")
    editor.pick("scripted/")
    expect(turn.locator("header .badge")).to_have_text("Failed")
    expect(turn.locator(".error")).to_contain_text("Scripted failure")
