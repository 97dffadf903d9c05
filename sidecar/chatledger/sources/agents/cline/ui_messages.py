"""A task's `ui_messages.json`: what the user saw and typed, with times and token counts.

It stays whole when the model's history is condensed, so the turns come from here. The steps of a
request come from the history while that still has them, since it has exact arguments and results.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from chatledger.model.content import FileChange, ToolCall, TurnState
from chatledger.sources.agents.cline import calls, edits, messages, prompts
from chatledger.sources.agents.cline.calls import Call
from chatledger.sources.agents.cline.messages import Exchange
from chatledger.sources.agents.cline.prompts import Prompt
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import Object, at, items, number, objects, text
from chatledger.sources.logs.turn_builder import TurnBuilder
from chatledger.sources.steps.tools import UNLISTED

_TOOL_NAMES = {
    "appliedDiff": "apply_diff",
    "codebaseSearch": "codebase_search",
    "editedExistingFile": "replace_in_file",
    "fileDeleted": "apply_patch",
    "insertContent": "insert_content",
    "listCodeDefinitionNames": "list_code_definition_names",
    "listFilesRecursive": "list_files",
    "listFilesTopLevel": "list_files",
    "newFileCreated": "write_to_file",
    "newTask": "new_task",
    "readFile": "read_file",
    "searchAndReplace": "search_and_replace",
    "searchFiles": "search_files",
    "switchMode": "switch_mode",
    "updateTodoList": "update_todo_list",
    "webFetch": "web_fetch",
    "webSearch": "web_search",
}
_UNUSED = frozenset(
    """
    api_req_deleted api_req_finished api_req_rate_limit_wait api_req_retried api_req_retry_delayed
    auto_approval_max_req_reached browser_action browser_action_result browser_session_status
    checkpoint_created checkpoint_saved condense condense_context_error conditional_rules_applied
    deleted_api_reqs error error_retry generate_explanation hook hook_output hook_output_stream
    hook_status image info load_mcp_documentation mcp_notification mcp_server_request_started
    mistake_limit_reached new_task report_bug resume_completed_task shell_integration_warning
    shell_integration_warning_with_suggestion sliding_window_truncation subagent summarize_task
    task_progress too_many_tools_warning user_edit_todos user_feedback_diff
    """.split()  # noqa: SIM905
)
_ANSWERS = ("followup", "plan_mode_respond", "plan_mode_response", "act_mode_respond")
_CALLS = ("tool", "command", "use_mcp_server", "use_subagents", "browser_action_launch")
_OUTPUTS = ("command_output", "mcp_server_response", "codebase_search_result", "subtask_result")
_ERRORS = ("diff_error", "rooignore_error", "clineignore_error", "command_permission_denied")
_FIGURES = "tokensIn tokensOut cacheReads cacheWrites"
_ROO_COUNTS_CACHE_SINCE = 1_761_937_000_000
"""Since the end of October 2025, Roo Code's input tokens include the cache for every provider."""


def kind_of(entry: Any) -> str | None:
    return text(entry, "say") or text(entry, "ask")


