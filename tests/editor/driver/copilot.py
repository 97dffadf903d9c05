"""The real Copilot CLI in an editor's home, and the editor's agent host, which lists its chats."""

import json
import os
import platform
import re
import subprocess
import sys

from playwright.sync_api import expect

from editor.server import CACHE, EditorError
from tests.editor.driver.endpoint import MODEL

_ARCHITECTURE = "arm64" if platform.machine() in ("arm64", "aarch64") else "x64"
CLI = CACHE / f"copilot/node_modules/@github/copilot-{sys.platform}-{_ARCHITECTURE}/copilot"
# With these, the host lists, opens and forks chats while signed out. Sending needs an account.
HARNESS_SETTINGS = {
    "chat.defaultToCopilotHarness": True,
    "chat.agentHost.allowSignedOutWhenUsable": True,
    "chat.agentSessions.showExternal": "last7Days",
}


class Copilot:
    def __init__(self, editor, endpoint):
        if not CLI.exists():
            raise EditorError(f"Copilot CLI is not installed in {CLI.parent}. Run scripts/test.")
        self._editor = editor
        self.sessions = editor.profile.home / ".copilot" / "session-state"
        self._environment = {
            "PATH": os.defpath,
            "HOME": str(editor.profile.home),
            # The program unpacks itself here, which takes seconds, so all tests share the folder.
            "XDG_CACHE_HOME": str(CACHE / "copilot" / "unpacked"),
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_BASE_URL": endpoint.url,
            "COPILOT_PROVIDER_API_KEY": "made-up",
            "COPILOT_MODEL": MODEL["id"],
        }

    def make_repository(self):
        """Commit the project and return a worktree of it. The host lists only chats with a remote."""
        worktree = self._editor.project.with_name("project.worktrees") / "task"
        author = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        for arguments in (
            ("init", "--quiet", "--initial-branch=main"),
            (*author, "commit", "--quiet", "--allow-empty", "--message=Start"),
            ("remote", "add", "origin", "https://github.com/example/project.git"),
            ("worktree", "add", "--quiet", worktree),
        ):
            self._run("git", *arguments)
        return worktree

    def ask(self, prompt, *, session=None, folder=None, servers=None):
        """Hold one turn, in a new chat unless a session is given, and return the session's id."""
        flags = [f"--resume={session}"] if session else []
        if servers:
            flags += ["--additional-mcp-config", json.dumps({"mcpServers": servers})]
        done = self._run(CLI, "--prompt", prompt, "--allow-all-tools", *flags, folder=folder)
        return re.search(r"--resume=(\S+)", done.stderr)[1]

    def listed(self, title):
        """A chat's row in the Chat view, which lists chats only while it shows an empty one."""
        self._editor.chat.new()
        return self._editor.chat.row(title)

    def open(self, title):
        self.listed(title).click()
        expect(self._editor.chat.prompts.filter(has_text=title)).to_be_visible()

    def _run(self, *command, folder=None):
        done = subprocess.run(
            command,
            cwd=folder or self._editor.project,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert done.returncode == 0, done.stderr
        return done
