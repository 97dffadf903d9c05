"""Cline's sessions: one document of messages for each chat, and one for each of its sub-agents."""

import os
import re
import sys
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from chatledger.model.errors import InvalidInputError
from chatledger.sources import homes
from chatledger.sources.agents.cline import calls, files, messages, prompts, restores, tasks
from chatledger.sources.agents.cline.calls import Call
from chatledger.sources.agents.cline.prompts import Prompt
from chatledger.sources.agents.cline.restores import Saved
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import Object, at, iso_time, number, objects, text
from chatledger.sources.logs import chats
from chatledger.sources.logs.log import Log
from chatledger.sources.logs.turn_builder import TurnBuilder
from chatledger.sources.result import Reading
from chatledger.sources.source import OpenFile
from chatledger.sources.steps.tools import UNLISTED

_VERSION = 1
_UUID_LENGTH = 36
_MIGRATED = "Warning: this is a legacy conversation, which means tool names may have changed."
_SUMMARIES = ("compaction_summary", "auto_compaction", "manual_compaction")
_NOTICES = (
    "compaction_budget_emergency",
    "completion_reminder",
    "loop_detection_notice",
    "mistake_stop_notice",
    "recovery_notice",
)
_ENDINGS: dict[str | None, Any] = {
    "failed": "failed",
    "cancelled": "cancelled",
    "completed": "cancelled",
}
"""For a session's status, the state of a last turn that has no answer."""


def read(file: OpenFile, reading: Reading) -> None:
    document, path = decoding.whole(file.stream), file.path.absolute()
    found, session_id = _checked(document, reading), text(document, "sessionId")
    if text(document, "agent") in ("subagent", "teammate"):
        if not any(path.parent.glob(f"{_lead_of(document)}{files.MESSAGES}")):
            reading.report("it is a sub-agent's file, and its session's file was not found")
        return
    manifest_path = files.manifest_path(path, session_id)
    manifest = files.load(manifest_path)
    log = Log(file.source, path, session_id, files.session_workspace(path, session_id))
    log.began_at = restores.began_at(session_id)
    _fill(log, restores.chain(Saved(path, session_id, found)))
    if not log.turns:
        return
    if log.turn.state == "running":
        log.turn.state = _ENDINGS.get(text(manifest, "status"), "running")
    fork = at(manifest, "metadata", "fork")
    forked_at = iso_time(at(fork, "forkedAt")) or log.began_at or 0
    for turn in log.turns:
        if (turn.asked_at or 0) < forked_at:
            turn.copied_from = text(fork, "forkedFromSessionId")
    title = prompts.of_session(text(manifest, "metadata", "title") or "")
    named = title.text.partition("\n")[0].partition("<file_content")[0][:200] if title else ""
    # Until it is renamed, a session is called by its first own prompt, which a restore changes.
    log.title = None if any(turn.prompt.startswith(named) for turn in log.turns) else named
    chat = chats.of(tasks.finished(log))
    if chat.title:  # A rename changes only the manifest.
        saved_at = manifest_path.stat().st_mtime_ns // 10**6
        chat = replace(chat, title=replace(chat.title, saved_at=saved_at))
    reading.chats.append(chat)


def _fill(log: Log, chain: list[Saved]) -> None:
    """Each session of the chain took back some turns of the one before it."""
    seen: set[str | None] = set()
    for path, session_id, found in chain:
        kept = {_turn_id(message) for message in found if seen}
        for turn in log.turns:
            turn.cut |= turn.id in seen and turn.id not in kept
        if seen:
            began_at = restores.began_at(session_id) or 0
            found = [message for message in found if (number(message, "ts") or 0) >= began_at]
        _Session(log, _sub_agents(path, session_id)).take(_after_migration(log, session_id, found))
        seen.update(map(_turn_id, found))


def _turn_id(message: Object) -> str | None:
    """A copy keeps a message's id and time. An id that is no UUID is unique only with its time."""
    own, time = text(message, "id"), number(message, "ts")
    return tasks.turn_id(own, time) if time and len(own or "") != _UUID_LENGTH else own


def _checked(document: Any, reading: Reading) -> list[Object]:
    version, found = at(document, "version"), at(document, "messages")
    if version != _VERSION:
        named = f"version {version}" if type(version) is int else "a version"
        raise InvalidInputError(f"the Cline session has {named} that chatledger does not know")
    if not isinstance(found, list):
        raise InvalidInputError("the Cline session has no list of messages")
    sound = [each for each in objects(found) if text(each, "role")]
    if damaged := sum(not messages.is_sound(each) for each in found):
        reading.report(f"{damaged} of the session's {len(found)} messages are damaged")
    reading.unknown["message"] += sum(each["role"] not in ("user", "assistant") for each in sound)
    return sound


def _lead_of(document: Any) -> str:
    return re.sub(r"[^\w-]", "_", (text(document, "sessionId") or "").partition("__")[0][:200])


def _sub_agents(path: Path, session_id: str | None) -> list[list[Object]]:
    """The messages of each sub-agent, from the one that began first."""
    if path.name != f"{session_id}{files.MESSAGES}":
        return []
    documents = (files.load(p) for p in sorted(path.parent.glob(f"*{files.MESSAGES}")) if p != path)
    own = (
        each for each in documents if _lead_of(each) == session_id and at(each, "agent") != "lead"
    )
    found = filter(None, (objects(each, "messages") for each in own))
    return sorted(found, key=lambda each: number(each[0], "ts") or 0)


