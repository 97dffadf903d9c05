"""Running sidecars keep the limits by themselves."""

import time

import pytest

from chatledger.model.upkeep import LimitChange
from tests.editor.waiting import until
from tests.faults.ledgers import (
    MARKER,
    assert_nothing_leaked,
    chat_file,
    logged_events,
    verified_prompts,
)


def test_one_sidecar_prunes_and_vacuums_once_no_other_process_does(
    db, ledger, tmp_path, start_sidecar
):
    ledger.import_files([chat_file(tmp_path, "long", 900)])
    ledger.upkeep.set_limits(LimitChange(max_turns=10, approved=True))
    size, sidecars = ledger.totals().size_bytes, []

    def stall():
        sidecars.extend(start_sidecar(enabled=True) for _ in range(2))
        time.sleep(6)  # Their upkeep is due after three.
        raise InterruptedError

    with pytest.raises(InterruptedError):
        ledger.upkeep.prune(carry_on=stall)
    assert ledger.totals().turns > 800

    ledger.probe()  # A write makes the upkeep due again, for both at once.
    until(lambda: "vacuumed" in [event.name for event in ledger.events()], "the vacuum")
    until(lambda: ledger.totals().size_bytes < size / 2, "the files to shrink")
    assert [event.turns for event in ledger.events() if event.name == "pruned"] == [890]
    for sidecar in sidecars:
        sidecar.stop()
        assert_nothing_leaked(sidecar, ledger.events())
    logged = sorted([name for name, _ in logged_events(sidecar)] for sidecar in sidecars)
    assert logged == [[], ["limit-warning", "pruned", "vacuumed"]]
    assert verified_prompts(db) == {f"{MARKER} long.{n}" for n in range(890, 900)}
