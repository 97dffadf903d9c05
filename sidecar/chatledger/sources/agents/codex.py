"""Codex's rollout logs.

A `response_item` is what the model saw, where injected context looks like the user's words. An
`event_msg` is what the user saw, and so says what was typed and which commands really ran.
"""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from chatledger.model.content import Attachment, Git, Usage
from chatledger.model.observation import Note
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import Object, at, iso_time, number, objects, text
from chatledger.sources.logs.log import Log
from chatledger.sources.logs.reader import Reader
from chatledger.sources.logs.turn_builder import TurnBuilder
from chatledger.sources.result import Reading
from chatledger.sources.source import Home, Source, holding
from chatledger.sources.steps import changes, tools
from chatledger.sources.steps.tools import Tool
from chatledger.sources.versions import READER_VERSIONS

_TOOLS = tools.listed(
    read="read_file view_image",
    search="grep_files:pattern list_dir",
    run="container.exec:command exec_command:cmd local_shell:command shell:command shell_command:command",
    delegate="""close_agent followup_task:message list_agents resume_agent send_input:message
                send_message:message spawn_agent:task_name,message wait_agent""",
    plan="request_user_input:questions update_plan:plan,explanation",
    web="web_search:query,url,pattern",
    other="tool_search:query wait:cell_id",
) | {"apply_patch": Tool("edit", changes=changes.of_patch)}
_UNUSED = ("inter_agent_communication", "inter_agent_communication_metadata", "world_state")
_LOOKS_INJECTED = ("<", "# AGENTS.md", "Warning: ")
"""Only the oldest logs have no event for what was typed, and have to be judged by these."""
_EDITOR_CONTEXT = re.compile(r"(\s*# .*\n)## My request(?: for Codex)?:\r?\n(.*)", re.DOTALL)
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,9})$", re.MULTILINE)
_SHELL_PATCH = re.compile(
    r"(?s)(?:cd [^\n]*?&& *)?apply_?patch\b.*?(\*\*\* Begin Patch.*End Patch)"
)
_PATCH_FAILURES = ("apply_patch verification failed", "patch rejected")
_UUID_7 = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7[0-9a-f]{3}-")
_COPYING_MS = 1_000


def _feed(log: Log, event: Object) -> bool:
    kind, payload = text(event, "type"), event.get("payload")
    if payload is None:  # Before September 2025, an item had no envelope.
        kind = "response_item" if kind else "session_meta" if "id" in event else "world_state"
        payload, log.notes["has no envelope"] = event, True
    if kind == "session_meta":
        _session(log, payload)
    elif log.notes.get("parent thread"):
        pass  # A sub-agent's log is read with its parent's.
    elif kind == "turn_context":
        log.options |= {"model": text(payload, "model"), "effort": text(payload, "effort")}
        if not log.turn.steps and log.turn.state == "running":
            log.turn.options = dict(log.options)
    elif kind == "compacted":
        log.turn.add_context("Summary of earlier turns", text(payload, "message"))
    elif kind in ("event_msg", "response_item", "token_usage_record"):
        if not _about_the_chat(log, event, payload):
            _step(log, log.turn, event, payload, log.notes)
    else:
        return kind in _UNUSED
    return True


def _about_the_chat(log: Log, event: Object, payload: Any) -> bool:
    """Takes the events that begin and end turns. False for any other."""
    turn, notes, item = log.turn, log.notes, at(payload, "item")
    is_own_task = notes.get("prompts", 1) > 0  # A compaction is a task too, but has no prompt.
    match text(payload, "type"), text(item, "type") or text(payload, "role"):
        case "task_started" | "turn_started", _:
            notes["task"], notes["prompts"] = text(payload, "turn_id"), 0
        case "message", "user":
            _user_item(log, event, payload)
        case "user_message", _ if text(payload, "kind") in (None, "plain"):
            _typed(log, event, text(payload, "message") or "")
        case "item_completed", "UserMessage":
            parts = objects(item, "content")
            _typed(log, event, "\n".join(filter(None, (text(part, "text") for part in parts))))
            named = (part for part in parts if text(part, "type") in ("mention", "skill"))
            log.turn.attachments += (
                Attachment(name=text(part, "name") or "mention", file=text(part, "path"))
                for part in named
            )
        case "item_completed" | "exec_command_end", _ if (
            text(item or payload, "source") == "user_shell"
        ):
            _shell_command(log, event, item or payload)
        case "task_complete" | "turn_complete", _ if is_own_task:
            error = text(payload, "error", "message") or turn.error
            turn.state, turn.error = "failed" if error else "done", error
            if notes.get("prompts") == 1 and (took := number(payload, "duration_ms")) is not None:
                turn.fields["duration_ms"] = took
        case "turn_aborted", _ if is_own_task:
            turn.state = "cancelled"
        case "error", _ if is_own_task:
            turn.state, turn.error = "failed", text(payload, "message")
        case "thread_rolled_back", _:
            standing = [each for each in reversed(log.turns) if not each.cut]
            for each in standing[: number(payload, "num_turns") or 0]:
                each.change().cut = True
        case "entered_review_mode", _ if not notes.get("prompts") or turn.state != "running":
            asked = f"/review {text(payload, 'user_facing_hint') or ''}".strip()
            notes["awaits its event"] = _begin(log, event, asked)
        case "thread_name_updated", _:
            log.title = text(payload, "thread_name")
        case _:
            return False
    return True


