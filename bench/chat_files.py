"""Lays real VS Code chat files out as a home folder, copied up to a size, with no text twice."""

import json
import re
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).parents[2] / "shared" / "corpus"
"""Other people's chats are kept outside the project."""
_UUID = re.compile(r"[0-9a-f]{8}(?=(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
_TEXTS = ("text", "value", "response", "content", "summary")
_MARK = "\u2400"


def _marked(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _marked(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_marked(item, key) for item in value]
    is_text = isinstance(value, str) and key in _TEXTS
    return value.replace(" ", f" {_MARK} ", 1) if is_text else value


def _template(file: Path) -> str | None:
    """None for a file that a peer cannot read: one with comment lines or lone surrogates."""
    try:
        text = file.read_text("utf-8")
        if file.suffix == ".json":
            marked = json.dumps(_marked(json.loads(text)), ensure_ascii=False, indent=2)
        else:
            lines = (_marked(json.loads(line)) for line in text.split("\n") if line)
            marked = "".join(
                json.dumps(line, ensure_ascii=False, separators=(",", ":")) + "\n" for line in lines
            )
        return marked.encode().decode()
    except ValueError:
        return None


def stage(home: Path, megabytes: float) -> Path:
    """Each copy has ids of its own, and a word of its own in every text. Returns the chats' folder."""
    files = sorted(SOURCE.glob("vscode-*/*.json*"))
    templates = {file: text for file in files if (text := _template(file))}
    if not templates:
        raise SystemExit(f"This benchmark needs VS Code chat files in {SOURCE}/vscode-*")
    storage, size = home / ".config/Code/User/workspaceStorage", 0
    for copy in range(max(1, round(megabytes * 1e6 / sum(map(len, templates.values()))))):
        for number, (file, template) in enumerate(templates.items()):
            workspace = storage / f"{number:032x}"
            (workspace / "chatSessions").mkdir(parents=True, exist_ok=True)
            (workspace / "workspace.json").write_text(
                json.dumps({"folder": f"file:///p/{file.stem}"})
            )
            text = _UUID.sub(f"{copy:04x}{number:04x}", template).replace(_MARK, f"copy{copy}")
            name = f"{copy:04x}{number:04x}-0000-4000-8000-000000000000{file.suffix}"
            size += (workspace / "chatSessions" / name).write_bytes(text.encode())
    print(f"Staged {size / 1e6:.0f} MB of chat files", flush=True)
    return storage
