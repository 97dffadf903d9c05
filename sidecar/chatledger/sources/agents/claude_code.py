"""Claude Code's logs. A `user` record can also be a tool's result, or text that a program injected."""

import os
import re
from pathlib import Path
from typing import Any

from chatledger.model.content import Attachment, Git, Usage
from chatledger.sources.agents import claude_code_cost
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import Object, at, iso_time, items, number, objects, text
from chatledger.sources.logs.log import Log
from chatledger.sources.logs.reader import Reader
from chatledger.sources.logs.turn_builder import TurnBuilder
from chatledger.sources.result import Reading
from chatledger.sources.source import Home, Source, holding
from chatledger.sources.steps import changes, tools
from chatledger.sources.steps.tools import Tool
from chatledger.sources.versions import READER_VERSIONS


def _edits(arguments: Any) -> Any:
    edits = objects(arguments, "edits") or [arguments]
    pairs = ((text(edit, "old_string"), text(edit, "new_string")) for edit in edits)
    return changes.replaced(text(arguments, "file_path"), pairs)


_TOOLS = tools.listed(
    read="Read NotebookRead",
    search="Glob:pattern Grep:pattern LS LSP:operation",
    run="Bash:command PowerShell:command Monitor:command",
    delegate="Agent:description,prompt Task:description,prompt SendMessage:summary,message",
    plan="""AskUserQuestion:questions EnterPlanMode ExitPlanMode:plan TaskCreate:subject TaskGet:taskId
            TaskList TaskUpdate:subject,status TodoRead TodoWrite:todos""",
    web="WebFetch:url WebSearch:query web_search:query web_fetch:url",
    other="""BashOutput:bash_id KillBash:shell_id KillShell:shell_id Skill:skill SlashCommand:command
             TaskOutput:task_id TaskStop:task_id ToolSearch:query""",
) | {
    "Edit": Tool("edit", changes=_edits),
    "MultiEdit": Tool("edit", changes=_edits),
    "Write": Tool(
        "edit", changes=lambda a: changes.written(text(a, "file_path"), text(a, "content"))
    ),
    "NotebookEdit": Tool(
        "edit",
        changes=lambda a: changes.written(
            text(a, "notebook_path"), text(a, "new_source"), "changed"
        ),
    ),
}
_UNUSED = frozenset(
    """
    agent-color agent-name agent-setting api-request api-request-blob api-request-route
    api-request-shape atis-latch attribution-snapshot bridge-session call-started
    content-replacement file-history-delta file-history-snapshot fork-context-ref
    last-prompt mode permission-mode pr-link speculation-accept summary tag tools-used worktree-state
    """.split()  # noqa: SIM905
)
# Older logs have no field that tells these from what was typed.
_INJECTED = re.compile(
    r"<(task-notification|agent-notification|bash-notification|teammate-message|local-command-\w+)[ >]"
)
_AROUND_A_PROMPT = ("ide_selection", "ide_opened_file", "ide_diagnostics", "system-reminder")
_REFUSAL = re.compile(
    r"The user doesn't want to (?:.*?the user said:\n(.+?)(?:\n\nNote: The user's next message|\Z))?",
    re.DOTALL,
)
_EXIT_CODE = re.compile(r"Exit code (-?\d{1,9})")


def _feed(log: Log, event: Object) -> bool:
    kind, uuid = text(event, "type"), text(event, "uuid")
    log.session_id = log.session_id or text(event, "sessionId")
    log.folder = log.folder or text(event, "cwd")
    places: dict[str, TurnBuilder | None] = log.notes.setdefault("places", {})
    if guest := _guest(log, event):
        _feed(guest, event)
        guest.turn.events += 1
        return True
    if branch := text(event, "gitBranch"):
        log.git = Git(branch=branch)
    match kind:
        case "user" | "assistant" if event.get("isSidechain"):
            _inline_subagent(log, event)
        case "user":
            _user(log, event)
        case "assistant":
            if not log.turns:  # The log starts in the middle of a turn.
                log.begin(uuid, "", iso_time(event.get("timestamp")))
            _assistant(log, log.turn, event)
        case "progress":
            _progress(log, event)
        case "attachment":
            _attachment(log, event)
        case "queue-operation":
            _queue(log, event)
        case "system":
            _system(log, event)
        case "cost-state":
            claude_code_cost.note(log, event)
        case "custom-title":
            log.title = log.notes["own title"] = text(event, "customTitle")
        case "ai-title":
            log.title = log.notes.get("own title") or text(event, "aiTitle") or log.title
        case _ if kind not in _UNUSED:
            return False
    if uuid:
        last = next((turn for turn in reversed(log.turns) if not turn.cut), None)
        places[uuid], log.notes["last record"] = last, uuid
    return True


