"""The mount table is patched: the files lie on a local disk."""

import os

import psutil
import pytest

from chatledger.ledger import LedgerService
from chatledger.store.db import opening
from tests.chats import all_bytes
from tests.faults.ledgers import MARKER, execute, verified_prompts
from tests.faults.workers import answer

MOUNTED = """
from chatledger.store.db import opening
real = opening.mounts()
opening.mounts = lambda: [*real, opening.Mount({folder!r}, {kind!r}, "rw")]
"""


def test_the_mounts_are_those_that_psutil_lists():
    listed = [(mount.mountpoint, mount.fstype) for mount in psutil.disk_partitions(all=True)]
    assert [mount[:2] for mount in opening.mounts()] == listed


@pytest.mark.parametrize(("kind", "had_a_wal"), [("nfs4", False), ("fuse.sshfs", True)])
def test_two_windows_share_a_rollback_journal_and_say_so(
    db, tmp_path, monkeypatch, start_sidecar, kind, had_a_wal
):
    if had_a_wal:
        LedgerService(db).close()
    (tmp_path / "sitecustomize.py").write_text(MOUNTED.format(folder=str(db.parent), kind=kind))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    sidecars = {name: start_sidecar(enabled=True) for name in ("kept", MARKER)}
    for name, sidecar in sidecars.items():
        assert sidecar.append("t", name, session=name[:4], response=answer(name))["persisted"]
        (notice,) = sidecar.call("status")["health"]["notices"]
        assert notice["code"] == "network-drive"
    assert execute(db, "PRAGMA journal_mode") == [("delete",)]
    assert not list(db.parent.glob("*-wal"))

    purged = sidecars["kept"].call("purge", text=MARKER)
    assert (purged["turns"], purged.get("pending", False)) == (1, False)
    assert MARKER.encode() not in all_bytes(db)
    for sidecar in sidecars.values():
        sidecar.stop()
    assert verified_prompts(db) == {"kept"}
