"""Plays one scenario in a private home. isolation.py runs this file inside the namespaces."""

import os
import subprocess
import sys
from pathlib import Path

import psutil

from drift_check import agents
from drift_check.recording import Recording
from drift_check.scenarios import FILES
from drift_check.scripted_model import ScriptedModel
from drift_check.user import StuckError, User


def main(name: str, scenario: str, modules: str, cache: str, folder: str) -> None:
    # Every interface of a new network namespace is down, loopback included.
    if os.getpid() != 1 or any(interface.isup for interface in psutil.net_if_stats().values()):
        sys.exit("The recorder runs only in namespaces of its own. Use scripts/drift.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    replace_tmp(keep=[modules, cache, folder, sys.base_prefix, *os.get_exec_path()])

    agent, recording = agents.load()[name], Recording(Path(folder))
    model = ScriptedModel(agent.api, agent.scripts(recording.project), recording.requests)
    setup = agent.setup(model.url, recording.project)
    write_files(recording.project, FILES)
    write_files(recording.home, dict(setup.files))
    temporary = recording.folder / "tmp"
    temporary.mkdir()
    env = {
        **setup.env,
        "HOME": str(recording.home),
        "XDG_CACHE_HOME": cache,
        "TMPDIR": str(temporary),
        "PATH": os.environ["PATH"],
        "LANG": "C.UTF-8",
        "SHELL": "/bin/bash",
        "TERM": "xterm-256color",
    }
    subprocess.run(["git", "init", "-q", "-b", "main"], env=env, cwd=recording.project, check=True)
    user = User(agent, Path(modules, agent.program), env, recording, model)
    try:
        agent.scenarios[scenario].actions(user)
    except StuckError as error:
        sys.exit(str(error))


def replace_tmp(keep: list[str]) -> None:
    """Mounts an empty /tmp in this namespace, in which only the folders to keep stay visible.

    Codex ignores TMPDIR for its daemon's socket, so it would share that with the user's own Codex.
    """
    inside = [path for path in map(Path, keep) if Path("/tmp") in path.parents]
    opened = {path: os.open(path, os.O_RDONLY) for path in inside}
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/tmp"], check=True)
    for path, descriptor in opened.items():
        path.mkdir(parents=True, exist_ok=True)
        source = f"/proc/{os.getpid()}/fd/{descriptor}"
        subprocess.run(["mount", "--no-canonicalize", "--bind", source, path], check=True)
        os.close(descriptor)


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