def _guest(log: Log, event: Object) -> Log | None:
    """After `/resume`, Claude Code can write another session's records into the file that it had."""
    session_id, follows = text(event, "sessionId") or "", text(event, "parentUuid")
    if session_id in log.guests or session_id == log.session_id:
        return log.guests.get(session_id)
    is_stray = log.turns and follows and follows not in log.notes["places"]
    if not (is_stray and re.fullmatch(r"[\w-]+", session_id)) or log.notes.get("is guest"):
        return None
    guest = Log(log.source, log.path.with_name(f"{session_id}.jsonl"), session_id)
    log.guests[session_id], guest.notes["is guest"] = guest, True
    for earlier in guest.new_events(guest.path):
        _feed(guest, earlier)
        guest.turn.events += 1
    return guest


def _blocks(event: Object) -> list[Object]:
    return _as_blocks(at(event, "message", "content"))


def _as_blocks(content: Any) -> list[Object]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)


def _words(value: Any) -> str:
    return text(value) or "\n".join(part["text"] for part in objects(value) if text(part, "text"))


def _was_typed(record: Any, words: str) -> bool:
    if origin := text(record, "origin", "kind"):
        return origin == "human"
    if source := text(record, "promptSource"):
        return source != "system"
    return not _INJECTED.match(words)


def _user(log: Log, event: Object) -> None:
    blocks, uuid = _blocks(event), text(event, "uuid")
    has_results = _results(log, event)
    if blocks and _words(blocks[:1]).startswith("[Request interrupted") and not event.get("origin"):
        log.turn.state, blocks = "cancelled", blocks[1:]
    words, turn = _words(blocks), log.turn
    if event.get("isCompactSummary"):
        turn.add_context("Summary of earlier turns", words)
    elif words.startswith("[Request interrupted") and not event.get("origin"):
        turn.state = "cancelled"
    elif any(at(part, "type") == "tool_reference" for b in blocks for part in items(b, "content")):
        pass  # Claude Code's own "Tool loaded." stands beside such a result.
    elif words.startswith(("<bash-stdout", "<bash-stderr")) and turn.call_with(turn.id):
        turn.result(turn.id, re.sub(r"</?bash-std(?:out|err)>", "", words))
        turn.state = "done"
    elif event.get("isMeta") or event.get("sourceToolUseID") or not _was_typed(event, words):
        turn.add_context(text(event, "origin", "kind") or "Added by Claude Code", words)
        turn.former_ids += [(None, uuid)] if uuid and not event.get("isMeta") else []
    elif has_results:
        _steer(log, f"{uuid}.typed", blocks, iso_time(event.get("timestamp")))
    elif not words.startswith(("<bash-stdout", "<bash-stderr")):
        _prompt(log, event, *_split(blocks))


def _prompt(log: Log, event: Object, typed: str, attachments: list[Attachment]) -> None:
    if not (typed or attachments):
        return
    # A fork may give its copies new ids. A copy is the same turn, so it takes its original's.
    own_id, original_id = text(event, "uuid"), text(event, "forkedFrom", "messageUuid")
    is_tagged = typed.startswith("<") and not event.get("origin")
    command, shell = (_command(typed), _tagged(typed, "bash-input")) if is_tagged else (None, None)
    prompt = command or (f"! {shell}" if shell else typed)
    turn = log.begin(original_id or own_id, prompt, iso_time(event.get("timestamp")))
    turn.attachments, turn.copied_from = attachments, text(event, "forkedFrom", "sessionId")
    turn.former_ids += [(None, own_id)] if own_id else []
    log.notes["steered"] = {}
    if shell:
        turn.call(turn.id, "Bash", {"command": shell}, _TOOLS["Bash"], by_user=True)
    if command or shell:
        turn.state = "done"
    # After a rewind, the prompt follows an earlier record than the last, or none.
    follows = text(event, "parentUuid")
    if follows in log.notes["places"] or event.get("parentUuid", "") is None:
        turn.parent = log.notes["places"].get(follows)
    elif log.notes.get("is guest"):
        turn.follows_unknown = turn.parent is None


