"""Every request, from pytest-lsp's client to the real process."""

import asyncio
import json
import sys

import pytest
import pytest_lsp
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pytest_lsp import ClientServerConfig, LanguageClient

from chatledger.lsp import protocol
from chatledger.lsp.requests import REQUESTS
from tests.chats import request, session, write

ON = {"enabled": True, "workspaceTrusted": True}
HI = {"sessionId": "s", "turnId": "t", "prompt": "Hi", "response": "Hello"}


@pytest_lsp.fixture(
    config=ClientServerConfig(server_command=[sys.executable, "-m", "chatledger", "lsp"])
)
async def client(db, lsp_client: LanguageClient):
    await lsp_client.initialize_session(
        types.InitializeParams(capabilities=types.ClientCapabilities())
    )
    yield
    await lsp_client.shutdown_session()


def call(client, verb, **params):
    return client.protocol.send_request_async(f"chatledger/{verb}", params)


async def refusal(client, verb, **params):
    with pytest.raises(JsonRpcException) as caught:
        await call(client, verb, **params)
    return caught.value.message


def test_every_request_has_a_handler(sidecar):
    """Parameters that are no object reach the request's own check, and nothing is done."""
    refusals = {sidecar.request(f"chatledger/{verb}", [])["error"]["code"] for verb in REQUESTS}
    assert refusals == {-32602}


async def test_the_smallest_exchange(client):
    assert (await call(client, "configure", **ON)).state == "on"
    first, again = await call(client, "appendTurn", **HI), await call(client, "appendTurn", **HI)
    assert first._asdict() == {"persisted": True, "duplicate": False, "turns": 1}
    assert again._asdict() == {"persisted": True, "duplicate": True, "turns": 1}
    status = await call(client, "status", sessionId="s")
    assert (status.persisted, status.turns) == (True, 1)
    unknown = await call(client, "status", sessionId="other")
    assert (unknown.persisted, unknown.turns) == (False, 0)


@pytest.mark.parametrize(
    ("facts", "reason"),
    [
        (None, "disabled"),
        ({"enabled": False, "workspaceTrusted": True, "allowUntrusted": True}, "disabled"),
        ({"enabled": True}, "untrusted"),
    ],
)
async def test_without_consent_nothing_is_stored_or_created(client, db, tmp_path, facts, reason):
    if facts:
        await call(client, "configure", **facts, chatFolder=str(tmp_path))
    assert (await call(client, "appendTurn", **HI))._asdict() == {
        "persisted": False,
        "reason": reason,
    }
    assert "not being persisted" in await refusal(client, "import", paths=[str(tmp_path)])
    assert (await call(client, "status", sessionId="s")).state == reason
    assert (await call(client, "list")).total == 0
    assert (await call(client, "purge", all=True)).turns == 0
    assert not db.parent.exists()


async def test_an_untrusted_workspace_stores_after_its_own_opt_in(client):
    await call(client, "configure", enabled=True, allowUntrusted=True)
    await call(client, "appendTurn", **HI)
    assert (await call(client, "replay", id="s")).turns[0].trust == "untrusted"


async def test_a_stored_turn_is_announced(client):
    counted = asyncio.Event()
    client.feature(protocol.STATUS_CHANGED)(lambda status: status.turns == 1 and counted.set())
    await call(client, "configure", **ON)
    await call(client, "appendTurn", **HI)
    assert await asyncio.wait_for(counted.wait(), 60)


async def test_an_edit_supersedes_the_turn_it_replaces(client):
    await call(client, "configure", **ON)
    sent = [
        {"turnId": "1"},
        {"turnId": "2"},
        {"turnId": "3"},
        {"turnId": "4", "replacesTurnId": "2", "prompt": "New"},
    ]
    await asyncio.gather(*(call(client, "appendTurn", **HI | turn) for turn in sent))
    page = await call(client, "replay", id="s", limit=3)
    assert [(t.turnId, t.superseded) for t in page.turns] == [
        ("1", False),
        ("2", True),
        ("3", True),
    ]
    (edit,) = (await call(client, "replay", id="s", start=page.next)).turns
    assert (edit.number, edit.change, edit.replaces) == (2, "edit", page.turns[1].id)
    (listed,) = (await call(client, "list")).conversations
    assert (listed.turns, listed.supersededTurns) == (2, 2)


