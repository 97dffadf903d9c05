"""The folder that one scenario leaves behind."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import click


class Recording:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.home = folder / "home"
        self.project = self.home / "project"
        self.screen = folder / "screen.txt"
        """What the agent printed, and its terminal at each step."""
        self.requests = folder / "requests.jsonl"
        """What the agent sent to the model."""
        self.failure = folder / "failure.txt"
        """Why the scenario stopped early. The file is empty if it ran to its end."""

    def finish(self, failure: str) -> None:
        self.failure.write_text(failure)

    def copy_to(self, target: "Recording") -> None:
        """Replaces an earlier recording, but never a folder of the user's own."""
        if target.failure.exists():
            shutil.rmtree(target.folder)
        elif target.folder.exists():
            raise click.ClickException(f"{target.folder} exists, and is not a recording.")
        shutil.copytree(self.folder, target.folder, ignore=_special_files)

    def fault(self, marks: Sequence[str]) -> str | None:
        """Why this recording cannot test a reader, if it cannot."""
        if not self.failure.exists():
            return "there is no recording"
        if failure := self.failure.read_text():
            return f"the scenario did not finish: {failure.splitlines()[-1]}"
        files = (path for path in self.home.rglob("*") if not path.is_relative_to(self.project))
        logs = [path.read_bytes() for path in files if path.is_file()]
        if absent := [mark for mark in marks if not any(mark.encode() in log for log in logs)]:
            return f"the agent did not log {', '.join(absent)}, so a scripted tool may have changed"
        return None


def _special_files(folder: str, names: list[str]) -> list[str]:
    """Sockets cannot be copied, and links lead to the agent's own program."""
    paths = (Path(folder, name) for name in names)
    return [p.name for p in paths if p.is_symlink() or not (p.is_file() or p.is_dir())]