def _session(log: Log, meta: Any) -> None:
    notes = log.notes
    if log.session_id is None:
        log.session_id, log.folder = text(meta, "id"), text(meta, "cwd")
        notes["forked from"] = text(meta, "forked_from_id")
        notes["has events"] = text(meta, "history_mode") is not None
        if started_by := at(meta, "source", "subagent"):
            parent = text(started_by, "thread_spawn", "parent_thread_id")
            notes["parent thread"], log.is_helper = parent or "unknown", parent is None
    elif not notes.get("bases"):
        notes["copies of"] = notes.get("forked from")
    if at(meta, "history_base") and not notes.get("parent thread"):
        _read_base(log, at(meta, "history_base"))
    branch, commit, url = (
        text(meta, "git", key) for key in ("branch", "commit_hash", "repository_url")
    )
    log.git = Git(branch=branch, commit=commit, repository=url)


def _read_base(log: Log, base: Any) -> None:
    """After a fork or a rewind, the history is the start of an earlier file, which is not copied."""
    name, bases = text(base, "thread_id") or "", log.notes.setdefault("bases", [])
    if name in bases or not (path := _find(log.path, name)):
        log.notes["lacks its start"] = name not in bases
        return
    bases.append(name)
    thread = None
    for event in log.new_events(path, end=number(base, "end_byte_offset") or 0):
        thread = thread or text(event, "payload", "id")
        _feed(log, event)
        log.turn.events += 1
    if thread and thread != log.session_id:
        log.notes.setdefault("originals", []).append(thread)
        for turn in log.turns:
            turn.copied_from = thread
            turn.former_ids = [(home or thread, name) for home, name in turn.former_ids]


def _homes(path: Path) -> list[Path]:
    """Logs lie in `sessions/YEAR/MONTH/DAY` or in `archived_sessions`."""
    return [p.parent for p in path.parents[:4] if p.name in ("sessions", "archived_sessions")]


def _find(path: Path, thread_id: str) -> Path | None:
    """The name of a log ends in its id."""
    if not re.fullmatch(r"[\w-]+", thread_id):
        return None
    folders = [(path.parent, ".")]
    folders += [
        (home, below) for home in _homes(path) for below in ("sessions/*/*/*", "archived_sessions")
    ]
    found = (file for top, below in folders for file in top.glob(f"{below}/*{thread_id}.jsonl*"))
    return next(found, None)


def _user_item(log: Log, event: Object, item: Any) -> None:
    """Where the log has an event for what was typed, the item gives only the prompt's images."""
    parts = objects(item, "content")
    words = "\n".join(filter(None, (text(part, "text") for part in parts)))
    log.notes["images"] = [_image(url) for part in parts if (url := text(part, "image_url"))]
    may_be_typed = bool(words) and not words.startswith(_LOOKS_INJECTED)
    if log.notes.get("has no envelope") and (folder := re.search(r"<cwd>(.+?)</cwd>", words)):
        log.folder = log.folder or folder[1]
    if log.notes.pop("awaits its item", None) == words and not log.turn.steps:
        log.turn.attachments += log.notes.pop("images")
    elif may_be_typed and not log.notes.get("has events"):
        _begin(log, event, words)
        log.notes["awaits its event"] = log.turn
    elif may_be_typed and (stamp := text(event, "timestamp")):
        log.notes.setdefault("stamps", []).append((None, stamp))


