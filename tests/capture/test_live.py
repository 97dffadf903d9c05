"""A real sidecar, with Copilot's signals and the agents' logs written by the test."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from chatledger.model.record import now
from tests.chats import all_bytes, guid, lines, session, snapshot, write
from tests.editor.waiting import until
from tests.witnesses import agent_logs, copilot_request, session_store, transcript

pytestmark = pytest.mark.slow


@pytest.fixture
def storage(tmp_path):
    return tmp_path / "User" / "workspaceStorage" / "1"


@pytest.fixture
def window(start_sidecar, storage):
    def start(**facts):
        place = {
            "chatFolder": str(storage / "chatSessions"),
            "workspace": "/w",
            "workspaceFolders": ["/w"],
        }
        sidecar = start_sidecar(**place | {"since": now() - 60_000} | facts)
        until(lambda: sidecar.notifications, "the first scan")
        return sidecar

    return start


def signal(storage, id="chat", *exchanges):
    path = storage / "GitHub.copilot-chat" / "transcripts" / f"{guid(id)}.jsonl"
    write(path, transcript(*exchanges, id=id, at=now() - 1000))


def wanted(sidecar):
    return sum(n["method"] == "chatledger/snapshotWanted" for n in sidecar.notifications)


def take(sidecar, *requests, **more):
    return sidecar.call("snapshot", text=json.dumps(session(*requests, id=None)), **more)


def stored(sidecar):
    found = sidecar.call("list")["conversations"]
    return [turn for c in found for turn in sidecar.call("replay", id=c["id"])["turns"]]


def test_an_edited_first_prompt_is_kept_before_any_save_and_once_after(window, storage):
    sidecar = window()
    time.sleep(1)
    assert wanted(sidecar) == 0
    signal(storage)
    until(lambda: wanted(sidecar), "a request for a snapshot")
    first, edit = copilot_request("first", now()), copilot_request("edit", now() + 1)
    assert take(sidecar, first)["savedTurns"] == 1
    assert take(sidecar, edit)["conversation"]["sessionId"] == guid("chat")

    write(storage / "chatSessions" / f"{guid('chat')}.jsonl", lines(snapshot(edit)))
    until(lambda: stored(sidecar)[-1]["witnesses"] == ["chat-file", "snapshot"], "the file")
    assert [(t["prompt"], t["superseded"]) for t in stored(sidecar)] == [
        ("first", True),
        ("edit", False),
    ]


@pytest.mark.parametrize(
    ("agent", "asked_ago", "named"),
    [
        ("github.copilot.editsAgent", 2_000, True),
        ("github.copilot.editsAgent", -2_000, False),
        ("github.copilot.editsAgent", 50_000, False),
        ("agent-host-claude", 2_000, False),
    ],
)
def test_a_running_first_turn_belongs_to_the_session_it_began(
    window, storage, agent, asked_ago, named
):
    sidecar = window()
    asked = {"requestId": guid("r"), "timestamp": now() - asked_ago, "message": "first"}
    signal(storage)
    until(lambda: wanted(sidecar), "a request for a snapshot")
    found = take(sidecar, asked | {"agent": {"id": agent}, "modelState": {"value": 2}})
    assert (found["conversation"] or {}).get("sessionId") == (guid("chat") if named else None)
    assert found["savedTurns"] == named


def test_turns_that_copilot_wrote_in_one_batch_are_all_kept(window, storage):
    sidecar = window()
    signal(storage)
    at = now()
    for prompt in ("one", "two"):
        session_store(storage.parents[1], at, prompt, "Answer")
    until(lambda: len(stored(sidecar)) == 2, "both turns")
    assert {turn["prompt"] for turn in stored(sidecar)} == {"one", "two"}


def test_the_status_means_the_chat_in_focus(window, storage):
    sidecar = window()
    chats = {
        name: copilot_request(name, now() + n, id=name) for n, name in enumerate(["older", "newer"])
    }
    for name in ("newer", "older"):
        signal(storage, name)
        take(sidecar, chats[name])
    assert sidecar.call("status")["conversation"]["title"] == "older"


def test_a_snapshot_stores_no_unconsented_turn_and_no_stranger_s_chat(window, storage):
    sidecar = window()
    signal(storage)
    running = {
        "requestId": guid("r"),
        "timestamp": now(),
        "message": "running",
        "modelState": {"value": 2},
    }
    take(sidecar, copilot_request("before", now() - 90_000), running)
    assert [(t["prompt"], t["state"]) for t in stored(sidecar)] == [("running", "running")]
    stranger = copilot_request("stranger", now(), id="unknown")
    assert take(sidecar, stranger) == {"conversation": None, "savedTurns": 0}
    assert take(sidecar, stranger, manual=True)["savedTurns"] == 1


def test_the_session_store_fills_in_this_workspace_s_background_chats(window, storage, db):
    sidecar = window()
    signal(storage)
    session_store(storage.parents[1], now(), "ELSEWHERE", "A", id="another workspace's")
    session_store(storage.parents[1], now(), "background", "Answer")
    (turn,) = until(lambda: stored(sidecar), "the turn")
    assert (turn["prompt"], turn["partial"], turn["responses"]) == (
        "background",
        True,
        [{"text": "Answer"}],
    )
    assert b"ELSEWHERE" not in all_bytes(db)


def test_a_turn_that_ended_after_the_opt_in_but_began_before_stays_out(window, storage, db):
    signal(storage)
    at = now()
    sidecar = window(since=at - 1)
    for prompt in ("ASKED WHILE OFF", "WRITTEN IN THE SAME BATCH"):
        session_store(storage.parents[1], at, prompt, "A")
    session_store(storage.parents[1], at + 3_000, "ASKED BEFORE THAT BATCH WAS WRITTEN", "A")
    session_store(storage.parents[1], at + 6_000, "next", "A")
    assert [t["prompt"] for t in until(lambda: stored(sidecar), "the turn")] == ["next"]


def test_a_turn_asked_between_two_periods_stays_out(window, storage, db):
    sidecar = window()
    signal(storage)
    session_store(storage.parents[1], now(), "while on", "A")
    until(lambda: stored(sidecar), "the first turn")
    folder = str(storage / "chatSessions")
    for enabled in (False, True):
        sidecar.call("configure", enabled=enabled, workspaceTrusted=True, chatFolder=folder)
    session_store(storage.parents[1], now() + 3_000, "ASKED WHILE OFF", "A")
    session_store(storage.parents[1], now() + 6_000, "on again", "A")
    until(lambda: b"on again" in all_bytes(db), "the last turn")
    assert b"ASKED WHILE OFF" not in all_bytes(db)


def test_a_large_chat_is_not_exported(window, storage):
    large = copilot_request("large", now(), answer="x" * 3_000_000)
    write(storage / "chatSessions" / f"{guid('chat')}.jsonl", lines(snapshot(large)))
    sidecar = window()
    signal(storage, "chat", (now(), "more", "Answer"))
    until(lambda: len(stored(sidecar)) == 2, "the transcript's turn")
    assert wanted(sidecar) == 0


def test_a_changed_command_or_format_shows_in_the_status(window, storage):
    def notices():
        return [notice["message"][:24] for notice in sidecar.call("status")["health"]["notices"]]

    sidecar = window()
    sidecar.call("snapshot", text=None)
    assert notices() == ["The editor gave no snaps"]
    take(sidecar)
    assert notices() == []
    assert sidecar.call("snapshot", text="") == {"conversation": None, "savedTurns": 0}
    assert notices() == []
    assert "no list of requests" in sidecar.error("snapshot", text='{"turns": []}')["message"]
    with closing(sqlite3.connect(session_store(storage.parents[1], 1, "", ""))) as changed:
        changed.execute("ALTER TABLE turns RENAME TO exchanges")
    until(
        lambda: notices() == ["The editor gave no snaps", "Copilot's session store "],
        "both notices",
    )
    write(storage / "chatSessions" / "a.jsonl", lines(snapshot(copilot_request("saved", now()))))
    assert until(lambda: stored(sidecar), "the file's turn")[0]["prompt"] == "saved"


def test_agents_are_captured_by_working_folder_within_consent(window, tmp_path, db):
    sidecar = window(excludeFolders=["/w/private"])
    logs = [
        ("OTHER", now(), "/work"),
        ("EARLY", now() - 90_000, "/w"),
        ("EXCLUDED", now(), "/w/private/a"),
        ("ours", now(), "/w/sub"),
    ]
    for log in logs:
        for path, data in agent_logs(*log).items():
            write(tmp_path / path, data)
    until(lambda: len(stored(sidecar)) >= 3, "the agents' turns")
    assert sorted(t["prompt"] for t in stored(sidecar)) == ["claude ours", "cli ours", "codex ours"]
    assert not any(f" {name}".encode() in all_bytes(db) for name, _, _ in logs[:3])


def test_agents_are_not_captured_in_an_untrusted_workspace(window, tmp_path, storage):
    for path, data in agent_logs("a", now(), "/w").items():
        write(tmp_path / path, data)
    write(storage / "chatSessions" / "a.jsonl", lines(snapshot(copilot_request("chat", now()))))
    sidecar = window(workspaceTrusted=False, allowUntrusted=True)
    until(lambda: stored(sidecar), "the chat")
    time.sleep(2)
    assert [t["prompt"] for t in stored(sidecar)] == ["chat"]


def test_an_excluded_workspace_stores_nothing(start_sidecar, db):
    sidecar = start_sidecar(
        workspace="vscode-remote://host/home/w/app", excludeFolders=["/home/w/"]
    )
    assert sidecar.append("t") == {"persisted": False, "reason": "excluded"}
    assert not db.parent.exists()
