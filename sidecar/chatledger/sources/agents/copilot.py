"""Copilot's `events.jsonl`, which Copilot CLI and VS Code's Copilot harness both write."""

import base64
import re
from contextlib import suppress
from typing import Any

from chatledger.model.content import Attachment, Git, Response, Section, Usage
from chatledger.model.observation import Note
from chatledger.sources.json.fields import Object, at, iso_time, number, objects, text
from chatledger.sources.logs.log import Log
from chatledger.sources.logs.reader import Reader
from chatledger.sources.logs.turn_builder import TurnBuilder
from chatledger.sources.source import Home, Source, beside, holding
from chatledger.sources.steps import changes, tools
from chatledger.sources.steps.tools import Tool
from chatledger.sources.versions import READER_VERSIONS

HOME = Home("~/.copilot/session-state", ("*/events.jsonl",), ("$COPILOT_HOME/session-state",))
_TITLE_FILE = "workspace.yaml"


def _edit(arguments: Any) -> Any:
    path = text(arguments, "path")
    if text(arguments, "file_text") is not None:
        return changes.written(path, text(arguments, "file_text"))
    return changes.replaced(path, [(text(arguments, "old_str"), text(arguments, "new_str"))])


_TOOLS = tools.listed(
    read="view show_file",
    search="glob:pattern grep:pattern rg:pattern lsp:operation",
    run="bash:command local_shell:command powershell:command",
    delegate="list_agents read_agent:agent_id task:description,prompt write_agent:message",
    plan="ask_user:question exit_plan_mode:summary report_intent:intent task_complete:summary"
    " update_todo:todos",
    web="web_fetch:url web_search:query",
    other="""read_bash:shellId read_powershell:shellId skill:skill sql:description stop_bash:shellId
             stop_powershell:shellId write_bash:shellId write_powershell:shellId""",
) | {
    "apply_patch": Tool("edit", changes=changes.of_patch),
    **dict.fromkeys(("create", "edit", "insert", "str_replace"), Tool("edit", changes=_edit)),
}
_FEEDBACK = "The user rejected this tool call. User feedback: "
_EXIT_CODE = re.compile(r"exit code (-?\d{1,9})>\s*\Z")
# An event's kind starts with its family. These are the families that Copilot's SDK declares.
_KNOWN_FAMILIES = frozenset(
    """
    assistant auto_mode_switch capabilities command commands elicitation exit_plan_mode
    external_tool factory hook mcp mcp_app model pending_messages permission sampling session
    session_limits_exhausted skill subagent system tool tool_search ui user_input
    """.split()  # noqa: SIM905
)
# A fork's log names its original only in prose: Forked from "NAME" (ID) as "NAME" (ID).
_FORKED_FROM = re.compile(r'" \(([\w-]+)\)(?: before event \S+)? as ".*" \(([\w-]+)\)\.?\Z', re.S)
_LONGEST_TITLE = 200


def feed(log: Log, event: Object) -> bool:
    kind, data = text(event, "type") or "", event.get("data")
    if kind == "tool.execution_complete":
        _result(log, event)
    elif kind == "external_tool.requested":  # Only now does the log say that an extension owns it.
        call_id = text(data, "toolCallId")
        log.turn_of(call_id).amend(call_id, action=None, subject=None, changes=())
    elif text(event, "agentId") or text(data, "parentToolCallId"):
        _subagent(log, kind, event)
    elif kind.startswith("session."):
        _session(log, kind, data)
    elif kind == "user.message" and _was_typed(data):
        _prompt(log, event)
    elif kind == "user.message":
        _injected(log, event)
    elif kind == "tool.user_requested":
        _shell_command(log, event)
    elif kind == "skill.invoked" and text(data, "content"):
        _current(log).add_context(f"skill-{text(data, 'name')}", text(data, "content"))
    elif kind == "system.message":
        _system_prompt(log, data)
    elif kind == "assistant.message":
        _answer(log, data)
    elif kind == "tool.execution_start":
        _call(log, log.turn, data)
    elif kind == "abort":
        log.turn.state = "cancelled"
    if kind in ("assistant.message", "tool.execution_complete", "abort") and not event.get(
        "agentId"
    ):
        log.turn.active_at = iso_time(event.get("timestamp"))
    return kind in ("user.message", "abort") or kind.partition(".")[0] in _KNOWN_FAMILIES


