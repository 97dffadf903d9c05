"""Writes what Copilot and the agents leave behind."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

from tests.chats import START, guid, lines, request, write


def moment(at):
    return at if at > START else int(START + at * 1000)


def iso(at):
    return (
        datetime.fromtimestamp(moment(at) / 1000, UTC)
        .isoformat(timespec="milliseconds")
        .replace("+00:00", "Z")
    )


def copilot_request(name, at, prompt=None, id="chat", **more):
    """A turn of the chat file, with Copilot's record of what it sent."""
    metadata = {
        "sessionId": guid(id),
        "renderedUserMessage": [{"type": 1, "text": rendered(prompt or name) + "\n"}],
        "toolCallRounds": [{"response": f"Answer to {name}", "toolCalls": []}],
    }
    return request(name, at, prompt, metadata=metadata, **more)


def rendered(prompt):
    return f"<userRequest>\n{prompt}\n</userRequest>"


def event(kind, at, **data):
    return {"type": kind, "data": data, "id": guid((kind, at, str(data))), "timestamp": iso(at)}


def exchange(at, prompt, answer, round="0"):
    return [
        event("user.message", at, content=prompt),
        event("assistant.turn_start", at, turnId=round),
        event("assistant.message", at, content=answer, toolRequests=[]),
    ]


def transcript(*exchanges, id="chat", at=0):
    start = event(
        "session.start", at, sessionId=guid(id), vscodeVersion="1.139.1", startTime=iso(at)
    )
    return lines(start, *(e for each in exchanges for e in exchange(*each))).replace(b'": ', b'":')


def debug_log(folder, *calls, system="Be helpful.", id="chat"):
    """Each call is a time, a prompt, and the (role, text) pairs that were sent."""
    records = [{"ts": START, "sid": guid(id), "type": "session_start", "spanId": "session-start-1"}]
    for at, prompt, messages in calls:
        sent = [
            {"role": role, "parts": [{"type": "text", "content": text}]} for role, text in messages
        ]
        attributes = {"inputMessages": json.dumps(sent), "temperature": 0.1, "model": "m"}
        attributes |= {"systemPromptFile": "system_prompt_0.json", "toolsFile": "tools_0.json"}
        attributes["requestOptions"] = '{"stream": true, "secretKey": "PLANTED"}'
        records += [
            {
                "ts": moment(at),
                "type": "user_message",
                "spanId": str(at),
                "attrs": {"content": prompt},
            },
            {
                "ts": moment(at) + 9,
                "type": "llm_request",
                "parentSpanId": str(at),
                "attrs": attributes,
            },
        ]
    write(
        folder / "system_prompt_0.json",
        {"content": json.dumps([{"type": "text", "content": system}])},
    )
    write(folder / "tools_0.json", {"content": '[{"name": "lookup"}]'})
    return write(folder / "main.jsonl", lines(*records))


def session_store(user, at, prompt, answer, id="chat"):
    path = user / "globalStorage" / "github.copilot-chat" / "session-store.db"
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(
            """CREATE TABLE IF NOT EXISTS sessions (id, cwd);
               CREATE TABLE IF NOT EXISTS turns
                 (session_id, turn_index INTEGER PRIMARY KEY, user_message, assistant_response, timestamp)"""
        )
        db.execute(
            "INSERT INTO turns VALUES (?, NULL, ?, ?, ?)", (guid(id), prompt, answer, iso(at))
        )
    return path


def claude(name, at, content, follows=None, kind="user", cwd="/w", **more):
    return {
        **{"parentUuid": follows and guid(follows), "type": kind, "uuid": guid(name), "cwd": cwd},
        **{
            "sessionId": guid(f"claude {cwd}"),
            "timestamp": iso(at),
            "message": {"content": content},
        },
    } | more


def codex(kind, at, **payload):
    return {"timestamp": iso(at), "type": kind, "payload": payload}


def agent_logs(name, at, cwd):
    """One exchange of each agent, by its path under the agent's own folder."""
    start = event("session.start", at, sessionId=guid(f"cli {name}"), context={"cwd": cwd})
    return {
        f"COPILOT_HOME/session-state/{name}/events.jsonl": lines(
            start, *exchange(at, f"cli {name}", "Hello")
        ),
        f"CLAUDE_CONFIG_DIR/projects/p/{name}.jsonl": lines(
            claude(name, at, f"claude {name}", cwd=cwd, sessionId=guid(name))
        ),
        f"CODEX_HOME/sessions/2026/01/01/{name}.jsonl": lines(
            codex("session_meta", at, id=guid(name), cwd=cwd),
            codex("event_msg", at, type="user_message", message=f"codex {name}"),
        ),
    }
