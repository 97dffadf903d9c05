"""Writes tasks as Roo Code and the older Cline do, and sessions as Cline does now.

Every word that starts with MARK is file content.
"""

import json

from tests.chats import guid, write

T = 1_770_000_000_000
SHOWN, HISTORY = "ui_messages.json", "api_conversation_history.json"
BLOCKS = "<<<<<<< SEARCH\n:start_line:1\n-------\nMARKOLD\n=======\nreturn MARKNEW(total)\n>>>>>>> REPLACE"
MIGRATED = (
    "Warning: this is a legacy conversation, which means tool names may have changed. Use new ones."
)


def words(*texts):
    return [{"type": "text", "text": each} for each in texts]


class Task:
    """Keeps a task's two files in step. `native` calls are blocks, and the others are XML."""

    def __init__(self, prompt, native=False, cline=False, start=T, after="", folder="/w"):
        self.shown, self.history, self.now = [], [], start
        self.native, self.cline, self.folder = native, cline, folder
        self.show("text", prompt)
        tag = "user_message" if native else "task"
        self.unsent = words(f"<{tag}>\n{prompt}\n</{tag}>{after}")

    def show(self, kind, text=None, asks=False, **more):
        self.now += 1000
        way = "ask" if asks else "say"
        entry = {"ts": self.now, "type": way, way: kind, **more}
        if text is not None:
            entry["text"] = text if isinstance(text, str) else json.dumps(text)
        if self.cline:
            entry["conversationHistoryIndex"] = len(self.history) - 1
        self.shown.append(entry)
        return self

    def _send(self, role, content):
        self.now += 10
        self.history.append(
            {"role": role, "content": content} | ({} if self.cline else {"ts": self.now})
        )

    def _request(self):
        given = 600 if self.cline else 1000
        self.show(
            "api_req_started", {"tokensIn": given, "tokensOut": 50, "cacheReads": 400, "cost": 0.5}
        )
        details = (
            f"<environment_details>\n# Current Time\n{self.now}\n<model>m-1</model>\n\n"
            f"# Current Workspace Directory ({self.folder}) Files\nMARKLISTED\n</environment_details>"
        )
        self._send("user", [*self.unsent, *words(details)])
        self.unsent = []

    def call(self, name, arguments, shown, result=None):
        """`shown` is the kind and text of the entry for the call."""
        self._request()
        self.show(*shown, asks=shown[0] != "completion_result")
        self.last = name, f"call_{len(self.history)}"
        if self.native:
            block = {"type": "tool_use", "id": self.last[1], "name": name, "input": arguments}
            self._send("assistant", [block])
        else:
            inner = "".join(f"<{key}>\n{value}\n</{key}>\n" for key, value in arguments.items())
            self._send("assistant", words(f"<thinking>Hm.</thinking>\n<{name}>\n{inner}</{name}>"))
        return self if result is None else self.result(result)

    def result(self, text):
        name, call_id = self.last
        if self.native:
            self.unsent.append({"type": "tool_result", "tool_use_id": call_id, "content": text})
        elif self.cline:
            self.unsent += words(f"[{name}] Result:\n{text}")
        else:
            self.unsent += words(f"[{name}] Result:", text)
        return self

    def read(self, content="MARKREAD"):
        shown = {"tool": "readFile", "path": "a.py"}
        return self.call("read_file", {"path": "a.py"}, ("tool", shown), content)

    def edit(self, result="Saved MARKNEW"):
        shown = {"tool": "appliedDiff", "path": "a.py", "diff": BLOCKS}
        return self.call("apply_diff", {"path": "a.py", "diff": BLOCKS}, ("tool", shown), result)

    def finish(self, answer="Done."):
        return self.call("attempt_completion", {"result": answer}, ("completion_result", answer))

    def reply(self, prompt, after=""):
        self.show("user_feedback", prompt)
        if self.native:
            return self.result(f"<user_message>\n{prompt}\n</user_message>{after}")
        return self.result(
            f"The user has provided feedback.\n<feedback>\n{prompt}\n</feedback>{after}"
        )

    def save(self, folder, **item):
        write(folder / SHOWN, self.shown)
        write(folder / HISTORY, self.history)
        if item:
            write(folder / "history_item.json", {"id": folder.name, **item})
        return folder


