"""Codex's rollout logs. Each message is there twice, and injected context looks like the user's."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from chatledger.model.content import Attachment
from chatledger.sources.event_log import Log, Reader
from chatledger.sources.json import jsonlines
from chatledger.sources.json.fields import Object, at, iso_time, number, objects, text
from chatledger.sources.source import Home, Source, holding

_INJECTED = ("<", "# AGENTS.md", "Warning: ")
_REQUEST_MARK = "## My request for Codex:\n"
_UUID_7 = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7[0-9a-f]{3}-")
_COPYING_MS = 1_000


def _feed(log: Log, event: Object) -> bool:
    payload, turn = event.get("payload"), log.turn
    match text(event, "type"), text(payload, "type") or "":
        case "session_meta", _:
            _session(log, payload)
        case "event_msg", "task_started":
            _task(log, text(payload, "turn_id"))
        case "turn_context", _:
            log.options |= {"model": text(payload, "model"), "effort": text(payload, "effort")}
            if not turn.steps:
                turn.options = dict(log.options)
        case "event_msg", "user_message":
            _prompt(log, event, text(payload, "message") or "", "event")
        case "event_msg", "thread_name_updated":
            log.title = text(payload, "thread_name")
        case "event_msg", "turn_aborted":
            turn.state = "cancelled"
        case "event_msg", "error":
            turn.state, turn.error = "failed", text(payload, "message")
        case "response_item", "message":
            said = "\n".join(
                filter(None, (text(part, "text") for part in objects(payload, "content")))
            )
            if text(payload, "role") == "assistant":
                turn.say(said)
                turn.state = "done"
            elif text(payload, "role") == "user" and said and not said.startswith(_INJECTED):
                _prompt(log, event, said, "item")
        case "response_item", "reasoning":
            turn.say(
                "\n\n".join(text(part, "text") or "" for part in objects(payload, "summary")),
                thinking=True,
            )
        case "response_item", kind if kind.endswith("_call"):
            # A patch or a search comes as plain input, where a function has JSON arguments.
            given = (
                {"input": at(payload, "input")} if at(payload, "input") else at(payload, "action")
            )
            name = text(payload, "name") or kind.removesuffix("_call")
            turn.call(text(payload, "call_id"), name, text(payload, "arguments") or given)
        case "response_item", kind if kind.endswith("_call_output"):
            parts = (text(part, "text") or "" for part in objects(payload, "output"))
            turn.result(text(payload, "call_id"), text(payload, "output") or "\n".join(parts))
        case (("event_msg" | "response_item" | "compacted"), _):
            pass
        case _:
            return False
    return True


def _session(log: Log, meta: Any) -> None:
    if log.session_id is None:
        log.session_id, log.folder = text(meta, "id"), text(meta, "cwd")
        # A sub-agent's log repeats its parent's turns under their ids, but is no fork of it.
        log.notes["sub-agent"] = isinstance(at(meta, "source"), dict)
        log.notes["forked from"] = None if log.notes["sub-agent"] else text(meta, "forked_from_id")
    elif not log.notes.get("bases"):
        log.notes["copies of"] = log.notes.get("forked from")
    if at(meta, "history_base") and not log.notes.get("sub-agent"):
        _read_base(log, at(meta, "history_base"))


def _read_base(log: Log, base: Any) -> None:
    """After a fork or a rewind, the history is the start of an earlier file, which is not copied."""
    name, bases = text(base, "thread_id") or "", log.notes.setdefault("bases", [])
    if name in bases or not re.fullmatch(r"[\w-]+", name):
        return
    bases.append(name)
    with suppress(OSError, StopIteration), _find(log.path, name).open("rb") as stream:
        thread = None
        for line in jsonlines.read(stream):
            if line.start >= (number(base, "end_byte_offset") or 0):
                break
            if isinstance(line.value, dict):
                thread = thread or text(line.value, "payload", "id")
                _feed(log, line.value)
                log.turn.events += 1
        for turn in log.turns if thread != log.session_id else ():
            turn.copied_from, turn.former_session = thread, turn.former_session or thread


def _find(path: Path, name: str) -> Path:
    """Logs lie in `sessions/YEAR/MONTH/DAY` or in `archived_sessions`, and end in their id."""
    homes = [p.parent for p in path.parents[:4] if p.name in ("sessions", "archived_sessions")]
    folders = [(path.parent, ".")]
    folders += [
        (home, below) for home in homes for below in ("sessions/*/*/*", "archived_sessions")
    ]
    return next(file for top, below in folders for file in top.glob(f"{below}/*{name}.jsonl"))


def _task(log: Log, task_id: str | None) -> None:
    log.notes["task"], log.notes["prompts"] = None if log.notes.get("sub-agent") else task_id, 0


def _turn_id(log: Log) -> str | None:
    """Codex gives one id to a task, and a prompt that is typed during the task shares it."""
    task_id, before = log.notes.get("task"), log.notes.get("prompts", 0)
    log.notes["prompts"] = before + 1
    return f"{task_id}.{before}" if task_id and before else task_id


def _time_in(turn_id: str | None) -> int | None:
    """A UUID of version 7 starts with its time."""
    found = _UUID_7.match(turn_id or "")
    return number(int(found[1] + found[2], 16)) if found else None


def _was_copied(log: Log, turn_id: str | None, stamped_at: int | None) -> bool:
    """An older Codex copies the history into a fork, and stamps it with the time of the fork."""
    began_at = log.began_at or 0
    if asked_at := _time_in(turn_id):
        return asked_at < (_time_in(log.session_id) or began_at)
    return (stamped_at or 0) - began_at < _COPYING_MS


def _prompt(log: Log, event: Object, message: str, copy: str) -> None:
    """Either copy of a prompt may come first, or be missing."""
    if log.notes.pop("awaits", None) == copy and not log.turn.steps:
        return
    # From an editor, the open file and the selection stand before the request.
    from_editor = message.lstrip().startswith("# ") and _REQUEST_MARK in message
    context, _, prompt = message.rpartition(_REQUEST_MARK) if from_editor else ("", "", message)
    stamp, asked_at = text(event, "timestamp"), iso_time(event.get("timestamp"))
    turn = log.begin(_turn_id(log) or stamp, prompt, asked_at)
    turn.former_ids += filter(None, [stamp])  # Version 1 of this reader knew a turn by its time.
    if log.notes.get("copies of") and _was_copied(log, turn.id, asked_at):
        turn.copied_from, turn.asked_at = log.notes["copies of"], _time_in(turn.id)
    if context:
        turn.attachments.append(Attachment(name="Editor context", kind="text", content=context))
    log.notes["awaits"] = "event" if copy == "item" else "item"


SOURCE = Source(
    id="codex",
    name="Codex",
    signature=holding(rb'"type"\s*:\s*"(?:session_meta|response_item)"'),
    read=Reader(_feed),
    version=2,
    home=Home(
        "CODEX_HOME", ".codex", {"sessions": "*/*/*/*.jsonl", "archived_sessions": "*.jsonl"}
    ),
)
