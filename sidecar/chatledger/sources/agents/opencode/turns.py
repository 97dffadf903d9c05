"""Builds a chat's turns from OpenCode's messages. Each model call is an assistant message."""

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from chatledger.model.content import Attachment, Usage
from chatledger.sources.agents.opencode import calls, version_1
from chatledger.sources.json.fields import Object, at, number, objects, path_of, text
from chatledger.sources.logs.log import Log
from chatledger.sources.logs.turn_builder import TurnBuilder
from chatledger.sources.result import Reading
from chatledger.sources.source import OpenFile

_UNTITLED = re.compile(r"(?:New|Child) session - \d{4}-\d\d-\d\dT")
_USER_RAN = "The following tool was executed by the user"
_PASTED_FILES = re.compile(
    rf'(?:^|\n\n?)(?:<file name="([^\n]{{1,1000}})">\n|{version_1.EMBEDDED_FILE.pattern})'
)
"""Version 2 joins the text files of `run --file`, and an editor's, to the prompt itself."""
_UNUSED = ("agent-switched", "model-switched", "location-switched")
_ADDED = {"synthetic": "Added by OpenCode", "system": "Instructions", "skill": "Skill"}
_REASONING_IN_OUTPUT = re.compile(r"0\.[1-9]|1\.[01]\.")
"""The versions that logged no total, and counted reasoning among the output tokens."""
_TICK_MS, _MOST_TICKS = 100, 9 * 10**8
"""A session's age is added to a count of events in these units, and must leave room for it."""


class Session(NamedTuple):
    id: str
    folder: str | None
    title: str | None
    version: str | None
    created_at: int | None
    updated_at: int | None
    revert: Any
    messages: list[Object]
    """In the form of version 2."""


def log_of(
    file: OpenFile, reading: Reading, session: Session, subagents: Mapping[str, Session]
) -> Log:
    title = None if _UNTITLED.match(session.title or "") else session.title
    log = Log(file.source, file.path, session.id, session.folder, title, session.created_at)
    builder = _Builder(log, reading, subagents)
    undone_from = None
    for before, message in zip([{}, *session.messages], session.messages, strict=False):
        known = len(log.turns)
        builder.feed(session, message, before)
        if message.get("id") == (text(session.revert, "messageID") or False):
            undone_from = known
    builder.add_other_subagents()
    if undone_from is not None:
        for turn in log.turns[undone_from:]:
            turn.cut = True
    # An undo and a redo leave no event, so only the session's age tells which reading is later.
    age = _age(session)
    for turn in log.turns:
        turn.events += (turn.state != "running") + (age if turn.cut else 0)
        turn.redo_lead = 0 if turn.cut else age + 1
    return log


