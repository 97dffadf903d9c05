"""Where a Local chat belongs, and the parts of it that are not what they seem."""

import pytest

from chatledger.capture import file_stats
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
