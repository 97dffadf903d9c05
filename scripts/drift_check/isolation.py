"""Starts the recorder with an empty environment, in network, PID and mount namespaces of its own.

The network namespace has only loopback, so an agent can reach nothing but the scripted model. The
recorder is the first process of the PID namespace, so no process outlives it.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from drift_check.recording import Recording

PACKAGES = {
    "unshare": "util-linux",
    "mount": "mount",
    "ip": "iproute2",
    "tmux": "tmux",
    "git": "git",
    "node": "nodejs",
}
"""Each program that a recording needs, and the Debian package that has it."""


def raise_if_unavailable() -> None:
    if missing := [program for program in PACKAGES if not _find(program)]:
        raise click.ClickException(
            f"These programs are not on PATH: {', '.join(missing)}. "
            f"On Debian or Ubuntu, install: {' '.join(PACKAGES[name] for name in missing)}"
        )
    done = _isolated("ip", "link", "set", "lo", "up")
    if done.returncode:
        raise click.ClickException(
            f"The agents cannot be isolated, so none was run: {done.stderr.strip()}\n"
            "The check needs root with CAP_SYS_ADMIN, or a system that allows user namespaces."
        )


def record(agent: str, scenario: str, modules: Path, cache: Path, kept: Recording) -> None:
    # Agents look for settings in the folders above a project, so the recording is made in a
    # temporary folder even when it is to be kept in the user's home.
    with TemporaryDirectory(prefix="drift-") as folder:
        arguments = [agent, scenario, str(modules), str(cache), folder]
        done = _isolated(sys.executable, "-P", "-m", "drift_check.recorder", *arguments)
        recording = Recording(Path(folder))
        recording.finish(failure=done.stderr.strip() or "it was killed" if done.returncode else "")
        recording.copy_to(kept)


def _find(program: str) -> str | None:
    # Debian keeps the sbin folders off the PATH of a user who is not root.
    return shutil.which(program) or shutil.which(program, path="/usr/sbin:/sbin")


def _isolated(*command: str) -> subprocess.CompletedProcess[str]:
    # Node.js leads the PATH, because another program's folder may hold an older one.
    programs = filter(None, map(_find, ["node", *PACKAGES]))
    folders = [*(str(Path(program).parent) for program in programs), "/usr/bin", "/bin"]
    env = {"PATH": ":".join(dict.fromkeys(folders)), "PYTHONPATH": str(Path(__file__).parents[1])}
    user = ["--user", "--map-root-user"] if os.geteuid() else []
    return subprocess.run(
        ["unshare", *user, "--net", "--pid", "--kill-child", "--mount-proc", *command],
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
