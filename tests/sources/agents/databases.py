"""Makes OpenCode's and Cursor's databases from lists of rows.

The rows and exports in opencode/ were recorded from OpenCode 1.19.5 and 2.2.5 by the drift check.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.chats import START, guid

RECORDED = Path(__file__).with_name("opencode")
_INDEXES = {
    "cursorDiskKV": "key",
    "ItemTable": "key",
    "session": "id",
    "message": "session_id, time_created, id",
    "part": "session_id, id",
}


def statements(rows):
    """The SQL that saves rows. Each is a dict with its `table`, and replaces one with its key."""
    tables = set()
    for row in rows:
        table, names = row["table"], [name for name in row if name not in ("table", "scenario")]
        if table not in tables:
            tables.add(table)
            yield f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(names)})", []
            if key := _INDEXES.get(table):
                yield f"CREATE UNIQUE INDEX IF NOT EXISTS {table}_key ON {table} ({key})", []
        values = [row[name] for name in names]
        values = [json.dumps(v) if isinstance(v, dict | list) else v for v in values]
        marks = ", ".join("?" * len(names))
        yield f"REPLACE INTO {table} ({', '.join(names)}) VALUES ({marks})", values


def save(path, rows, *more):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("BEGIN")
        for statement in [*statements(rows), *((each,) for each in more)]:
            db.execute(*statement)
    return path


def recorded(version, *scenarios):
    rows = map(json.loads, (RECORDED / f"rows_{version}.jsonl").read_bytes().splitlines())
    return [row for row in rows if row["scenario"] in scenarios]


def session(name, at=START, folder="/w", parent=None, revert=None, title="Title"):
    row = {"table": "session", "id": name, "parent_id": parent, "directory": folder}
    row |= {"title": title, "version": "1.19.5", "revert": revert}
    return [row | {"time_created": at, "time_updated": at}]


def message(chat, at, role, *parts, **info):
    name, times = f"msg_{chat}_{at}", {"time_created": at, "time_updated": at}
    data = {"role": role, "time": {"created": at, "completed": at + 1}} | info
    rows = [{"table": "message", "id": name, "session_id": chat, **times, "data": data}]
    for n, part in enumerate(parts):
        ids = {"id": f"prt_{name}_{n}", "message_id": name, "session_id": chat}
        data = {"type": "text", "text": part} if isinstance(part, str) else part
        rows.append({"table": "part", **ids, **times, "data": data})
    return rows


def opencode_chat(name, *prompts, at=START, folder="/w"):
    rows = session(name, at, folder)
    for n, prompt in enumerate(prompts):
        rows += message(name, at + 2 * n, "user", prompt)
        rows += message(name, at + 2 * n + 1, "assistant", "Answer")
    return rows


def item(key, value, table="cursorDiskKV"):
    return [{"table": table, "key": key, "value": value}]


def composer(name, *bubbles, at=START, folder="/w", **more):
    """Bubbles get their ids from their places."""
    ids = [guid(f"{name} {n}") for n in range(len(bubbles))]
    data = {"_v": 10, "name": "Title", "createdAt": at, "lastUpdatedAt": at, "status": "completed"}
    data["fullConversationHeadersOnly"] = [{"bubbleId": each} for each in ids]
    if folder:
        data["workspaceIdentifier"] = {"uri": {"scheme": "file", "path": folder}}
    rows = item(f"composerData:{name}", data | more)
    for n, bubble in reversed(list(enumerate(bubbles))):
        rows += item(f"bubbleId:{name}:{ids[n]}", {"type": 2, "createdAt": at + n} | bubble)
    return rows


def asked(text, **more):
    return {"type": 1, "text": text} | more


def called(name, arguments, result=None, **more):
    data = {"name": name, "toolCallId": f"id {name}", "status": "completed"}
    texts = {"rawArgs": json.dumps(arguments), "result": json.dumps(result or {})}
    return {"toolFormerData": data | texts | more}


def cursor_chat(name, *prompts, at=START, folder="/w"):
    bubbles = (each for prompt in prompts for each in (asked(prompt), {"text": "Answer"}))
    return composer(name, *bubbles, at=at, folder=folder)


EDIT = {"file_path": "/w/a.py", "old_string": "MARKOLD", "new_string": "MARKNEW"}
SELECTION = {"rawText": "MARKSELECTED", "uri": {"scheme": "file", "path": "/w/a.py"}}
SHOWN_DIFF = {"lines": [{"type": "added", "content": "MARKSHOWN"}, {"content": "MARKSAME"}]}
CURSOR_WORK = [
    *composer(
        "work",
        asked("Fix it", modelInfo={"modelName": "m"}, context={"selections": [SELECTION]}),
        {"thinking": {"text": "Hmm"}},
        called("read_file", {"target_file": "/w/a.py"}, {"contents": "MARKREAD"}),
        called("run_terminal_cmd", {"command": "make"}, {"output": "MARKRUN", "exitCodeV2": 2}),
        called("search_replace", EDIT, {"diff": {"chunks": [{"diffString": "- MARKA\n+ MARKB"}]}}),
        called(
            "edit_file_v2",
            {},
            params='{"relativeWorkspacePath": "/w/b.py", "streamingContent": "MARKSTREAM"}',
            additionalData={"precomputedDiff": SHOWN_DIFF},
        ),
        called("edit_file_v2", {"path": "/w/c.py"}, {"afterContentId": "composer.content.1"}),
        called("delete_file", {"target_file": "/w/d.py"}, userDecision="rejected"),
        called("tool_of_tomorrow", {"a": "MARKARGUMENT"}, {"b": "MARKRESULT"}),
        called("task_v2", {"description": "Look"}, {"agentId": "child", "steps": "MARKSTEP"}),
        asked("MARKNOTICE", isSimulatedMsg=True),
        {"text": "Fixed", "tokenCount": {"inputTokens": 100, "outputTokens": 10}},
    ),
    *item("composer.content.1", "MARKONE\nMARKTWO\n"),
    *composer(
        "child",
        asked("Look around"),
        called("grep", {"pattern": "x"}, {"success": "MARKFOUND"}),
        {"text": "Seen", "tokenCount": {"inputTokens": 50, "outputTokens": 5}},
        subagentInfo={"parentComposerId": "work"},
    ),
    *item("bubbleId:work:leftover", asked("No longer listed")),
    *item("composerData:null", None),
    *composer("draft"),
]


def said(role, text, *calls):
    uses = [{"type": "tool_use", "name": name, "input": arguments} for name, arguments in calls]
    return {"role": role, "message": {"content": [{"type": "text", "text": text}, *uses]}}


def query(text, before=""):
    return said("user", f"{before}<user_query>\n{text}\n</user_query>")


CURSOR_TRANSCRIPT = [
    query(
        "Fix <b>it</b>",
        "<timestamp>Saturday, May 23, 2026, 12:15 PM (UTC+5:30)</timestamp>\n"
        "<attached_files>\n<user_query>MARKATTACHED</user_query>\n</attached_files>\n",
    ),
    said(
        "assistant",
        "On it\n\n[REDACTED]",
        ("Write", {"path": "/w/a.py", "contents": "MARKNEW\nMARKNEW"}),
        ("Task", {"description": "Look", "prompt": "Look around"}),
    ),
    said("user", "<system_reminder>MARKREMINDER</system_reminder>"),
    said("assistant", "Fixed"),
    {"type": "turn_ended", "status": "success"},
    query("Again"),
    {"type": "turn_ended", "status": "error", "error": "No credit"},
]
