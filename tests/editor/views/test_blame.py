"""From a line of a file to the step of the real agent that wrote it."""

import json
import re
import subprocess

from playwright.sync_api import expect

from chatledger.rules.privacy import fingerprints
from tests.editor.driver.copilot import Copilot
from tests.editor.driver.endpoint import Endpoint
from tests.editor.driver.extension import Extension
from tests.editor.driver.replay import violations
from tests.editor.waiting import until

WRITTEN = ["delay = min(ceiling, base * 2**attempt)", "return delay * random.uniform(0.5, 1.0)"]
BY_HAND = "def backoff(attempt, base, ceiling):\n    delay = UNKNOWN\n"
COMMAND, FILE_COMMAND = "Which Chat Wrote This?", "Chats That Changed This File"


def git(editor, *arguments):
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    subprocess.run(["git", "-C", editor.project, *author, *arguments], check=True)


def line(editor, text):
    editor.command("vscode.open", editor.project / "retry.py")
    return (
        editor.page.locator(".editor-instance .view-line", has_text=text).locator("span span").last
    )


def lands_on_the_edit(editor, turn, counts):
    replay = editor.webview()
    marked = replay.locator("[aria-current=step]")
    expect(marked.locator("> summary")).to_have_text(f"Edited retry.py {counts}")
    expect(marked.locator("> .body")).to_be_visible()
    expect(marked).to_be_in_viewport(ratio=0.9)
    expect(replay.locator("article:has([aria-current=step]) .prompt > .prose")).to_contain_text(
        turn
    )
    return replay


def test_a_line_leads_to_its_step_after_a_rebase_and_to_nothing_after_a_delete(start_editor):
    settings = {"chatledger.enabled": True, "files.autoSave": "off"}
    editor = start_editor(settings=settings, files={"retry.py": BY_HAND})
    extension, file = Extension(editor), editor.project / "retry.py"
    extension.shows("0 turns")
    editor.command("workbench.action.closeAuxiliaryBar")
    git(editor, "init", "--quiet", "--initial-branch=main")
    git(editor, "add", "retry.py")
    git(editor, "commit", "--quiet", "--message=Start")
    git(editor, "switch", "--quiet", "--create", "task")
    rest = "\n    ".join(WRITTEN).removeprefix("delay = ")
    edit = {"path": str(file), "old_str": "UNKNOWN", "new_str": rest}
    with Endpoint() as endpoint:
        copilot = Copilot(editor, endpoint)
        session = copilot.ask("Plan the backoff")
        copilot.ask(f"Write it. DO_CALL edit {json.dumps(edit)}", session=session)
    assert WRITTEN[1] in file.read_text()
    until(lambda: [t.get("state", "done") for t in extension.turns()] == ["done"] * 2, "both turns")
    git(editor, "commit", "--quiet", "--all", "--message=Back off")
    git(editor, "switch", "--quiet", "main")
    git(editor, "commit", "--quiet", "--allow-empty", "--message=Meanwhile")
    git(editor, "rebase", "--quiet", "main", "task")

    editor.clear_notifications()
    line(editor, "uniform").click()
    editor.palette(COMMAND)
    assert violations(lands_on_the_edit(editor, "Write it.", "+2 −1")) == {}
    editor.screenshot("blame-step")

    # A sub-agent of a second chat writes a line, deep in a long turn. The buffer is not saved.
    typed = "attempts_left = policy.most_attempts - attempt"
    change = {"file": str(file), "added": 1, "diff": f"+{typed}"}
    runs = [{"name": "bash", "action": "run", "subject": f"make part{n}"} for n in range(60)]
    task = {"name": "task", "id": "helper", "action": "delegate", "subject": "Count"}
    inner = {"name": "edit", "action": "edit", "changes": [change], "parentCallId": "helper"}
    turn = {"sessionId": "other", "turnId": "1", "prompt": "Count the attempts"}
    assert extension.api("appendTurn", turn | {"toolCalls": [*runs, task, inner, *runs]})[
        "persisted"
    ]
    line(editor, "uniform").click()
    editor.command("cursorBottom")
    editor.command("type", {"text": typed})
    editor.context_menu(line(editor, "attempts_left"), COMMAND)
    lands_on_the_edit(editor, "Count the attempts", "+1")
    assert typed not in file.read_text()
    editor.screenshot("blame-sub-agent")

    editor.command("workbench.view.explorer")
    editor.context_menu(editor.page.locator(".explorer-item", has_text="retry.py"), FILE_COMMAND)
    rows = editor.quick_pick.locator(".monaco-list-row")
    expect(rows).to_contain_text(
        [re.compile(r"Plan the backoff\s*2 lines"), re.compile(r"Count the attempts\s*1 line")]
    )
    editor.screenshot("blame-file")
    editor.pick("Plan the backoff")
    lands_on_the_edit(editor, "Write it.", "+2 −1")

    line(editor, "ceiling):").click()
    editor.palette(COMMAND)
    editor.notification("None: no stored chat wrote this line.")
    editor.clear_notifications()

    # The index stores a term without the start that it shares with the one before.
    hashes = [fingerprints.of_line("retry.py", text)[3:].encode() for text in WRITTEN]
    assert all(each in extension.bytes() for each in hashes)
    assert not extension.api("delete", {"id": session}).get("pending")
    line(editor, "uniform").click()
    for move in ("cursorTop", "cursorDown", "cursorDownSelect", "cursorDownSelect"):
        editor.command(move)
    editor.palette(COMMAND)
    editor.notification("None: no stored chat wrote any of these 2 lines.")
    assert not any(each in extension.bytes() for each in hashes)
