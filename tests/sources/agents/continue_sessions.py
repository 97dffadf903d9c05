"""Sessions in the form that Continue saves."""

import json

from tests.chats import guid


def session(*history, name="continue", **more):
    about = {"sessionId": guid(name), "title": "New Session", "workspaceDirectory": "file:///w"}
    return about | {"history": list(history)} | more


def item(role, content, message=(), **more):
    return {
        "message": {"role": role, "content": content, **dict(message)},
        "contextItems": [],
    } | more


def exchange(prompt):
    usage = {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 400}}
    usage |= {"completion_tokens": 50, "model": "m"}
    return [item("user", prompt), item("assistant", f"About {prompt}", {"usage": usage})]


def calling(name, arguments, output, status="done", ended=None):
    call = {"id": name, "function": {"name": name, "arguments": json.dumps(arguments)}}
    state = {"toolCallId": name, "toolCall": call, "status": status, "parsedArgs": arguments}
    state["output"] = [{"name": "Result", "content": output, "status": ended}]
    return [
        item("assistant", "", {"toolCalls": [call]}, toolCallStates=[state]),
        item("tool", output, {"toolCallId": name}, contextItems=state["output"]),
    ]


SELECTION = {
    "name": "a.py (2-3)",
    "content": "MARKSELECTED",
    "uri": {"type": "file", "value": "file:///w/a.py"},
}
TYPED = [{"type": "text", "text": "Fix "}, {"type": "mention", "attrs": {"label": "b.py"}}]
BOX = [{"type": "codeBlock", "attrs": {"item": SELECTION}}, {"type": "paragraph", "content": TYPED}]
SETTINGS = {"model": "m", "apiKey": "SETTING1", "requestOptions": {"headers": {"x": "SETTING2"}}}
EXTENSION = session(
    item("system", "LOGGED system"),
    item(
        "user",
        [{"type": "text", "text": "```py a.py (2-3)\nMARKSELECTED\n```\nFix @b.py"}],
        {"id": guid("first")},
        editorState={"type": "doc", "content": BOX},
        contextItems=[{"name": "b.py", "content": "MARKMENTIONED"}],
        appliedRules=[{"rule": "LOGGED rule"}],
    ),
    item("thinking", "Hm"),
    *calling("read_file", {"filepath": "a.py"}, "MARKREAD"),
    *calling(
        "run_terminal_command",
        {"command": "make"},
        "MARKSHELL",
        ended="Command failed with exit code 1",
    ),
    *calling(
        "Bash",
        {"command": "ls"},
        "Error executing tool Bash: Error (exit code 2): MARKSHELL",
        "errored",
    ),
    *calling(
        "multi_edit",
        {"filepath": "a.py", "edits": [{"old_string": "MARKOLD", "new_string": "MARKNEW"}]},
        "",
    ),
    *calling("builtin_create_new_file", {"filepath": "c.py", "contents": "MARKCREATED\n"}, ""),
    *calling(
        "edit_existing_file",
        {"filepath": "d.py", "changes": "# ... existing code ...\nMARKSKETCH"},
        "",
    ),
    item(
        "assistant",
        "Fixed",
        promptLogs=[{"prompt": "LOGGED prompt", "completionOptions": SETTINGS}],
        conversationSummary="MARKSUMMARY",
    ),
    item("user", "<stdin>\nMARKPIPED\n</stdin>\n\nExplain"),
    item("assistant", "Explained"),
    title="MARKSELECTED",
    config={"models": [SETTINGS]},
)
