"""OpenCode's built-in tools, and what a tool part says about its call."""

from typing import Any

from msgspec.structs import replace

from chatledger.model.content import FileChange
from chatledger.sources.json.fields import Object, at, objects, text
from chatledger.sources.logs.turn_builder import TurnBuilder
from chatledger.sources.steps import changes, tools
from chatledger.sources.steps.tools import Tool


def _file(arguments: Any) -> str | None:
    return text(arguments, "filePath") or text(arguments, "path")


def _edit(arguments: Any) -> list[FileChange]:
    edits = objects(arguments, "edits") or [arguments]
    pairs = ((text(each, "oldString"), text(each, "newString")) for each in edits)
    return changes.replaced(_file(arguments), pairs)


_PATCH = Tool("edit", changes=lambda arguments: changes.of_patch(text(arguments, "patchText")))
TOOLS = tools.listed(
    read="read",
    search="glob:pattern grep:pattern list lsp",
    run="bash:command shell:command",
    delegate="subagent:description task:description",
    plan="plan_enter plan_exit question:questions todoread todowrite:todos",
    web="codesearch:query webfetch:url websearch:query",
    other="lsp_diagnostics lsp_hover read_mcp_resource repo_clone repo_overview skill:name,id",
) | {
    "apply_patch": _PATCH,
    "patch": _PATCH,
    "edit": Tool("edit", changes=_edit),
    "multiedit": Tool("edit", changes=_edit),
    "write": Tool("edit", changes=lambda a: changes.written(_file(a), text(a, "content"))),
}
_DENIALS = ("The user rejected permission", "The user has specified a rule which prevents")


def add(turn: TurnBuilder, part: Object, parent: str | None) -> str:
    """Adds the call with its result, and returns its id."""
    name, state = text(part, "name") or "unknown", part.get("state")
    call_id = text(part, "id") or "call"
    if turn.call_with(call_id):  # Some providers number the calls anew in each answer.
        call_id = f"{call_id}.{len(turn.steps)}"
    # An MCP tool is named after its server, an underscore, and its own name.
    tool = tools.builtin(TOOLS, name, "_" in name and name not in TOOLS)
    turn.call(call_id, name, at(state, "input"), tool, parent_call_id=parent)
    status, facts = text(state, "status"), at(state, "metadata") or at(state, "structured")
    if status == "error":
        error = text(state, "error", "message") or ""
        turn.result(call_id, error, is_error=True)
        is_denied = text(state, "error", "type") == "permission.rejected"
        turn.amend(call_id, denied=is_denied or error.startswith(_DENIALS))
    elif status == "completed":
        turn.result(call_id, output(state), is_error=name == "invalid")
    if (call := turn.call_with(call_id)) and call.action == "run":
        turn.amend(call_id, exit_code=exit_code(facts))
    elif call and len(call.changes) == 1:
        diff = text(facts, "diff") or text(next(iter(objects(facts, "files")), None), "patch")
        change = changes.with_whole_lines(call.changes[0], diff or "")
        existed = at(facts, "exists") or at(facts, "existed")
        turn.amend(call_id, changes=(replace(change, kind="changed") if existed else change,))
    return call_id


def output(state: Any) -> str:
    return "\n".join(filter(None, (text(each, "text") for each in objects(state, "content"))))


def exit_code(facts: Any) -> int | None:
    code = at(facts, "exit")
    return code if type(code) is int and abs(code) < 2**32 else None
