"""The HTML export, ranges of turns and home folders, through each front end."""

import json
import re
from html.parser import HTMLParser

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from msgspec.structs import replace

from chatledger import Ledger, LedgerError
from chatledger.export import as_html, homes
from chatledger.model.content import Attachment, FileChange, Response, ToolCall, ToolResult
from chatledger.model.conversation import TurnRange
from tests.chats import exported, prompts, turn
from tests.export.test_markdown import PIECES

TAGS = """a article blockquote body br code dd del details div dl dt em h1 h2 h3 h4 head hr html ins li
    main meta ol p pre s strong style summary table tbody td th thead title tr ul""".split()  # noqa: SIM905
ATTRIBUTES = "charset class content dir href http-equiv lang name open start tabindex title"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data


MORE = ['"', "</title>", "</pre>", '[a](https://a "x\\" onclick=y")', "&#x202e;", "[a](//a)", "# "]
texts = st.lists(st.sampled_from(PIECES + MORE), min_size=1, max_size=8).map("".join)


def test_no_stored_text_becomes_a_tag_or_an_attribute(ledger):
    ledger.append(turn("t"))
    stream = ledger.stream(ledger.conversations()[0])
    (stored,) = stream.turns

    @given(texts)
    @example("|a|\n|-:|\n|1|")
    def check(text):
        change = FileChange(file=text, diff=text)
        call = ToolCall(name=text, arguments=text, result=ToolResult(text=text), changes=(change,))
        hostile = replace(
            stored,
            prompt=text,
            model=text,
            attachments=(Attachment(name=text, content=text),),
            tool_calls=(call,),
            responses=(Response(text=text),),
        )
        chat = stream._replace(summary=replace(stream.summary, title=text), turns=[hostile])
        page = Page("".join(as_html.write([chat])))
        assert set(page.tags) <= set(TAGS)
        assert {name for name, _ in page.attributes} <= set(ATTRIBUTES.split())
        assert all(re.match("https?://", to) for name, to in page.attributes if name == "href")
        assert not re.search("[\x1b\x9b\r\u202e]", page.text)

    check()


def test_the_page_tells_steps_as_markdown_does(ledger):
    calls = (
        ToolCall(name="Read", action="read", files=("/p/a.py",)),
        ToolCall(name="Read", action="read", files=("/p/b.py",)),
        ToolCall(name="Bash", action="run", subject="pytest -q", exit_code=1),
        ToolCall(name="Task", id="sub", action="delegate", subject="Look"),
        ToolCall(name="Grep", action="search", subject="TODO", parent_call_id="sub"),
    )
    ledger.append(turn("t", "Fix *it*", workspace="/p", tool_calls=calls, response="**Done**"))
    html, markdown = exported(ledger, "html"), exported(ledger, "markdown")
    lines = ["Read a.py, b.py", "Ran pytest -q, exit 1", "Delegated: Look", "Searched for TODO"]
    assert re.findall("<li.*?>(.*)</li>", html) == lines
    assert all(f"- {line}\n" in markdown for line in lines)
    assert "Fix *it*" in html
    assert "<strong>Done</strong>" in html


@pytest.mark.parametrize("answer", ["> " * 40 + "needle", "[" * 5000 + "needle", "[a]: needle"])
def test_the_page_loses_no_text_that_is_odd_markdown(ledger, answer):
    ledger.append(turn("t", response=answer))
    assert "needle" in Page(exported(ledger, "html")).text


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("cd /home/ann && ls /home/anna.b/src.", "cd ~ && ls ~/src."),
        ("In /Users/zoë.", "In ~."),
        (r"C:\Users\Ann Lee\a.py or d:/users/bo/b.py", r"~\a.py or ~/b.py"),
        (r"C:\Users\ann and src\a.py", r"~ and src\a.py"),
        (r'{"a": "C:\\Users\\ann\\a.py\n/home/ann/b"}', r'{"a": "~\\a.py\n~/b"}'),
        ("file:///home/ann/a file:///c%3A/Users/Ann%20Lee/a", "file://~/a file://~/a"),
        ("vscode-remote://ssh-remote+box/home/ann/a", "vscode-remote://ssh-remote+box~/a"),
        (r"/mnt/c/Users/ann/a /c/Users/ann \\wsl$\Ubuntu\home\ann\a", r"~/a ~ ~\a"),
        ("PATH=/root/bin:/var/home/ann/bin cc -I/home/ann/x", "PATH=~/bin:~/bin cc -I~/x"),
        ("[a](/home/ann/a) **/home/ann** `/home/ann`", "[a](~/a) **~** `~`"),
        ("\x1b[32m/home/ann/a --- a/home/ann/a", "\x1b[32m~/a --- a~/a"),
        ("/srv/people/me/a, not /srv/people/meg", "~/a, not /srv/people/meg"),
        ("C:\\Users\\o'neil jr\\a", "~\\a"),
        ("../../Users/o'neil jr/a ../home/Page", "~/a ../home/Page"),
        (".claude/projects/C--Users-o-neil-jr-shop", ".claude/projects/~-shop"),
        ("https://example.com/home/ann src/home/ann ./home/ann ${base}/home/ann", None),
        ("<root></root> /rooted /home /home/index.html /Users/Shared/a /users/ann", None),
    ],
)
def test_a_home_folder_becomes_a_tilde(monkeypatch, text, shared):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, "/srv/people/me")
    assert homes.shortener("c:/Users/o'neil jr/shop")(text) == (shared or text)