def _age(session: Session) -> int:
    times = (number(message, "time", "created") or 0 for message in session.messages)
    latest = max([session.updated_at or 0, *times])
    return min(max(latest - (session.created_at or latest), 0) // _TICK_MS, _MOST_TICKS)


class _Builder:
    def __init__(self, log: Log, reading: Reading, subagents: Mapping[str, Session]) -> None:
        self._log, self._reading, self._subagents = log, reading, subagents
        self._tasks = {name: _tasks(session) for name, session in subagents.items()}
        self._last_calls: dict[str, tuple[TurnBuilder, str]] = {}
        self._expects_repeat = False

    def feed(self, session: Session, message: Object, before: Object) -> None:
        log, kind = self._log, text(message, "type") or ""
        if kind == "user":
            self._prompt(message)
        elif kind == "shell":
            self._shell(message, message, text(message, "command"), message)
        elif kind == "assistant" and before.get("text") == _USER_RAN:
            state = at(next(iter(objects(message, "content")), None), "state")
            ran = {"output": calls.output(state), "exit": at(state, "metadata", "exit")}
            self._shell(before, message, text(state, "input", "command"), ran)
        elif kind in ("assistant", "compaction"):
            self._work(session, log.turn, message, None)
        elif kind == "idle":
            _end(log.turn, message)
        elif kind in _ADDED:
            self._expects_repeat |= bool(message.get("repeats the prompt"))
            if message.get("text") != _USER_RAN:
                log.turn.add_context(_ADDED[kind], text(message, "text"))
        else:
            self._reading.unknown["message"] += kind not in _UNUSED
        log.turn.events += 1

    def _prompt(self, message: Object) -> None:
        log, prompt = self._log, text(message, "text") or ""
        pasted = _PASTED_FILES.search(prompt)
        prompt = prompt[: pasted.start()] if pasted else prompt
        # When a prompt overflows the context, OpenCode summarises the chat and sends it again.
        is_repeat = self._expects_repeat and log.turns and prompt.startswith(log.turn.prompt)
        self._expects_repeat = False
        if is_repeat:
            return
        turn = log.begin(text(message, "id"), prompt, number(message, "time", "created"))
        turn.options["model"] = text(message, "model", "id")
        turn.attachments += map(_attachment, objects(message, "files"))
        turn.add_context(_ADDED["synthetic"], text(message, "added text"))
        if pasted:
            content = pasted.string[pasted.start() :].strip()
            turn.attachments.append(Attachment(name=pasted[1] or pasted[2], content=content))

    def _shell(self, start: Object, end: Object, command: str | None, ran: Object) -> None:
        name = text(start, "id")
        turn = self._log.begin(name, f"! {command or ''}", number(start, "time", "created"))
        turn.call(name, "shell", {"command": command}, calls.TOOLS["shell"], by_user=True)
        if ended_at := number(end, "time", "completed"):
            turn.result(name, text(ran, "output") or text(ran, "output", "output"))
            turn.amend(name, exit_code=calls.exit_code(ran))
            turn.state, turn.active_at = "done", ended_at

    def _work(self, session: Session, turn: TurnBuilder, message: Object, call: str | None) -> None:
        """Takes one model call. `call` is the one that started the sub-agent whose work this is."""
        model, ended_at = text(message, "model", "id"), number(message, "time", "completed")
        for each in objects(message, "model calls") or [message]:
            if usage := _usage(each, model or turn.options.get("model"), session.version):
                turn.use(object(), usage)
        for part in objects(message, "content"):
            self._part(turn, part, call)
        turn.events += 1 + bool(ended_at)
        if call is None and message["type"] == "compaction":
            turn.add_context("Summary of earlier turns", text(message, "summary"))
        elif call is None:
            turn.options["model"] = model or turn.options.get("model")
            turn.active_at = ended_at or turn.active_at
            is_last = ended_at and message.get("finish") != "tool-calls"
            turn.state, turn.error = "done" if is_last else "running", None
            if text(message, "error", "type") in ("aborted", "interrupted"):
                turn.state = "cancelled"
            elif message.get("error"):
                turn.state, turn.error = "failed", text(message, "error", "message")
            elif ended_at and (last := turn.steps[-1:]) and getattr(last[0], "denied", False):
                turn.state = "cancelled"

    def _part(self, turn: TurnBuilder, part: Object, call: str | None) -> None:
        kind = part.get("type")
        turn.events += 1 + bool(at(part, "time", "completed"))
        if kind == "tool":
            own = calls.add(turn, part, call)
            facts = at(part, "state", "metadata") or at(part, "state", "structured")
            if (name := text(facts, "sessionID") or text(facts, "sessionId")) in self._tasks:
                self._last_calls[name] = turn, own
                self._subagent(name, turn, own, 1)
        elif kind not in ("text", "reasoning"):
            self._reading.unknown["part"] += 1
        elif part.get("synthetic"):
            turn.add_context(_ADDED["synthetic"], text(part, "text"))
        else:
            turn.say(text(part, "text"), kind == "reasoning", parent_call_id=call)

    def _subagent(self, name: str, turn: TurnBuilder, call: str, most: int | None) -> None:
        """A later call can give a sub-agent a further task, so each call takes only the next one."""
        tasks = self._tasks[name][:most]
        del self._tasks[name][:most]
        for message in (message for task in tasks for message in task):
            if message.get("type") in ("assistant", "compaction"):
                self._work(self._subagents[name], turn, message, call)

    def add_other_subagents(self) -> None:
        """Adds the tasks that no call has taken. A plugin can start a sub-agent without a call."""
        for name, session in self._subagents.items():
            began_at = session.created_at or 0
            at_work = (
                (turn, name)
                for turn in reversed(self._log.turns)
                if (turn.asked_at or 0) <= began_at
                and (turn.state == "running" or began_at <= (turn.active_at or 0))
            )
            if found := self._last_calls.get(name) or next(at_work, None):
                self._subagent(name, *found, None)


def _tasks(session: Session) -> list[list[Object]]:
    """A sub-agent's messages, split at its prompts."""
    tasks: list[list[Object]] = []
    for message in session.messages:
        if message.get("type") == "user" or (not tasks and message.get("type") == "assistant"):
            tasks.append([])
        for task in tasks[-1:]:
            task.append(message)
    return tasks


def _end(turn: TurnBuilder, idle: Object) -> None:
    if turn.state != "running":
        return
    turn.error = text(idle, "error", "message")
    is_stopped = idle.get("outcome") == "interrupted"
    turn.state = "cancelled" if is_stopped else "failed" if turn.error else "done"


def _attachment(file: Object) -> Attachment:
    mime, data = text(file, "mime") or "", text(file, "data")
    uri = text(file, "uri") or text(file, "source", "uri") or "data:"
    path = None if uri.startswith("data:") else path_of(uri.partition("?")[0])
    is_image, content = mime.startswith("image/"), None
    with suppress(ValueError):
        content = data if is_image or not data else base64.b64decode(data).decode()
    return Attachment(
        name=text(file, "name") or path or "file",
        kind="image" if is_image else "file",
        file=path,
        mime_type=mime[:100] or None,
        content=content,
    )


def _usage(call: Object, model: str | None, version: str | None) -> Usage | None:
    """OpenCode logs input without the cache, output without reasoning, and an unknown cost as 0."""
    tokens, cost = call.get("tokens"), call.get("cost")
    given, output, reasoning = (
        number(tokens, key) or 0 for key in ("input", "output", "reasoning")
    )
    read, written = (number(tokens, "cache", key) or 0 for key in ("read", "write"))
    if not (counted := given + output + read + written) + reasoning:
        return None
    total = number(tokens, "total")
    is_included = total == counted if total else _REASONING_IN_OUTPUT.match(version or "")
    return Usage(
        model=model,
        input_tokens=given,
        cache_read_tokens=read,
        cache_write_tokens=written,
        output_tokens=output if is_included and output >= reasoning else output + reasoning,
        reasoning_tokens=reasoning,
        cost_usd=cost if cost and number(cost) is not None else None,
    )
