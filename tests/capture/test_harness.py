"""Real sidecars follow the logs of Copilot's harness, which the test writes."""

import json
import time

import pytest

from chatledger.capture.polling import Poller
from chatledger.model.record import now
from tests import witnesses
from tests.chats import all_bytes, guid, write
from tests.editor.waiting import until
from tests.harness import answer, export, forked, host_titles, log, prompt, said, start
from tests.ledger.write import test_agent_forks
from tests.ledger.write.test_agent_forks import SOURCES

pytestmark = pytest.mark.slow


@pytest.fixture
def home(tmp_path):
    return tmp_path / "COPILOT_HOME"


@pytest.fixture
def window(start_sidecar, tmp_path):
    def open_on(folder="/w", editor="editor", **more):
        user = tmp_path / editor / "User"
        chats = user / "workspaceStorage" / guid(folder) / "chatSessions"
        facts = {
            "enabled": True,
            "workspaceTrusted": True,
            "chatFolder": str(chats if folder else user / "globalStorage/emptyWindowChatSessions"),
            "workspace": folder,
            "workspaceFolders": [folder] if folder else [],
        } | more
        sidecar = start_sidecar(**facts)
        sidecar.change = lambda **changed: sidecar.call("configure", **facts | changed)
        return sidecar

    return open_on


def moment():
    """A time that nothing before or after it shares."""
    time.sleep(0.003)
    at = now()
    time.sleep(0.003)
    return at


def chat(home, name, cwd="/w"):
    at = moment()
    return log(home, name, start(name, at, str(cwd)), *said(at, name))


def expect(sidecar, **workspaces):
    def listed():
        return {c["title"]: c["workspace"] for c in sidecar.call("list")["conversations"]}

    until(lambda: listed() == workspaces, f"the chats {workspaces}")


def test_worktrees_count_as_their_repository_and_an_empty_window_has_its_own_chats(window, home):
    sidecar = window(excludeFolders=["/w/private"])
    chat(home, "loose", home / "chats" / "1")
    chat(home, "private", "/w.worktrees/task/private")
    chat(home, "other", "/other.worktrees/task")
    chat(home, "tree", "/w.worktrees/task")
    expect(sidecar, tree="/w")
    window(None)
    chat(home, "empty", home / "chats" / "2")
    expect(sidecar, tree="/w", empty=None)
    assert window("/x.worktrees/a", excludeFolders=["/x"]).call("status")["state"] == "excluded"


def test_an_appended_turn_s_own_workspace_is_kept_unless_it_is_excluded(window):
    sidecar = window(excludeFolders=["/private"])
    for name in ("other", "private"):
        sent = {"sessionId": name, "turnId": "1", "prompt": name, "workspace": f"file:///{name}"}
        outcome = sidecar.call("appendTurn", **sent)
    assert (outcome["persisted"], outcome["reason"]) == (False, "excluded")
    expect(sidecar, other="/other")


def test_a_remote_window_captures_no_local_log_at_the_same_path(window, home):
    remote = window("vscode-remote://ssh-remote+box/w")
    chat(home, "local")
    remote.stop()
    control = window()
    chat(home, "control")
    expect(control, control="/w")


def test_an_edit_that_cuts_the_log_loses_nothing_that_was_read(window, home):
    sidecar, at = window(), moment()
    first = [start("a", at), *said(at, "one")]
    log(home, "a", *first, *said(moment(), "two"))
    until(lambda: sidecar.call("status")["turns"] == 2, "both turns")
    log(home, "a", *first, *said(moment(), "a longer edit"))
    until(lambda: sidecar.call("status")["conversation"]["supersededTurns"], "the edit")
    found = sidecar.call("replay", id=guid("a"))["turns"]
    assert [t["prompt"] for t in found if t["superseded"]] == ["two"]


def test_a_fork_brings_in_no_turn_from_before_consent(window, home, db):
    old = said(moment(), "OFF")
    sidecar, at = window(), moment()
    path = log(home, "b", start("b", at), *old, forked(at, "a", "b"), *said(at, "new"))
    write(path.with_name("workspace.yaml"), b"name: OFF (fork)")
    expect(sidecar, new="/w")
    sidecar.stop()
    assert b"OFF" not in all_bytes(db)


@pytest.mark.parametrize("source", [name for name in SOURCES if not name.startswith("copilot")])
def test_no_agent_s_fork_brings_in_a_turn_from_before_consent(
    window, tmp_path, monkeypatch, source
):
    """The shared turn is 1 s after the start, and the fork is made at 5 s."""
    sidecar = window()
    for module in (witnesses, test_agent_forks):
        monkeypatch.setattr(module, "START", moment() - 4_000)
    is_codex = source.startswith("codex")
    SOURCES[source](tmp_path / ("CODEX_HOME" if is_codex else "CLAUDE_CONFIG_DIR/projects/p"))

    def stored():
        chats = sidecar.call("list")["conversations"]
        return {t["prompt"] for c in chats for t in sidecar.call("replay", id=c["id"])["turns"]}

    until(lambda: "fork" in stored(), "the fork's own turn")
    assert "one" not in stored()


def test_renames_in_the_cli_and_in_the_agent_host_are_followed(window, home, tmp_path):
    sidecar = window()
    path = chat(home, "a")
    expect(sidecar, a="/w")
    write(path.with_name("workspace.yaml"), b"name: Typed\nuser_named: true")
    expect(sidecar, Typed="/w")
    host_titles(tmp_path / "editor", "a", "Renamed", b="Early")
    expect(sidecar, Renamed="/w")
    chat(home, "b")
    expect(sidecar, Renamed="/w", Early="/w")


