"""Consent across an editor's windows: a second one, a dropped tab, and none at all."""

import json
import time

import pytest
from playwright.sync_api import expect

from tests.editor.driver.copilot import Copilot
from tests.editor.driver.endpoint import Endpoint
from tests.editor.driver.extension import Extension
from tests.editor.waiting import until

OFFER = "go on working after a window closes"
# A sidecar looks at the logs twice a second, so one that still captures needs less than this.
CAPTURE_SECONDS = 3


@pytest.fixture
def endpoint():
    with Endpoint() as endpoint:
        yield endpoint


def test_off_in_one_window_stops_a_second_one_and_a_dropped_tab(start_editor, endpoint):
    editor = start_editor(settings={"chatledger.enabled": True})
    extension, copilot = Extension(editor), Copilot(editor, endpoint)
    extension.shows("0 turns")
    folder = editor.project.with_name("second")
    folder.mkdir()
    second = editor.another_window(folder)
    seconds = Extension(second)
    seconds.shows("0 turns")
    copilot.ask("While on", folder=folder)
    extension.stored("While on")

    editor.clear_notifications()
    extension.menu("Turn Off")
    seconds.shows("off")
    until(lambda: not editor.sidecars(), "both sidecars to exit")
    copilot.ask("While off", folder=folder)

    second.clear_notifications()
    seconds.menu("Persist chat history")
    extension.shows("0 turns")
    copilot.ask("On again", folder=folder)
    extension.stored("On again")

    second.drop()
    copilot.ask("Tab dropped, still on", folder=folder)
    extension.stored("Tab dropped, still on")
    editor.clear_notifications()
    extension.menu("Turn Off")
    extension.shows("off")
    until(lambda: len(editor.sidecars()) == 1, "only the dropped tab's sidecar to be left")
    copilot.ask("Tab dropped, off", folder=folder)
    time.sleep(CAPTURE_SECONDS)
    assert len(editor.sidecars()) == 1
    assert b"Tab dropped, off" not in extension.bytes()

    extension.toggle()
    extension.shows("0 turns")
    copilot.ask("On at last", folder=folder)
    extension.stored("On at last")
    assert sorted(extension.prompts()) == [
        "On again",
        "On at last",
        "Tab dropped, still on",
        "While on",
    ]


def test_consent_outlasts_the_window_only_once_agreed_and_until_withdrawn(start_editor, endpoint):
    editor = start_editor(settings={"chatledger.enabled": True})
    extension, copilot = Extension(editor), Copilot(editor, endpoint)
    offer = editor.notification(OFFER)
    assert editor.setting("chatledger.captureWhileClosed") is False
    expect(editor.page.get_by_text("was upgraded")).to_have_count(0)
    editor.screenshot("offer-while-closed")
    offer.get_by_role("button", name="Store Them").click()
    until(lambda: editor.setting("chatledger.captureWhileClosed"), "the setting to be turned on")
    extension.api("status")  # It answers once the sidecar has the new facts.

    editor.stop()
    copilot.ask("With no window")
    editor.start()
    extension.stored("With no window")
    editor.command("notifications.showList")
    for notice in (OFFER, "was upgraded"):
        expect(editor.page.get_by_text(notice)).to_have_count(0)

    editor.stop()
    file = editor.profile.user_data / "User" / "settings.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"chatledger.enabled": False}))
    [mark] = editor.profile.user_data.rglob("left-on")
    editor.start()
    extension.shows("off")
    until(lambda: not mark.exists() and not editor.sidecars(), "a sidecar to record the off")
    copilot.ask("After the off")
    extension.toggle()
    until(lambda: extension.api("status")["state"] == "on", "capture to begin")
    copilot.ask("On again")
    extension.stored("On again")
    assert sorted(extension.prompts()) == ["On again", "With no window"]
