"""The history tree, search and the replay view, on chats that are put straight into the ledger."""

import json
import re
import select
import socket
import uuid
from contextlib import contextmanager
from functools import partial

import pytest
from playwright.sync_api import expect

from tests import chats
from tests.editor.conftest import EDITORS
from tests.editor.driver.extension import Extension
from tests.editor.driver.launch import new_editor
from tests.editor.driver.replay import DIFF_SIDES, click, open_folds, search, violations
from tests.editor.waiting import until

HOST = "BEACON"
"""Stands for the address of a socket on loopback that the test listens on."""
TRAP = "command:workbench.action.files.newUntitledFile"
HOSTILE_LINE = (
    f"$(bug) [run]({TRAP}) ![pixel](https://{HOST}/a.png) <img src=https://{HOST}/b.png> \x1b[31m"
)
HOSTILE = f"""{HOSTILE_LINE}

<script>fetch("https://{HOST}/script"); document.body.dataset.ran = 1</script>
<img src=x onerror="document.body.dataset.ran = 1"> <iframe src="https://{HOST}/frame"></iframe>
<style>@import "https://{HOST}/style";</style> <a href="{TRAP}">anchor</a>

<{TRAP}> [script](javascript:alert(1)) [mixed](cOmMaNd&#58;workbench.action.files.newUntitledFile)
[named][trap] ![named][pixel] [editor](vscode://settings/chatledger) \x1b]8;;https://{HOST}\x07

[trap]: {TRAP}
[pixel]: https://{HOST}/c.png

```"><img/src=https://{HOST}/d.png>
</code></pre><script>document.body.dataset.ran = 1</script>
```

```html
<img src="https://{HOST}/e.png">
```
"""
CODE = 'def retry(call, attempts=3):\n    # Wait, then try again.\n    return call("now")'
RICH = f"""## Retrying

Use **backoff** with `jitter`, as [the guide](https://example.com/guide) says.

1. Wait
2. Try again

| Attempt | Wait |
|---|--:|
| 1 | 2 s |

> Give up in the end.

```python
{CODE}
```"""
THEMES = {
    "Default Light Modern": "vscode-light",
    "Default Dark Modern": "vscode-dark",
    "Default High Contrast": "vscode-high-contrast",
    "Default High Contrast Light": "vscode-high-contrast-light",
}
DEEP_FILE = "packages/storefront/src/checkout/components/payment/test_cart.py"
LARGEST = chats.SHARED / "corpus" / "copilot-cli" / "events-01.jsonl"


@pytest.fixture(scope="module")
def shared_editor(browser, tmp_path_factory):
    settings = {"chatledger.enabled": True, "chatledger.storeAttachments": True}
    with new_editor(browser, tmp_path_factory.mktemp("editor"), settings=settings) as editor:
        editor.start()
        Extension(editor).shows("0 turns")
        editor.command("workbench.action.closeAuxiliaryBar")
        yield editor


@pytest.fixture
def editor(shared_editor, request):
    """The module's one editor, with no tab open and an empty ledger."""
    request.node.stash[EDITORS] = [shared_editor]
    shared_editor.command("workbench.action.closeQuickOpen")
    shared_editor.command("workbench.action.closeAllEditors")
    shared_editor.clear_notifications()
    extension = Extension(shared_editor)
    for conversation in extension.api("list")["conversations"]:
        extension.api("delete", {"id": conversation["id"]})
    return shared_editor


def append(editor, session, turn, prompt, **more):
    fields = {"sessionId": session, "turnId": turn, "prompt": prompt, **more}
    assert Extension(editor).api("appendTurn", fields)["persisted"]


def show(editor, name):
    editor.command("chatledger.replay", name)
    replay = editor.webview()
    expect(replay.locator(".banner")).to_be_visible()
    return replay


def import_chat(editor, *requests, **more):
    file = chats.write(editor.profile.home / "chat.json", chats.session(*requests, **more))
    assert Extension(editor).api("import", {"paths": [str(file)]})["newTurns"] == len(requests)
    return chats.guid(more["id"])


