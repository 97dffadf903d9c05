"""Runs the real command on a pseudo-terminal."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest


def on_a_terminal(
    *arguments, columns=80, start=("-m", "chatledger"), interrupt_at=None, status=0, **env
):
    """Returns what was shown. Once that holds the text `interrupt_at`, the command gets Ctrl+C."""
    termios = pytest.importorskip("termios", reason="Windows has no POSIX terminal")
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (200, columns))
    kept = {name: os.environ[name] for name in ("PATH", "CHATLEDGER_DB")}
    with subprocess.Popen(
        [sys.executable, *start, *map(str, arguments)],
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        env=kept | {"TERM": "xterm", "PAGER": "cat", "LC_ALL": "C.UTF-8"} | env,
        # A shell makes its background jobs ignore the signal, and their children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
                if interrupt_at and interrupt_at.encode() in shown:
                    interrupt_at = process.send_signal(signal.SIGINT)
    os.close(ours)
    assert process.returncode == status, (process.returncode, shown)
    return shown.decode().replace("\r\n", "\n")