def _split(blocks: list[Object]) -> tuple[str, list[Attachment]]:
    """What was typed, and the images and the context that the editor put around it."""
    typed, attachments = [], []
    for block in blocks:
        if block.get("type") in ("image", "document"):
            kind: Any = "image" if block["type"] == "image" else "file"
            mime_type, data = text(block, "source", "media_type"), text(block, "source", "data")
            attachments.append(
                Attachment(name=block["type"], kind=kind, mime_type=mime_type, content=data)
            )
        words = text(block, "text") or ""
        for tag in _AROUND_A_PROMPT:
            # The text of a file may hold the closing tag. Only paired tags are trusted to nest.
            are_paired = words.count(f"<{tag}>") == words.count(f"</{tag}>")
            pattern = (
                rf"(?s)<{tag}>(.*{'?' if are_paired and tag == 'system-reminder' else ''})</{tag}>"
            )
            if f"</{tag}>" in words and (found := re.findall(pattern, words)):
                attachments += (Attachment(name=tag, kind="text", content=each) for each in found)
                words = re.sub(pattern, "", words).strip()
        typed.append(words)
    return "\n".join(filter(None, typed)), attachments


def _tagged(words: str, tag: str) -> str | None:
    _, opening, rest = words.partition(f"<{tag}>")
    return rest.partition(f"</{tag}>")[0] if opening else None


def _command(words: str) -> str | None:
    name = _tagged(words, "command-name")
    return f"{name} {_tagged(words, 'command-args') or ''}".strip() if name else None


def _steer(
    log: Log, turn_id: str | None, message: Any, asked_at: int | None, form: str = ""
) -> None:
    """Begins a turn for words that were typed during another. A log may hold them in several forms."""
    typed, attachments = _split(_as_blocks(message))
    forms = log.notes.setdefault("steered", {}).setdefault(typed.strip(), set())
    if forms and form not in forms:
        forms.add(form)
    elif typed.strip():
        log.notes["steered"][typed.strip()] = {form}
        turn = log.begin(turn_id, typed, asked_at or log.turn.active_at, steering=True)
        turn.attachments = attachments
        log.notes["places"][log.notes.get("last record")] = turn


def _queue(log: Log, event: Object) -> None:
    """A message that the agent takes in mid-turn is removed from the queue, and logged nowhere else."""
    queue: list[Object] = log.notes.setdefault("queue", [])
    operation, content = text(event, "operation"), event.get("content")
    if operation == "enqueue":
        queue.append(event)
    elif operation == "popAll":
        for queued in filter(_is_typed_entry, queue):  # The user took these back to edit them.
            stamp = text(queued, "timestamp")
            typed = _split(_as_blocks(queued["content"]))[0]
            log.withdraw(stamp and f"queued {stamp}", typed, iso_time(stamp))
        queue.clear()
    elif queue or content:
        # A removal names its message only in newer logs. Typed messages leave before notices do.
        in_order = sorted(queue, key=_is_typed_entry, reverse=True)
        queued = next((each for each in in_order if content in (None, each.get("content"))), event)
        if queued is not event:
            queue.remove(queued)
        typed, stamp = _words(queued.get("content")), text(queued, "timestamp")
        was_taken_in = (text(event, "reason") or "absorbed").startswith("absorbed")
        if operation == "remove" and was_taken_in and _was_typed(queued, typed):
            turn_id = text(event, "commandUuid") or (stamp and f"queued {stamp}")
            _steer(log, turn_id, queued.get("content"), iso_time(stamp), "queue")


def _is_typed_entry(queued: Object) -> bool:
    typed = _words(queued.get("content"))
    return bool(typed) and _was_typed(queued, typed)


def _attachment(log: Log, event: Object) -> None:
    attached, turn = event.get("attachment"), log.turn
    kind, file = text(attached, "type"), text(attached, "filename") or text(attached, "path")
    if kind == "queued_command":
        typed = _words(at(attached, "prompt"))
        if text(attached, "commandMode") in (None, "prompt") and _was_typed(attached, typed):
            turn_id = text(attached, "source_uuid") or text(event, "uuid")
            asked_at = iso_time(at(attached, "timestamp") or event.get("timestamp"))
            _steer(log, turn_id, at(attached, "prompt"), asked_at, "attachment")
        else:
            turn.add_context(text(attached, "commandMode") or "Added by Claude Code", typed)
    elif kind in ("file", "directory", "already_read_file") and file and not turn.steps:
        content = text(attached, "content", "file", "content") or text(attached, "content")
        name = text(attached, "displayPath") or file
        turn.attachments.append(Attachment(name=name, file=file, content=content))


