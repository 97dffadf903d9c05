"""Cursor's built-in tools, by their names in the database and in transcripts."""

from collections.abc import Iterable
from typing import Any

from chatledger.model.content import FileChange
from chatledger.sources.json.fields import objects, text
from chatledger.sources.steps import changes, tools
from chatledger.sources.steps.tools import Tool


def first(value: Any, keys: str) -> str | None:
    """The first text under any of these keys. Cursor's versions spell a field in many ways."""
    return next(filter(None, (text(value, key) for key in keys.split())), None)


def file_of(arguments: Any) -> str | None:
    keys = "path file_path target_file targetFile relativeWorkspacePath target_notebook"
    return first(arguments, keys)


def _edit(arguments: Any) -> Iterable[FileChange]:
    patch = text(arguments) or first(arguments, "patch input streamingContent") or ""
    if patch.lstrip().startswith("*** Begin Patch"):
        return changes.of_patch(patch)
    pairs = (
        (first(each, "old_string oldString"), first(each, "new_string newString code_edit"))
        for each in objects(arguments, "edits") or [arguments]
    )
    return changes.replaced(file_of(arguments), pairs)


_EDITS = """apply_patch ApplyPatch Edit edit_file edit_file_v2 edit_notebook EditNotebook MultiEdit
            reapply search_replace StrReplace"""
_WRITE = Tool(
    "edit", changes=lambda a: changes.written(file_of(a), first(a, "contents content code"))
)
_DELETE = Tool("edit", changes=lambda a: changes.written(file_of(a), None, "deleted"))
TOOLS = (
    tools.listed(
        read="Read read_file read_file_v2 read_lints ReadFile ReadLints",
        search="""codebase_search:query file_search:query Glob:glob_pattern,pattern
                  glob_file_search:glob_pattern,globPattern Grep:pattern grep:pattern
                  grep_search:query list_dir list_dir_v2 LS rg:pattern ripgrep_raw_search:pattern
                  search:query semantic_search_full:query SemanticSearch:query""",
        run="""run_terminal_cmd:command run_terminal_command:command
               run_terminal_command_v2:command Shell:command""",
        delegate="Subagent:description Task:description task:description task_v2:description",
        plan="""ask_question:title AskQuestion:title create_plan:name CreatePlan:name
                switch_mode SwitchMode todo_write:todos TodoWrite:todos""",
        web="""web_fetch:url web_search:search_term,searchTerm WebFetch:url
               WebSearch:search_term""",
    )
    | dict.fromkeys(_EDITS.split(), Tool("edit", changes=_edit))
    | dict.fromkeys(("create_file", "Write", "write", "write_file"), _WRITE)
    | dict.fromkeys(("Delete", "delete_file"), _DELETE)
)


def tool(name: str) -> Tool | None:
    return tools.builtin(TOOLS, name, name.startswith(("mcp_", "mcp-")))
