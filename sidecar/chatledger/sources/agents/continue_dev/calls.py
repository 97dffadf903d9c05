"""The tools of Continue's extensions, which have lower-case names, and those of its CLI."""

import re
from typing import Any

from chatledger.model.content import FileChange
from chatledger.sources.json.fields import Object, at, objects, text
from chatledger.sources.logs.turn_builder import TurnBuilder
from chatledger.sources.steps import changes, tools
from chatledger.sources.steps.tools import Tool

_LEFT_OUT = re.compile(r"(?m)^.*\.\.\. ?(?:existing|rest of).*\.\.\..*\n?")
_EXIT_CODE = re.compile(
    r"(?:Command failed with exit code |(?:Bash command failed: |Error executing tool \w+: )?"
    r"Error \(exit code )(-?\d{1,9})"
)


def _file(given: Any) -> str | None:
    return text(given, "filepath") or text(given, "file_path")


def _replaced(given: Any) -> list[FileChange]:
    edits = objects(given, "edits") or [given]
    pairs = ((text(edit, "old_string"), text(edit, "new_string")) for edit in edits)
    return changes.replaced(_file(given), pairs)


def _written(given: Any) -> list[FileChange]:
    return changes.written(_file(given), text(given, "contents") or text(given, "content"))


def _sketched(given: Any) -> list[FileChange]:
    """The model writes the new code with gaps, and a second model fits it into the file."""
    return changes.written(_file(given), _LEFT_OUT.sub("", text(given, "changes") or ""), "changed")


_TOOLS = (
    tools.listed(
        read="Diff Read read_currently_open_file read_file read_file_range view_diff",
        search="""List Search:pattern codebase:query exact_search:query file_glob_search:pattern
                  grep_search:query ls view_repo_map view_subdirectory""",
        run="Bash:command run_terminal_command:command",
        delegate="Subagent:description,prompt",
        plan="AskQuestion:question Checklist:checklist",
        web="Fetch:url fetch_url_content:url search_web:query",
    )
    | dict.fromkeys(("Write", "create_new_file"), Tool("edit", changes=_written))
    | dict.fromkeys(
        ("Edit", "MultiEdit", "multi_edit", "single_find_and_replace"),
        Tool("edit", changes=_replaced),
    )
    | {"edit_existing_file": Tool("edit", changes=_sketched)}
)


def states(item: Object) -> list[Object]:
    """Each call of a message, once. Its state has the result, but not every call has a state."""
    found = objects(item, "toolCallStates") or objects([item.get("toolCallState")])
    requested = objects(item, "message", "toolCalls")
    ids = [text(state, "toolCallId") or text(state, "toolCall", "id") for state in found]
    return [*found, *({"toolCall": call} for call in requested if text(call, "id") not in ids)]


def add(turn: TurnBuilder, state: Object, by_user: bool = False) -> None:
    call_id = text(state, "toolCallId") or text(state, "toolCall", "id") or f"at {len(turn.steps)}"
    function, status = at(state, "toolCall", "function"), text(state, "status")
    name = text(function, "name") or ""
    is_foreign = (text(state, "tool", "uri") or "").startswith(("mcp:", "http"))
    tool = tools.builtin(_TOOLS, name.removeprefix("builtin_"), is_foreign)
    given = state.get("parsedArgs") or at(function, "arguments")
    turn.call(call_id, name, given, tool, by_user=by_user)
    if not (made := turn.call_with(call_id)) or status not in ("done", "errored", "canceled"):
        return
    output = objects(state, "output")
    said = "\n".join(filter(None, (text(each, "content") for each in output)))
    turn.result(call_id, said, status != "done")
    if status == "canceled":
        turn.amend(call_id, denied=True)
    elif made.action == "run":
        ended = text(next(iter(output), None), "status")
        stated = _EXIT_CODE.match(ended or (said if status == "errored" else ""))
        code = int(stated[1]) if stated else 0 if ended == "Command completed" else None
        turn.amend(call_id, exit_code=code)
    elif made.changes and status == "done":
        turn.amend(call_id, changes=(changes.with_whole_lines(made.changes[0], said),))
