"""Many agents' chats in one history, with one replayed. Its screenshot is the README's."""

from pathlib import Path

from playwright.sync_api import expect

from chatledger.ledger import LedgerService
from chatledger.model.record import now
from tests import harness
from tests.capture import programs
from tests.chats import lines, write
from tests.editor.driver.extension import Extension
from tests.witnesses import claude

HOUR = 3_600_000
TITLE = "Fix the upload timeout"
OTHERS = [
    (programs.gemini, "Why is the cache cold?", 2),
    (programs.cursor_database, "Name this function", 26),
    (programs.cline_session, "Add a health check", 28),
    (programs.opencode, "Plan the migration", 80),
    (programs.roo_code, "Update the changelog", 100),
]


def claude_log(folder, began):
    records, file = [], str(folder / "retry.py")

    def add(kind, content, follows=None, **more):
        n = len(records)
        follows = follows or (n and f"r{n - 1}") or None
        records.append(
            claude(f"r{n}", began + 4000 * n, content, follows, kind, str(folder), **more)
        )
        if kind == "assistant":
            used = {"input_tokens": 900, "cache_read_input_tokens": 14_000, "output_tokens": 310}
            records[n]["message"] |= {"id": f"m{n}", "model": "claude-sonnet-4-5", "usage": used}
        return f"r{n}"

    def step(name, result="ok", **given):
        call = f"c{len(records)}"
        add("assistant", [{"type": "tool_use", "id": call, "name": name, "input": given}])
        add("user", [{"type": "tool_result", "tool_use_id": call, "content": result}])

    def say(words):
        return add("assistant", [{"type": "text", "text": words}])

    add("user", "Why do large uploads time out?", gitBranch="uploads")
    step("Grep", pattern="upload_timeout")
    step("Read", file_path=file)
    fork = say("Each attempt waits 30 seconds, and all clients retry at the same moment.")
    add("user", "Add backoff")
    say("I would double the wait after each failure.")
    add("user", "Add backoff with jitter, and run the tests", fork)
    waits = "delay = min(30, 2**attempt)\ntime.sleep(random.uniform(0, delay))"
    step("Edit", file_path=file, old_string="time.sleep(1)", new_string=waits)
    step("Bash", command="pytest tests/test_retry.py")
    say("Each client now waits a random share of the delay. The tests pass.")
    return lines(*records, {"type": "custom-title", "customTitle": TITLE})


def test_every_agents_chats_are_in_one_history(start_editor):
    editor = start_editor(settings={"chatledger.enabled": True})
    extension, folder, home = Extension(editor), editor.project, Path.home()
    extension.shows("0 turns")
    files = [writer(text, folder, [(text, now() - ago * HOUR)]) for writer, text, ago in OTHERS]
    files.append(write(home / "claude.jsonl", claude_log(folder, now() - HOUR // 6)))
    asked = now() - HOUR
    events = [harness.start("c", asked, str(folder)), harness.prompt(asked, "Review this branch")]
    files.append(write(home / "copilot.jsonl", lines(*events, harness.answer(asked, "Fine."))))
    extension.cli("import", *files)
    with LedgerService(editor.ledger) as ledger:  # The writers of databases give one title to all.
        titles = {"cursor": OTHERS[1][1], "opencode": OTHERS[3][1]}
        for chat in (each for each in ledger.conversations() if each.source in titles):
            ledger.rename(chat.id, titles[chat.source])

    editor.command("workbench.action.closeAuxiliaryBar")
    editor.command("chatledger.history.focus")
    rows = editor.page.locator(".part.sidebar .monaco-list-row")
    for _, title, _ in OTHERS:
        expect(rows.filter(has_text=title)).to_be_visible()
    expect(rows.filter(has_text="Why is the cache cold?")).to_contain_text("Gemini CLI")
    rows.filter(has_text=TITLE).click()
    replay = editor.webview()
    expect(replay.locator("article")).to_have_count(3)
    expect(replay.locator("article").last).to_contain_text("Edited retry.py")
    editor.clear_notifications()
    editor.command("workbench.action.toggleStatusbarVisibility")
    editor.page.set_viewport_size({"width": 1400, "height": 1080})
    expect(replay.locator("article").last.get_by_text("Tokens")).to_be_in_viewport()
    editor.screenshot("overview")