def _image(url: str) -> Attachment:
    mime_type, _, data = url.removeprefix("data:").partition(";base64,")
    return Attachment(name="image", kind="image", mime_type=data and mime_type[:100], content=data)


def _typed(log: Log, event: Object, message: str) -> None:
    is_repeat = log.notes.pop("awaits its event", None) is log.turn and not log.turn.steps
    is_repeat = is_repeat and log.turn.state == "running"
    log.notes["has events"] = True
    if not is_repeat:
        log.notes["awaits its item"] = None if log.notes.get("stamps") else message
        _begin(log, event, message)


def _begin(log: Log, event: Object, message: str) -> TurnBuilder:
    notes, stamp = log.notes, text(event, "timestamp")
    # Codex gives one id to a task, and a prompt that is typed during the task shares it.
    task_id, before = notes.get("task"), notes.get("prompts", 0)
    notes["prompts"] = before + 1
    turn_id = f"{task_id}.{before}" if task_id and before else task_id or stamp
    # From an editor, the open file and the selection stand before the request.
    from_editor = _EDITOR_CONTEXT.fullmatch(message)
    # Version 1 of this reader knew a turn by its time, and took some injected text for a turn.
    *injected, own = notes.pop("stamps", None) or [(None, stamp)]
    log.turn.former_ids += injected
    turn = log.begin(
        turn_id,
        from_editor[2] if from_editor else message,
        iso_time(stamp),
        bool(task_id and before),
    )
    turn.former_ids += [(thread, time) for thread, time in (own, (None, stamp)) if time]
    turn.follows_unknown = turn.parent is None and bool(notes.get("lacks its start"))
    if from_editor:
        turn.attachments.append(
            Attachment(name="Editor context", kind="text", content=from_editor[1])
        )
    turn.attachments += notes.pop("images", ())
    if notes.get("copies of") and _was_copied(log, turn_id, turn.asked_at):
        turn.copied_from, turn.asked_at = notes["copies of"], _time_in(turn_id)
    return turn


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


def _shell_command(log: Log, event: Object, ran: Any) -> None:
    call_id, command = (
        text(ran, "id") or text(ran, "call_id"),
        tools.command_line(ran.get("command")),
    )
    turn = _begin(log, event, f"! {command or ''}")
    turn.call(call_id, "shell", {"command": command}, _TOOLS["shell"], by_user=True)
    turn.result(call_id, text(ran, "aggregated_output"))
    turn.amend(call_id, exit_code=_exit_code(ran))
    turn.options, turn.state = {}, "done"


def _exit_code(ran: Any) -> int | None:
    code = at(ran, "exit_code")
    return code if type(code) is int and abs(code) < 2**32 else None


def _step(log: Log, turn: TurnBuilder, event: Object, payload: Any, notes: dict[str, Any]) -> None:
    """Takes an event of the agent's work. `notes` are those of the thread, which may be a sub-agent."""
    kind, item, parent = text(payload, "type") or "", at(payload, "item"), notes.get("parent call")
    is_item = text(event, "type") != "event_msg"
    if "usage" in payload or kind == "token_count":
        _count_usage(turn, payload, notes, notes.get("model") or log.options.get("model"))
    elif is_item and kind == "message" and text(payload, "role") == "assistant":
        if not at(event, "metadata", "compaction_output"):
            turn.say(_words(payload, "content"), parent_call_id=parent)
            turn.state = turn.state if parent else "done"
    elif is_item and kind == "reasoning":
        turn.say(_words(payload, "summary"), True, parent_call_id=parent)
    elif is_item and kind.endswith("_call"):
        _call(log, turn, payload, notes)
    elif is_item and kind.endswith("_output"):
        _output(log, payload)
    elif kind in (
        "item_completed",
        "exec_command_end",
        "patch_apply_end",
        "collab_agent_spawn_end",
    ):
        _item(log, turn, item or payload, notes)
    if is_item and not parent and log.notes.get("prompts", 1) and not turn.copied_from:
        turn.active_at = iso_time(event.get("timestamp"))


def _words(payload: Any, key: str) -> str:
    return "\n".join(filter(None, (text(part, "text") for part in objects(payload, key))))


