"""The drift check counts what a ledger holds, and reports every difference. No agent runs here."""

import os
import subprocess
import sys
from pathlib import Path

import click
import pytest

from drift_check import report
from drift_check.measure import Counts, Found, count, leaks
from drift_check.recording import Recording
from tests.chats import lines, write

EXPECTED = Counts(2, 4, 1, 3, 4000, 200)


def record(folder, prompt="Say hello [plain]", failure=""):
    """A recording of Copilot, whose log has one turn and no usage."""
    recording = Recording(folder)
    start = {"sessionId": "s", "producer": "copilot-agent", "version": 1}
    events = [
        ("session.start", start),
        ("user.message", {"content": prompt}),
        ("assistant.message", {"messageId": "m", "content": "ANSWER plain."}),
    ]
    log = (
        {"type": kind, "data": data, "id": str(n), "timestamp": f"2026-01-01T00:00:0{n}.000Z"}
        for n, (kind, data) in enumerate(events)
    )
    write(recording.home / ".copilot/session-state/s/events.jsonl", lines(*log))
    recording.finish(failure)
    return recording


def recheck(folder, scenario):
    arguments = ["copilot", "--scenario", scenario, "--recheck", folder]
    paths = [Path(report.__file__).parents[1], *sys.path]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    command = [sys.executable, "-X", "utf8", "-m", "drift_check", *arguments]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=env)
    return done.returncode, [" ".join(line.split()) for line in done.stdout.splitlines()]


def test_what_a_fork_shares_counts_once_and_cached_tokens_are_input():
    usage = {"inputTokens": 500, "cacheReadTokens": 400, "cacheWriteTokens": 100}
    turn = {"usage": [usage | {"outputTokens": 50}, {"outputTokens": 1}]}
    listed = [
        {"turns": 2, "supersededTurns": 1, "toolCalls": 2},
        {"turns": 2, "sharedTurns": 1, "supersededTurns": 0, "toolCalls": 3},
    ]
    exported = [
        {"turns": [turn, turn | {"superseded": True}, {}]},
        {"turns": [turn | {"shared": True}, turn]},
    ]
    assert count(listed, exported) == Counts(2, 3, 1, 5, 3000, 153)


@pytest.mark.parametrize("name", Counts._fields)
def test_a_wrong_count_is_named_with_both_figures(name):
    found = Found(EXPECTED._replace(**{name: 7}), [], 0, [])
    assert report.differences(EXPECTED, found) == [
        f"{name.replace('_', ' ')}: 7, expected {getattr(EXPECTED, name)}"
    ]


def test_leaks_unknown_records_and_problems_are_differences():
    assert report.differences(EXPECTED, Found(EXPECTED, ["MARKREAD"], 3, ["a.jsonl: cut"])) == [
        "file content in the ledger: MARKREAD",
        "unknown records: 3",
        "problem: a.jsonl: cut",
    ]


def test_file_content_is_found_in_any_file_of_the_ledger(tmp_path):
    write(tmp_path / "ledger.db", "Markdown\0MARKOLD")
    write(tmp_path / "ledger.db.d/index", "\0markread\0")
    assert leaks(tmp_path) == ["MARKOLD", "MARKREAD"]


def test_a_recording_that_is_as_expected_passes(tmp_path):
    record(tmp_path / "copilot/error")
    status, printed = recheck(tmp_path, "error")
    assert (status, printed[2], printed[-1]) == (0, "error 1 1 0 0 0 0 ok", "As expected: 1 of 1.")


def test_a_recording_that_differs_fails_and_is_named(tmp_path):
    recording = record(tmp_path / "copilot/plain", prompt="Explain MARKREAD")
    status, printed = recheck(tmp_path, "plain")
    assert status == 1
    assert printed[2:] == [
        "plain 1 1 0 0 0 0 DIFFERS",
        "input tokens: 0, expected 1000",
        "output tokens: 0, expected 50",
        "file content in the ledger: MARKREAD",
        f"recording: {recording.folder}",
        "",
        "As expected: 0 of 1.",
    ]


def test_a_recording_that_could_prove_nothing_is_a_fault(tmp_path):
    assert Recording(tmp_path / "none").fault([]) == "there is no recording"
    assert record(tmp_path / "stuck", failure="no exit").fault([]).endswith("finish: no exit")
    recording = record(tmp_path / "whole", prompt="MARKOLD")
    write(recording.project / "notes.txt", "MARKREAD")
    assert recording.fault(["MARKOLD"]) is None
    assert "did not log MARKREAD" in recording.fault(["MARKOLD", "MARKREAD"])


def test_keeping_replaces_a_recording_but_no_other_folder(tmp_path):
    new, old = record(tmp_path / "new"), record(tmp_path / "old", failure="no exit")
    new.copy_to(old)
    assert old.fault([]) is None
    write(tmp_path / "mine/work.txt", "Mine")
    with pytest.raises(click.ClickException, match="not a recording"):
        new.copy_to(Recording(tmp_path / "mine"))
    assert (tmp_path / "mine/work.txt").exists()
