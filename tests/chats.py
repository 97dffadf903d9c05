"""Writes chats as VS Code does, and looks at what a ledger made of them."""

import json
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from chatledger.model.observation import NewTurn

SHARED = Path(__file__).parents[2] / "shared"
needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="other people's chats are kept outside the project"
)
START = 1_700_000_000_000


def guid(name):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, str(name)))


def request(name, at=0, prompt=None, answer=None, state=1, metadata=(), **more):
    """`at` is milliseconds since 1970, or for small numbers seconds since START."""
    asked = at if at > START else START + at * 1000
    return {
        "requestId": f"request_{guid(name)}",
        "timestamp": asked,
        "responseTimestamp": asked,
        "modelId": "test/model",
        "modelState": {"value": state},
        "result": {"metadata": {"responseId": guid(f"response {name}"), **dict(metadata)}},
        "response": [{"value": answer or f"Answer to {name}"}],
        "message": {"text": prompt or name},
    } | more


def tool_request(name, tool, arguments, result, **more):
    part = {"kind": "toolInvocationSerialized", "toolId": tool, "toolCallId": "c1"}
    call = {"id": "c1__vscode-1", "name": tool, "arguments": json.dumps(arguments)}
    metadata = {
        "toolCallRounds": [{"response": "", "toolCalls": [call]}],
        "toolCallResults": {call["id"]: {"content": [{"value": result}]}},
    }
    return request(name, metadata=metadata, response=[part, {"value": "Done"}], **more)


def session(*requests, id="chat", **more):
    named = {"version": 3, "sessionId": guid(id)} if id else {}
    return {**named, "responderUsername": "Assistant", **more, "requests": list(requests)}


def snapshot(*requests, **more):
    return {"kind": 0, "v": session(*requests, **more)}


def push(*requests, cut=None):
    return {"kind": 2, "k": ["requests"], "v": list(requests)} | ({} if cut is None else {"i": cut})


def lines(*operations):
    return "".join(json.dumps(op, ensure_ascii=False) + "\n" for op in operations).encode()


def write(path, data, mode="wb"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode) as file:
        file.write(data if isinstance(data, bytes) else json.dumps(data, indent=2).encode())
    return path


def turn(turn_id, prompt=None, session_id="s", **fields):
    return NewTurn(session_id=session_id, turn_id=turn_id, prompt=prompt or turn_id, **fields)


def turns(ledger, name=None):
    if name is None:
        (only,) = ledger.conversations()
        name = only.id
    return ledger.conversation(name).turns


def prompts(ledger, name=None):
    """Superseded prompts are in parentheses."""
    return [f"({t.prompt})" if t.superseded else t.prompt for t in turns(ledger, name)]


def exported(ledger, format="json"):
    return "".join(ledger.export(ledger.conversations(), format))


def all_bytes(db):
    """Of every file in the ledger's folder.

    Another process reads them: closing a database file here would drop this one's locks on it.
    Empty files are left alone, since Windows lets nobody read a lock file that is held.
    """
    program = (
        "import pathlib, sys\n"
        "for path in pathlib.Path(sys.argv[1]).rglob('*'):\n"
        "    try: path.is_file() and path.stat().st_size and sys.stdout.buffer.write(path.read_bytes())\n"
        "    except FileNotFoundError: pass  # A WAL comes and goes.\n"
    )
    found = subprocess.check_output([sys.executable, "-S", "-c", program, db.parent])
    assert b"SQLite format 3" in found, "The scan read no ledger"
    return found
