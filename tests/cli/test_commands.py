import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.chats import (
    all_bytes,
    guid,
    lines,
    prompts,
    push,
    request,
    session,
    snapshot,
    tool_request,
    turn,
    write,
)

ROOT = Path(__file__).parents[2]


@pytest.fixture
def chat(tmp_path):
    first = tool_request("First", "read_file", {"filePath": "/a.txt"}, "FILE TEXT")
    log = lines(snapshot(first, request("Old", 1)), push(request("New \x1b[2J\x9b", 2), cut=1))
    write(tmp_path / "storage" / "workspace.json", {"folder": "file:///my%20project"})
    return write(tmp_path / "storage" / "chatSessions" / "chat.jsonl", log)


def listed(cli, **env):
    return json.loads(cli("list", "--json", **env).stdout)


def test_import_list_and_show(cli, chat, db):
    assert "1 chat file: 3 new turns" in cli("import", chat.parents[1]).stdout
    assert "0 new turns, 0 updated, 3 already stored" in cli("import", chat).stdout
    (found,) = listed(cli)
    assert found | {"id": "", "startedAt": 0, "updatedAt": 0} == {
        **{"id": "", "source": "vscode", "sessionId": guid("chat"), "title": "First", "turns": 2},
        **{"supersededTurns": 1, "toolCalls": 1, "workspace": "/my project", "pinned": False},
        **{"startedAt": 0, "updatedAt": 0},
    }
    for name in (found["id"], found["id"][:4], guid("chat")):
        shown = cli("show", name).stdout
        assert "## Turn 2 (superseded)" in shown
        assert r"New \x1b[2J\x9b" in shown
    assert "\x9b" not in cli("export", "--all").stdout
    assert "3 turns in 1 conversation" in cli("status").stdout
    assert b"FILE TEXT" not in all_bytes(db)


@pytest.mark.slow
def test_importing_again_with_attachments_adds_the_content(cli, chat):
    cli("import", chat)
    assert "1 updated" in cli("import", chat, "--attachments").stdout
    assert "FILE TEXT" in cli("export", "--all", "--format", "markdown").stdout


def test_a_bad_file_is_named_and_the_rest_go_in(cli, chat, tmp_path):
    bad = write(tmp_path / "bad.json", b'{\n"requests": [PRIVATE')
    done = cli("import", bad, tmp_path / "missing.json", "x" * 300, chat, status=1)
    assert f"{bad}:2: invalid JSON" in done.stderr
    assert "missing.json: cannot be read: No such file" in done.stderr
    assert "PRIVATE" not in done.stderr
    assert len(listed(cli)) == 1


def test_in_a_folder_other_files_are_passed_over(cli, tmp_path):
    write(tmp_path / "in" / "package.json", {"name": "x", "requests": "2.0"})
    write(tmp_path / "in" / "data.jsonl", b'{"a": 1}\nbroken')
    write(tmp_path / "in" / "deep" / "export.json", session(request("Hi"), id=None))
    assert "1 chat file: 1 new turn" in cli("import", tmp_path / "in").stdout


@pytest.mark.slow
def test_an_export_imports_into_another_ledger(cli, chat, tmp_path):
    cli("import", chat)
    target, other = tmp_path / "out.json", str(tmp_path / "other.db")
    cli("export", "--all", "--format", "json", "-o", target)
    cli("import", target, CHATLEDGER_DB=other)
    assert listed(cli, CHATLEDGER_DB=other) == listed(cli)
    assert cli("export", "--all", CHATLEDGER_DB=other).stdout == target.read_text("utf-8")


@pytest.mark.slow
def test_an_export_overwrites_nothing_unasked_and_never_the_ledger(cli, chat, db):
    cli("import", chat)
    assert "exists" in cli("export", "--all", "-o", chat, status=1).stderr
    assert "the ledger itself" in cli("export", "--all", "-o", db, "--force", status=1).stderr
    cli("export", "--all", "-o", chat, "--force")
    assert json.loads(chat.read_text("utf-8"))["format"] == "chatledger"