def _session(log: Log, kind: str, data: Any) -> None:
    turn = log.turn
    match kind:
        case "session.start" | "session.resume":
            log.session_id = log.session_id or text(data, "sessionId")
            log.folder = log.folder or text(data, "context", "cwd")
            log.options["model"] = text(data, "selectedModel") or log.options.get("model")
            log.git = _git(at(data, "context"))
        case "session.context_changed":
            log.git = _git(data)
        case "session.usage_record":
            _count_usage(log, turn, at(data, "usage"))
        case "session.compaction_start":
            log.notes["usage records before"] = log.notes.get("usage records")
        case "session.compaction_complete":
            turn.add_context("Summary of earlier turns", text(data, "summaryContent"))
            if log.notes.get("usage records before") == log.notes.get("usage records"):
                _use(turn, at(data, "compactionTokensUsed"))
        case "session.model_change":
            log.options["model"] = text(data, "newModel")
            log.options["reasoningEffort"] = text(data, "reasoningEffort")
        case "session.info" if text(data, "infoType") == "fork":
            found = _FORKED_FROM.search(text(data, "message") or "")
            if found and found[2] == log.session_id:
                for copy in log.turns:
                    copy.change().copied_from = found[1]
        case "session.task_complete":
            said = (step.text for step in reversed(turn.steps) if isinstance(step, Response))
            if text(data, "summary") != next(said, None):
                turn.say(text(data, "summary"), model=turn.fields.get("model"))
            turn.state = "done"
        case "session.error":
            turn.state, turn.error = "failed", text(data, "message")


def _git(context: Any) -> Git:
    branch, commit, repository = (
        text(context, key) for key in ("branch", "headCommit", "repository")
    )
    return Git(branch=branch, commit=commit, repository=repository)


def _count_usage(log: Log, turn: TurnBuilder, used: Any) -> None:
    log.notes["usage records"] = log.notes.get("usage records", 0) + 1
    _use(turn, used)


def _use(turn: TurnBuilder, used: Any) -> None:
    read, written = number(used, "cacheReadTokens"), number(used, "cacheWriteTokens")
    given, cost = number(used, "inputTokens"), at(used, "cost")
    nano_credits = at(used, "copilotUsage", "totalNanoAiu")
    # The cost is the model's multiplier, which is billed only for a call that the user began.
    is_billed = text(used, "initiator") == "user" and type(cost) in (int, float) and cost >= 0
    usage = Usage(
        model=text(used, "model"),
        input_tokens=given and max(0, given - (read or 0) - (written or 0)),
        cache_read_tokens=read,
        cache_write_tokens=written,
        output_tokens=number(used, "outputTokens"),
        reasoning_tokens=number(used, "reasoningTokens"),
        credits=abs(nano_credits) / 1e9 if type(nano_credits) in (int, float) else None,
        premium_requests=float(cost) if is_billed else None,
    )
    if isinstance(used, dict):
        turn.use(object(), usage)


def _was_typed(data: Any) -> bool:
    return text(data, "source") in (None, "", "user") and not at(data, "isAutopilotContinuation")


def _begin(log: Log, event: Object, prompt: str) -> TurnBuilder:
    steering = text(event, "data", "delivery") == "steering"
    turn = log.begin(text(event, "id"), prompt, iso_time(event.get("timestamp")), steering)
    if early := log.notes.pop("before the first prompt", None):
        turn.sections, turn.former_ids = early.sections, early.former_ids
    return turn


def _current(log: Log) -> TurnBuilder:
    """What is injected before the first prompt is kept for that prompt's turn."""
    return log.turn if log.turns else log.notes.setdefault("before the first prompt", log.turn)


