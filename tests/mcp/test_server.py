"""The SDK's own client, against real server processes."""

import asyncio
import sys

import psutil
import pytest
from mcp import Client, MCPError, StdioServerParameters

from tests.chats import write

pytestmark = pytest.mark.slow


@pytest.fixture
def server(db):
    arguments = {"args": ["-m", "chatledger", "mcp"], "env": {"MCP_SQLITE_PATH": str(db)}}
    return StdioServerParameters(command=sys.executable, **arguments)


def step(number, content="Text", session="s", needs=False, **more):
    fixed = {"totalDrafts": 3, "needsRevision": needs, "nextStepNeeded": True}
    named = {"sessionId": session} if session else {}
    return named | {"content": content, "draftNumber": number} | fixed | more


async def call(client, tool, arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def refusal(client, tool, arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


async def test_a_new_process_revises_the_draft_of_a_killed_one(server):
    before = set(psutil.Process().children())
    async with Client(server) as client:
        first = await call(client, "chainOfDraft", step(1, "one two three four", None, True))
        (process,) = set(psutil.Process().children()) - before
        process.kill()
    assert first["historicalConfidence"] == 0.7
    revision = step(2, "one two three five", first["sessionId"], isRevision=True, revisesDraft=1)
    async with Client(server) as client:
        second = await call(client, "chainOfDraft", revision)
    assert second["historicalConfidence"] == 0
    assert second["revision"] == {
        "revisesDraft": 1,
        "originalContent": "one two three four",
        "changed": 0.25,
        "wordsAdded": 1,
        "wordsRemoved": 1,
    }


async def test_two_servers_share_a_file_and_keep_their_sessions_apart(server):
    async def work(name):
        async with Client(server) as client:
            for n in range(1, 8):
                last = await call(client, "chainOfDraft", step(n, f"{name}{n}", name, needs=n < 4))
            recent = await call(client, "getRecentDrafts", {"sessionId": name, "limit": 9})
        return last["historicalConfidence"], [draft["content"] for draft in recent["drafts"]]

    for name, result in zip("ab", await asyncio.gather(work("a"), work("b")), strict=True):
        assert result == (0.6, [f"{name}{n}" for n in range(7, 0, -1)])


async def test_every_field_comes_back_and_a_critique_replaces_nothing(server):
    whole = step(1, reasoningChain=["a"], category={"type": "initial"}, confidence=0.5, context="c")
    critique = step(1, "Weak", isCritique=True, critiqueFocus="depth")
    async with Client(server) as client:
        tools = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
        for each in (whole, critique):
            await call(client, "chainOfDraft", each)
            del each["sessionId"]
        found = await call(client, "getDraft", {"sessionId": "s", "draftNumber": 1})
    assert found == {"draft": whole, "critiques": [critique]}
    assert tools.keys() == {"chainOfDraft", "getDraft", "getRecentDrafts"}
    assert set(tools["chainOfDraft"]["required"]) == step(1, session=None).keys()


async def test_bad_arguments_and_database_errors_are_tool_errors(server, db):
    write(db, b"This is no database. " * 100)
    async with Client(server) as client:
        assert "damaged" in await refusal(client, "chainOfDraft", step(1))
        db.unlink()
        for n in (1, 3):
            await call(client, "chainOfDraft", step(n))
        for arguments, cause in [
            (step(4, revisesDraft=2), "Original draft 2 not found. This session has drafts 1, 3."),
            (step(4, isRevision=True), "revisesDraft"),
            (step("SECRET"), "draftNumber"),
            (step(4, confidence=2), "confidence"),
            ({"content": "SECRET"}, "missing required field"),
        ]:
            said = await refusal(client, "chainOfDraft", arguments)
            assert (cause in said, "SECRET" in said) == (True, False)
        assert "1, 3" in await refusal(client, "getDraft", {"sessionId": "s", "draftNumber": 4})
        with pytest.raises(MCPError, match="no such tool"):
            await client.call_tool("other", {})
        assert len((await call(client, "getRecentDrafts", {"sessionId": "s"}))["drafts"]) == 2


async def test_frequent_words_of_a_long_draft_count_as_unchanged(server):
    rest = "one two three four " * 60
    async with Client(server) as client:
        await call(client, "chainOfDraft", step(1, f"old {rest} end"))
        second = await call(client, "chainOfDraft", step(2, f"new {rest}", revisesDraft=1))
    counts = [second["revision"][name] for name in ("changed", "wordsAdded", "wordsRemoved")]
    assert counts == [0.006, 1, 2]
