"""Every agent that came after the first three, through `import`, `watch` and a real sidecar."""

import json
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import pytest

from chatledger.capture.agent_logs import AgentLogs
from chatledger.model.consent import Period, Privacy
from chatledger.model.record import now
from chatledger.rules import consent
from chatledger.sources import registry
from chatledger.sources.logs import chats
from tests.capture.programs import WRITERS, user_folder
from tests.chats import all_bytes, guid
from tests.editor.waiting import until
from tests.sources.agents import databases

pytestmark = pytest.mark.slow

NEWER = sorted(registry.agent_names().keys() - set(consent.FIRST_AGENTS))


class Program:
    def __init__(self, layout, projects):
        self.source, self._write = WRITERS[layout]
        self._projects, self._chats = projects, defaultdict(list)

    def ask(self, chat, prompt, project="shop"):
        """The pauses keep each turn apart from what comes before and after, by the files' clock too."""
        (folder := self._projects / project).mkdir(exist_ok=True)
        time.sleep(0.03)
        self._chats[chat].append((prompt, now()))
        path = self._write(chat, folder, self._chats[chat])
        time.sleep(0.03)
        return path


@pytest.fixture
def window(start_sidecar, tmp_path):
    def open_on(project="shop", **more):
        folder = str(tmp_path / project)
        chats = (
            Path.home() / "editor" / "User" / "workspaceStorage" / guid(project) / "chatSessions"
        )
        facts = {"enabled": True, "workspaceTrusted": True, "chatFolder": str(chats)}
        facts |= {"workspace": folder, "workspaceFolders": [folder]} | more
        sidecar = start_sidecar(**facts)
        sidecar.change = lambda **changed: sidecar.call("configure", **facts | changed)
        return sidecar

    return open_on


def expect(ledger, *prompts):
    def stored():
        every = (turn for c in ledger.conversations() for turn in ledger.conversation(c.id).turns)
        return sorted(f"({turn.prompt})" if turn.superseded else turn.prompt for turn in every)

    until(lambda: stored() == sorted(prompts), f"the prompts {prompts}")


def answers(sidecar):
    return {agent["source"]: agent.get("captured") for agent in sidecar.call("status")["agents"]}


def test_every_newer_agent_is_tried_here():
    assert sorted({source for source, _ in WRITERS.values()}) == NEWER


@pytest.mark.parametrize("layout", WRITERS)
def test_an_agent_is_captured_audited_watched_and_imported(
    layout, window, ledger, db, cli, tmp_path
):
    program = Program(layout, tmp_path)
    for editor in ("Code", "Cursor"):  # A sidecar looks for new editors only twice a minute.
        user_folder(editor).mkdir(parents=True)
    program.ask("a", "EARLIER")
    sidecar, untrusted = window(), window("untrusted", workspaceTrusted=False, allowUntrusted=True)
    program.ask("c", "ELSEWHERE", "other")
    program.ask("d", "UNTRUSTED", "untrusted")
    program.ask("a", "one")
    program.ask("b", "two")
    expect(ledger, "one", "two")
    sidecar.change(enabled=False)
    program.ask("b", "WHILEOFF")
    sidecar.change(enabled=True)
    program.ask("b", "three")
    expect(ledger, "one", "two", "three")
    assert "problems" not in sidecar.call("status")
    sidecar.stop()
    untrusted.stop()
    left_out = ["EARLIER", "ELSEWHERE", "UNTRUSTED", "WHILEOFF"]
    assert [prompt for prompt in left_out if prompt.encode() in all_bytes(db)] == []
    places = {(c.source, c.workspace) for c in ledger.conversations()}
    assert places == {(program.source, (tmp_path / "shop").as_posix())}

    missing = json.loads(cli("audit", "sources", "--json").stdout)
    assert [row["source"] for row in missing] == [program.source] * len(left_out)

    with subprocess.Popen([sys.executable, "-m", "chatledger", "watch"]) as watch:
        try:
            expect(ledger, "one", "two", "three", *left_out)
            program.ask("a", "four")
            expect(ledger, "one", "two", "three", "four", *left_out)
        finally:
            watch.terminate()
    program.ask("e", "five")
    assert json.loads(cli("import", "--json").stdout)["newTurns"] == 1
    expect(ledger, "one", "two", "three", "four", "five", *left_out)


def test_an_earlier_opt_in_covers_a_newer_agent_only_from_the_user_s_yes(
    window, ledger, cli, tmp_path
):
    program = Program("gemini", tmp_path)
    first, second = window(optedInEarlier=True, captureWhileClosed=True), window("second")
    assert answers(second) == dict.fromkeys(consent.FIRST_AGENTS, True) | dict.fromkeys(NEWER)
    program.ask("a", "UNASKED")
    second.call("chooseAgents", capture={program.source: False})
    program.ask("a", "REFUSED")
    second.call("chooseAgents", capture={program.source: True})
    program.ask("a", "one")
    expect(ledger, "one")
    assert answers(first)[program.source] is True
    second.call("chooseAgents", capture={program.source: False})
    program.ask("a", "WITHDRAWN")
    first.stop()
    third = window()
    assert answers(third)[program.source] is False
    third.call("chooseAgents", capture={program.source: True})
    program.ask("a", "two")
    expect(ledger, "one", "two")
    missing = json.loads(cli("audit", "sources", "--json").stdout)
    assert [row["reason"] for row in missing] == ["not-covered"] * 3


@pytest.mark.parametrize("layout", ["opencode", "cursor database"])
def test_of_a_database_only_the_changed_chats_of_the_workspace_are_read(
    layout, ledger, tmp_path, monkeypatch
):
    program, read, chat_of = Program(layout, tmp_path), [], chats.of
    monkeypatch.setattr(chats, "of", lambda log: read.append(log.folder) or chat_of(log))
    program.ask("old", "EARLIER")
    user, shop = user_folder("Code"), (tmp_path / "shop").as_posix()
    period = Period(
        chat_folder=str(user / "workspaceStorage" / "1" / "chatSessions"),
        workspace=shop,
        trust="trusted",
        privacy=Privacy(),
        agent_folders=(shop,),
        opened_at=now(),
    )
    ledger.consent.opt_in(str(user))
    ledger.consent.open(period)
    logs = AgentLogs(str(user), (), {})

    def step():
        read.clear()
        logs.step(ledger, period, everything=True)
        return read

    step()
    program.ask("b", "ELSEWHERE", "other")
    path = program.ask("a", "one")
    assert step() == [shop]
    written = ledger.version()
    databases.save(path, [{"table": "settings", "value": "dark"}])
    assert (step(), ledger.version()) == ([], written)
