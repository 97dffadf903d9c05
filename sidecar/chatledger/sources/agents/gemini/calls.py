"""Gemini CLI's tools, and what their results say."""

import json
import re
from typing import Any

from chatledger.model.content import FileChange, ToolCall
from chatledger.sources.agents.gemini import prompts
from chatledger.sources.json.fields import Object, at, number, text
from chatledger.sources.logs.turn_builder import TurnBuilder
from chatledger.sources.steps import changes, tools
from chatledger.sources.steps.tools import Tool


def _replaced(given: Any) -> list[FileChange]:
    file, old, new = (text(given, key) for key in ("file_path", "old_string", "new_string"))
    return changes.replaced(file, [(old, new)]) if old else changes.written(file, new)


def _written(given: Any) -> list[FileChange]:
    return changes.written(text(given, "file_path"), text(given, "content"))


TOOLS = tools.listed(
    read="read_file read_many_files",
    search="glob:pattern grep_search:pattern list_directory search_file_content:pattern",
    run="run_shell_command:command",
    delegate="""cli_help:question codebase_investigator:objective delegate_to_agent:objective,question
                generalist:request invoke_agent:prompt""",
    plan="""ask_user:questions enter_plan_mode:reason exit_plan_mode update_topic:title
            tracker_create_task:title tracker_update_task:title write_todos:todos""",
    web="google_web_search:query web_fetch:url,prompt",
    other="activate_skill:name",
) | {"replace": Tool("edit", changes=_replaced), "write_file": Tool("edit", changes=_written)}
_ENDED = ("success", "error", "cancelled")
_SHELL_FOOTER = re.compile(
    r"(?:\n(?:Error|Exit Code|Signal|Background PIDs|Process Group PGID): .*){1,5}"
    r"(?:\n</untrusted_context>)?\s*\Z"
)


def add(turn: TurnBuilder, call: Object, call_id: str, parent: str | None) -> bool:
    """Adds a call, or brings it up to date. Returns whether it has ended."""
    name, given = text(call, "name") or "", call.get("args")
    is_foreign = name.startswith("mcp_") or "MCP Server" in (text(call, "displayName") or "")
    tool = tools.builtin(TOOLS, name, is_foreign or "__" in name)
    if text(call, "agentId") and tool is tools.UNLISTED:  # An agent that the user has defined.
        tool = Tool("delegate", "query")
    turn.call(call_id, name, given, tool, parent_call_id=parent)
    made, status = turn.call_with(call_id), text(call, "status")
    if not made or not (status in _ENDED or call.get("result")):
        return False
    said, is_error = _outcome(call, made)
    turn.result(call_id, said, is_error or status in ("error", "cancelled"))
    if status == "cancelled" and "User denied" in said[:100]:
        turn.amend(call_id, denied=True)
    elif made.action == "run":
        turn.amend(call_id, exit_code=_exit_code(said))
    elif made.action == "read" and (start := number(given, "start_line")):
        turn.amend(call_id, start_line=start, end_line=number(given, "end_line"))
    elif made.changes and status == "success":
        turn.amend(call_id, changes=tuple(_as_made(made.changes[0], call.get("resultDisplay"))))
    return True


def _outcome(call: Object, made: ToolCall) -> tuple[str, bool]:
    """A result can also hold those of the calls that ran beside it, which are left out."""
    parts = prompts.parts(call.get("result"))
    answers = [part["functionResponse"] for part in parts if "functionResponse" in part]
    own = (each for each in answers if len(answers) == 1 or at(each, "id") == call.get("id"))
    response = at(next(own, None), "response")
    error = text(response, "error")
    said = error or text(response, "output") or ""
    if not said and response:
        said = json.dumps(response, ensure_ascii=False)
    if made.action == "read" or not answers:
        said = "\n".join(filter(None, [said, *prompts.texts(parts)]))
    return said, bool(error)


def _exit_code(said: str) -> int | None:
    """Newer versions state the code only if it is not 0."""
    footer = found[0] if (found := _SHELL_FOOTER.search(said[-1000:])) else ""
    if stated := re.findall(r"(?m)^Exit Code: (-?\d{1,9})$", footer):
        return int(stated[-1])
    return 0 if footer.startswith("\nProcess Group") else None


def _as_made(change: FileChange, shown: Any) -> list[FileChange]:
    """The diff on screen has whole lines, and tells a new file from one that was overwritten."""
    _, start, hunks = (text(shown, "fileDiff") or "").partition("\n@@")
    is_new = at(shown, "isNewFile")
    if is_new is None:
        is_new = change.kind == "created" and not at(shown, "originalContent")
    if is_new or not start:
        return [change]
    return changes.from_diff(
        change.file, f"@@{hunks}".replace("\r\n", "\n").rstrip("\n").split("\n")
    )


def final_answer(call: Object) -> str | None:
    """A sub-agent answers by calling `complete_task`, with a text or with any JSON."""
    answer = call.get("args")
    while isinstance(answer, dict) and len(answer) == 1:
        [answer] = answer.values()
    return answer if isinstance(answer, str | None) else json.dumps(answer, ensure_ascii=False)