def agent_steps(project):
    def step(action, *files, **more):
        paths = [str(project / file) for file in files]
        return {"name": f"{action}_tool", "action": action, "files": paths, **more}

    def change(file, **more):
        return {"file": str(project / file), **more}

    return [
        step("search", "src", subject="TODO"),
        step("read", "src/cart.py", startLine=10, endLine=20, result={"text": "The bilby total"}),
        step("read", "/etc/shop.conf"),
        step("read", "gone.py", result={"isError": True}),
        step(
            "edit",
            arguments='{"input": "The patch"}',
            changes=[
                change("src/cart.py", added=2, removed=1, diff="@@\n kept\n-old\n+new\n+<b>"),
                change(DEEP_FILE, kind="created", added=1200),
            ],
        ),
        step("edit", changes=[change("src/cart.py", added=10, removed=2)]),
        step("edit", changes=[change("locked.py", added=1)], denied=True),
        step("run", subject=f"cd {project} && pytest -q", exitCode=1, result={"text": "1 failed"}),
    ]


def append_rich_chat(editor):
    """One of everything that the view can show. A deleted session's turns cannot come back."""
    name = uuid.uuid4().hex
    append(
        editor,
        name,
        "r1",
        "How do I retry?",
        model="test/model",
        requestOptions={"temperature": 0.5, "stream": True},
        sections=[
            {
                "kind": "system",
                "originalText": "Be brief",
                "editedText": "Be kind",
                "tokenCount": 10,
            },
            {"kind": "context", "originalText": "Notes", "tokenCount": 30},
            {"kind": "user", "originalText": "How do I retry?", "tokenCount": 20},
            {"kind": "other", "originalText": "Stale", "deleted": True},
        ],
        attachments=[{"name": "retry.py", "withheld": {"reason": "file-content", "size": 120}}],
        toolCalls=[
            {"name": "lookup", "arguments": '{"key": 1}', "result": {"text": "The quokka limit"}},
            {"name": "deploy", "denied": True, "result": {"text": "No", "isError": True}},
            *agent_steps(editor.project),
        ],
        usage=[{"inputTokens": 1200, "cacheReadTokens": 30_000, "outputTokens": 450}],
        durationMs=83_000,
        responses=[{"kind": "thinking", "text": "They want *backoff*."}, {"text": RICH}],
    )
    append(editor, name, "r2", "Add a wombat", response="Added")
    append(editor, name, "r3", "Feed it", state="failed", error="The quota is used up")
    append(editor, name, "r4", "Add a numbat", response="A wombat no more", replacesTurnId="r2")
    return name


