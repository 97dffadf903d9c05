"""Records in the form that Gemini CLI writes."""

from datetime import UTC, datetime

from tests.chats import START, guid

SESSION = guid("gemini")
ACKNOWLEDGED = "Got it. Thanks for the additional context!"


def stamp(at):
    return datetime.fromtimestamp(START / 1000 + at, UTC).isoformat()


def header(at=0, session=SESSION, **more):
    return {"sessionId": session, "projectHash": "0" * 64, "startTime": stamp(at)} | more


def message(kind, name, at, content, **more):
    return {"id": guid(name), "timestamp": stamp(at), "type": kind, "content": content} | more


def user(name, at, *parts, **more):
    content = [{"text": p} if isinstance(p, str) else p for p in parts or [name]]
    return message("user", name, at, content, **more)


def answer(name, at, *calls):
    tokens = {"input": 1000, "cached": 400, "output": 50, "thoughts": 7, "tool": 0}
    more = {"toolCalls": list(calls)} if calls else {}
    return message("gemini", name, at, "" if calls else name, tokens=tokens, model="m", **more)


def replayed(name, at, words):
    return message("gemini", name, at, [{"text": words}])


def result(name, output):
    return {"functionResponse": {"id": name, "name": name, "response": {"output": output}}}


def call(name, args, output=None, **more):
    ended = {"status": "success", "result": [result(name, output)]} if output is not None else {}
    return {"id": name, "name": name, "args": args, "status": "scheduled"} | ended | more


def removal(*names):
    return {"$patch": {"removeIds": list(map(guid, names))}}


def document(first, *messages):
    return first | {"messages": list(messages)}


REFERENCED = ["\n--- Content from referenced files ---", "\nContent from @a.txt:\n", "MARKFILE"]
FOOTER = "\nProcess Group PGID: 3\n</untrusted_context>"
WORK = [
    call("read_file", {"file_path": "a.txt", "start_line": 2, "end_line": 4}, "MARKREAD"),
    call("run_shell_command", {"command": "make"}, f"Output: MARKSHELL\nExit Code: 2{FOOTER}"),
    call(
        "replace",
        {"file_path": "a.py", "old_string": "MARKOLD", "new_string": "MARKNEW"},
        "MARKNEW",
        resultDisplay={"fileDiff": "--- a\n+++ b\n@@ -1 +1 @@\n-x = MARKOLD\n+x = MARKNEW\n"},
    ),
    call(
        "write_file",
        {"file_path": "b.py", "content": "MARKKEPT\nMARKADDED\n"},
        "Done",
        resultDisplay={
            "fileDiff": "+++ b\n@@ -1 +1,2 @@\n MARKKEPT\n+MARKADDED",
            "isNewFile": False,
        },
    ),
    call(
        "write_todos",
        {},
        "",
        result=[result("read_file", "MARKBESIDE"), result("write_todos", "Ok")],
    ),
    call("tool_of_tomorrow", {"text": "MARKUNKNOWN"}, "MARKUNKNOWN"),
]
LOG = [
    header(kind="main"),
    user("context", 0, "<session_context>MARKTREE</session_context>"),
    user("editor", 1, "Here is the user's editor context as a JSON object. MARKSELECTED"),
    user("one", 1, "Fix @a.txt", *REFERENCED, "<hook_context>MARKHOOK</hook_context>"),
    answer("work", 2) | {"content": ""},
    answer("work", 2, call("read_file", WORK[0]["args"])),
    answer("work", 2, *WORK),
    user("results", 3, result("read_file", "MARKREAD"), "--- a.txt ---\nMARKMANY"),
    answer("Fixed", 4),
    {"$set": {"summary": "A title"}},
    user("two", 10, "Review MARKEXPANDED", displayContent=[{"text": "/review"}]),
    answer("Reviewed", 11),
    user("nudge", 12, "Please continue."),
    answer("More", 13),
    user("summary", 20, "In short: MARKSUMMARY"),
    replayed("ack", 20, ACKNOWLEDGED),
    user("two again", 20, "Review MARKEXPANDED"),
    replayed("Reviewed again", 20, "Reviewed"),
    removal("editor", "one", "work", "results", "Fixed", "two", "Reviewed", "nudge", "More"),
    user("Wrong", 30),
    answer("Hm", 31),
    {"$rewindTo": guid("Wrong")},
    user(
        "shell",
        40,
        "I ran the following shell command:\n```sh\ncat a\n```\n\n"
        "This produced the following result:\n```\nMARKBANG\n```",
    ),
    user("last", 50, "Please continue."),
    answer("Finished", 51),
]
PROMPTS = ["Fix @a.txt", "/review", "(Wrong)", "! cat a", "Please continue."]
