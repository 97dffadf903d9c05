"""The tools that VS Code and Copilot Chat give to the Local harness."""

from collections.abc import Iterator
from typing import Any

from chatledger.model.content import FileChange
from chatledger.sources.json.fields import objects, text
from chatledger.sources.steps import changes, tools
from chatledger.sources.steps.tools import Tool


def _replacements(arguments: Any) -> Iterator[FileChange]:
    for each in objects(arguments, "replacements") or [arguments]:
        pair = (text(each, "oldString"), text(each, "newString"))
        yield from changes.replaced(text(each, "filePath"), [pair])


def _created(arguments: Any) -> list[FileChange]:
    return changes.written(text(arguments, "filePath"), text(arguments, "content"))


_TOOLS = tools.listed(
    read="""copilot_getNotebookSummary get_changed_files get_errors read_file
            read_notebook_cell_output view_image""",
    search="""file_search:query github_repo:query grep_search:query list_code_usages:symbolName
              list_dir search_workspace_symbols:symbolName semantic_search:query""",
    edit="create_directory edit_notebook_file insert_edit_into_file",
    run="run_in_terminal:command",
    delegate="runSubagent:description,prompt search_subagent:description,query",
    plan="ask_questions:questions manage_todo_list:todoList vscode_askQuestions:questions",
    web="fetch_webpage:urls open_simple_browser:url",
    other="""await_terminal:id create_and_run_task create_new_workspace get_project_setup_info:projectType
             get_task_output:id get_terminal_output:id kill_terminal:id memory:command runTests
             run_task:id terminal_last_command terminal_selection test_failure""",
) | {
    "apply_patch": Tool("edit", changes=changes.of_patch),
    "create_file": Tool("edit", changes=_created),
    "replace_string_in_file": Tool("edit", changes=_replacements),
    "multi_replace_string_in_file": Tool("edit", changes=_replacements),
}
# The chat view has its own name for each tool. These differ by more than a prefix, case and underscores.
_MODEL_NAMES = {
    "copilot_findFiles": "file_search",
    "copilot_findTextInFiles": "grep_search",
    "copilot_insertEdit": "insert_edit_into_file",
    "copilot_listDirectory": "list_dir",
    "copilot_multiReplaceString": "multi_replace_string_in_file",
    "copilot_replaceString": "replace_string_in_file",
    "copilot_searchCodebase": "semantic_search",
}
_INTERNAL = {
    "vscode_editFile_internal": "insert_edit_into_file",
    "vscode_fetchWebPage_internal": "fetch_webpage",
}


def plain_name(name: str) -> str:
    """A spelling that the model's name for a tool and the chat view's have in common."""
    return _MODEL_NAMES.get(name, name.removeprefix("copilot_")).replace("_", "").lower()


_BY_PLAIN_NAME = {plain_name(name): tool for name, tool in _TOOLS.items()}


def named(name: str, view_name: str = "") -> Tool | None:
    """None for the tool of an MCP server or of another extension."""
    is_built_in = view_name.startswith(("copilot_", "vscode_"))
    found = _BY_PLAIN_NAME.get(plain_name(_INTERNAL.get(name, name)))
    return found or (tools.UNLISTED if is_built_in else None)
