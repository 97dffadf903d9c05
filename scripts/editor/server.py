"""Starts and ends code-server, with every process under it."""

import hashlib
import os
import re
import secrets
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import psutil

from editor.profile import Profile

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "chatledger-build")
START_SECONDS = 180
STOP_SECONDS = 10


class Install(NamedTuple):
    node: Path
    code_server: Path


NEWEST = Install(CACHE / "editor/node", CACHE / "editor/node_modules/code-server")
OLDEST = Install(CACHE / "oldest-editor/bin/node", CACHE / "oldest-editor/share/code-server")


class EditorError(Exception):
    pass


class Server:
    """Listens on loopback behind a password, because an editor hands out a shell."""

    def __init__(
        self, profile: Profile, *, workspace_trust: bool = False, install: Install = NEWEST
    ) -> None:
        self.profile = profile
        self.password = secrets.token_urlsafe(12)
        self.port = 0
        self._install = install
        self._workspace_trust = workspace_trust
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def origin(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def url(self, folder: Path | None) -> str:
        query = f"folder={quote(str(folder))}" if folder else "ew=true"
        return f"{self.origin}/?{query}"

    def install(self, extensions: Iterable[Path]) -> None:
        """Install VSIX files and extension folders."""
        command = self._command()
        for extension in extensions:
            vsix = self.profile.pack(extension) if extension.is_dir() else extension.resolve()
            command += ["--install-extension", str(vsix)]
        result = subprocess.run(
            command, env=self.profile.environment(), capture_output=True, text=True
        )
        if result.returncode:
            raise EditorError(f"An extension did not install:\n{result.stdout}{result.stderr}")

    def start(self) -> None:
        """Take a free port the first time and the same one after: browser state is per origin."""
        command = [
            *self._command(),
            *("--bind-addr", f"127.0.0.1:{self.port}", "--auth", "password"),
            *("--disable-telemetry", "--disable-update-check", "--disable-proxy"),
            "--ignore-last-opened",
        ]
        if not self._workspace_trust:
            command.append("--disable-workspace-trust")
        # Given the password itself, the server runs Argon2 for every file that the page loads.
        hashed = hashlib.sha256(self.password.encode()).hexdigest()
        log = self.profile.root / "server.log"
        with log.open("ab") as output:
            offset = output.tell()
            self._process = subprocess.Popen(
                command,
                env={**self.profile.environment(), "HASHED_PASSWORD": hashed},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        deadline = time.monotonic() + START_SECONDS
        while True:
            text = log.read_bytes()[offset:].decode(errors="replace")
            if listening := re.search(r"listening on http://127\.0\.0\.1:(\d+)/", text):
                self.port = int(listening[1])
                return
            if not self.running or time.monotonic() > deadline:
                self.kill()
                raise EditorError(f"code-server did not start:\n{text}")
            time.sleep(0.1)

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def processes(self) -> list[psutil.Process]:
        """The server's session, which keeps orphans, and descendants that left it (terminals)."""
        if self._process is None:
            return []
        found = set()
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                if os.getsid(pid) == self._process.pid:
                    process = psutil.Process(pid)
                    found |= {process, *process.children(recursive=True)}
        return _alive(found)

    def stop(self) -> None:
        processes = self.processes()
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        _await_exit(processes)
        _kill(processes)
        self.kill()

    def kill(self) -> None:
        """End everything with SIGKILL, as a crash would."""
        while processes := self.processes():
            _kill(processes)
        if self._process:
            self._process.wait()
            self._process = None

    def _command(self) -> list[str]:
        node, code_server = self._install
        if not node.exists():
            raise EditorError(f"code-server is not installed in {code_server}. Run scripts/test.")
        return [
            *(str(node), str(code_server / "out/node/entry.js")),
            *("--user-data-dir", str(self.profile.user_data)),
            *("--extensions-dir", str(self.profile.root / "extensions")),
        ]


def _alive(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    """Zombies count as gone: a container's first process may never reap them."""
    alive = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    _await_exit(processes)


def _await_exit(processes: list[psutil.Process]) -> None:
    deadline = time.monotonic() + STOP_SECONDS
    while _alive(processes) and time.monotonic() < deadline:
        time.sleep(0.05)