async def test_parity_needs_a_second_witness(client):
    async def parity():
        return (await call(client, "replay", id="s")).turns[0].parity

    key = "ghp_" + "a" * 36
    sections = [
        {"kind": "system", "originalText": "Old", "editedText": f"Use {key}"},
        {"kind": "context", "originalText": "Dropped", "deleted": True},
        {"kind": "user", "originalText": "Hi"},
    ]
    sent = [{"role": "system", "content": f"Use {key}"}, {"role": "user", "content": "Hi"}]
    await call(client, "configure", **ON)
    await call(client, "appendTurn", **HI, sections=sections)
    assert await parity() == "unknown"
    await call(client, "logPayload", sessionId="s", turnId="t", messages=sent, at=1)
    assert await parity() == "match"
    await call(client, "logPayload", sessionId="s", turnId="t", messages=sent[1:], at=2)
    assert await parity() == "mismatch"


async def test_import_export_delete_and_purge(client, tmp_path):
    await call(client, "configure", **ON)
    for name in "abc":
        write(
            tmp_path / "in" / f"{name}.json", session(request(name), request(name * 2, 1), id=name)
        )
    report = await call(client, "import", paths=[str(tmp_path / "in")])
    assert (report.files, report.newTurns) == (3, 6)

    first = (await call(client, "list", limit=1)).conversations[0]
    assert (
        f"# {first.title}" in (await call(client, "export", ids=[first.id], format="markdown")).text
    )
    target = tmp_path / "out.json"
    await call(client, "export", all=True, format="json", path=str(target))
    assert len(json.loads(target.read_text("utf-8"))["conversations"]) == 3
    assert "exists" in await refusal(client, "export", all=True, format="json", path=str(target))

    assert (await call(client, "delete", id=first.id, dryRun=True)).turns == 2
    assert (await call(client, "list")).total == 3
    await call(client, "delete", id=first.id)
    assert "No stored conversation" in await refusal(client, "replay", id=first.id)
    assert (await call(client, "purge", all=True)).turns == 4
    assert (await call(client, "import", paths=[str(tmp_path / "in")])).deletedTurns == 6
    assert (await call(client, "list")).total == 0


async def test_find_page_rename_fork_and_restore(client):
    await call(client, "configure", **ON, workspace="/gone")
    await call(client, "appendTurn", **HI)
    (hit,) = (await call(client, "search", query="ello")).hits
    place = {"id": hit.conversationId, "turnId": hit.turnId}
    assert (hit.snippet, hit.field) == ("Hello", "answer")
    assert (await call(client, "page", **place)).turns[0].prompt == "Hi"
    assert (await call(client, "rename", id="s", title="Greeting")).title == "Greeting"
    (workspace,) = (await call(client, "workspaces")).workspaces
    assert (workspace.path, workspace.gone) == ("/gone", True)
    assert (await call(client, "list", workspace=None)).total == 0
    assert (await call(client, "restore", id="s")).turns == 1

    assert [s.originalText for s in (await call(client, "draft", **place)).sections] == ["Hi"]
    fork = await call(client, "fork", **place, edits=[{"position": 0, "text": "Bye"}])
    sent = [message._asdict() for message in fork.messages]
    assert sent == [{"role": "user", "content": "Bye"}]
    forked = {"id": fork.conversationId, "turnId": fork.turnId}
    await call(client, "answerFork", **forked, messages=sent, model="m", response="See you")
    assert (await call(client, "page", **forked)).turns[0].parity == "match"

    await call(client, "configure", enabled=False)
    assert "not being persisted" in await refusal(client, "fork", **place)
