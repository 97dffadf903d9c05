"""What can be checked of Windows on any system: how its paths are compared."""

import json

from chatledger.rules.consent import is_within
from tests.chats import guid, lines, request, snapshot, write


def test_a_drive_or_a_share_matches_in_any_case_and_with_either_slash():
    assert is_within(r"C:\Work\App\src", ["c:/work/app"])
    assert is_within(r"\\Server\Share\App", ["//Server/Share"])
    assert not is_within(r"C:\Work\Apple", ["c:/work/app"])


def test_the_editor_and_an_agent_in_one_folder_are_one_workspace(cli, tmp_path):
    write(tmp_path / "in/workspace.json", {"folder": "file:///c%3A/Work/App"})
    write(tmp_path / "in/chatSessions/chat.jsonl", lines(snapshot(request("Hi"))))
    asked = {
        **{"type": "user", "uuid": guid("turn"), "parentUuid": None, "sessionId": guid("agent")},
        **{"cwd": r"C:\Work\App", "timestamp": "2026-01-02T03:04:05Z"},
        "message": {"role": "user", "content": "Hello"},
    }
    write(tmp_path / "in/agent.jsonl", lines(asked))
    cli("import", tmp_path / "in")
    chats = json.loads(cli("list", "--json").stdout)
    assert [chat["workspace"] for chat in chats] == ["c:/Work/App"] * 2
    assert "Removed 2 turns" in cli("purge", "--workspace", r"C:\Work\App", "--yes").stdout