def busy_task(**options):
    """Two turns with six calls, in which file content comes by every way that there is."""
    attached = '\n\n<file_content path="b.py">\nMARKATTACHED\n</file_content>'
    created = "MARKCREATED </write_to_file>\n</content> MARKTAIL"
    server = {"serverName": "sky", "toolName": "forecast", "arguments": '{"city": "Oslo"}'}
    task = Task("Mend a.py", after=attached, **options)
    task.read("<feedback>\nMARKREAD\n</feedback>").edit()
    shown = {"tool": "newFileCreated", "path": "c.py", "content": created}
    task.call("write_to_file", {"path": "c.py", "content": created}, ("tool", shown), "Saved")
    task.call("execute_command", {"command": "cat d"}, ("command", "cat d"))
    task.show("command_output", "MARKSHELL").result("Exit code: 2\nOutput:\nMARKSHELL")
    asking = {"question": "Which one?"}
    task.call("ask_followup_question", asking, ("followup", asking)).reply("The first", attached)
    arguments = {"server_name": "sky", "tool_name": "forecast", "arguments": server["arguments"]}
    task.call("use_mcp_tool", arguments, ("use_mcp_server", server), f"Rain{attached}")
    return task.finish()


def typed(prompt, at, *more, **fields):
    content = [*words(f'<user_input mode="act">{prompt}</user_input>'), *more]
    return {"id": f"msg_{at}", "role": "user", "content": content, "ts": T + at * 1000, **fields}


def said(at, *content, **fields):
    return {
        "id": guid(at),
        "role": "assistant",
        "content": list(content) or words("Done."),
        "ts": T + at * 1000,
        "modelInfo": {"id": "m-1"},
        "metrics": {"inputTokens": 1000, "outputTokens": 50, "cacheReadTokens": 400},
        **fields,
    }


def used(at, name, arguments, result):
    outcome = {"type": "tool_result", "tool_use_id": f"call_{at}", "content": result}
    return [
        said(at, {"type": "tool_use", "id": f"call_{at}", "name": name, "input": arguments}),
        {"id": f"result_{at}", "role": "user", "content": [outcome], "ts": T + at * 1000 + 1},
    ]


def document(name, messages, agent="lead"):
    return {"version": 1, "agent": agent, "sessionId": name, "messages": messages}


def save_session(data, messages, at=0, name=None, **metadata):
    """Returns the session's folder."""
    name = name or f"{T + at * 1000}_abcde"
    write(data / "sessions" / name / f"{name}.messages.json", document(name, messages))
    manifest = {"version": 1, "session_id": name, "cwd": "/w", "metadata": metadata}
    return write(data / "sessions" / name / f"{name}.json", manifest).parent


SESSION = [
    typed(
        'Mend a.py\n\n<file_content path="b.py">\nMARKMENTION</user_input>\n</file_content>',
        1,
        {"type": "file", "path": "/w/c.py", "content": "MARKATTACHED"},
        {"type": "image", "mediaType": "image/png", "data": "MARKIMAGE"},
    ),
    {"role": "user", "content": words("[SYSTEM] MARKNOTICE"), "metadata": {"userRunSpan": 0}},
    *used(
        2,
        "read_files",
        {"files": [{"path": "/w/a.py", "start_line": 3, "end_line": 9}]},
        [{"query": "/w/a.py", "result": "MARKREAD", "success": True}],
    ),
    *used(
        3,
        "editor",
        {"path": "/w/a.py", "old_text": "MARKOLD", "new_text": "MARKNEW"},
        json.dumps(
            {"query": "edit", "result": "-1: x\n+1: return MARKNEW(total)", "success": True}
        ),
    ),
    *used(
        4,
        "run_commands",
        {"commands": ["cat d", {"command": "ls", "args": ["a b"]}]},
        [
            {"query": "cat d", "result": "MARKSHELL", "success": True},
            {"query": "ls", "error": "Command exited with code 2", "success": False},
        ],
    ),
    said(5),
    typed("[TASK RESUMPTION] Go on.", 6),
    typed("<b>Thanks</b>", 7),
    said(8, *words("No quota"), metadata={"displayRole": "error"}, metrics=None),
]