def _system(log: Log, event: Object) -> None:
    turn = log.turn
    if (took := number(event, "durationMs")) and text(event, "subtype") == "turn_duration":
        # It is the time since the last prompt that found the agent idle.
        began_at = (iso_time(event.get("timestamp")) or 0) - took
        if turn.asked_at is None or began_at > turn.asked_at - 5_000:
            turn.fields["duration_ms"] = turn.fields.get("duration_ms", 0) + took
    elif (_command(text(event, "content") or "") or "").startswith("/btw "):
        # The agent works on while a sub-agent answers this side question.
        typed, state = _command(event["content"]) or "", turn.state
        aside = log.begin(text(event, "uuid"), typed, iso_time(event.get("timestamp")))
        log.notes[f"side question {typed.removeprefix('/btw ')}"], aside.state = aside, "done"
        turn.state, log.working_on = state, turn if aside.parent else None


def _results(log: Log, event: Object, is_main: bool = True) -> bool:
    results = [block for block in _blocks(event) if block.get("type") == "tool_result"]
    for block in results:
        call_id, said = text(block, "tool_use_id"), _words(block.get("content"))
        turn, details = log.turn_of(call_id), event.get("toolUseResult")
        call = turn.call_with(call_id)
        if call and call.action in ("plan", "delegate", "web"):  # A reminder may quote a file.
            said = re.sub(r"(?s)\s*<system-reminder>.*</system-reminder>", "", said)
        turn.result(call_id, said, is_error := block.get("is_error") is True)
        if is_main:
            turn.active_at = iso_time(event.get("timestamp"))
        if is_error and (code := _EXIT_CODE.match(said)) and call and call.action == "run":
            turn.amend(call_id, exit_code=int(code[1]))
        if is_error and (refusal := _REFUSAL.match(said)):
            turn.amend(call_id, denied=True)
            _steer(
                log,
                f"{text(event, 'uuid')}.said",
                refusal[1] or "",
                iso_time(event.get("timestamp")),
            )
        if (hunks := objects(details, "structuredPatch")) and call and call.changes:
            lines = (line for hunk in hunks for line in _hunk(hunk))
            turn.amend(call_id, changes=tuple(changes.from_diff(call.changes[0].file, lines)))
        if agent := text(details, "agentId"):
            log.notes.setdefault("agents", {})[agent] = call_id
    return bool(results)


def _hunk(hunk: Object) -> list[str]:
    old, new = (f"{number(hunk, f'{s}Start')},{number(hunk, f'{s}Lines')}" for s in ("old", "new"))
    return [
        f"@@ -{old} +{new} @@",
        *(line for line in items(hunk, "lines") if isinstance(line, str)),
    ]


def _assistant(log: Log, turn: TurnBuilder, event: Object, parent: str | None = None) -> None:
    model = text(event, "message", "model")
    _count_usage(turn, event)
    if parent is None:
        turn.active_at = iso_time(event.get("timestamp"))
    for block in _blocks(event):
        if block.get("type") in ("tool_use", "server_tool_use"):
            name, call_id = text(block, "name"), text(block, "id")
            tool = tools.builtin(_TOOLS, name, is_foreign=(name or "").startswith("mcp__"))
            turn.call(call_id, name, block.get("input"), tool, parent_call_id=parent)
            log.calls[call_id] = turn
            if tool and tool.action == "delegate":
                log.notes[f"task {text(block, 'input', 'prompt')}"] = call_id
        elif event.get("isApiErrorMessage") and parent is None:
            turn.state, turn.error = "failed", text(block, "text")
        elif model != "<synthetic>":
            turn.say(text(block, "thinking"), True, model=model, parent_call_id=parent)
            turn.say(text(block, "text"), False, model=model, parent_call_id=parent)
            if parent is None:
                turn.state, turn.error = "done" if text(block, "text") else "running", None
    if parent is None and model and model != "<synthetic>":
        turn.options["model"] = model


