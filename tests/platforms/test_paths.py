"""Drive letters, shares, links and names that are not ASCII."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from chatledger.model.record import now
from chatledger.rules.consent import is_within
from chatledger.store.db import opening
from tests import harness
from tests.chats import guid, lines, request, snapshot, write
from tests.editor.waiting import until
from tests.systems import only_on_windows, symlink

CHATS = Path(__file__).parents[2] / "examples" / "chats"
on_windows = only_on_windows("only Windows has drives and shares")


def claude_log(path, name, cwd):
    asked = {
        **{"type": "user", "uuid": guid(name), "parentUuid": None, "sessionId": guid(f"{name}!")},
        **{"cwd": cwd, "timestamp": "2026-01-02T03:04:05Z"},
        "message": {"role": "user", "content": name},
    }
    write(path / f"{name}.jsonl", lines(asked))


def on_share(path):
    """Windows shares each drive with its own machine."""
    return Path(rf"\\localhost\{path.drive[0]}$", *path.parts[1:])


def data(cli, *arguments, **env):
    return json.loads(cli(*arguments, "--json", **env).stdout)


def test_a_drive_or_a_share_matches_in_any_case_and_with_either_slash():
    assert is_within(r"C:\Work\App\src", ["c:/work/app"])
    assert is_within(r"\\Server\Share\App", ["//Server/Share"])
    assert not is_within(r"C:\Work\Apple", ["c:/work/app"])


@pytest.mark.parametrize("spelt", ["/users/me/CAF\u00c9", "/Users/me/Cafe\u0301"])
@pytest.mark.parametrize(("platform", "matches"), [("darwin", True), ("linux", False)])
def test_only_macos_ignores_case_and_how_accents_are_composed(
    monkeypatch, spelt, platform, matches
):
    with monkeypatch.context() as patched:
        patched.setattr(sys, "platform", platform)
        found = [is_within(f"/Users/me/Caf\u00e9{rest}", [spelt]) for rest in ("/src", "s")]
    assert found == [matches, False]


@pytest.mark.parametrize(
    ("uri", "spellings", "stored"),
    [
        (
            "file:///c%3A/Work/App",
            [r"C:\Work\App", r"c:\Work\App", r"\\?\C:\Work\App"],
            "c:/Work/App",
        ),
        (
            "file://nas.invalid/Work/App",
            [r"\\nas.invalid\Work\App", r"\\?\UNC\nas.invalid\Work\App"],
            "//nas.invalid/Work/App",
        ),
    ],
)
def test_the_editor_and_agents_in_one_folder_are_one_workspace(
    cli, tmp_path, uri, spellings, stored
):
    write(tmp_path / "in/workspace.json", {"folder": uri})
    write(tmp_path / "in/chatSessions/chat.jsonl", lines(snapshot(request("Hi"))))
    for number, cwd in enumerate(spellings):
        claude_log(tmp_path / "in", f"Hello {number}", cwd)
    cli("import", tmp_path / "in")
    chats = data(cli, "list", "--workspace", spellings[0])
    assert [chat["workspace"] for chat in chats] == [stored] * (1 + len(spellings))
    assert data(cli, "purge", "--workspace", spellings[0], "--yes")["turns"] == len(chats)


def test_a_filter_finds_a_windows_file_with_either_slash(cli, tmp_path):
    edit = harness.call(2, "c", "edit", path=r"C:\Work\src\retry.py", old_str="a", new_str="b")
    harness.log(tmp_path / "in", "a", harness.start("a"), harness.prompt(1, "Hi"), edit)
    cli("import", tmp_path / "in")
    for file in ("src/retry.py", r"c:\work\src\retry.py"):
        assert len(data(cli, "list", "--file", file)) == 1


def test_a_purge_takes_a_windows_folder_in_every_case_and_keeps_it_out(cli, tmp_path):
    folders = {"a": r"C:\Work\App", "b": r"c:\work\app", "c": r"C:\Work\Apple", "d": "/Work/App"}
    for name, cwd in folders.items():
        claude_log(tmp_path / "in", name, cwd)
    cli("import", tmp_path / "in")
    assert data(cli, "purge", "--workspace", "/work/app", "--yes")["turns"] == 0
    assert data(cli, "purge", "--workspace", "C:\\WORK\\App\\", "--yes")["turns"] == 2
    cli("import", tmp_path / "in")
    assert {chat["title"] for chat in data(cli, "list")} == {"c", "d"}


@pytest.mark.slow
def test_a_user_whose_name_is_not_ascii_can_do_the_main_job(cli, tmp_path):
    home = tmp_path / "Zoë 李 #1%"
    env = {"HOME": str(home), "USERPROFILE": str(home), "CHATLEDGER_DB": str(home / "ü.db")}
    env["COPILOT_HOME"] = str(home / ".copilot")
    cwd = str(home / "Büro")
    harness.log(home / ".copilot", "a", harness.start("a", 0, cwd), *harness.said(1, "Größe 名前"))
    assert data(cli, "import", home / ".copilot", **env)["newTurns"] == 1
    assert "Größe 名前" in cli("list", "--workspace", "李", **env).stdout
    assert str(home) in cli("status", **env).stdout
    cli("export", "--all", "--format", "markdown", "-o", home / "名.md", **env)
    assert "Größe 名前" in (home / "名.md").read_text("utf-8")
    cli("backup", home / "名.db", **env)
    assert data(cli, "reset", "--yes", **env)["turns"] == 1
    assert data(cli, "verify", CHATLEDGER_DB=str(home / "名.db"))["findings"] == []


@on_windows
@pytest.mark.slow
def test_chats_ledger_and_export_can_all_lie_on_a_share(cli, tmp_path):
    shutil.copytree(CHATS, tmp_path / "chats")
    harness.log(tmp_path / "chats", "a", harness.start("a"), *harness.said(1, "Hi"))
    harness.host_titles(tmp_path / "chats", "a", "From a database")
    share = on_share(tmp_path)
    env = {"CHATLEDGER_DB": str(share / "shared.db")}
    report = data(cli, "import", share / "chats", **env)
    assert not report.get("problems")
    assert "From a database" in cli("list", **env).stdout
    cli("export", "--all", "-o", share / "out.json", **env)
    cli("backup", share / "copy.db", **env)
    assert data(cli, "reset", "--yes", **env)["turns"] == report["newTurns"]
    assert {"shared.db", "out.json", "copy.db"} <= {file.name for file in tmp_path.iterdir()}


@on_windows
def test_a_share_is_a_network_drive_and_a_long_path_is_not(tmp_path):
    assert opening.on_network_drive(on_share(tmp_path) / "ledger.db")
    assert not opening.on_network_drive(tmp_path / "ledger.db")
    assert not opening.on_network_drive(Path(rf"\\?\{tmp_path}\ledger.db"))


@on_windows
@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_an_export_refuses_the_ledger_in_any_case(cli, db, case):
    cli("import", CHATS)
    told = cli("export", "--all", "--force", "-o", case(str(db)), status=1).stderr
    assert "is the ledger itself" in told


def test_the_null_device_is_no_terminal_to_ask_on():
    command = [sys.executable, "-m", "chatledger", "reset"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    assert b"there is no terminal to ask on" in done.stderr


def captured(start_sidecar, tmp_path, opened, worked_in, excluded=()):
    """The titles that a window on one folder stores, of an agent's chats in several."""
    chat_folder = tmp_path / "User/workspaceStorage/1/chatSessions"
    folders = {"workspace": opened, "workspaceFolders": [opened], "excludeFolders": excluded}
    sidecar = start_sidecar(chatFolder=str(chat_folder), **folders)
    for name, cwd in worked_in.items():
        at = now() + 1
        events = harness.start(name, at, cwd), *harness.said(at, name)
        harness.log(tmp_path / "COPILOT_HOME", name, *events)
    until(lambda: sidecar.call("list").get("conversations"), "a chat")
    sidecar.stop()  # It stores all that is covered before it ends.
    return {chat["title"] for chat in start_sidecar(enabled=True).call("list")["conversations"]}


@pytest.mark.slow
@pytest.mark.parametrize("root", ["c:", r"\\nas.invalid\share"])
def test_capture_and_exclusions_ignore_the_case_of_a_windows_path(start_sidecar, tmp_path, root):
    worked_in = {
        "private": rf"{root.upper()}\Work\Private\sub",
        "outside": rf"{root}\Workshop",
        "inside": rf"{root.upper()}\WORK\app",
    }
    excluded = [rf"{root}\work\private"]
    assert captured(start_sidecar, tmp_path, rf"{root}\Work", worked_in, excluded) == {"inside"}


@pytest.mark.slow
def test_a_folder_behind_a_link_is_captured_and_excluded_by_its_real_path(start_sidecar, tmp_path):
    """On macOS, /tmp and /var are links. The editor keeps a link, and an agent logs where it leads."""
    (real := tmp_path / "private/work").joinpath("secret").mkdir(parents=True)
    link = symlink(tmp_path / "work", real)
    worked_in = {"secret": os.fspath(real / "secret"), "inside": os.fspath(real)}
    excluded = [str(link / "secret")]
    assert captured(start_sidecar, tmp_path, str(link), worked_in, excluded) == {"inside"}
