"""What a person does with an agent: runs it with a prompt, or types into its terminal."""

import shlex
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from drift_check.agent import Agent
from drift_check.recording import Recording
from drift_check.scripted_model import ScriptedModel

PATIENCE = 90
"""The seconds that any one step may take. It is generous, for the sake of busy machines."""


class StuckError(Exception):
    """The agent did not do what the scenario waits for."""


class User:
    def __init__(
        self,
        agent: Agent,
        program: Path,
        env: Mapping[str, str],
        recording: Recording,
        model: ScriptedModel,
    ) -> None:
        self.project = recording.project
        self._agent, self._program, self._env = agent, str(program), env
        self._recording, self._model = recording, model

    def run(self, *arguments: str) -> str:
        """Runs the agent to its end, and returns what it printed."""
        printed = self._call(self._program, *arguments)
        self._note(f"$ {shlex.join(arguments)}\n{printed}")
        return printed

    def ask(self, prompt: str, *flags: str, resume: bool = False) -> str:
        return self.run(*self._agent.ask(prompt, resume), *flags)

    def open(self) -> None:
        """Starts the terminal interface, and answers the questions of a first run."""
        terminal = self._agent.terminal
        command = shlex.join([self._program, *terminal.flags])
        self._tmux("new-session", "-d", "-x", "150", "-y", "50", command)

        def is_ready() -> bool:
            screen = self.settle()
            if keys := [key for text, key in terminal.dialogs.items() if text in screen]:
                self.press(keys[0])
            return not keys and terminal.ready in screen

        # A dialog can open after the prompt is drawn, so the prompt must be seen twice.
        self.wait("the agent's prompt", lambda: is_ready() and is_ready())

    def type(self, text: str, until: str | None = None) -> None:
        """Types a line and sends it. `until` is text that the agent then shows."""
        self._tmux("send-keys", "-l", text)
        # An Enter that an agent reads together with the text counts as part of a paste.
        self.see(text.removeprefix("!"))
        time.sleep(0.6)
        self._tmux("send-keys", "Enter")
        if until:
            self.see(until)
            self.settle()

    def press(self, *keys: str) -> None:
        """Presses keys by their names in tmux, and lets the agent react to each."""
        for key in keys:
            self._tmux("send-keys", key)
            self.settle()

    def close(self) -> None:
        self.type(self._agent.terminal.quit)
        self.wait("the agent's exit", lambda: not self._tmux("list-sessions").startswith("0:"))

    def see(self, text: str) -> None:
        self.wait(f"{text!r} on the screen", lambda: text in self._screen())

    def wait_for_request(self, script: str, number: int = 1) -> None:
        what = f"request {number} of the {script!r} script"
        self.wait(what, lambda: self._model.asked.count(script) >= number)

    def wait(self, what: str, has_happened: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not has_happened():
            if time.monotonic() > deadline:
                self._note(self._screen())
                raise StuckError(f"waited {PATIENCE} s for {what}")
            time.sleep(0.2)

    def settle(self) -> str:
        """Returns the screen once it is still for a second, or after six if it is animated."""
        screen = self._screen()
        for _ in range(6):
            time.sleep(1)
            before, screen = screen, self._screen()
            if screen == before:
                break
        self._note(screen)
        return screen

    def _screen(self) -> str:
        return self._tmux("capture-pane", "-p")

    def _tmux(self, *arguments: str) -> str:
        socket = self._recording.folder / "tmux"
        return self._call("tmux", "-f", "/dev/null", "-S", str(socket), *arguments)

    def _call(self, *command: str) -> str:
        try:
            return subprocess.run(
                command,
                env=self._env,
                cwd=self.project,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                timeout=PATIENCE,
            ).stdout
        except subprocess.TimeoutExpired as error:
            self._note((error.stdout or b"").decode(errors="replace"))
            raise StuckError(f"waited {PATIENCE} s for {shlex.join(command)}") from None

    def _note(self, text: str) -> None:
        with self._recording.screen.open("a", encoding="utf-8") as file:
            print(text.rstrip(), "=" * 80, sep="\n", file=file)
