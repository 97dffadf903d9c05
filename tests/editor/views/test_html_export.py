"""The HTML export in a real browser, and the editor's command that writes it."""

import re
import socket
from types import SimpleNamespace

import pytest
from msgspec.structs import asdict
from playwright.sync_api import expect

from chatledger import Ledger
from chatledger.export import as_html
from chatledger.model.observation import NewTurn
from chatledger.model.record import parse
from tests.editor.driver.extension import Extension
from tests.editor.driver.replay import open_folds, violations
from tests.editor.views.test_replay import (
    HOST,
    HOSTILE,
    HOSTILE_LINE,
    RICH,
    agent_steps,
    append,
    assert_inert,
    beacon,
)
from tests.editor.waiting import until

POLICY = re.compile('<meta http-equiv="Content-Security-Policy".*?>')


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


@pytest.fixture
def visit(page, tmp_path):
    def visit(html):
        (file := tmp_path / "chat.html").write_text(html, "utf-8")
        page.goto(file.as_uri())
        open_folds(page)
        page.wait_for_load_state("networkidle")

    return visit


def export(**fields):
    turn = parse({"sessionId": "s", "turnId": "t", **fields}, NewTurn)
    with Ledger(store_attachments=True) as ledger:
        ledger.append(**asdict(turn))
        return ledger.export(format="html", details=True)


def export_hostile(address):
    text, line = HOSTILE.replace(HOST, address), HOSTILE_LINE.replace(HOST, address)
    return export(
        prompt=text,
        title=f"</title>{line}",
        workspace=line,
        editedPrompt=f"Edited {text}",
        model=line,
        state="failed",
        error=text,
        sections=[{"kind": "user", "label": line, "originalText": text}],
        attachments=[{"name": line, "kind": "text", "content": text}],
        toolCalls=[
            {"name": line, "id": "sub", "arguments": text, "result": {"text": text}},
            {"name": "run", "action": "run", "subject": text, "parentCallId": "sub"},
            {"name": "edit", "action": "edit", "changes": [{"file": line, "diff": f"+{text}"}]},
        ],
        usage=[{"model": line, "inputTokens": 1}, {"model": "other", "inputTokens": 1}],
        responses=[{"kind": "thinking", "text": text}, {"text": text}],
        replayParentSessionId=line,
    )


@pytest.mark.parametrize("policy", ["kept", "removed"])
def test_a_hostile_chat_runs_and_requests_nothing(page, visit, policy):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    with beacon(SimpleNamespace(page=page)) as (address, requests):
        html = export_hostile(address)
        assert len(POLICY.findall(html)) == 1
        visit(html if policy == "kept" else POLICY.sub("", html))
        answer = page.locator(".answer")
        expect(answer).to_contain_text("<script>fetch(")
        expect(answer).to_contain_text("[Image not loaded: pixel]")
        expect(page.locator(".prompt").first).to_contain_text('<iframe src="https://127.0.0.1')
        answer.get_by_text("run", exact=True).click()
        assert_inert(page.locator("body"))
        expect(page.locator("script, link, base, [src]")).to_have_count(0)
        assert page.locator("body").get_attribute("data-ran") is None
        assert (requests(), requested) == ([], [page.url])


def test_the_check_fails_for_a_page_with_neither_escaping_nor_policy(page, tmp_path, monkeypatch):
    monkeypatch.setattr(as_html, "_text", str)
    with beacon(SimpleNamespace(page=page)) as (address, requests):
        (file := tmp_path / "chat.html").write_text(
            POLICY.sub("", export_hostile(address)), "utf-8"
        )
        page.goto(file.as_uri(), wait_until="commit")  # It never loads: the beacon does not answer.
        expect(page.locator("body")).to_have_attribute("data-ran", "1")
        until(lambda: any(isinstance(each, socket.socket) for each in requests()), "a connection")
        expect(page.locator("body script").first).to_be_attached()


def test_the_policy_alone_stops_scripts_and_requests(page, visit, monkeypatch):
    monkeypatch.setattr(as_html, "_text", str)
    answered, failures = [], set()
    page.on("response", lambda response: answered.append(response.url))
    page.on("requestfailed", lambda request: failures.add(request.failure))
    with beacon(SimpleNamespace(page=page)) as (address, _):
        visit(export_hostile(address))
        expect(page.locator("body script").first).to_be_attached()
        assert page.locator("body").get_attribute("data-ran") is None
        assert answered == [page.url]
        assert {failure for failure in failures if "csp" in failure.lower()} == failures != set()


@pytest.mark.parametrize(
    ("scheme", "background"), [("light", "255, 255, 255"), ("dark", "21, 24, 28")]
)
@pytest.mark.parametrize("width", [320, 1280])
def test_the_page_fits_the_screen_and_passes_axe(page, visit, tmp_path, scheme, background, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    word = "long" * 60
    answer = f"{RICH}\n\n```\n{word}\n```\n\n| {word} | b |\n|-|-|\n| `{word}` | c |"
    visit(
        export(
            prompt=word, workspace=str(tmp_path), toolCalls=agent_steps(tmp_path), response=answer
        )
    )
    expect(page.locator("body")).to_have_css("background-color", f"rgb({background})")
    expect(page.get_by_role("cell", name="2 s")).to_have_css("text-align", "right")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert violations(page) == {}


def test_the_editor_exports_a_range_as_html(start_editor):
    editor = start_editor(settings={"chatledger.enabled": True})
    Extension(editor).shows("0 turns")
    for number in range(1, 5):
        append(editor, "chat", f"t{number}", f"Question {number} on /home/annika/notes")
    editor.start_command("chatledger.export", "chat")
    editor.pick("Only some turns")
    expect(editor.quick_pick).to_contain_text("The conversation has 4 turns.")
    field = editor.quick_pick.locator(".quick-input-box input")
    field.fill("3-2")
    expect(editor.quick_pick).to_contain_text("such as 3-5")
    field.fill("2-3")
    expect(editor.quick_pick).not_to_contain_text("such as 3-5")
    field.press("Enter")
    editor.pick("HTML")
    file = editor.profile.home / "chat.html"
    assert editor.choose_file(file).suffix == ".html"
    expect(editor.notification("Exported 1 conversation")).to_be_visible()
    assert re.findall(r"Question (\d) on (.*?)<", file.read_text()) == [
        (n, "~/notes") for n in "23"
    ]
