"""`chatledger mcp --history`, with the SDK's own client."""

import sys

import pytest
from mcp import Client, MCPError, StdioServerParameters

from chatledger.ledger import LedgerService
from tests.chats import turn

pytestmark = pytest.mark.slow


@pytest.fixture
def client(db, tmp_path):
    def client(*flags, **env):
        arguments, env = ["-m", "chatledger", "mcp", *flags], {"CHATLEDGER_DB": str(db)} | env
        server = StdioServerParameters(
            command=sys.executable, args=arguments, env=env, cwd=tmp_path
        )
        return Client(server)

    return client


def store_chats(db, folder):
    with LedgerService(db) as ledger:
        ledger.append(turn("1", "Zebras here", "a", response="NEAR"), workspace=str(folder))
        ledger.append(turn("1", "Zebras there", "b"), workspace="/elsewhere")
        ledger.append(turn("1", "Zebras untrusted", "c"), trust="untrusted", workspace=str(folder))
        return ledger.find("a").id


async def said(client, tool, **arguments):
    return (await client.call_tool(tool, arguments)).content[0].text


async def test_the_working_directory_s_chats_are_searched_listed_and_read(client, db, tmp_path):
    async with client("--history") as agent:
        tools = {tool.name: tool for tool in (await agent.list_tools()).tools}
        assert "No conversations" in await said(agent, "listChats")
        assert not db.exists()
        chat = store_chats(db, tmp_path)
        for text in (
            await said(agent, "searchChats", query="zebra"),
            await said(agent, "listChats"),
        ):
            assert (chat in text, "there" in text, "untrusted" in text) == (True, False, False)
        assert "> NEAR" in await said(agent, "readChat", conversationId=chat)
        refused = await agent.call_tool("readChat", {"conversationId": "b"})
        assert refused.is_error
        assert refused == await agent.call_tool("readChat", {"conversationId": "unknown"})
    assert "chainOfDraft" in tools
    for name in ("searchChats", "listChats", "readChat"):
        assert tools[name].annotations.read_only_hint
        assert "at most 8,000 bytes" in tools[name].description


async def test_widened_history_comes_from_the_ledger_and_not_the_drafts_file(client, db, tmp_path):
    store_chats(db, tmp_path)
    drafts = str(tmp_path / "drafts.db")
    async with client("--history", "--all-workspaces", MCP_SQLITE_PATH=drafts) as agent:
        text = await said(agent, "searchChats", query="zebra")
    assert ("Zebras here" in text, "there" in text, "untrusted" in text) == (True, True, False)


async def test_without_the_flag_there_is_no_history_tool(client, cli):
    async with client() as agent:
        with pytest.raises(MCPError, match="no such tool"):
            await agent.call_tool("searchChats", {"query": "zebra"})
    assert "needs --history" in cli("mcp", "--all-workspaces", status=2).stderr
    assert "goes to its model's provider" in " ".join(cli("mcp", "--help").stdout.split())
