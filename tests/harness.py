"""Writes what Copilot's harness leaves behind: event logs, titles, and the editor's exports."""

import json
import sqlite3
from contextlib import closing

from tests.chats import guid, lines, write
from tests.witnesses import event, moment


def start(name, at=0, cwd="/w"):
    return event("session.start", at, sessionId=guid(name), context={"cwd": cwd})


def prompt(at, text, **more):
    return event("user.message", at, content=text, **more)


def answer(at, text, model="m", **more):
    return event("assistant.message", at, content=text, model=model, **more)


def said(at, text):
    return [prompt(at, text), answer(at, f"Answer to {text}")]


def call(at, call_id, name="mcp-clock", **arguments):
    return event("tool.execution_start", at, toolCallId=call_id, toolName=name, arguments=arguments)


def result(at, call_id, text="noon", **more):
    return event(
        "tool.execution_complete", at, toolCallId=call_id, result={"content": text}, **more
    )


def by_agent(agent, *events):
    return [each | {"agentId": agent} for each in events]


def forked(at, original, fork):
    message = f'Forked from "A (1)" ({guid(original)}) as "A (1) (fork)" ({guid(fork)}).'
    return event("session.info", at, infoType="fork", message=message)


def log(home, name, *events, mode="wb"):
    return write(home / "session-state" / guid(name) / "events.jsonl", lines(*events), mode)


def export(*prompts, ids=None, lead=0):
    """What the editor exports of these `user.message` events, by default under their own ids."""
    return {
        "responderUsername": "GitHub Copilot",
        "requests": [
            {
                "requestId": ids(number) if ids else each["id"],
                "message": {"text": each["data"]["content"]},
                "response": [{"value": "An answer"}],
                "agent": {"id": "agent-host-copilotcli"},
                "timestamp": moment(at) - lead,
                "modelState": {"value": 1},
            }
            for number, (at, each) in enumerate(prompts)
        ],
    }


def host_titles(user_data, name, title=None, **forks):
    path = user_data / "agentSessionData" / guid(name) / "session.db"
    path.parent.mkdir(parents=True, exist_ok=True)
    peers = [
        {"uri": fork, "providerData": json.dumps({"sdkSessionId": guid(fork)})} for fork in forks
    ]
    rows = {"customTitle": title, "peerChats": json.dumps(peers)}
    rows |= {f"customChatTitle:{fork}": fork_title for fork, fork_title in forks.items()}
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS session_metadata (key PRIMARY KEY, value)")
        db.executemany("REPLACE INTO session_metadata VALUES (?, ?)", rows.items())
    return path