def _prompt(log: Log, event: Object) -> None:
    data = event.get("data")
    turn = _begin(log, event, text(data, "content") or "")
    if system := log.notes.get("system"):
        turn.sections.insert(0, system)
    turn.sections += rendered_prompt(data)
    turn.attachments += map(attachment, objects(data, "attachments"))


def rendered_prompt(data: Any) -> list[Section]:
    sent = text(data, "transformedContent")
    section = Section(kind="user", label="Request", original_text=sent, holds="rendered")
    return [section] if sent else []


def attachment(item: Object) -> Attachment:
    file, mime_type = text(item, "path") or text(item, "filePath"), text(item, "mimeType")
    content, is_image = text(item, "text"), (mime_type or "").startswith("image/")
    if is_image:
        content = text(item, "data")
    elif encoded := text(item, "data"):
        with suppress(ValueError):  # A binary file is only named.
            content = base64.b64decode(encoded).decode()
    # A selection counts its lines from 0, and a file's range from 1.
    selected = [number(item, "selection", end, "line") for end in ("start", "end")]
    start, end = (
        number(item, "lineRange", end) if line is None else line + 1
        for line, end in zip(selected, ("start", "end"), strict=True)
    )
    return Attachment(
        name=text(item, "displayName") or file or "attachment",
        kind="image" if is_image else "selection" if start else "file" if file else "text",
        file=file,
        start_line=start,
        end_line=end,
        mime_type=mime_type,
        content=content,
    )


def _injected(log: Log, event: Object) -> None:
    """Copilot itself spoke in the user's role: a skill's text, or a request to carry on."""
    data = event.get("data")
    _not_a_turn(log, event)
    _current(log).add_context(text(data, "source") or "autopilot", text(data, "content"))
    if not log.turns:
        log.notes["opener"] = event


def _not_a_turn(log: Log, event: Object) -> None:
    """Version 1 of this reader took every `user.message` for a prompt."""
    if event_id := text(event, "id"):
        _current(log).former_ids.append((None, event_id))


def _shell_command(log: Log, event: Object) -> None:
    data = event.get("data")
    typed = text(data, "arguments", "command") or text(data, "toolName") or ""
    turn = _begin(log, event, f"! {typed}")
    turn.options = {}
    _call(log, turn, data, by_user=True)


def _system_prompt(log: Log, data: Any) -> None:
    """It is logged when it changes, just after the prompt that it is first sent with."""
    if text(data, "role") == "developer" or not (content := text(data, "content")):
        return
    system = log.notes["system"] = Section(
        kind="system", label="System prompt", original_text=content, holds="instructions"
    )
    turn = log.turn
    if turn.state == "running" and not turn.steps:
        turn.sections = [system, *(each for each in turn.sections if each.kind != "system")]


def _answer(log: Log, data: Any) -> None:
    if not log.turns and "opener" in log.notes:  # Nobody typed: a schedule began this chat, say.
        _begin(log, log.notes.pop("opener"), "")
    turn = log.turn
    if model := text(data, "model"):
        turn.fields["model"] = model
    _say(log, turn, data)
    turn.state, turn.error = "running" if objects(data, "toolRequests") else "done", None


def _say(log: Log, turn: TurnBuilder, data: Any, parent_call_id: str | None = None) -> None:
    model = text(data, "model")
    turn.say(text(data, "reasoningText"), True, model=model, parent_call_id=parent_call_id)
    turn.say(text(data, "content"), False, model=model, parent_call_id=parent_call_id)
    # An older log has no usage records, and gives only the output tokens of each call.
    if not log.notes.get("usage records") and (output := number(data, "outputTokens")) is not None:
        model = model or (None if parent_call_id else turn.options.get("model"))
        usage = Usage(model=model, output_tokens=output, partial=True)
        turn.use(text(data, "apiCallId") or object(), usage)