def _call(log: Log, turn: TurnBuilder, item: Any, notes: dict[str, Any]) -> None:
    call_id, name = text(item, "call_id"), text(item, "name") or item["type"].removesuffix("_call")
    # A patch, a script or a search comes as plain input, where a function has JSON arguments.
    given = {"input": item["input"]} if item.get("input") else item.get("action")
    is_foreign = "__" in name or (text(item, "namespace") or "").startswith("mcp")
    tool = tools.builtin(_TOOLS, name, is_foreign)
    turn.call(
        call_id, name, item.get("arguments") or given, tool, parent_call_id=notes.get("parent call")
    )
    log.calls[call_id] = turn
    _as_patch(turn, call_id)
    if (
        name == "write_stdin"
    ):  # It polls a command that was still running, and may get its exit code.
        process = at(decoding.embedded_text(text(item, "arguments")), "session_id")
        log.notes[f"polls {call_id}"] = log.notes.get(f"process {process}")
    if name == "exec":
        notes["script"] = call_id


def _as_patch(turn: TurnBuilder, call_id: str | None) -> None:
    """Older models send a patch through the shell."""
    call = turn.call_with(call_id)
    found = _SHELL_PATCH.match(call.subject or "") if call and call.action == "run" else None
    if found and (changed := tuple(changes.of_patch(found[1].replace("'\"'\"'", "'")))):
        turn.amend(call_id, action="edit", subject=None, changes=changed)


def _output(log: Log, item: Any) -> None:
    call_id, said = text(item, "call_id"), text(item, "output") or _words(item, "output")
    turn = log.turn_of(call_id)
    call = turn.call_with(call_id)
    was_refused = bool(call and call.changes) and said.startswith(_PATCH_FAILURES)
    turn.result(call_id, said, was_refused or bool(call and call.result and call.result.is_error))
    wrapped = decoding.embedded_text(said) if said.startswith("{") else None
    stated = _EXIT_CODE.search(said[:300].partition("\nOutput:")[0])
    code = int(stated[1]) if stated else _exit_code(at(wrapped, "metadata"))
    if (
        call
        and call.action in ("run", "edit")
        and call.exit_code is None
        and (code or call.action == "run")
    ):
        turn.amend(call_id, exit_code=code)
    if running := re.search(r"Process running with session ID (\d+)", said[:300]):
        log.notes.setdefault(f"process {running[1]}", call_id)
    elif stated and (polled := log.notes.get(f"polls {call_id}")):
        log.turn_of(polled).amend(polled, exit_code=code)
    if call and call.action == "delegate" and (thread := text(wrapped, "agent_id")):
        _spawned(log, thread, call_id)


def _item(log: Log, turn: TurnBuilder, item: Any, notes: dict[str, Any]) -> None:
    """Takes a command or an edit that really happened. Newer models make them from a script."""
    call_id = text(item, "id") or text(item, "call_id")
    fields: dict[str, Any]
    if thread := text(item, "agent_thread_id") or text(item, "new_thread_id"):
        return _spawned(log, thread, call_id)
    if command := tools.command_line(at(item, "command")):
        fields = {"action": "run", "subject": command, "exit_code": _exit_code(item)}
    elif isinstance(changed := at(item, "changes"), dict):
        found = (each for file in changed for each in changes.of_codex_item(file, changed[file]))
        fields = {"action": "edit", "changes": tuple(found)}
    else:
        return None
    script = notes.get("script")
    if call_id not in log.calls and script:
        turn = log.turn_of(script)
        if (first := turn.call_with(script)) and first.action == "other":
            call_id = script
        else:  # A script that does several things shows the later ones under the first.
            turn.call(call_id, "exec", None, parent_call_id=script)
            log.calls[call_id] = turn
    log.turn_of(call_id).amend(call_id, **fields)
    _as_patch(log.turn_of(call_id), call_id)
    if text(item, "status") in ("failed", "declined") or at(item, "success") is False:
        log.turn_of(call_id).result(call_id, text(item, "aggregated_output"), is_error=True)
    return None