@dataclass
class Timeline:
    """Plays a task's entries into turns."""

    is_roo: bool
    begin: Callable[[Prompt, int | None], TurnBuilder]
    """Starts a turn for what the user typed."""
    match: Callable[[TurnBuilder, Prompt], None]
    """Takes a turn and its prompt as the history has it."""
    delegate: Callable[[TurnBuilder, str | None, int | None], None]
    """Is called after each request, with its call that started a subtask and the next one's time."""
    turn: TurnBuilder
    parent: str | None = None
    """For a subtask, the id of the call that started it."""
    unknown: int = 0
    _model: str | None = None
    _last_call: str | None = None
    _unmatched: list[TurnBuilder] = field(default_factory=list)

    def play(self, entries: list[Object], history: list[Exchange]) -> None:
        if entries and kind_of(entries[0]) in ("text", "task"):
            if not self.parent:
                self._typed(entries[0], may_be_empty=not entries[0].get("text"))
            entries = entries[1:]
        starts = [n for n, entry in enumerate(entries) if kind_of(entry) == "api_req_started"]
        replies = _replies([entries[n] for n in starts], history)
        for request, (start, end) in enumerate(pairwise([0, *starts, len(entries)]), -1):
            following = entries[end] if end < len(entries) else None
            self._request(entries[start:end], replies.get(request), following)
        self._match(history[-1])

    def _request(self, entries: list[Object], reply: Exchange | None, following: Any) -> None:
        turn, first_step, self._last_call = self.turn, len(self.turn.steps), None
        if reply:
            self._match(reply)
            self._model = reply.model or self._model
            thoughts = [("thinking", _thought(e)) for e in entries if kind_of(e) == "reasoning"]
            own = [s for s in reply.steps if isinstance(s, Call) or not thoughts or s[0] == "text"]
            self._count(entries[0])
            ids = messages.add_steps(turn, [*thoughts, *own], self.parent)
            self._last_call = ids[-1] if ids else None
        for entry in entries[1:] if reply else entries:
            self._entry(entry, has_steps=reply is not None)
        # Older releases keep each request's text, which starts with the last call's result.
        sent = text(decoding.embedded_text(text(following, "text")), "request") or ""
        call = turn.call_with(self._last_call)
        header = messages.RESULT_HEADER.match(sent)
        if not reply and header and call and call.id and call.action in ("read", "run", "edit"):
            calls.add_result(turn, call.id, sent[header.end() :].split("<environment_details>")[0])
        started = (s for s in turn.steps[first_step:] if getattr(s, "name", "") == "new_task")
        self.delegate(turn, getattr(next(started, None), "id", None), number(following, "ts"))

    def _match(self, exchange: Exchange) -> None:
        """Pairs the prompts of the two files, from the last. Either file can lack an earlier one."""
        for turn, (prompt, _) in zip(self._unmatched[::-1], exchange.asked[::-1], strict=False):
            self.match(turn, prompt)
        self._unmatched.clear()

    def _typed(self, entry: Object, may_be_empty: bool = False) -> None:
        prompt = Prompt(text(entry, "text") or "", list(map(prompts.image, items(entry, "images"))))
        for path in filter(text, items(entry, "files")):
            prompt.attach(path, None)
        if may_be_empty or prompt.text.strip() or prompt.attachments:
            turn = self.begin(prompt, number(entry, "ts"))
            self._unmatched.append(turn)
            self.turn = self.turn if self.parent else turn

    def _entry(self, entry: Object, has_steps: bool) -> None:
        turn, kind, words = self.turn, kind_of(entry), text(entry, "text") or ""
        if kind == "user_feedback":
            return self._typed(entry)
        messages.mark_seen(turn, number(entry, "ts"))
        if kind in ("api_req_started", "subagent_usage"):
            self._count(entry)
        elif kind == "condense_context":
            condensed = at(entry, "contextCondense")
            turn.add_context("Summary of earlier turns", text(condensed, "summary"))
            turn.use(object(), messages.usage(self._model, condensed, _FIGURES, False))
        elif kind == "api_req_failed":
            self._end("failed", text(decoding.embedded_text(words), "message") or words or None)
        elif kind == "resume_task":
            if (call := turn.call_with(self._last_call)) and call.changes and not call.result:
                turn.amend(call.id, denied=True)  # The task was stopped before the edit was saved.
            self._end("cancelled" if turn.state == "running" else turn.state, turn.error)
        elif kind in ("text", "reasoning", "completion_result", *_ANSWERS, *_CALLS):
            messages.mark_active(turn, number(entry, "ts") if words else None)
            if not has_steps:
                self._step(kind, entry, words)
            elif selected := kind == "followup" and text(decoding.embedded_text(words), "selected"):
                turn.result(self._last_call, selected)
        elif kind in (*_OUTPUTS, *_ERRORS):
            call = turn.call_with(self._last_call)
            if call and words and (kind == "subtask_result" or not has_steps):
                self._output(call, kind, words)
        else:
            self.unknown += kind not in _UNUSED
        return None

    def _output(self, call: ToolCall, kind: str, words: str) -> None:
        """An output is kept only for its own kind of call, whose privacy rule then covers it."""
        actions = dict(zip(_OUTPUTS, ("run", None, "search", "delegate"), strict=True))
        if kind in _ERRORS:
            self.turn.result(call.id, None, is_error=True)
        elif call.action == actions[kind]:
            so_far = (kind == "command_output" and call.result and call.result.text) or ""
            self.turn.result(call.id, words if words.startswith(so_far) else f"{so_far}\n{words}")

    def _end(self, state: TurnState, error: str | None = None) -> None:
        if not self.parent:
            self.turn.state, self.turn.error = state, error

    def _count(self, entry: Object) -> None:
        figures, time = decoding.embedded_text(text(entry, "text")), number(entry, "ts") or 0
        named = text(entry, "modelInfo", "modelId")
        self._model = named or messages.model_in(text(figures, "request") or "") or self._model
        is_apart = text(figures, "apiProtocol") == "anthropic" and time < _ROO_COUNTS_CACHE_SINCE
        used = messages.usage(self._model, figures, _FIGURES, self.is_roo and not is_apart)
        if used.input_tokens or used.output_tokens or used.cache_read_tokens or used.cost_usd:
            self.turn.use(object(), used)
        messages.mark_seen(self.turn, time)
        if not self.parent and kind_of(entry) == "api_req_started":
            self.turn.options["model"] = self._model
            self._end("cancelled" if at(figures, "cancelReason") == "user_cancelled" else "running")

    def _step(self, kind: str, entry: Object, words: str) -> None:
        turn, shown = self.turn, decoding.embedded_text(words) if words[:1] == "{" else None
        if kind in _CALLS:
            was_done = turn.state == "done"
            call = _call(kind, words, shown)
            self._last_call = calls.add(turn, call, self.parent)
            if changed := kind == "tool" and tuple(_changes(call.name, shown)):
                turn.amend(self._last_call, changes=changed)
            if was_done and call.name == "finishTask":
                self._end("done")
        elif kind == "reasoning":
            turn.say(_thought(entry), True, parent_call_id=self.parent)
        elif kind == "text":
            # While a call streams in, the start of its XML can be saved as text.
            found = messages.steps({"content": words}, has_xml=True)
            messages.add_steps(turn, [s for s in found if not isinstance(s, Call)], self.parent)
        else:
            if kind in _ANSWERS and shown is not None:
                words = text(shown, "question") or text(shown, "response") or ""
            turn.say(words.removesuffix("HAS_CHANGES"), parent_call_id=self.parent)
            self._end("done")


