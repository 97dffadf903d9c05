"""Cursor's transcripts: lines of `{role, message}`, without ids, tool results or usage.

The file's name is the only record of the chat's id, and its folder's name that of the workspace.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from chatledger.sources.agents.cursor import calls, prompts
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import Object, as_workspace, at, iso_time, objects, text
from chatledger.sources.logs.log import Log
from chatledger.sources.logs.reader import Reader
from chatledger.sources.logs.turn_builder import TurnBuilder
from chatledger.sources.result import Reading
from chatledger.sources.source import MEMBERS, Home, Source

_FOLDER = "agent-transcripts"
_ENDING = rb'\{%s"type"\s*:\s*"(?:turn_ended|error)".*\s+' % MEMBERS
_ROLE = rb'\s*"role"\s*:\s*"(?:user|assistant)"\s*'
_MESSAGE = rb'\s*"message"\s*:\s*\{\s*"content"'
_START = re.compile(
    rb"\s*(?:%s)*+\{(?:%s,%s|%s.*,%s\}\s*$)" % (_ENDING, _ROLE, _MESSAGE, _MESSAGE, _ROLE),
    re.MULTILINE,
)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_HIDDEN_THOUGHT = re.compile(r"^\[REDACTED\]$", re.MULTILINE)
_TIME = re.compile(
    r"([A-Z][a-z]{2})[a-z]* (\d+), (\d{4}),? (\d+):(\d\d)\s*([AP])M \(UTC(?:([+-])(\d+)(:\d\d)?)?\)"
)
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"


def _words(event: Object) -> str:
    texts = (text(block, "text") for block in objects(event, "message", "content"))
    return text(event, "message", "content") or "\n".join(filter(None, texts))


def _feed(log: Log, event: Object) -> bool:
    turn = log.turn
    if event.get("role") == "user":
        _prompt(log, _words(event))
    elif event.get("role") == "assistant":
        has_calls = _answer(log, turn, event, None)
        turn.state = "running" if has_calls else "done"
    elif event.get("type") in ("turn_ended", "error"):
        error = text(event, "error") or text(event, "message")
        is_failed = "error" in (event.get("status"), event["type"])
        is_stopped = event.get("status") in ("aborted", "cancelled")
        turn.state = "cancelled" if is_stopped else "failed" if is_failed else "done"
        turn.error = error if turn.state == "failed" else None
    else:
        return False
    return True


def _prompt(log: Log, message: str) -> None:
    typed, blocks = prompts.split(message)
    if typed is not None:
        stamp = _TIME.search(dict(blocks).get("timestamp", message[:100] if blocks else ""))
        log.begin(prompts.shared_id(log.turn.id, typed), typed, _time(stamp) if stamp else None)
    for tag, block in blocks:
        if tag != "timestamp":
            log.turn.add_context(tag, block)


def _time(stamp: re.Match[str]) -> int | None:
    """Reads "Saturday, May 23, 2026, 10:15 AM (UTC+2)", in English whatever the locale."""
    month, day, year, hour, minute, half, sign, hours, minutes = stamp.groups()
    with suppress(ValueError, OverflowError):
        clock = int(hour) % 12 + 12 * (half == "P"), int(minute)
        local = datetime(int(year), _MONTHS.index(month) // 3 + 1, int(day), *clock)
        return iso_time(f"{local.isoformat()}{sign or '+'}{hours or 0:0>2}{minutes or ':00'}")
    return None


def _answer(log: Log, turn: TurnBuilder, event: Object, parent: str | None) -> bool:
    """Returns whether the answer calls a tool."""
    blocks, has_calls = objects(event, "message", "content"), False
    for block in blocks or [{"text": text(event, "message", "content")}]:
        if block.get("type") == "tool_use":
            name, call_id = text(block, "name") or "unknown", f"{turn.id}.{len(turn.steps)}"
            turn.call(call_id, name, block.get("input"), calls.tool(name), parent_call_id=parent)
            if task := text(block, "input", "prompt"):
                log.notes.setdefault("tasks", {}).setdefault(task.strip(), []).append(call_id)
                log.calls[call_id] = turn
            has_calls = True
        else:
            said = text(block, "text") or text(block, "thinking") or ""
            is_thought = block.get("type") == "thinking"
            turn.say(_HIDDEN_THOUGHT.sub("", said).strip(), is_thought, parent_call_id=parent)
    return has_calls


def _finish(log: Log, _: Reading) -> None:
    """Takes in the sub-agents' transcripts. Only its prompt ties one to its call."""
    named = _UUID.search(log.path.stem)
    log.session_id = named[0] if named else log.path.stem if _project(log.path) else None
    log.folder = log.folder or folder_of(log.path)
    for path in sorted(log.path.parent.glob("subagents/*.jsonl")):
        for event in log.new_events(path):
            if event.get("role") == "user":
                task = prompts.split(_words(event)).typed
                if waiting := log.notes.get("tasks", {}).get(task):
                    log.notes[path.name] = waiting.pop(0)
            elif event.get("role") == "assistant" and (call := log.notes.get(path.name)):
                _answer(log, log.turn_of(call).change(), event, call)


def _project(path: Path) -> Path | None:
    return next((each.parent for each in path.absolute().parents[:3] if each.name == _FOLDER), None)


def _slug(path: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", path.lower()).strip("-")


def _folders_named(folder: str, slug: str) -> Iterator[str]:
    """The existing folders below this one whose paths give the slug."""
    names: list[Any] = []
    with suppress(OSError), os.scandir(folder) as entries:
        names = [(_slug(each.name), each) for each in entries]
    for name, each in names:
        if name and f"{slug}-".startswith(f"{name}-") and each.is_dir():
            rest = slug[len(name) + 1 :]
            yield from _folders_named(each.path, rest) if rest else [each.path]


def folder_of(path: Path) -> str | None:
    """The project's folder is named after the workspace, with a dash for each run of other signs."""
    if not (project := _project(path)):
        return None
    trusted = decoding.file_beside(project / _FOLDER, ".workspace-trusted")
    if named := text(at(trusted, "workspacePath")):
        return as_workspace(named)
    slug = _slug(project.name)
    top, slug = (f"{slug[:1]}:/", slug[2:]) if os.name == "nt" else ("/", slug)
    found = list(_folders_named(top, slug))
    return as_workspace(found[0]) if len(found) == 1 else None


SOURCE = Source(
    id="cursor",
    name="Cursor",
    signature=lambda head, path: _START.match(head) or (path.suffix == ".jsonl" and _project(path)),
    read=Reader(_feed, finish=_finish),
    homes=(
        Home(
            "~/.cursor/projects",
            (f"*/{_FOLDER}/*.jsonl", f"*/{_FOLDER}/*/*.jsonl"),
            ("$CURSOR_DATA_DIR/projects",),
        ),
    ),
    folder_of=folder_of,
    is_undated=True,
    ignores=lambda path: path.parent.name == "subagents" and _project(path),
)