def _count_usage(turn: TurnBuilder, payload: Any, notes: dict[str, Any], model: str | None) -> None:
    """Newer logs have a record for each model call. Older ones have only running totals."""
    used, totals = at(payload, "usage"), at(payload, "info", "total_token_usage")
    if used is not None:
        notes["has usage records"] = True
    elif (
        notes.get("has usage records")
        or not isinstance(totals, dict)
        or totals == notes.get("totals")
    ):
        return
    else:
        before, notes["totals"] = notes.get("totals"), totals
        used = {key: (number(totals, key) or 0) - (number(before, key) or 0) for key in totals}
        if before is None or min(used.values(), default=0) < 0:
            used = at(payload, "info", "last_token_usage") or totals
    read, written = number(used, "cached_input_tokens"), number(used, "cache_write_input_tokens")
    given = number(used, "input_tokens")
    usage = Usage(
        model=text(payload, "model") or model,
        input_tokens=given and max(0, given - (read or 0) - (written or 0)),
        cache_read_tokens=read,
        cache_write_tokens=written,
        output_tokens=number(used, "output_tokens"),
        reasoning_tokens=number(used, "reasoning_output_tokens"),
    )
    turn.use(
        (id(notes), text(payload, "response_id")) if "response_id" in payload else object(), usage
    )


def _spawned(log: Log, thread_id: str, call_id: str | None) -> None:
    log.notes.setdefault("sub-agents", {}).setdefault(
        thread_id, {"parent call": call_id or "unknown"}
    )


def _finish(log: Log, reading: Reading) -> None:
    """Takes in the logs of the thread's sub-agents, and of theirs. They are never read on their own."""
    parent = log.notes.get("parent thread")
    if parent and not log.is_helper and not _find(log.path, parent):
        reading.report("it is a sub-agent's log, and its parent's log was not found")
    threads, done = log.notes.get("sub-agents", {}), set[str]()
    while waiting := [thread for thread in threads if thread not in done]:
        done.update(waiting)
        for thread in waiting:
            notes = threads[thread]
            if path := notes.get("path") or _find(log.path, thread):
                notes["path"] = path
                for event in log.new_events(path):
                    _subagent(log, thread, event, notes)


def _subagent(log: Log, thread: str, event: Object, notes: dict[str, Any]) -> None:
    """A sub-agent's log may start with a copy of its parent's history, which is passed over."""
    payload, turn = event.get("payload"), log.turn_of(notes["parent call"]).change()
    kind, stamp = text(payload, "type"), text(event, "timestamp")
    if text(event, "type") == "session_meta" and "start" not in notes:
        notes["start"] = number(payload, "subagent_history_start_ordinal") or 0
        notes["in copy"] = bool(text(payload, "forked_from_id") and not notes["start"])
    elif stamp and (kind == "user_message" or text(payload, "role") == "user"):
        turn.former_ids.append((thread, stamp))  # Version 1 took it for a chat of its own.
    elif kind == "task_started" and (asked_at := _time_in(text(payload, "turn_id"))):
        notes["in copy"] = notes.get("in copy") and asked_at < (_time_in(thread) or 0)
    elif text(event, "type") == "turn_context":
        notes["model"] = text(payload, "model")
    elif not notes.get("in copy") and (number(event, "ordinal") or 0) >= notes.get("start", 0):
        _step(log, turn, event, payload, notes)


def _title(log: Log) -> Note | None:
    for index in (home / "session_index.jsonl" for home in _homes(log.path)):
        if index.is_file() and (
            found := _titles(index, index.stat().st_mtime_ns).get(log.session_id)
        ):
            return found
    return None


@lru_cache(maxsize=2)
def _titles(index: Path, modified_ns: int) -> dict[str | None, Note]:
    """The index has a line for each time that a thread was named, and the last one holds."""
    return {
        text(entry, "id"): Note(kind="title", value=name, at=named_at, saved_at=named_at)
        for entry in Log(SOURCE, index).new_events(index)
        if (name := text(entry, "thread_name"))
        if (named_at := iso_time(entry.get("updated_at")) or modified_ns // 10**6)
    }


SOURCE = Source(
    id="codex",
    name="Codex",
    signature=holding(
        rb'"type"\s*:\s*"(?:session_meta|response_item)"|"record_type"\s*:\s*"state"'
    ),
    read=Reader(_feed, finish=_finish, title=_title),
    version=READER_VERSIONS["codex"],
    homes=(
        Home("~/.codex/sessions", ("*/*/*/*.jsonl",), ("$CODEX_HOME/sessions",)),
        Home("~/.codex/archived_sessions", ("*.jsonl",), ("$CODEX_HOME/archived_sessions",)),
    ),
    suffixes=(".jsonl", ".jsonl.zst"),
)