def test_a_snapshot_finds_its_log_and_adds_nothing(window, home):
    sidecar, at = window(), moment()
    one = said(at, "one")
    log(home, "a", start("a", at), *one)
    log(home, "b", start("b", at + 500), *one, forked(at + 500, "a", "b"))
    until(lambda: sidecar.call("list")["total"] == 2, "the chat and its fork")

    def shown(*asked, **more):
        taken = sidecar.call("snapshot", text=json.dumps(export(*asked, **more)), manual=True)
        return taken["savedTurns"], taken["conversation"] and taken["conversation"]["sessionId"]

    assert shown((at, one[0])) == (0, guid("a"))
    assert shown((at, one[0]), ids=lambda n: f"request_{guid(n)}", lead=1) == (0, guid("a"))
    assert shown((at, one[0]), ids=guid) == (0, guid("b"))
    assert shown() == (0, None)
    refused = export((moment(), prompt(at, "Not signed in")))
    refused["requests"][0] |= {"response": [], "modelState": {"value": 3}}
    assert not sidecar.call("snapshot", text=json.dumps(refused), manual=True)["savedTurns"]
    assert sidecar.call("status")["totals"]["turns"] == 1


def test_off_in_one_window_holds_in_all_of_that_editor_until_any_turns_it_on(window, home, db):
    first, second, foreign = window(), window("/x"), window("/y", editor="another")
    since = moment()
    first.change(enabled=False)
    assert second.append("t", "OFF") == {"persisted": False, "reason": "disabled"}
    until(lambda: second.notifications[-1]["params"]["state"] == "disabled", "the news")
    chat(home, "OFF", "/x")
    # Neither a change of its other facts nor a restart makes the stale window's word new.
    assert second.change(storeAttachments=True)["state"] == "disabled"
    assert window("/x", since=moment(), enabledSince=since).call("status")["state"] == "disabled"
    chat(home, "foreign", "/y")
    expect(foreign, foreign="/y")

    first.change(enabled=True)
    assert window(enabled=False, enabledSince=since).call("status")["state"] == "disabled"
    chat(home, "again", "/x")
    expect(second, foreign="/y", again="/x")
    assert second.call("status")["state"] == "on"
    assert b"OFF" not in all_bytes(db)


@pytest.mark.parametrize("lasting", [True, False])
def test_lasting_consent_covers_the_time_with_no_window(window, home, lasting):
    window(captureWhileClosed=lasting).stop()
    window(
        "/untrusted", captureWhileClosed=lasting, workspaceTrusted=False, allowUntrusted=True
    ).stop()
    chat(home, "closed")
    chat(home, "untrusted", "/untrusted")
    later = window("/x", captureWhileClosed=lasting)
    chat(home, "open", "/x")
    expect(later, open="/x", **{"closed": "/w"} if lasting else {})


@pytest.mark.parametrize(
    "withdrawal",
    [
        {"captureWhileClosed": False},
        {"enabled": False},
        {"workspaceTrusted": False},
        {"excludeFolders": ["/w"]},
    ],
    ids=str,
)
@pytest.mark.parametrize("while_closed", [True, False])
def test_lasting_consent_ends_when_it_is_withdrawn(window, home, withdrawal, while_closed):
    sidecar = window(captureWhileClosed=True)
    if not while_closed:
        sidecar.change(**withdrawal)
    sidecar.stop()
    chat(home, "withdrawn")
    if while_closed:
        window(**{"captureWhileClosed": True} | withdrawal).stop()
    later = window("/x", captureWhileClosed=True)
    chat(home, "open", "/x")
    expect(later, open="/x")


def test_lasting_consent_takes_up_new_privacy_options(window, home):
    window(captureWhileClosed=True, storeAttachments=True).stop()
    log(home, "a", start("a"), prompt(moment(), "a", attachments=[{"text": "FILE"}]))
    later = window("/x", captureWhileClosed=True)
    log(home, "b", start("b"), prompt(moment(), "b", attachments=[{"text": "FILE"}]))
    expect(later, a="/w", b="/w")
    assert "FILE" not in later.call("export", all=True, format="json")["text"]


def test_switching_off_only_pauses_lasting_consent(window, home):
    window(captureWhileClosed=True).stop()
    other = window("/x", captureWhileClosed=True)
    other.change(enabled=False)
    chat(home, "off")
    other.change(enabled=True)
    chat(home, "on")
    expect(other, on="/w")


def test_a_window_that_another_switched_off_stores_nothing_as_it_closes(window, home, db):
    first, second, at = window(), window("/x"), moment()
    log(home, "a", start("a", at), prompt(at, "a"))
    expect(first, a="/w")
    second.change(enabled=False)
    until(lambda: first.notifications[-1]["params"]["state"] == "disabled", "the news")
    log(home, "a", answer(moment(), "OFF"), mode="ab")
    first.stop()
    assert b"OFF" not in all_bytes(db)


def test_every_change_among_many_files_is_noticed_in_turn(tmp_path):
    paths = [write(tmp_path / str(n) / "events.jsonl", b"") for n in range(700)]
    (tmp_path / "waiting").mkdir()
    poller = Poller(tmp_path, "*/events.jsonl")
    assert len(poller.poll()) == len(paths)
    poller.settle([str(paths.pop())])
    paths += [tmp_path / "waiting" / "events.jsonl", tmp_path / "new" / "events.jsonl"]
    for _ in range(2):
        seen = set()
        for path in [*paths, tmp_path / "699" / "events.jsonl"]:
            write(path, b"more", "ab")
        for _ in range(10):
            seen |= poller.poll().keys()
            poller.settle()
        assert seen == set(map(str, paths))
