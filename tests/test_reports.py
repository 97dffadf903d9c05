"""Ways in which people have lost chats, with VS Code, its agents or other archives. One test each."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from chatledger.sources import read_file
from tests.chats import (
    exported,
    guid,
    lines,
    prompts,
    push,
    request,
    session,
    snapshot,
    turns,
    write,
)
from tests.editor.waiting import until
from tests.witnesses import agent_logs, claude, event, exchange, transcript

pytestmark = pytest.mark.slow

ONE, TWO, THREE = (request(name, 10 * at) for at, name in enumerate(["one", "two", "three"], 1))
CLI = [event("session.start", 0, sessionId="s"), *exchange(1, "one", "A"), *exchange(2, "two", "B")]


@pytest.fixture
def storage(tmp_path):
    return tmp_path / "home" / ".config" / "Code" / "User" / "workspaceStorage"


def chat(storage, workspace, *operations, name="chat"):
    write(storage / workspace / "workspace.json", {"folder": f"file:///{workspace}"})
    return write(storage / workspace / "chatSessions" / f"{guid(name)}.jsonl", lines(*operations))


def test_01_a_renamed_folder_keeps_its_chats(cli, ledger, storage, tmp_path):
    chat(storage, "old-name", snapshot(ONE))
    chat(storage, "new-name", snapshot(ONE, TWO))
    done = cli("import", HOME=str(tmp_path / "home"), XDG_CONFIG_HOME="", XDG_DATA_HOME="")
    assert f"Code             {storage}" in done.stderr
    assert (prompts(ledger), ledger.conversations()[0].workspace) == (["one", "two"], "/new-name")


def test_02_copies_that_diverged_are_merged(ledger, storage):
    chat(storage, "a", snapshot(ONE, TWO))
    chat(storage, "b", snapshot(ONE, THREE))
    ledger.import_files([storage])
    assert prompts(ledger) == ["one", "(two)", "three"]


def test_03_no_cap_on_the_number_of_chats(ledger, storage):
    for n in range(401):
        chat(storage, "a", snapshot(request(str(n)), id=n + 1), name=n)
    ledger.import_files([storage])
    assert len(ledger.conversations()) == 401


def test_04_a_log_cut_to_a_stub_erases_nothing_and_the_transcript_fills_in(ledger, storage):
    ledger.import_files([chat(storage, "a", snapshot(ONE))])
    chat(storage, "a", snapshot())
    write(
        storage / "a/GitHub.copilot-chat/transcripts/t.jsonl",
        transcript((11, "one", "A"), (21, "two", "B")),
    )
    ledger.import_files([storage])
    assert [(t.prompt, t.partial) for t in turns(ledger)] == [("one", False), ("two", True)]


def test_05_an_interrupted_import_goes_on_where_it_was(ledger, storage):
    def stop_halfway(done, total):
        if done == total // 2:
            raise KeyboardInterrupt

    for n in range(10):
        chat(storage, "a", snapshot(request(str(n)), id=n + 1), name=n)
    with pytest.raises(KeyboardInterrupt):
        ledger.import_files([storage], progress=stop_halfway)
    report = ledger.import_files([storage])
    assert (report.new_turns, report.duplicate_turns) == (6, 4)


def test_06_a_removed_message_is_kept_and_marked(ledger, storage):
    ledger.import_files([chat(storage, "a", snapshot(ONE, TWO), push(cut=1))])
    assert [(t.prompt, t.cut) for t in turns(ledger)] == [("one", False), ("two", True)]


def test_07_an_agent_s_cleanup_deletes_nothing_and_watch_needs_no_editor(cli, ledger, tmp_path):
    env = os.environ | {"HOME": str(tmp_path), "XDG_CONFIG_HOME": "", "XDG_DATA_HOME": ""}
    with subprocess.Popen([sys.executable, "-m", "chatledger", "watch"], env=env) as watching:
        try:
            for path, data in agent_logs("a", 1, "/w").items():
                write(tmp_path / path, data)
            until(lambda: ledger.totals().turns == 3, "the first turns")
            more = claude("b", 2, "more", "a", sessionId=guid("a"))
            write(tmp_path / "CLAUDE_CONFIG_DIR/projects/p/a.jsonl", lines(more), "ab")
            until(lambda: ledger.totals().turns == 4, "the next turn")
        finally:
            watching.send_signal(signal.SIGTERM)
    assert watching.returncode == 0
    shutil.rmtree(tmp_path / "CLAUDE_CONFIG_DIR")
    assert [(c.source, c.turns) for c in ledger.conversations() if c.source_gone] == [
        ("claude-code", 2)
    ]
    assert "(source gone)" in cli("list").stdout
    assert "Last:" in cli("status").stdout


def test_08_only_what_changed_is_read(storage):
    log = read_file.Found(
        chat(storage, "a", snapshot(*(request(str(n), n) for n in range(500)))), True
    )
    resume = read_file.read(log).resume
    write(log.path, lines(push(request("new", 600))), "ab")
    assert [o.content.prompt for o in read_file.read(log, resume).chats[0].observations] == ["new"]


def test_09_a_very_long_line_is_read(ledger, storage):
    ledger.import_files(
        [chat(storage, "a", snapshot(ONE), push(request("long", 20, answer="word " * 6_000_000)))]
    )
    assert [len(t.responses[0].text) for t in turns(ledger)] == [13, 30_000_000]


def test_10_an_unknown_event_is_counted(ledger, tmp_path):
    report = ledger.import_files(
        [write(tmp_path / "e.jsonl", lines(*CLI[:4], event("new.kind", 1), *CLI[4:]))]
    )
    assert (report.unknown_records, report.problems, prompts(ledger)) == (1, [], ["one", "two"])


def test_11_a_raw_line_separator_ends_no_line(ledger, tmp_path):
    ledger.import_files(
        [write(tmp_path / "e.jsonl", lines(*CLI).replace(b'"one"', '"o\u2028ne"'.encode()))]
    )
    assert prompts(ledger) == ["o\u2028ne", "two"]


def test_12_a_bad_line_costs_only_itself(ledger, tmp_path):
    torn = (
        lines(*CLI[:3])
        + lines(CLI[3])[:40]
        + lines(*CLI[4:]).replace(b'"B"', b'"B\nC"')
        + b"\0" * 50
    )
    report = ledger.import_files([write(tmp_path / "e.jsonl", torn)])
    assert [(p.file, p.line) for p in report.problems] == [(str(tmp_path / "e.jsonl"), 4)]
    assert (prompts(ledger), turns(ledger)[1].responses[0].text) == (["one", "two"], "B\nC")


def test_13_a_new_format_is_reported_and_not_taken_for_an_empty_chat(ledger, storage):
    chat(storage, "a", {"format": 4, "exchanges": ["Hello"]})
    assert "not a chat file" in ledger.import_files([storage]).problems[0].message


def test_14_a_chat_that_has_only_a_transcript_and_no_workspace(ledger, storage):
    write(storage / "a/GitHub.copilot-chat/transcripts/t.jsonl", transcript((11, "one", "A")))
    ledger.import_files([storage])
    assert [(c.session_id, c.turns, c.workspace) for c in ledger.conversations()] == [
        (guid("chat"), 1, None)
    ]


def test_15_a_second_chat_s_export_does_not_overwrite_the_first(cli, ledger, tmp_path):
    for name in "ab":
        ledger.import_files(
            [write(tmp_path / "in.json", session(request(name, prompt="Same title"), id=name))]
        )
    cli("export", guid("a"), "-o", tmp_path / "out.json")
    cli("export", guid("b"), "-o", tmp_path / "out.json", status=1)
    assert json.loads((tmp_path / "out.json").read_text())["conversations"][0]["summary"][
        "sessionId"
    ] == guid("a")


def test_16_a_chat_that_grows_is_read_again_and_an_import_checks_the_archive(ledger, storage):
    log = chat(storage, "a", snapshot(ONE))
    ledger.import_files([log])
    write(log, lines(push(TWO)), "ab")
    assert (ledger.import_files([log]).new_turns, ledger.import_files([log]).duplicate_turns) == (
        1,
        2,
    )
    assert "Answer to two" in exported(ledger)
