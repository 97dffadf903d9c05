"""From a half-remembered word to that word on screen."""

import json
import re

from playwright.sync_api import expect

from tests.editor.driver.extension import Extension
from tests.editor.driver.replay import search, violations

LINES = [f'value_{n} = compute({n}, "plain")' for n in range(400)]


def buried(word):
    return "\n".join([*LINES, " " * 150 + word, *LINES[:60]])


def test_a_hit_opens_with_its_word_on_screen_and_marked(start_editor):
    editor = start_editor(
        settings={"chatledger.enabled": True, "chatledger.storeAttachments": True}
    )
    extension = Extension(editor)
    extension.shows("0 turns")
    editor.command("workbench.action.closeAuxiliaryBar")

    def append(session, turn, prompt, **more):
        fields = {"sessionId": session, "turnId": turn, "prompt": prompt, **more}
        assert extension.api("appendTurn", fields)["persisted"]

    reads = [
        {"name": "read", "action": "read", "files": [f"/src/{n}.py"], "result": {"text": text}}
        for n, text in enumerate([buried("other"), buried("# numbat notes")])
    ]
    script = {"name": "mcp_run", "arguments": json.dumps({"script": buried('say("dingo")')})}
    responses = [
        {"kind": "thinking", "text": "\n\n".join([*LINES[:200], "Maybe the **échidna** knows."])},
        {"text": f"```python\n{buried('wombats.dig(1)')}\n```"},
    ]
    append("zoo", "1", "Where do they live?", toolCalls=[*reads, script], responses=responses)
    append("zoo", "2", "And a second wombat?", response="The average wombat digs.")
    append("farm", "1", "No wombat here", response="None.")

    for name, (query, marked) in {
        "code": ("wombats.dig(1)", "wombats"),
        "result": ("numbta", "numbat"),
        "thinking": ("echidna", "échidna"),
        "arguments": ('say("dingo")', "say"),
    }.items():
        expect(search(editor, query).first).to_contain_text(marked)
        editor.page.keyboard.press("Enter")
        current = editor.webview().locator("mark.current")
        expect(current).to_contain_text(marked)
        expect(current).to_be_in_viewport(ratio=0.9)
        editor.screenshot(f"search-lands-{name}")

    rows = search(editor, "wombat agent:x")
    expect(rows).to_contain_text(
        [
            "Did you mean the filter “source:”?",
            re.compile(r"Prompt.*Where do they live\? · turn 2 · project · extension"),
            re.compile(r"Answer\s*turn 1 · .*wombats\.dig"),
            re.compile("Prompt.*No wombat here · turn 1"),
        ]
    )
    editor.screenshot("search-grouped")
    rows.nth(1).click()
    replay = editor.webview()
    expect(replay.locator("mark")).to_have_text(["wombat"] * 3)
    expect(replay.locator(".prompt mark.current")).to_be_in_viewport()
    assert violations(replay) == {}

    editor.command("chatledger.history.focus")
    editor.context_menu(extension.history.filter(has_text="No wombat here"), "Pin Conversation")
    expect(extension.history).to_contain_text(["Pinned", "No wombat here", "project", "Today"])
    expect(search(editor, "wombat is:pinned")).to_have_count(1)
    editor.screenshot("search-pinned")
