"""The built-in tools of Cline and Roo Code, and what their results say."""

import re
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from chatledger.sources.agents.cline import edits, prompts
from chatledger.sources.json import decoding
from chatledger.sources.json.fields import at, items, number, objects, text
from chatledger.sources.logs.turn_builder import TurnBuilder
from chatledger.sources.steps import changes, tools
from chatledger.sources.steps.tools import Tool

ANSWERS = {
    "attempt_completion": "result",
    "plan_mode_respond": "response",
    "plan_mode_response": "response",
    "act_mode_respond": "response",
    "submit_and_exit": "summary",
}
"""The tools by which the model speaks to the user, and the argument with its words."""
QUESTIONS = ("ask_followup_question", "ask_question")
TOOLS = tools.listed(
    read="access_mcp_resource read_command_output read_file read_files",
    search="""codebase_search:query list_code_definition_names list_files search_codebase:queries
              search_files:regex""",
    run="execute_command:command run_commands",
    delegate="new_task:message spawn_agent:task team_run_task:task use_subagents:prompt_1",
    plan="""ask_followup_question:question ask_question:question focus_chain switch_mode:mode_slug
            switch_to_act_mode update_todo_list:todos""",
    web="fetch_web_content web_fetch:url web_search:query",
    other="""browser_action:url,action condense fetch_instructions:task generate_explanation
             generate_image load_mcp_documentation report_bug run_slash_command:command skill:skill
             skills:skill summarize_task use_mcp_tool use_skill:skill_name""",
) | {
    name: Tool("edit", changes=of)
    for names, of in (
        ("write_to_file write_file new_rule", edits.of_write),
        ("apply_diff replace_in_file", edits.of_diff),
        ("edit edit_file editor search_and_replace search_replace", edits.of_replacement),
        ("insert_content append_to_file", edits.of_insert),
        ("apply_patch", changes.of_patch),
    )
    for name in names.split()
}
NAMES = TOOLS.keys() | ANSWERS.keys()

_FOREIGN = re.compile(r"^mcp[-_]|0mcp0|__")
_EXIT_CODE = re.compile(r"(?:Exit code:|exit code|exited with code) (-?\d{1,9})\b")
_DENIALS = ("The user denied", '{"status":"denied"', "Skipping tool", "Tool was interrupted")
_FAILURES = (
    "The tool execution failed",
    '{"status":"error"',
    "Unable to apply diff",
    "<error_details>",
    "Error",
    "Task was interrupted",
    "Access to ",
)


@dataclass
class Call:
    id: str | None
    name: str
    arguments: Any
    result: Any = None
    """Text, or whatever else the tool returned."""
    is_error: bool = False


def add(turn: TurnBuilder, call: Call, parent: str | None) -> str | None:
    """Adds a call and its result. Returns its id in the turn, or None if it was only an answer."""
    name, arguments = call.name, call.arguments
    if name in ANSWERS:
        turn.say(text(arguments, ANSWERS[name]), parent_call_id=parent)
        turn.state = turn.state if parent else "done"
        return None
    is_foreign = bool(_FOREIGN.search(name))
    if name == "use_mcp_tool" and text(arguments, "tool_name"):
        name = f"{text(arguments, 'server_name') or 'mcp'}__{arguments['tool_name']}"[:200]
        arguments, is_foreign = at(arguments, "arguments"), True
        arguments = decoding.embedded_text(arguments) or arguments
    # A call in XML has no id, and some providers give every call the same one.
    call_id = call.id if call.id and not turn.call_with(call.id) else f"step-{len(turn.steps)}"
    tool = tools.builtin(TOOLS, name, is_foreign)
    turn.call(call_id, name, arguments, tool, parent_call_id=parent)
    turn.amend(call_id, **_details(name, arguments))
    if name in QUESTIONS:
        turn.say(text(arguments, "question"), parent_call_id=parent)
        turn.state = turn.state if parent else "done"
    if call.result is not None and name != "ask_followup_question":  # Its answer is the next turn.
        add_result(turn, call_id, call.result, call.is_error)
    return call_id


def _details(name: str, arguments: Any) -> dict[str, Any]:
    """What a list of tools cannot say, since these tools take several things at once."""
    if name == "run_commands":
        given = at(arguments, "commands") or at(arguments, "cmd") or arguments
        return {"subject": "\n".join(filter(None, map(_command, items(given) or [given]))) or None}
    if name == "fetch_web_content":
        return {"subject": next((text(r, "url") for r in objects(arguments, "requests")), None)}
    if name not in ("read_file", "read_files"):
        return {}
    files = items(arguments, "files") or items(arguments, "paths") or items(arguments, "file_paths")
    found: dict[str, Any] = {"files": tuple(f for f in files if text(f) and "\n" not in f)}
    file = files[0] if len(files) == 1 else arguments
    span = text(file, "line_range") or f"{at(file, 'start_line')}-{at(file, 'end_line')}"
    if lines := re.fullmatch(r"(\d{1,9})-(\d{1,9})", span):
        found |= {"start_line": number(int(lines[1])), "end_line": number(int(lines[2]))}
    return found


def _command(given: Any) -> str | None:
    if words := items(given, "args"):
        return tools.command_line([at(given, "command"), *words])
    return text(given) or text(given, "command")


def words(content: Any) -> str:
    """The text of a result, which is a string, a list of blocks, or a list of outcomes."""
    if isinstance(content, str):
        return content
    keys = ("text", "result", "error")
    parts = (text(part, key) for part in objects(content) or [content] for key in keys)
    return "\n".join(filter(None, parts))


def add_result(turn: TurnBuilder, call_id: str, result: Any, is_error: bool = False) -> None:
    call = turn.call_with(call_id)
    if not call:
        return
    if isinstance(result, str) and result.startswith(('{"query"', '[{"query"', '{"text"')):
        result = decoding.embedded_text(result) or result
    said = words(result)
    outcomes = [each for each in objects(result) or [result] if at(each, "success") is not None]
    if call.action in (None, "plan", "delegate", "web"):
        # These results are stored, and the user's reply to the call may have files attached.
        said = prompts.without_injected(said)
    is_error |= any(each["success"] is False for each in outcomes)
    is_error |= not outcomes and call.action != "read" and said.startswith(_FAILURES)
    is_error |= said.startswith(_FAILURES[:2])
    turn.result(call_id, said, is_error)
    if said.startswith(_DENIALS) or (is_error and re.search("denied by|rejected by", said[:200])):
        turn.amend(call_id, denied=True)
    elif call.action == "run":
        turn.amend(call_id, exit_code=_exit_code(said, outcomes))
    elif call.name == "editor":
        whole = (edits.with_whole_lines(change, said) for change in call.changes)
        turn.amend(call_id, changes=tuple(whole))
    elif call.action == "edit" and re.search(r'operation(?:>|":")modified', said[:1500]):
        turn.amend(call_id, changes=tuple(replace(each, kind="changed") for each in call.changes))


def _exit_code(said: str, outcomes: list[Any]) -> int | None:
    """Of several commands, the first that failed gives the code."""
    failures = [text(each, "error") or "" for each in outcomes if not each["success"]]
    if outcomes and not failures:
        return 0
    stated = _EXIT_CODE.search(failures[0] if failures else said[:600].partition("Output:")[0])
    return int(stated[1]) if stated else None
