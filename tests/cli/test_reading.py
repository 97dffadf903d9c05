"""`list` and `show`, in a pipe and on a terminal."""

import json
import re

import pytest
from rich.cells import cell_len

from chatledger.model.content import Response, ToolCall, ToolResult
from tests.chats import turn
from tests.cli.terminal import on_a_terminal

STYLE = re.compile(r"\x1b\[[\d;]*m")
HOSTILE = (
    "\x1b[2J \x1b]8;;https://example.com\x07 \x9b31m \x1b[8m &#13;&#12;&#27;&#x202e; [link=x]y[/] "
    "[guide](https://example.com/guide) <https://example.com/&#27;> ![a](https://example.com/a.png) "
    "<b>kept</b> `\x1b[5m`\n\n```python\n\x1b]0;title\x07\n```"
)


@pytest.fixture
def less(tmp_path):
    """The environment for a pager of that name, which marks what it is given."""
    (pager := tmp_path / "less").write_text('#!/bin/sh\necho "paged $LESS"\nexec cat\n')
    pager.chmod(0o700)
    return {"PAGER": str(pager)}


@pytest.fixture
def chats(ledger):
    for number, model in enumerate(("small", "large", "small"), 1):
        fields = {"model": model, "asked_at": number * 10**12 // 2, "response": "Use **backoff**."}
        ledger.append(turn(f"a{number}", f"Ask {number}", "a", workspace="/src/shop", **fields))
    ledger.append(turn("b", "重试" * 30, "b", workspace="c:/src/" + "博客" * 20, model="small"))


@pytest.mark.parametrize(
    ("filters", "sessions"),
    [
        ("--workspace SHOP", ["a"]),
        ("--model large", ["a"]),
        ("--model small", ["b", "a"]),
        ("--model small --limit 1", ["b"]),
        ("--before 2010-01-01 --limit 1", ["a"]),
        ("--after yesterday", ["b"]),
        ("--source codex", []),
    ],
)
def test_list_takes_the_filters_of_search(chats, cli, filters, sessions):
    found = json.loads(cli("list", *filters.split(), "--json").stdout)
    assert [each["sessionId"] for each in found] == sessions


def test_a_filter_creates_no_ledger(cli, db):
    assert "passes the filters" in cli("list", "--pinned").stderr
    assert not db.exists()


@pytest.mark.parametrize("columns", [80, 140])
def test_list_fits_the_terminal_and_names_agent_and_workspace(chats, cli, columns):
    header, wide, shop = STYLE.sub("", on_a_terminal("list", columns=columns)).splitlines()
    assert header.split() == ["ID", "UPDATED", "AGENT", "WORKSPACE", "TURNS", "TITLE"]
    assert columns - 1 <= cell_len(wide) <= columns
    assert cell_len(wide[: wide.index("重")]) == header.index("TITLE") == shop.index("Ask 1")
    source = json.loads(cli("show", shop.split()[0], "--json").stdout)["summary"]["source"]
    assert shop.split()[-5:-2] == [source, "shop", "3"]


def test_a_pipe_gets_the_columns_that_scripts_know(chats, cli):
    header = "ID                UPDATED           TURNS  SUPERSEDED  TOOLS  TITLE"
    first, *rows = (line.split("\t") for line in cli("list").stdout.splitlines())
    assert first == [header, "AGENT", "WORKSPACE"]
    listed = json.loads(cli("list", "--json").stdout)
    assert [row[1:] for row in rows] == [
        [each["source"], each["workspace"] or "-"] for each in listed
    ]


@pytest.mark.parametrize(("wanted", "numbers"), [("2", [2]), ("1-2", [1, 2]), ("2-", [2, 3])])
def test_show_takes_a_turn_or_a_range(chats, cli, wanted, numbers):
    shown = cli("show", "a", "--turn", wanted).stdout
    assert re.findall(r"## Turn (\d)", shown) == list(map(str, numbers))
    data = json.loads(cli("show", "a", "--turn", wanted, "--json").stdout)
    assert [each["number"] for each in data["turns"]] == numbers


@pytest.mark.parametrize(
    ("wanted", "status", "cause"),
    [("x", 2, "such as 3-5"), ("0", 2, "1 or more"), ("3-2", 2, "before"), ("4", 1, "no turn 4")],
)
def test_a_wrong_turn_is_named(chats, cli, wanted, status, cause):
    assert cause in cli("show", "a", "--turn", wanted, status=status).stderr


def test_a_terminal_gets_rendered_markdown_in_the_pager(chats, cli, less):
    shown = on_a_terminal("show", "a", **less)
    assert shown.startswith("paged -FRX\n")
    assert "Use \x1b[1mbackoff\x1b[0m." in shown
    assert "Use \x1b[1mbackoff" in on_a_terminal("show", "a", PAGER="cat")
    assert "\x1b" not in on_a_terminal("show", "a", NO_COLOR="1", **less)
    assert cli("show", "a", **less).stdout.startswith("# Ask 1\n")


def test_without_rich_a_terminal_gets_markdown_in_the_pager(chats, less):
    start = "import sys; sys.modules['rich'] = None; from chatledger.cli import main; main()"
    assert on_a_terminal("show", "a", start=("-c", start), **less).startswith("paged -FRX\n# Ask")


def test_only_show_on_a_terminal_loads_rich(chats, cli):
    timed = {"PYTHONPROFILEIMPORTTIME": "1"}
    assert "rich.console" in on_a_terminal("show", "a", **timed)
    assert "rich" not in on_a_terminal("list", **timed) + cli("show", "a", **timed).stderr


def test_no_control_sequence_or_hyperlink_of_a_chat_reaches_the_terminal(ledger, less):
    call = ToolCall(name=HOSTILE, arguments=HOSTILE, result=ToolResult(text=HOSTILE))
    responses = (Response(text=HOSTILE), Response(kind="thinking", text=HOSTILE))
    fields = dict.fromkeys(("title", "model", "error", "workspace"), HOSTILE)
    ledger.append(turn("t", HOSTILE, tool_calls=(call,), responses=responses, **fields))
    listed = on_a_terminal("list", columns=300, **less)
    shown = on_a_terminal("show", "s", "--details", columns=300, **less)
    for text in (listed, shown):
        assert "\x1b[8m" not in text
        assert "\x1b[5m" not in text
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", STYLE.sub("", text))
        assert r"\x1b[2J" in text
    assert "[link=x]y[/] guide (https://example.com/guide)" in STYLE.sub("", shown)
    assert "[Image not loaded: a] <b>kept</b>" in shown


def test_a_narrow_terminal_cuts_no_text(ledger):
    word = "z" * 150
    answer = f"|a|b|\n|-|-|\n|{word}|c|\n\n- {word}\n\n> {word}\n\n```js\n{word}\n```\n\n# {word}"
    call = ToolCall(name="Bash", action="run", subject=word)
    ledger.append(turn("t", word, title="Long", tool_calls=(call,), response=answer))
    shown = STYLE.sub("", on_a_terminal("show", "s", columns=40))
    assert shown.count("z") == 7 * len(word)
    assert max(map(cell_len, shown.splitlines())) <= 40