def _thought(entry: Object) -> str:
    return text(entry, "text") or text(entry, "reasoning") or ""


def _replies(requests: list[Object], history: list[Exchange]) -> dict[int, Exchange]:
    """Finds each request's reply: by its time or, where the history has none, by its index."""
    times = [number(request, "ts") or 0 for request in requests]
    indexes = [request.get("conversationHistoryIndex") for request in requests]
    # A request is noted before its own message joins the history, so its reply is two further on.
    by_index = {index + 2: n for n, index in enumerate(indexes) if type(index) is int}
    found: dict[int, Exchange] = {}
    for exchange in history[:-1]:
        time = number(exchange.reply, "ts")
        request = bisect_left(times, time) - 1 if time else by_index.get(exchange.index, -1)
        if request >= 0:
            found.setdefault(request, exchange)
    return found


def _call(kind: str, words: str, shown: Any) -> Call:
    """The call that an entry shows. Of its fields, only those that were arguments are taken."""
    if kind == "command":
        return Call(None, "execute_command", {"command": words.removesuffix("REQ_APP")})
    if kind == "browser_action_launch":
        return Call(None, "browser_action", {"url": words})
    if kind == "use_subagents":
        tasks = enumerate(items(shown, "prompts"), 1)
        return Call(None, kind, {f"prompt_{n}": task for n, task in tasks})
    if kind == "use_mcp_server":
        keys = {"server_name": "serverName", "tool_name": "toolName", "arguments": "arguments"}
        name = "use_mcp_tool" if text(shown, "toolName") else "access_mcp_resource"
    else:
        tool = text(shown, "tool") or "unknown"
        name = _TOOL_NAMES.get(tool, tool[:100])
        keys = {
            "new_task": {"mode": "mode", "message": "content"},
            "switch_mode": {"mode_slug": "mode"},
            "web_fetch": {"url": "path"},
            "web_search": {"query": "path"},
        }.get(name) or {key: key for key in ("path", "regex", "query", "todos")}
    arguments = {key: at(shown, own) for key, own in keys.items() if at(shown, own) is not None}
    if files := objects(shown, "batchFiles"):
        arguments["files"] = [{"path": text(file, "path")} for file in files]
    return Call(None, name, arguments)


def _changes(name: str, shown: Any) -> Iterator[FileChange]:
    if calls.TOOLS.get(name, UNLISTED).action != "edit":
        return
    for file in objects(shown, "batchDiffs") or [shown]:
        path = text(file, "path")
        diffs = "\n".join(text(each, "content") or "" for each in objects(file, "diffs"))
        edit = text(file, "diff") or text(file, "content") or diffs
        if text(shown, "tool") != "fileDeleted":
            yield from edits.of_text(
                path, edit, "created" if name == "write_to_file" else "changed"
            )
        elif path:
            yield FileChange(file=path, kind="deleted")