@pytest.mark.slow
@pytest.mark.parametrize("command", [("delete", guid("chat")), ("purge", "--all")])
def test_removal_needs_a_yes_and_is_for_good(cli, chat, db, command):
    cli("import", chat)
    assert (
        "3 turns from 1 conversation? Nothing was changed"
        in cli(*command, status=1, input="y\n").stderr
    )
    assert "Would remove 3 turns" in cli(*command, "--dry-run").stdout
    assert "Removed 3 turns" in cli(*command, "--yes").stdout
    assert "Passed over 3 deleted turns" in cli("import", chat).stdout
    assert listed(cli) == []
    assert b"Answer to" not in all_bytes(db)


@pytest.mark.slow
def test_reading_creates_no_ledger(cli, db):
    assert listed(cli) == []
    assert "not created yet" in cli("status").stdout
    assert "No stored conversation" in cli("show", "abcd", status=1).stderr
    assert not db.parent.exists()


@pytest.mark.slow
def test_the_demo_runs_and_leaves_the_user_s_ledger_alone(db):
    done = subprocess.run(
        [sys.executable, ROOT / "scripts/demo.py"], capture_output=True, text=True, check=True
    )
    assert "(superseded)" in done.stdout
    assert not db.parent.exists()


@pytest.mark.slow
def test_search_takes_any_text_and_prints_no_control_code(cli, ledger):
    ledger.append(turn("t", "Use \x1b[2J--force", title="\x1b]0;x\x07", response="C++ is fine"))
    (hit,) = json.loads(cli("search", "c++", "--json").stdout)
    assert (hit["conversationId"], hit["snippet"]) == (ledger.find("s").id, "C++ is fine")
    printed = cli("search", "--force").stdout
    assert ("--force" in printed, "\x1b" in printed, "\x07" in printed) == (True, False, False)
    assert cli("search", "c++", "--model", "other", "--json").stdout.strip() == "[]"
    cli("rename", "s", "Flags")
    assert "Flags" in cli("list").stdout


def test_json_written_to_a_markdown_name_names_the_flag(cli, tmp_path):
    said = [cli("export", "--all", "-o", tmp_path / name).stderr for name in ("a.md", "a.json")]
    assert ["--format markdown" in each for each in said] == [True, False]


@pytest.mark.parametrize("attachments", [False, True])
def test_an_import_says_when_it_leaves_out_an_export_s_file_content(cli, tmp_path, attachments):
    chat = session(tool_request("a", "read_file", {"filePath": "/a"}, "FILE"))
    cli("import", write(tmp_path / "chat.json", chat), *["--attachments"] * attachments)
    cli("export", "--all", "-o", tmp_path / "export.json")
    said = cli("import", tmp_path / "export.json", CHATLEDGER_DB=str(tmp_path / "new.db")).stdout
    assert ("file content of 1 exported turn. --attachments" in said) == attachments


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it caps memory as Linux does")
@pytest.mark.parametrize(("size", "cause"), [(1100 << 20, "limit of 1 GB"), (600 << 20, "memory")])
def test_a_huge_line_is_named_under_a_memory_cap_and_the_rest_is_kept(
    ledger, tmp_path, size, cause
):
    path = write(tmp_path / "a.jsonl", lines(snapshot(request("before"))))
    os.truncate(path, size)
    write(path, b"\n" + lines(push(request("after", 1))), "ab")
    capped = ["sh", "-c", 'ulimit -d 524288; exec "$@"', "-", sys.executable, "-m", "chatledger"]
    done = subprocess.run([*capped, "import", path], capture_output=True, text=True, check=False)
    assert (done.returncode, "a.jsonl:2" in done.stderr, cause in done.stderr) == (1, True, True)
    assert prompts(ledger) == ["before", "after"]