@pytest.mark.parametrize("home", ["/home/annika", "/Users/annika", r"C:\Users\annika"])
def test_only_what_is_for_sharing_has_its_homes_shortened(ledger, cli, tmp_path, home):
    inside, outside = f"{home}/shop/cart.py", f"{home}/.bashrc"
    calls = (
        ToolCall(name="Read", action="read", files=(inside, outside)),
        ToolCall(name="mine", arguments=json.dumps([outside]), result=ToolResult(text=outside)),
    )
    workspace = f"{home}/shop".replace("\\", "/")
    ledger.append(turn("t", inside, workspace=workspace, tool_calls=calls, response=outside))
    for format in ("markdown", "html"):
        (folder := tmp_path / format).mkdir()
        cli("export", "s", "--format", format, "--details", "-o", folder)
        (file,) = folder.iterdir()
        assert "annika" not in file.name + file.read_text("utf-8")
        assert "Read cart.py, ~/.bashrc" in file.read_text("utf-8").replace("\\~", "~")
    assert json.loads(exported(ledger))["conversations"][0]["turns"][0]["prompt"] == inside
    assert inside in cli("show", "s").stdout


@pytest.fixture
def long_chat(ledger):
    """Longer than a page of the export's reads."""
    for number in range(1, 61):
        ledger.append(turn(f"t{number}", f"Question {number}?"))
    return ledger


def asked(text):
    return [int(number) for number in re.findall(r"Question (\d+)\?", text)]


@pytest.mark.parametrize("format", ["json", "markdown", "html"])
def test_a_range_holds_its_turns_and_no_word_of_the_others(long_chat, cli, start_sidecar, format):
    text = cli("export", "s", "--format", format, "--turn", "3-57").stdout
    assert asked(text) == list(range(3, 58))
    with Ledger() as api:
        assert api.export("s", format, first_turn=3, last_turn=57) == text
        assert asked(api.export("s", format, first_turn=59)) == [59, 60]
    sidecar = start_sidecar(workspace="/p")
    assert (
        sidecar.call("export", ids=["s"], format=format, firstTurn=3, lastTurn=57)["text"] == text
    )


def test_an_excerpt_imports_and_the_rest_can_follow(long_chat, cli, tmp_path):
    part, whole, other = tmp_path / "part.json", tmp_path / "whole.json", tmp_path / "other.db"
    long_chat.export_to(part, long_chat.select(["s"]), "json", False, only=TurnRange(3, 4))
    long_chat.export_to(whole, long_chat.select(["s"]), "json", False)
    with type(long_chat)(other) as ledger:
        cli("import", part, CHATLEDGER_DB=str(other))
        assert prompts(ledger) == ["Question 3?", "Question 4?"]
        cli("import", whole, CHATLEDGER_DB=str(other))
        assert prompts(ledger) == prompts(long_chat)


def test_a_wrong_range_is_refused_before_anything_is_written(long_chat, cli, tmp_path):
    done = cli("export", "s", "--format", "html", "--turn", "61-", status=1)
    assert (done.stdout, "turns 61 to the end" in done.stderr) == ("", True)
    long_chat.append(turn("u", session_id="other"))
    assert (
        "one conversation" in cli("export", "--all", "--turn", 1, "-o", tmp_path, status=1).stderr
    )
    assert not list(tmp_path.glob("*.json"))
    with Ledger() as api:
        for first, last in [(0, None), (None, 0), (3, 2), ("3", None), (1, 2**60)]:
            with pytest.raises(LedgerError) as raised:
                api.export("s", first_turn=first, last_turn=last)
            assert raised.value.code == "invalid-input"
