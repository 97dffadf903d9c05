"""A source that has one line in the registry is detected, discovered and watched."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from chatledger.capture.watcher import Watcher
from chatledger.model import record
from chatledger.model.consent import Period, Privacy
from chatledger.model.content import ToolCall, ToolResult
from chatledger.sources import discovery, registry
from chatledger.sources.source import Home
from tests.chats import lines, turns, write
from tests.editor.waiting import until
from tests.sources.toys import log, rows


def write_logs(folder, chats):
    for name, cwd, at, prompt in chats:
        hello = {"toy": "hello", "chat": name, "folder": cwd}
        asked = {"toy": "asked", "id": "1", "at": at, "text": prompt}
        answered = {"toy": "answered", "at": at + 1, "text": "Hello"}
        write(folder / name / "log.jsonl", lines(hello, asked, answered))


def write_document(folder, chats):
    write(folder / "toy.json", {"toyChats": chats})


def write_database(folder, chats):
    with closing(sqlite3.connect(folder / "toy.db")) as db, db:
        db.execute("BEGIN")
        db.execute("CREATE TABLE IF NOT EXISTS chats (name PRIMARY KEY, folder, at, prompt)")
        db.executemany("REPLACE INTO chats VALUES (?, ?, ?, ?)", chats)


TOYS = {
    "log": (log.SOURCE, write_logs),
    "document": (rows.DOCUMENT, write_document),
    "database": (rows.DATABASE, write_database),
}


@pytest.fixture(params=TOYS)
def save(request, monkeypatch, tmp_path):
    source, writer = TOYS[request.param]
    monkeypatch.setattr(registry, "SOURCES", [*registry.SOURCES, source])
    monkeypatch.setenv("TOY_HOME", str(tmp_path / "toy"))
    (folder := tmp_path / "toy" / "chats").mkdir(parents=True)
    return lambda *chats: writer(folder, chats)


def stored(ledger):
    return sorted((c.source, c.title, c.workspace) for c in ledger.conversations())


def test_it_is_discovered_and_detected(save, ledger, tmp_path):
    save(("a", "/w", 1, "Hi"))
    (place,) = discovery.discover(tmp_path)
    report = ledger.import_files([Path(place.path)])
    assert (place.program, report.problems, stored(ledger)) == ("Toy", [], [("toy", "Hi", "/w")])


def test_it_is_watched_for_the_window_s_workspace_alone(save, ledger, tmp_path):
    period = Period(
        chat_folder=str(tmp_path / "User" / "workspaceStorage" / "1" / "chatSessions"),
        workspace="/w",
        trust="trusted",
        privacy=Privacy(),
        agent_folders=("/w",),
        opened_at=record.now(),
    )
    faults = []
    ledger.consent.opt_in(str(tmp_path / "User"))
    watcher = Watcher(lambda: ledger, period, faults.append, lambda: None)
    chats = [("other", "/x", record.now(), "Elsewhere"), ("a", "/w", record.now(), "Hi")]
    save(*chats)
    until(lambda: stored(ledger), "the first chat")
    save(*chats, ("b", "/w", record.now(), "More"))
    until(lambda: len(stored(ledger)) > 1, "the second chat")
    watcher.stop(10)
    assert (stored(ledger), any(faults)) == ([("toy", "Hi", "/w"), ("toy", "More", "/w")], False)


@pytest.mark.parametrize("save", ["log"], indirect=True)
def test_a_reader_sets_any_field_of_a_turn_by_its_name(save, ledger, tmp_path):
    save(("a", "/w", 1, "Hi"))
    ledger.import_files([tmp_path / "toy"])
    assert turns(ledger)[0].completed_at == 2


def test_a_stored_record_may_have_fields_that_a_newer_version_added():
    written = '{"name": "a", "new": 1, "result": {"text": "b", "newer": [2]}}'
    assert record.stored(written, ToolCall) == ToolCall(name="a", result=ToolResult(text="b"))


CHATS = ("*.json",)
MOVED = Home("~/.toy/chats", CHATS, ("$TOY_CHATS", "$TOY_HOME/.toy/chats"))
SETTINGS = """{
  // "toy.storage": "/commented",
  "url": "https://example.com", "toy.storage": "~/set", /* "toy.storage": "/too" */
}"""


@pytest.mark.parametrize(
    ("home", "env", "expected"),
    [
        (MOVED, {"TOY_HOME": ""}, [".toy/chats"]),
        (MOVED, {"TOY_HOME": "~/moved"}, ["moved/.toy/chats"]),
        (MOVED, {"TOY_HOME": "~/moved", "TOY_CHATS": "~/set/chats"}, ["set/chats"]),
        (Home("~/.toy/chats/a*.json"), {}, [".toy/chats/a.json"]),
        (Home("User/chats", CHATS), {}, [".config/Code/User/chats", ".config/Toy/User/chats"]),
        (Home("User/chats", CHATS, editor="toy*"), {}, [".config/Toy/User/chats"]),
        (
            Home("User/chats", CHATS, editor="code", setting="toy.storage/chats"),
            {},
            [".config/Code/User/chats", "set/chats"],
        ),
    ],
)
def test_a_home_is_found_wherever_it_has_been_moved(home, env, expected, monkeypatch, tmp_path):
    monkeypatch.setattr(registry, "SOURCES", [replace(log.SOURCE, homes=(home,))])
    for folder in (".toy", "moved/.toy", "set", ".config/Code/User", ".config/Toy/User"):
        write(tmp_path / folder / "chats" / "a.json", {})
    (tmp_path / ".config/Code/User/settings.json").write_text(SETTINGS)
    found = discovery.discover(tmp_path, env, "linux")
    assert [Path(place.path) for place in found] == [tmp_path / each for each in expected]


def test_an_index_is_passed_over_in_silence_even_when_named(ledger, monkeypatch, tmp_path):
    source = replace(log.SOURCE, ignores=lambda path: path.name == "index.json")
    monkeypatch.setattr(registry, "SOURCES", [*registry.SOURCES, source])
    report = ledger.import_files([write(tmp_path / "index.json", b"[")])
    assert (report.files, report.problems) == (0, [])


def test_an_agent_that_is_added_after_the_opt_in_waits_for_an_answer(ledger, monkeypatch):
    ledger.consent.opt_in("/User")
    monkeypatch.setattr(registry, "SOURCES", [*registry.SOURCES, log.SOURCE])
    ledger.consent.opt_in("/User")
    agents = ledger.consent.agents("/User")
    assert [(each.name, each.captured) for each in agents if not each.captured] == [("Toy", None)]
