"""Real processes that use the ledger, and are sent SIGKILL at a chosen point of their work.

The point is the nth SQL statement, or the nth write, sync or truncation of a file. Unlike a delay,
that lands in the same place on any machine, and reaches into commits and checkpoints.
"""

import multiprocessing
import os
import signal
import sys
from collections import Counter
from typing import NamedTuple

import apsw

from chatledger.ledger import LedgerService
from tests.chats import turn

if sys.platform == "win32":
    FORKS = multiprocessing.get_context("spawn")
    KILL = KILLED = 9  # There, os.kill is TerminateProcess, and the signal is the exit status.
else:
    FORKS = multiprocessing.get_context("forkserver")  # The test process has threads.
    FORKS.set_forkserver_preload(["pytest", "filelock", "psutil", "chatledger.ledger", __name__])
    KILL, KILLED = signal.SIGKILL, -signal.SIGKILL


class Ended(NamedTuple):
    killed: bool
    acknowledged: list
    steps: Counter
    """Of a worker that was not killed: how many steps of each kind it took."""


def run(work, *arguments, kill_at=None):
    """Runs a generator, whose values count as acknowledged. `kill_at` is a kind and a number."""
    receiver, sender = FORKS.Pipe(duplex=False)
    process = FORKS.Process(target=_main, args=(work, arguments, kill_at, sender))
    process.start()
    sender.close()
    said = []
    with receiver:
        while True:
            try:
                said.append(receiver.recv())
            except EOFError:
                break
    process.join()
    assert process.exitcode in (0, KILLED)
    steps = Counter() if process.exitcode else said.pop()
    return Ended(bool(process.exitcode), said, steps)


def _main(work, arguments, kill_at, sender):
    steps = Counter()

    def step(kind):
        steps[kind] += 1
        if (kind, steps[kind]) == kill_at:
            os.kill(os.getpid(), KILL)
        return True

    system = apsw.vfs_names()[0]

    class File(apsw.VFSFile):
        def xWrite(self, data, offset):
            step("write")
            super().xWrite(data, offset)

        def xSync(self, flags):
            step("sync")
            super().xSync(flags)

        def xTruncate(self, size):
            step("sync")
            super().xTruncate(size)

    class Counting(apsw.VFS):
        def xOpen(self, name, flags):
            return File(system, name, flags)

    vfs = Counting("counting", system, makedefault=True)
    apsw.connection_hooks.append(lambda db: db.set_exec_trace(lambda *_: step("statement")))
    for done in work(*arguments):
        sender.send(done)
    sender.send(steps)
    vfs.unregister()


def answer(name):
    """Some fit on a page, and some span several."""
    return f"Answer to {name}. " * 7 ** (sum(name.encode()) % 4)


def append(path, session, count):
    with LedgerService(path) as ledger:
        for name in (f"{session}.{n}" for n in range(count)):
            ledger.append(turn(name, session_id=session, response=answer(name)))
            yield name


def import_files(path, files):
    with LedgerService(path) as ledger:
        for file in files:
            assert ledger.import_files([file]).problems == []
            yield file


def prune(path):
    with LedgerService(path) as ledger:
        yield ledger.upkeep.prune()


def migrate(path):
    with LedgerService(path) as ledger:
        yield ledger.totals()


def race(path, session, count, together):
    together.wait()
    assert len(list(append(path, session, count))) == count