def _count_usage(turn: TurnBuilder, event: Object) -> None:
    """Each content block of a message has a record, which repeats the message's usage."""
    used, model = at(event, "message", "usage"), text(event, "message", "model")
    if isinstance(used, dict) and model != "<synthetic>":
        usage = Usage(
            model=model,
            input_tokens=number(used, "input_tokens"),
            cache_read_tokens=number(used, "cache_read_input_tokens"),
            cache_write_tokens=number(used, "cache_creation_input_tokens"),
            hour_cache_write_tokens=number(used, "cache_creation", "ephemeral_1h_input_tokens")
            or None,
            output_tokens=number(used, "output_tokens"),
            reasoning_tokens=number(used, "output_tokens_details", "thinking_tokens"),
        )
        turn.use(text(event, "message", "id") or text(event, "uuid"), usage)


def _subagent(log: Log, event: Any, call_id: str | None) -> None:
    """Takes one of a sub-agent's records, which may stand both in its file and in `progress`."""
    uuid, seen = text(event, "uuid"), log.notes.setdefault("sub-agent records", set())
    if text(event, "type") == "assistant" and uuid in seen:
        _count_usage(log.turn_of(call_id), event)
    elif text(event, "type") == "assistant":
        _assistant(log, log.turn_of(call_id), event, call_id or "unknown")
        seen.update(filter(None, [uuid]))
    elif text(event, "type") == "user":
        _results(log, event, is_main=False)


def _progress(log: Log, event: Object) -> None:
    if text(event, "data", "type") == "agent_progress":
        call_id = text(event, "parentToolUseID")
        log.notes.setdefault("agents", {})[text(event, "data", "agentId")] = call_id
        _subagent(log, at(event, "data", "message"), call_id)


def _inline_subagent(log: Log, event: Object) -> None:
    """The oldest logs mix a sub-agent's records in. Its first one repeats the call's prompt."""
    chain = log.notes.setdefault("side chains", {})
    call_id = chain.get(text(event, "parentUuid")) or log.notes.get(
        f"task {_words(_blocks(event))}"
    )
    chain[text(event, "uuid")] = call_id
    _subagent(log, event, call_id)


def _finish(log: Log, reading: Reading) -> None:
    """Takes in the files of the session's sub-agents. Such a file is never read on its own."""
    if log.notes.get("side chains") and not log.turns:
        owners = [f"{p.parent}.jsonl" for p in log.path.parents if p.name == "subagents"]
        if not any(map(os.path.exists, [*owners, f"{log.path.parent}/{log.session_id}.jsonl"])):
            reading.report("it is a sub-agent's log, and its session's log is not beside it")
        return
    agents = log.notes.get("agents", {})
    own = log.path.with_name(log.path.name.partition(".")[0]).glob("subagents/**/agent-*.jsonl")
    older = (log.path.with_name(f"agent-{a}.jsonl") for a in agents if a and a.isalnum())
    for path in [*sorted(own), *older] if log.turns else ():
        meta = decoding.file_beside(path, f"{path.stem}.meta.json")
        call_id = text(meta, "toolUseId") or agents.get(path.stem.removeprefix("agent-"))
        _subagent_file(log, path, call_id)
    claude_code_cost.share_out(log)


def _subagent_file(log: Log, path: Path, call_id: str | None) -> None:
    for event in log.new_events(path):
        first_words = _words(_blocks(event)) if event.get("type") == "user" else None
        if first_words is not None:
            first_words = log.notes.setdefault(f"first words of {path}", first_words)
        asked = first_words or log.notes.get(f"first words of {path}")
        if call_id := call_id or log.notes.get(f"task {asked}"):
            log.turn_of(call_id).change()
            _subagent(log, event, call_id)
        elif event.get("type") != "assistant":
            continue
        elif aside := log.notes.get(f"side question {asked}"):
            _assistant(log, aside.change(), event)
        else:  # Claude Code's own helpers, such as the one that compacts, only count as usage.
            at_time = iso_time(event.get("timestamp")) or 0
            earlier = (turn for turn in reversed(log.turns) if (turn.asked_at or 0) <= at_time)
            _count_usage(next(earlier, log.turns[0]).change(), event)


SOURCE = Source(
    id="claude-code",
    name="Claude Code",
    signature=holding(
        rb'"(?:parentUuid|leafUuid|isSnapshotUpdate)"\s*:|"type"\s*:\s*"queue-operation"'
    ),
    read=Reader(_feed, finish=_finish),
    version=READER_VERSIONS["claude-code"],
    homes=(Home("~/.claude/projects", ("*/*.jsonl",), ("$CLAUDE_CONFIG_DIR/projects",)),),
)