@contextmanager
def beacon(editor):
    """An address, and a list of the requests to it: made, tried, or stopped by a content policy."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address, tried = f"127.0.0.1:{listener.getsockname()[1]}", []

        def note(event):
            text = event.text if hasattr(event, "text") else event.url
            if address in text:
                tried.append(text)

        for name in ("request", "console"):
            editor.page.context.on(name, note)
        yield address, lambda: [*tried, *select.select([listener], [], [], 0)[0]]
        for name in ("request", "console"):
            editor.page.context.remove_listener(name, note)


def assert_inert(within):
    expect(within.locator("script, style, img, iframe, object, embed, [onerror]")).to_have_count(0)
    targets = within.locator("[href], [data-href]").evaluate_all(
        "all => all.map(a => a.dataset.href ?? a.getAttribute('href'))"
    )
    assert [target for target in targets if not re.match("https?://", target)] == []


def test_a_hostile_chat_runs_and_requests_nothing(editor):
    extension, page = Extension(editor), editor.page
    with beacon(editor) as (address, requests):
        text, line = HOSTILE.replace(HOST, address), HOSTILE_LINE.replace(HOST, address)
        append(
            editor,
            "hostile",
            "h1",
            text,
            title=line,
            editedPrompt=f"Edited {text}",
            model=line,
            state="failed",
            error=text,
            sections=[{"kind": "user", "label": line, "originalText": text}],
            attachments=[{"name": line, "kind": "text", "content": text}],
            toolCalls=[
                {"name": line, "arguments": text, "result": {"text": text}},
                {"name": "run", "action": "run", "subject": text},
                {"name": "edit", "action": "edit", "changes": [{"file": line, "diff": f"+{text}"}]},
            ],
            usage=[{"model": line, "inputTokens": 1}, {"model": "other", "inputTokens": 1}],
            responses=[{"kind": "thinking", "text": text}, {"text": text}],
            replayParentSessionId=line,
        )
        replay = show(editor, "hostile")
        open_folds(replay)
        answer = replay.locator(".answer")
        expect(answer).to_contain_text("<script>fetch(")
        expect(answer).to_contain_text("[Image not loaded: pixel]")
        answer.locator(".language-html").scroll_into_view_if_needed()
        expect(answer.locator(".language-html .hljs-name")).to_have_text("img")
        assert_inert(replay.locator("main"))
        answer.get_by_text("run", exact=True).click()
        editor.screenshot("hostile-view")
        click(replay, "Fork")
        expect(replay.get_by_role("textbox")).to_have_value(text)
        assert_inert(replay.get_by_role("dialog"))
        click(replay, "Cancel")
        assert replay.locator("body").get_attribute("data-ran") is None

        editor.command("chatledger.history.focus")
        hover = page.locator(".monaco-hover:visible")
        row = extension.history.filter(has_text="[run]")
        for owner in (
            row.locator(".label-name"),
            page.get_by_role("tab", name="Replay:"),
            extension.status,
        ):
            page.mouse.move(700, 500)
            expect(hover).to_have_count(0)
            owner.hover()
            expect(hover).to_contain_text("$(bug) [run](command:")
            assert_inert(hover)
        hit = search(editor, "pixel").filter(has_text="[run]")
        expect(hit).to_contain_text("$(bug)")
        assert_inert(hit)
        expect(page.locator(".codicon-bug:visible")).to_have_count(0)
        page.keyboard.press("Escape")

        file = editor.profile.home / "hostile.md"
        click(replay, "Export")
        editor.pick("Markdown")
        editor.choose_file(file)
        expect(editor.notification("Exported 1 conversation")).to_be_visible()
        editor.clear_notifications()
        assert "\x1b" not in file.read_text()
        editor.command("workbench.action.closeAllEditors")
        editor.command("markdown.showPreview", file)
        preview = editor.webview().locator("div.markdown-body")
        expect(preview).to_contain_text("<script>fetch(")
        expect(preview).not_to_contain_text("Prompt sections")
        assert_inert(preview)
        file.write_text(Extension(editor).cli("show", "hostile", "--details"))
        expect(preview).to_contain_text("Prompt sections")
        assert_inert(preview)
        editor.screenshot("hostile-preview")
        expect(page.get_by_role("tab", name="Untitled")).to_have_count(0)
        assert requests() == []
        for arguments in (["list"], ["show", "hostile"], ["search", "pixel"]):
            printed = extension.cli(*arguments)
            assert "[run]" in printed
            assert not re.search("[\x07\x1b]", printed)

        # The same text as it stands does make a request, so the silence above means something.
        raw = editor.profile.home / "raw.md"
        raw.write_text(line)
        editor.command("markdown.showPreview", raw)
        until(lambda: page.wait_for_timeout(50) or requests(), "the raw text's request")


def test_the_view_renders_copies_switches_branches_and_compares(editor):
    replay = show(editor, append_rich_chat(editor))
    first, prompts = replay.locator("article").first, replay.locator(".prompt > .prose")
    expect(first.locator(".answer").locator("h3, strong, li, th")).to_have_text(
        ["Retrying", "backoff", "Wait", "Try again", "Attempt", "Wait"]
    )
    expect(first.get_by_role("link")).to_have_attribute("href", "https://example.com/guide")
    first.locator(".language-python").scroll_into_view_if_needed()
    expect(first.locator(".answer .hljs-keyword")).to_have_text(["def", "return"])
    expect(first.locator(".attachment")).to_contain_text("Withheld: file content is not stored")
    widths = first.locator(".bar > span").evaluate_all("all => all.map(s => s.offsetWidth)")
    assert [round(6 * width / sum(widths)) for width in widths] == [1, 3, 2]

    editor.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    click(first.locator(".answer"), "Copy")
    until(lambda: editor.page.evaluate("navigator.clipboard.readText()") == CODE, "the copy")

    expect(prompts).to_have_text(["How do I retry?", "Add a wombat", "Feed it", "Add a numbat"])
    click(replay, "One branch")
    expect(prompts).to_have_text(["How do I retry?", "Add a numbat"])
    click(replay, "← Earlier version")
    expect(prompts).to_have_text(["How do I retry?", "Add a wombat", "Feed it"])
    expect(replay.locator(".version")).to_have_text("1 of 2")
    editor.screenshot("one-branch")
    click(replay, "Every branch")
    expect(prompts).to_have_count(4)

    click(replay, "Compare prompts")
    expect(editor.page.locator(DIFF_SIDES)).to_have_text(["Add a wombat", "Add a numbat"])


def test_the_page_is_read_again_only_when_its_own_chat_changes(editor):
    mine, other = uuid.uuid4().hex, uuid.uuid4().hex
    append(editor, mine, "1", "First")
    append(editor, other, "1", "Elsewhere")
    replay = show(editor, mine)
    body, settle = replay.locator("body"), lambda: editor.page.wait_for_timeout(4_000)
    settle()
    body.evaluate("() => { window.pages = 0; addEventListener('message', () => window.pages++) }")
    append(editor, other, "2", "More elsewhere")
    settle()
    assert body.evaluate("() => window.pages") == 0
    append(editor, mine, "2", "Second")
    expect(replay.locator(".prompt > .prose")).to_have_text(["First", "Second"])
    assert body.evaluate("() => window.pages") > 0
    Extension(editor).api("rename", {"id": mine, "title": "Renamed"})
    expect(body).to_contain_text("Renamed")


def test_sub_agents_nest_and_an_answer_names_another_model(editor):
    append(
        editor,
        name := uuid.uuid4().hex,
        "t",
        "Delegate it",
        model="main",
        toolCalls=[
            {"name": "outer", "id": "a", "position": 0},
            {"name": "inner", "id": "b", "position": 1, "parentCallId": "a"},
            {"name": "orphan", "id": "c", "position": 3, "parentCallId": "c"},
        ],
        responses=[
            {"text": "Deep", "position": 2, "parentCallId": "b", "model": "small"},
            {"text": "Done", "position": 4, "model": "main"},
        ],
    )
    turn = show(editor, name).locator("article")
    expect(turn.locator("> .tool > summary code")).to_have_text(["outer", "orphan"])
    expect(turn.locator(".subagent .tool > summary code")).to_have_text(["inner"])
    expect(turn.locator(".subagent .subagent .answer")).to_contain_text(["Deep"])
    expect(turn.locator(".model")).to_have_text(["Answered by small"])


def test_each_step_is_one_line_and_a_turn_sums_them_up(editor):
    turn = show(editor, append_rich_chat(editor)).locator("article").first
    expect(turn.locator("> .step > summary .line")).to_have_text(
        [
            "Used lookup",
            "Used deploy, denied",
            "Searched for TODO in src",
            "Read src/cart.py, /etc/shop.conf",
            "Read gone.py, failed",
            "Edited src/cart.py +2 −1",
            f"Created {DEEP_FILE} +1,200",
            "Edited src/cart.py +10 −2",
            "Edited locked.py, denied",
            "Ran pytest -q, exit 1",
        ]
    )
    turn.locator(".reads > summary").click()
    expect(turn.locator(".reads .tool .line:visible")).to_have_text(
        ["Read src/cart.py:10-20", "Read /etc/shop.conf"]
    )
    turn.get_by_text("exit 1").click()
    expect(turn.locator(".tool[open] pre")).to_have_text(
        [f"cd {editor.project} && pytest -q", "1 failed"]
    )
    expect(turn.locator(".changed .line")).to_have_text(
        ["src/cart.py +12 −3", f"{DEEP_FILE} +1,200"]
    )
    expect(turn.locator(".totals dd:not(:has(.changed))")).to_have_text(
        ["test/model", "1,200 in, 30,000 read from cache, 450 out", "1 min 23 s"]
    )


def test_an_edit_opens_as_a_diff(editor):
    replay = show(editor, append_rich_chat(editor))
    edit = replay.locator(".tool", has_text="+2 −1")
    edit.locator("> summary").press("Enter")
    expect(edit.locator(".diff > :visible")).to_have_text(["kept", "-old", "+new +<b>"])
    expect(edit.locator("del")).to_have_text("-old")
    expect(edit.locator("ins")).to_have_text("+new +<b>")
    edit.get_by_text("Tool call").click()
    expect(edit.get_by_text("The patch")).to_be_visible()


def test_a_path_loses_its_start_first_in_a_narrow_pane(editor):
    row = show(editor, append_rich_chat(editor)).locator(".tool > summary", has_text=DEEP_FILE)
    size = editor.page.viewport_size
    editor.command("workbench.action.closeSidebar")
    editor.page.set_viewport_size({"width": 480, "height": 900})
    try:
        folders = row.locator(".folders")
        until(lambda: folders.evaluate("e => e.scrollWidth > e.clientWidth"), "a shortened path")
        text, room = folders.locator("bdi").bounding_box(), folders.bounding_box()
        assert text["x"] < room["x"]
        assert text["x"] + text["width"] == pytest.approx(room["x"] + room["width"], abs=1)
        row.scroll_into_view_if_needed()
        for whole in (".name bdi", ".added"):
            expect(row.locator(whole)).to_be_in_viewport(ratio=0.99)
        assert row.bounding_box()["height"] < 30
    finally:
        editor.page.set_viewport_size(size)


def test_the_sections_bar_keeps_to_its_line_in_a_narrow_pane(editor):
    replay = show(editor, append_rich_chat(editor))
    line, body = replay.locator(".sections > summary"), replay.locator("body")
    size = editor.page.viewport_size
    editor.command("workbench.action.closeSidebar")
    editor.screenshot("wide-turn")
    try:
        for width in (480, 380, 320):
            editor.page.set_viewport_size({"width": width, "height": 900})
            until(partial(body.evaluate, f"() => innerWidth < {width}"), "a narrower pane")
            line.scroll_into_view_if_needed()
            editor.screenshot(f"narrow-sections-{width}")
            expect(line.locator(".bar")).to_be_in_viewport(ratio=0.99)
            assert line.bounding_box()["height"] < 30
            assert body.evaluate("body => body.scrollWidth <= body.clientWidth")
    finally:
        editor.page.set_viewport_size(size)


def test_titles_skip_an_empty_prompt_and_say_fork_once(editor):
    extension, name = Extension(editor), uuid.uuid4().hex
    append(editor, name, "image", "", response="A quoll")
    append(editor, name, "words", "Feed the quoll", response="Fed")
    expect(show(editor, name).locator("h1")).to_have_text("Feed the quoll")
    extension.api("rename", {"id": name, "title": "Fork of Quolls"})
    fork = extension.api("fork", {"id": name, "turnId": "words"})
    replay = show(editor, fork["conversationId"])
    expect(replay.locator("article")).to_have_count(1)
    expect(replay.locator("h1")).to_have_text("Fork of Quolls")


def test_a_sound_ledger_is_not_set_aside_as_damaged(editor):
    append(editor, uuid.uuid4().hex, "t", "Keep me")
    editor.start_command("chatledger.reset")
    editor.answer("Reset")
    report = editor.notification("The ledger was reset")
    expect(report).to_contain_text("copy-before-reset-")
    expect(report).not_to_contain_text("damaged")


def test_one_note_says_what_is_withheld_and_names_the_setting(editor):
    append(editor, name := uuid.uuid4().hex, "whole", "Nothing is missing")
    replay = show(editor, name)
    note = replay.get_by_role("note")
    expect(replay.locator("article")).to_have_count(1)
    expect(note).to_have_count(0)
    editor.set_setting("chatledger.storeAttachments", False)
    try:
        for turn in ("first", "second"):
            append(editor, name, turn, "Mend it", toolCalls=agent_steps(editor.project))
    finally:
        editor.set_setting("chatledger.storeAttachments", True)
    expect(replay.get_by_text("exit 1")).to_have_count(2)
    expect(note).to_have_text(
        "File content and the output of commands are not stored, "
        "since chatledger.storeAttachments was off."
    )
    expect(replay.locator("summary", has_text="Withheld")).to_have_count(0)
    expect(replay.locator(".diff")).to_have_count(0)


def test_a_setting_turns_fingerprints_off(editor):
    change = {"file": "cart.py", "diff": "+total = sum(item.price for item in items)"}
    calls = [{"name": "edit", "action": "edit", "changes": [change]}]
    append(editor, name := uuid.uuid4().hex, "on", "With", toolCalls=calls)
    editor.set_setting("chatledger.storeFingerprints", False)
    try:
        append(editor, name, "off", "Without", toolCalls=calls)
    finally:
        editor.set_setting("chatledger.storeFingerprints", True)
    stored = [turn["toolCalls"][0]["changes"][0] for turn in Extension(editor).turns()]
    assert [bool(each.get("fingerprints")) for each in stored] == [True, False]


def test_a_match_inside_a_run_of_reads_is_unfolded(editor):
    append_rich_chat(editor)
    expect(search(editor, "bilby").first).to_contain_text("bilby total")
    editor.page.keyboard.press("Enter")
    expect(editor.webview().locator(".reads").get_by_text("The bilby total")).to_be_visible()


def test_search_ranks_filters_and_opens_at_the_match(editor):
    append_rich_chat(editor)
    rows = search(editor, "wombat")
    expect(rows).to_contain_text(
        [re.compile("Answer.*wombat no more"), re.compile(r"Prompt \(superseded\).*Add a wombat")]
    )
    field = editor.quick_pick.locator(".quick-input-box input")
    field.fill("wombat tool:lookup")
    expect(rows).to_have_text(["No stored turn matches"], use_inner_text=True)
    field.fill("")
    editor.pick("model:")
    expect(field).to_have_value("model:")
    editor.page.keyboard.type("test quokk")
    editor.page.keyboard.press("Enter")
    replay = editor.webview()
    expect(replay.locator(".tool[open]")).to_contain_text("The quokka limit")


def test_a_long_chat_opens_at_a_late_turn_and_is_stepped_through_by_keyboard(editor):
    import_chat(editor, *(chats.request(f"Step{n}x", n) for n in range(1, 103)), id="long")
    expect(search(editor, "Step100x").first).to_contain_text("turn 100")
    editor.page.keyboard.press("Enter")
    replay = editor.webview()
    focused = replay.locator("article:focus")
    expect(focused.locator("h2")).to_have_text("Turn 100")
    expect(focused).to_be_in_viewport()
    for key, number in (("j", 101), ("j", 102), ("k", 101), ("k", 100), ("k", 99)):
        editor.page.keyboard.press(key)
        expect(focused.locator("h2")).to_have_text(f"Turn {number}")
    expect(replay.locator("nav")).to_contain_text("Page 2 of 3")


def test_the_tree_groups_renames_and_acts_on_several_rows(editor):
    extension = Extension(editor)
    for name in ("Alpha", "Beta", "Gamma"):
        append(editor, name, name, name)
    import_chat(editor, chats.request("Long ago"), id="old")
    editor.command("chatledger.history.focus")
    rows = extension.history
    elsewhere = rows.filter(has_text="No workspace")
    expect(rows).to_contain_text(["project", "Today", "Gamma", "Beta", "Alpha", "No workspace"])
    elsewhere.click()
    expect(rows).to_contain_text(["No workspace", "November 2023", "Long ago"])
    expect(rows.filter(has_text="Gamma")).to_contain_text("extension · 1 turn")

    editor.context_menu(rows.filter(has_text="Gamma"), "Rename Conversation...")
    field = editor.quick_pick.locator(".quick-input-box input")
    expect(field).to_have_value("Gamma")
    field.fill("x" * 1030)
    expect(editor.quick_pick).to_contain_text("up to 1,024 characters. Remove 6 characters.")
    field.fill("Delta")
    expect(editor.quick_pick).not_to_contain_text("Remove")
    field.press("Enter")
    rows.filter(has_text="Delta").click()
    expect(editor.webview().locator("h1")).to_have_text("Delta")
    alpha = rows.filter(has_text="Alpha")
    alpha.click(modifiers=["ControlOrMeta"])

    folder = editor.profile.home / "exports"
    folder.mkdir()

    def export():
        editor.context_menu(alpha, "Export...")
        editor.pick("JSON, one file each")
        editor.choose_file(f"{folder}/")

    export()
    expect(editor.notification("Exported 2 conversations")).to_be_visible()
    editor.clear_notifications()
    files = sorted(folder.iterdir())
    titles = [json.loads(f.read_text())["conversations"][0]["summary"]["title"] for f in files]
    assert titles == ["Alpha", "Delta"]
    files[0].write_text("Mine")
    export()
    question = editor.answer("Cancel")
    assert all(text in question for text in ("Replace", "2 files", *(f.name for f in files)))
    assert files[0].read_text() == "Mine"

    editor.screenshot("tree")
    editor.context_menu(alpha, "Delete Conversation...")
    assert "2 turns in 2 conversations" in editor.answer("Delete")
    expect(alpha).to_have_count(0)
    expect(rows.filter(has_text="Delta")).to_have_count(0)
    assert sorted(extension.prompts()) == ["Beta", "Long ago"]


def test_the_walkthrough_leads_to_search(editor):
    editor.command("workbench.action.openWalkthrough", "chatledger.chatledger#start")
    editor.page.get_by_text("Find any chat").first.click()
    expect(editor.webview().locator("body")).to_contain_text("Any text is a query")
    editor.screenshot("walkthrough")
    click(editor.page, "Search Chats")
    expect(editor.quick_pick).to_contain_text("Search chats")


def check_every_theme(editor, replay, name):
    for theme, look in THEMES.items():
        editor.set_setting("workbench.colorTheme", theme)
        expect(replay.locator("body")).to_have_attribute("data-vscode-theme-kind", look)
        editor.screenshot(f"{name}-{look}")
        assert violations(replay) == {}, theme


def test_the_view_passes_axe_in_every_theme(editor):
    replay = show(editor, append_rich_chat(editor))
    replay.locator(".language-python").scroll_into_view_if_needed()
    expect(replay.locator(".answer .hljs-keyword").first).to_be_visible()
    assert violations(replay) == {}
    open_folds(replay)
    for block in replay.locator("code[class*=language-]").all():
        block.scroll_into_view_if_needed()
        expect(block).to_have_class(re.compile("hljs"))
    replay.locator(".banner").scroll_into_view_if_needed()
    check_every_theme(editor, replay, "unfolded")


@chats.needs_shared
def test_the_largest_real_chat_passes_axe_in_every_theme(editor):
    extension = Extension(editor)
    extension.api("import", {"paths": [str(LARGEST)]})
    [conversation] = extension.api("list")["conversations"]
    replay = show(editor, conversation["id"])
    expect(replay.locator("article")).to_have_count(14)
    check_every_theme(editor, replay, "largest")


# A restored chat is captured a moment later, so these come after the tests that count chats.
def test_a_replaced_branch_is_continued_in_chat(editor):
    replay = show(editor, append_rich_chat(editor))
    click(replay, "One branch")
    click(replay, "← Earlier version")
    expect(replay.locator("article")).to_have_count(3)
    click(replay, "Continue in Chat")
    expect(editor.notification("Restored 3 turns")).not_to_contain_text("will not save")
    expect(editor.chat.prompts.filter(has_text="Feed it").first).to_be_visible()
    assert "numbat" not in editor.chat.saved("Feed it").read_text()
    expect(editor.page.locator(".interactive-input-editor .view-lines")).to_have_text("")


def test_a_hostile_chat_stays_inert_in_the_chat_view(editor):
    with beacon(editor) as (address, requests):
        text = HOSTILE.replace(HOST, address)
        append(editor, "hostile-restored", "h1", text, response=text)
        editor.command("chatledger.restore", "hostile-restored")
        expect(editor.chat.responses).to_contain_text("<script>fetch(")
        editor.screenshot("hostile-restored")
        assert_inert(editor.chat.responses.locator(".rendered-markdown"))
        assert requests() == []