def _call(log: Log, turn: TurnBuilder, data: Any, **more: Any) -> None:
    call_id, name = text(data, "toolCallId"), text(data, "toolName")
    # Older logs do not name a tool's MCP server, but put it before the tool's name.
    is_foreign = bool(at(data, "mcpServerName")) or "-" in (name or "")
    turn.call(call_id, name, at(data, "arguments"), tools.builtin(_TOOLS, name, is_foreign), **more)
    log.calls[call_id] = turn


def _result(log: Log, event: Object) -> None:
    data = event.get("data")
    call_id = text(data, "toolCallId")
    turn, said = (
        log.turn_of(call_id),
        text(data, "result", "content") or text(data, "error", "message"),
    )
    turn.result(call_id, said, at(data, "success") is False)
    if (call := turn.call_with(call_id)) and call.action == "run":
        code, stated = at(data, "shellExecution", "exitCode"), _EXIT_CODE.search((said or "")[-80:])
        is_code = type(code) is int and abs(code) < 2**32
        turn.amend(call_id, exit_code=code if is_code else int(stated[1]) if stated else None)
    if call and len(call.changes) == 1 and (diff := text(data, "result", "detailedContent")):
        turn.amend(call_id, changes=(changes.with_whole_lines(call.changes[0], diff),))
    if text(data, "error", "code") in ("denied", "rejected"):
        turn.amend(call_id, denied=True)
    if at(data, "isUserRequested") and turn.state == "running":
        turn.state = "done"
    _, _, typed = (text(data, "error", "message") or "").partition(_FEEDBACK)
    if typed.strip() and not text(event, "agentId"):
        log.begin(text(event, "id"), typed, iso_time(event.get("timestamp")), steering=True)


def _subagent(log: Log, kind: str, event: Object) -> None:
    """Its steps go under the call that started it, and never change the turn's state or model."""
    data, agent = event.get("data"), f"agent {text(event, 'agentId')}"
    parent = text(data, "parentToolCallId") or log.notes.get(agent) or text(event, "agentId")
    match kind:
        case "subagent.started":
            log.notes[agent] = text(data, "toolCallId")
        case "session.usage_record":
            _count_usage(log, log.turn_of(parent), at(data, "usage"))
        case "user.message":
            _not_a_turn(log, event)
        case "assistant.message":
            _say(log, log.turn_of(parent), data, parent)
        case "tool.execution_start":
            _call(log, log.turn_of(parent), data, parent_call_id=parent)


def _title(log: Log) -> Note | None:
    import yaml  # It is slow to load.

    file = log.path.with_name(_TITLE_FILE)
    try:
        saved_at = file.stat().st_mtime_ns // 10**6
        if log.notes.get("title saved at") == saved_at:
            return None
        # This loader gives every value as text, also a name such as 2026 or "no".
        fields = yaml.load(file.read_bytes(), yaml.BaseLoader)
    except (OSError, yaml.YAMLError, RecursionError):  # The chat is stored without its title.
        return None
    log.notes["title saved at"] = saved_at
    name = " ".join((text(fields, "name") or text(fields, "summary") or "").split())
    if text(fields, "user_named") == "true":
        return Note(kind="title", value=name, at=saved_at, saved_at=saved_at) if name else None
    # Until Copilot makes one up, the name is the first prompt, which we show anyway.
    first = log.notes.setdefault("first prompt", " ".join(log.turns[0].prompt.split())[:1000])
    if not name or len(name) > _LONGEST_TITLE or first.startswith(name.rstrip(".…")):
        return None
    return Note(kind="title", value=name, at=log.began_at or 0, saved_at=saved_at)


SOURCE = Source(
    id="copilot-cli",
    name="Copilot",
    signature=holding(rb'"type"\s*:\s*"(?:session\.start|user\.message)"'),
    read=Reader(feed, title=_title),
    version=READER_VERSIONS["copilot-cli"],
    homes=(HOME,),
    companions=beside("events.jsonl", _TITLE_FILE),
)