def _after_migration(log: Log, session_id: str | None, found: list[Object]) -> list[Object]:
    """Takes in the task that the session was made from, if any, and returns the later messages.

    Such a session has its task's id. It starts with a copy of the task's history, which has lost its
    times and may have lost its middle, and a fixed warning ends the copy.
    """
    for end, message in enumerate(found):
        parts = messages.blocks(message) if text(message, "role") == "user" else []
        if any((text(part, "text") or "").startswith(_MIGRATED) for part in parts):
            task = _old_task(log.path, session_id)
            if task:
                tasks.fill(log, task)
            else:
                tasks.fill_from_history(log, found[: end + 1], has_times=False)
            return found[end + 1 :]
    return found


def _old_task(path: Path, session_id: str | None) -> tasks.Task | None:
    if not (session_id and files.is_task_id(session_id)):
        return None
    users = homes.users(Path.home(), os.environ, sys.platform, ())
    places = [path.parent.parent.parent / "tasks"]
    for home in files.CLINE_TASKS:
        places += homes.paths_of(home, Path.home(), os.environ, users)
    found = (tasks.Task.at(place / session_id) for place in places)
    return next((task for task in found if task.shown), None)


class _Session:
    def __init__(self, log: Log, sub_agents: list[list[Object]]) -> None:
        self._log, self._sub_agents = log, sub_agents

    def take(
        self, found: list[Object], owner: TurnBuilder | None = None, parent: str | None = None
    ) -> None:
        """A sub-agent's messages go into its `owner`, below the call `parent`."""
        waiting: dict[str | None, tuple[TurnBuilder, str]] = {}
        for message in found:
            turn, time = owner or self._log.turn, number(message, "ts")
            if text(message, "role") == "assistant":
                waiting |= self._reply(turn, message, parent)
                messages.mark_seen(turn, time)
            elif text(message, "role") == "user":
                for block in messages.blocks(message):
                    if called := waiting.pop(text(block, "tool_use_id") or "", None):
                        calls.add_result(
                            *called, block.get("content"), block.get("is_error") is True
                        )
                        messages.mark_seen(called[0], time)
                if not owner:
                    self._user(message, time)

    def _user(self, message: Object, time: int | None) -> None:
        parts, kind = messages.blocks(message), text(message, "metadata", "kind")
        texts = [words for part in parts if (words := text(part, "text"))]
        is_injected = (
            kind in (*_SUMMARIES, *_NOTICES)
            or at(message, "metadata", "userRunSpan") == 0
            or text(message, "metadata", "displayRole") in ("system", "status", "error")
            or (
                any(text(part, "type") == "tool_result" for part in parts)
                and "<user_input" not in "".join(texts[:1])
            )
        )
        prompt = None if is_injected else prompts.of_session(texts[0] if texts else "")
        if prompt:
            _attach(prompt, parts, texts[1:])
        if not (prompt and (prompt.text or prompt.attachments)):
            label = "Summary of earlier turns" if kind in _SUMMARIES else "Added by Cline"
            self._log.turn.add_context(label, "\n".join(texts))
            return
        messages.begin(self._log, _turn_id(message), prompt, time)

    def _reply(
        self, turn: TurnBuilder, message: Object, parent: str | None
    ) -> dict[str | None, tuple[TurnBuilder, str]]:
        """Returns its calls, by the ids that their results will have."""
        model, role = text(message, "modelInfo", "id"), text(message, "metadata", "displayRole")
        if not parent:
            turn.options["model"] = model or turn.options.get("model")
            if turn.asked_at or turn.steps:
                messages.mark_active(turn, number(message, "ts"))
            else:  # The format promises a time only for replies.
                turn.asked_at, turn.active_at = number(message, "ts"), 0
            turn.state, turn.error = "done", None
        if at(message, "metrics"):
            turn.use(object(), messages.usage(model, message["metrics"], messages.METRICS, True))
        if role == "error" and not parent:
            turn.state, turn.error = "failed", calls.words(message.get("content")) or None
        made = {}
        for step in messages.steps(message, has_xml=False) if role != "error" else ():
            for call_id in messages.add_steps(turn, [step], parent):
                if isinstance(step, Call):
                    made[step.id] = turn, call_id
                    task = (text(step.arguments, "task") or "").strip()
                    if task and calls.TOOLS.get(step.name, UNLISTED).action == "delegate":
                        self._delegate(turn, call_id, task, number(message, "ts") or 0)
        return made

    def _delegate(self, turn: TurnBuilder, call_id: str, task: str, time: int) -> None:
        """A sub-agent's file does not name its call, but one of its prompts holds the call's task.

        A teammate's file can begin with its earlier tasks.
        """
        fitting = [
            (len(typed), place, start)
            for place, found in enumerate(self._sub_agents)
            for start, message in enumerate(found)
            if text(message, "role") == "user" and (number(message, "ts") or time) >= time
            if task in (typed := _typed(message))
        ]
        if fitting:
            _, place, start = min(fitting)
            self.take(self._sub_agents.pop(place)[start:], turn, call_id)


def _typed(message: Object) -> str:
    return "\n".join(text(part, "text") or "" for part in messages.blocks(message))


def _attach(prompt: Prompt, parts: list[Object], later_texts: list[str]) -> None:
    for part in parts:
        if text(part, "type") == "file":
            prompt.attach(text(part, "path") or "file", text(part, "content"))
        elif text(part, "type") == "image":
            prompt.attachments.append(prompts.image(part))
    for words in later_texts:
        prompt.add(words)
