"""The folder that holds all of one editor's state."""

import json
import os
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

SCRIPTED_MODEL = Path(__file__).with_name("scripted-model")
REMOTE_CONTROL = Path(__file__).with_name("remote-control")

QUIET_SETTINGS = {
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "git.enabled": False,
    "telemetry.telemetryLevel": "off",
    "update.mode": "none",
    "workbench.enableExperiments": False,
    "workbench.startupEditor": "none",
    "workbench.tips.enabled": False,
}


@dataclass(frozen=True)
class Profile:
    root: Path

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def user_data(self) -> Path:
        return self.root / "data"

    @property
    def project(self) -> Path:
        return self.root / "project"

    @property
    def ledger(self) -> Path:
        return self.root / "ledger" / "ledger.db"

    def create(
        self,
        settings: Mapping[str, object],
        files: Mapping[str, str],
        model_groups: Iterable[object] = (),
    ) -> None:
        """Write the user settings, and the project's files by relative path."""
        self.home.mkdir(parents=True)
        self.project.mkdir()
        user = self.user_data / "User"
        _write(user / "settings.json", json.dumps({**QUIET_SETTINGS, **settings}, indent=2))
        # A provider group marks the model as "bring your own key", which needs no sign-in.
        groups = [{"name": "Scripted", "vendor": "scripted"}, *model_groups]
        _write(user / "chatLanguageModels.json", json.dumps(groups))
        for name, text in files.items():
            _write(self.project / name, text)

    def environment(self) -> dict[str, str]:
        """Nothing but PATH is inherited: the editor reads agent hooks and tokens from the rest."""
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "SHELL": "/bin/bash",
            "CHATLEDGER_DB": str(self.ledger),
            "EXTENSIONS_GALLERY": "{}",
        }

    def pack(self, extension: Path) -> Path:
        """Zip an extension's folder, which is all that the editor asks of a VSIX."""
        vsix = self.root / f"{extension.name}.vsix"
        with zipfile.ZipFile(vsix, "w", strict_timestamps=False) as archive:
            for file in extension.rglob("*"):
                archive.write(file, "extension" / file.relative_to(extension))
        return vsix


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
