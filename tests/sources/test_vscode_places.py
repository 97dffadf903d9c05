"""Where a Local chat belongs, and the parts of it that are not what they seem."""

import os

import pytest

from chatledger.capture import file_stats
from chatledger.capture.session_store import SessionStore
from chatledger.sources import discovery
from chatledger.sources.vscode import workspace
from tests.chats import all_bytes, exported, lines, request, snapshot, turns, write


def chat_in(storage, *requests, **named):
    write(storage / "workspace.json", named)
    return write(storage / "chatSessions" / "a.jsonl", lines(snapshot(*requests or [request("a")])))


def test_a_file_share_keeps_its_host(cli, ledger, tmp_path):
    path = chat_in(tmp_path / "s", folder="file://nas/team/shop")
    cli("import", path, "--exclude", "//nas/team/shop")
    assert ledger.conversations() == []
    cli("import", path, "--exclude", "/team/shop")
    assert [each.workspace for each in ledger.conversations()] == ["//nas/team/shop"]


@pytest.mark.parametrize(
    ("listed", "excluded", "stored"),
    [
        ("../shop", "shop", 0),
        ("../shop", "all/other", 1),
        (None, "all/other", 0),
        (None, "shop", 1),
    ],
)
def test_one_excluded_root_excludes_its_workspace(cli, ledger, tmp_path, listed, excluded, stored):
    file = tmp_path / "all" / "all.code-workspace"
    if listed:
        write(file, f'{{"folders": [{{"path": "{listed}"}},] // Mine\n}}'.encode())
    cli(
        "import", chat_in(tmp_path / "s", workspace=file.as_uri()), "--exclude", tmp_path / excluded
    )
    assert len(ledger.conversations()) == stored


def test_an_empty_window_s_copilot_folder_is_in_lower_case(tmp_path):
    log = write(tmp_path / "globalStorage/github.copilot-chat/transcripts/a.jsonl", b"{}")
    chats = str(tmp_path / "globalStorage/emptyWindowChatSessions")
    assert list(file_stats.transcripts(chats)) == [str(log)]


def test_a_second_window_s_copilot_folder_belongs_to_the_same_workspace(tmp_path):
    chats = str(chat_in(tmp_path / "s", folder="file:///shop").parent)
    transcript = write(tmp_path / "s-1/GitHub.copilot-chat/transcripts/a.jsonl", b"{}")
    debug_log = write(tmp_path / "s-2/GitHub.copilot-chat/debug-logs/b/main.jsonl", b"{}")
    write(tmp_path / "other-1/GitHub.copilot-chat/transcripts/c.jsonl", b"{}")
    assert list(file_stats.editor(chats))[1:] == [str(transcript), str(debug_log)]
    assert transcript in SessionStore(chats).files_of("a")
    assert workspace.of(transcript) == workspace.of(debug_log) == ("/shop", ())


@pytest.mark.parametrize(
    ("launcher", "data", "variable"),
    [
        (None, "home/VSCode-linux-x64/data", None),
        (None, "stick/kept", "VSCODE_PORTABLE"),
        ("opt/editor/bin", "opt/editor/data", None),
        ("apps/Code.app/Contents/Resources/app/bin", "apps/code-portable-data", None),
    ],
)
def test_a_portable_editor_is_found_once(tmp_path, launcher, data, variable):
    storage = tmp_path / data / "user-data/User/workspaceStorage"
    storage.mkdir(parents=True)
    env = {variable: str(tmp_path / data)} if variable else {}
    if launcher:
        write(tmp_path / launcher / ("code.cmd" if os.name == "nt" else "code"), b"").chmod(0o755)
        env["PATH"] = str(tmp_path / launcher)
    for editors in ([], [str(storage.parent)]):
        (found,) = discovery.discover(tmp_path / "home", env, editors=editors)
        assert storage.samefile(found.path)


@pytest.mark.slow
def test_an_editor_with_its_own_data_folder_is_found_by_its_window_and_then_by_the_cli(
    start_sidecar, cli, tmp_path
):
    storage = tmp_path / "anywhere/User/workspaceStorage"
    chats = str(chat_in(storage / "s", folder="file:///shop").parent)
    for enabled in (False, True):
        sidecar = start_sidecar()
        sidecar.call("configure", enabled=enabled, workspaceTrusted=True, chatFolder=chats)
        assert {"program": "anywhere", "path": str(storage)} in sidecar.call("discover")["places"]
    assert "1 new turn" in cli("import", HOME=str(tmp_path / "home")).stdout


def test_a_terminal_s_notice_is_no_prompt(ledger, db, tmp_path):
    notice = request("n", 1, prompt="Terminal output: FILE", isSystemInitiated=True)
    ledger.import_files([chat_in(tmp_path / "s", request("a"), notice)])
    assert turns(ledger)[1].responses[0].text == "Answer to n"
    assert b"FILE" not in all_bytes(db)


def test_a_plan_is_kept(ledger, tmp_path):
    plan = {"kind": "planReview", "title": "Plan", "content": "First the cart"}
    ledger.import_files([chat_in(tmp_path / "s", request("a", response=[plan]))])
    assert "First the cart" in exported(ledger, "markdown")


def test_a_message_with_only_parts_has_their_text(ledger, tmp_path):
    message = {"parts": [{"text": "#file:a.py"}, {"text": " is slow"}]}
    ledger.import_files([chat_in(tmp_path / "s", request("a") | {"message": message})])
    assert turns(ledger)[0].prompt == "#file:a.py is slow"


def test_a_log_whose_requests_have_another_name_is_reported(ledger, tmp_path):
    renamed = {"kind": 0, "v": {"version": 3, "turns": [request("a")]}}
    title = {"kind": 1, "k": ["customTitle"], "v": "Named"}
    (problem,) = ledger.import_files([write(tmp_path / "a.jsonl", lines(renamed, title))]).problems
    assert "snapshot" in problem.message
