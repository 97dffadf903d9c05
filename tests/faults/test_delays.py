"""A long lock or a full disk delays the capture of real sidecars, and loses nothing."""

import resource
import time
from contextlib import closing, contextmanager

import apsw
import pytest

from chatledger.ledger import LedgerService
from chatledger.model.record import now
from tests.chats import lines, push, request, snapshot, write
from tests.editor.waiting import until
from tests.faults.ledgers import MARKER, assert_nothing_leaked, logged_events, verified_prompts
from tests.faults.workers import answer


class Window:
    def __init__(self, start_sidecar, folder):
        self.folder, self._log = str(folder), folder / "chat.jsonl"
        self._name = folder.name
        self.sidecar = start_sidecar(chatFolder=self.folder)
        write(self._log, lines(snapshot(id=folder.name)))

    def ask(self, when):
        prompt = f"{MARKER} {self._name} {when}"
        time.sleep(0.003)  # Consent is decided by the millisecond.
        write(self._log, lines(push(request(prompt, now(), answer=answer(prompt)))), "ab")
        time.sleep(0.003)
        return prompt

    def pushed_fault(self):
        """What the status bar was last told."""
        told = self.sidecar.notifications
        return told[-1]["params"].get("fault") if told else None


@contextmanager
def locked_for_a_minute(db, _):
    with closing(apsw.Connection(str(db))) as other:
        other.set_busy_timeout(60_000)
        other.execute("BEGIN IMMEDIATE")
        until_then = time.monotonic() + 60
        yield
        time.sleep(max(0, until_then - time.monotonic()))


@contextmanager
def disk_full(_, windows):
    def limit(size):
        for window in windows:
            limits = (size, resource.RLIM_INFINITY)
            resource.prlimit(window.sidecar.process.pid, resource.RLIMIT_FSIZE, limits)

    limit(0)
    yield
    limit(resource.RLIM_INFINITY)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
@pytest.mark.parametrize(
    ("fault", "code", "next_step"),
    [(locked_for_a_minute, "busy", "Close it"), (disk_full, "disk-full", "Free some space")],
)
def test_capture_waits_and_catches_up(db, tmp_path, start_sidecar, fault, code, next_step):
    stays, leaves = windows = [Window(start_sidecar, tmp_path / n) for n in ("stays", "leaves")]
    consented = {window.ask("before") for window in windows}
    until(lambda: stays.sidecar.call("status")["totals"]["turns"] == 2, "the first turns")
    sent = {"turn": "t", "prompt": MARKER, "response": answer(MARKER)}

    with fault(db, windows):
        consented |= {window.ask("during") for window in windows}
        for window in windows:
            shown = until(window.pushed_fault, "the fault to show")
            assert shown["code"] == code
            assert next_step in shown["message"]
        refused = stays.sidecar.append(**sent)
        assert (refused["persisted"], refused["reason"]) == (False, code)
        status = stays.sidecar.call("status")
        assert (status["state"], status["totals"]["turns"]) == ("on", 2)

        turning_off = now()
        assert leaves.sidecar.call("configure", enabled=False)["state"] == "disabled"
        turned_off = now()
        leaves.ask("after turning off")
        consented.add(stays.ask("later"))

    until(lambda: stays.sidecar.call("status")["totals"]["turns"] >= 5, "capture to catch up")
    until(lambda: not stays.pushed_fault() and not leaves.pushed_fault(), "the fault to clear")
    assert stays.sidecar.append(**sent)["persisted"]
    for window in windows:
        window.sidecar.stop()
        assert_nothing_leaked(window.sidecar, refused)
    assert logged_events(stays.sidecar) == [("fault", code), ("recovered", code)]
    assert verified_prompts(db) == consented | {MARKER}
    with LedgerService(db) as ledger:
        (period,) = ledger.consent.periods(leaves.folder)
    assert turning_off <= period.closed_at <= turned_off
