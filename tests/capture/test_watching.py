"""A real sidecar follows a folder that the test writes to, as the editor would."""

import os
import time

import pytest

from chatledger.model.record import now
from chatledger.rules import consent
from tests.chats import all_bytes, lines, push, request, snapshot, tool_request, write
from tests.editor.waiting import until

pytestmark = pytest.mark.slow


@pytest.fixture
def log(tmp_path):
    return tmp_path / "storage" / "chatSessions" / "chat.jsonl"


@pytest.fixture
def window(start_sidecar, log):
    def start(**facts):
        sidecar = start_sidecar()
        sidecar.facts = {
            "enabled": True,
            "workspaceTrusted": True,
            "chatFolder": str(log.parent),
            "workspace": "/w",
        }
        sidecar.call("configure", **sidecar.facts | facts)
        return sidecar

    return start


def ask(name, **more):
    """A request that is asked now, and in no other millisecond than what comes before or after."""
    time.sleep(0.003)
    made = request(name, now(), **more)
    time.sleep(0.003)
    return made


def stored(sidecar):
    found = sidecar.call("list")["conversations"]
    return [turn for c in found for turn in sidecar.call("replay", id=c["id"])["turns"]]


def expect(sidecar, *prompts):
    def seen():
        return tuple(
            f"({t['prompt']})" if t["superseded"] else t["prompt"] for t in stored(sidecar)
        )

    until(lambda: seen() == prompts, f"the prompts {prompts}")


def test_a_growing_edited_compacted_and_emptied_log_is_followed(window, log):
    sidecar = window()
    one, two = ask("one"), ask("two")
    write(log, lines(snapshot(one)))
    expect(sidecar, "one")

    line = lines(push(two))
    write(log, line[:50], "ab")
    time.sleep(1)
    assert "problems" not in sidecar.call("status")
    write(log, line[50:], "ab")
    expect(sidecar, "one", "two")

    edit = ask("edit")
    write(log, lines(push(edit, cut=1)), "ab")
    expect(sidecar, "one", "(two)", "edit")
    write(log, lines(snapshot(one, edit, ask("compacted"), customTitle="Named")))
    expect(sidecar, "one", "(two)", "edit", "compacted")

    write(log, lines(snapshot()))
    write(log.with_name("other.jsonl"), lines(snapshot(ask("other"), id="other")))
    expect(sidecar, "other", "one", "(two)", "edit", "compacted")
    assert [(c["title"], c["workspace"]) for c in sidecar.call("list")["conversations"]] == [
        ("other", "/w"),
        ("Named", "/w"),
    ]


def test_only_turns_asked_while_it_was_on_are_stored(window, log, db):
    before = ask("OFF before")
    sidecar = window()
    on = ask("on")
    sidecar.call("configure", **sidecar.facts | {"enabled": False})
    off = ask("OFF between")
    sidecar.call("configure", **sidecar.facts | {"workspaceTrusted": False})
    untrusted = ask("OFF untrusted")
    sidecar.call("configure", **sidecar.facts, since=0)
    write(
        log, lines(snapshot(before, on, off, untrusted, ask("on again"), customTitle="OFF title"))
    )
    expect(sidecar, "on", "on again")
    assert [turn["followsGap"] for turn in stored(sidecar)] == [True, True]
    sidecar.stop()
    assert b"OFF" not in all_bytes(db)


def test_a_fork_does_not_bring_in_turns_from_before_consent(window, log):
    old = ask("old")
    sidecar = window()
    copy = old | {"requestId": "copy", "timestamp": now()}
    write(log, lines(snapshot(copy, ask("new"))))
    expect(sidecar, "new")


def test_a_turn_gets_the_privacy_options_of_its_own_time(window, log):
    def reading(name):
        time.sleep(0.003)
        return tool_request(name, "read_file", {"filePath": "/a"}, f"Text {name}", at=now())

    sidecar = window()
    first = reading("first")
    time.sleep(0.003)
    sidecar.call("configure", **sidecar.facts, storeAttachments=True)
    write(log, lines(snapshot(first, reading("second"))))
    expect(sidecar, "first", "second")
    assert [t["toolCalls"][0]["result"].get("text") for t in stored(sidecar)] == [
        None,
        "Text second",
    ]


def test_turns_saved_after_the_window_closed_are_stored_by_any_later_sidecar(window, log, tmp_path):
    first = window()
    last = ask("last words")
    first.stop()
    write(log, lines(snapshot(last, ask("after closing"))))
    expect(window(chatFolder=str(tmp_path / "elsewhere")), "last words")


def test_a_restarted_sidecar_catches_up_on_what_another_passed_over(window, log, tmp_path):
    since = now()
    window().stop()
    write(log, lines(snapshot(ask("while it was down"))))
    other = window(chatFolder=str(tmp_path / "elsewhere"))
    until(lambda: other.notifications, "the other window's first scan")
    time.sleep(1)
    assert stored(other) == []
    expect(window(since=since), "while it was down")


def test_a_killed_sidecar_s_period_ends_within_two_minutes_of_its_last_sign(window, log, db):
    hour_ago = now() - 3_600_000
    window(since=hour_ago).kill()
    (alive,) = db.parent.rglob("*.alive")
    os.utime(alive, (hour_ago / 1000 + 1, hour_ago / 1000 + 1))
    write(
        log,
        lines(
            snapshot(
                request("soon", hour_ago + consent.HEARTBEAT_MS),
                request("late", hour_ago + 121_000),
            )
        ),
    )
    sidecar = window()
    write(log, lines(push(ask("now"))), "ab")
    expect(sidecar, "soon", "now")


def test_a_second_window_does_not_end_the_period_of_the_first(window, log, tmp_path):
    first = window()
    window(chatFolder=str(tmp_path / "elsewhere"))
    time.sleep(1)
    write(log, lines(snapshot(ask("still on"))))
    expect(first, "still on")


def test_a_file_that_cannot_be_read_shows_in_the_status(window, log):
    sidecar = window()
    write(log, lines(snapshot(ask("one"))) + b"garbage\n" + lines(push(ask("two"))))
    (problem,) = until(lambda: sidecar.call("status").get("problems"), "a problem")
    assert (problem["file"], problem["line"]) == (str(log), 2)
    expect(sidecar, "one", "two")


def test_a_rename_made_while_it_was_off_is_not_swept_up(window, log, db):
    sidecar = window()
    write(log, lines(snapshot(ask("on"))))
    expect(sidecar, "on")
    sidecar.call("configure", **sidecar.facts | {"enabled": False})
    write(log, lines({"kind": 1, "k": ["customTitle"], "v": "OFF"}), "ab")
    time.sleep(0.1)
    sidecar.call("configure", **sidecar.facts)
    sidecar.stop()
    assert b"OFF" not in all_bytes(db)
