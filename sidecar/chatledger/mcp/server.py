"""Serves the tools on standard input and output.

It uses the SDK's low-level server, since the high-level one quotes bad arguments in its errors.
"""

import asyncio
import logging
from typing import Any

import msgspec
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from chatledger import __version__
from chatledger.api.background_upkeep import log
from chatledger.api.drafts import DraftStore
from chatledger.ledger import LedgerService
from chatledger.ledger.history import tools as history
from chatledger.ledger.history.scope import Scope
from chatledger.mcp.tools import TOOLS
from chatledger.model.errors import LedgerError, bug
from chatledger.model.record import Record, checked, parse, schema_of


def _listed(name: str, description: str, arguments: type[Record], writes: bool) -> types.Tool:
    return types.Tool(
        name=name,
        description=description,
        input_schema=schema_of(arguments),
        annotations=types.ToolAnnotations(
            read_only_hint=not writes, destructive_hint=False, open_world_hint=False
        ),
    )


def _on_drafts(store: DraftStore, name: str, arguments: object) -> types.CallToolResult:
    tool = TOOLS[name]
    result = checked(tool.run(store, parse(arguments, tool.arguments)), Any)
    text = msgspec.json.encode(result).decode()
    return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=result)


def _on_history(scope: Scope, name: str, arguments: object) -> types.CallToolResult:
    """Opens the ledger for each call, since it may be created or reset while the server runs."""
    with LedgerService(create=False, reread=False) as ledger:
        text = ledger.history.run(name, arguments, scope)
    return types.CallToolResult(content=[types.TextContent(text=text)])


async def _serve(store: DraftStore, scope: Scope | None) -> None:
    tools = [_listed(name, t.description, t.arguments, t.writes) for name, t in TOOLS.items()]
    if scope:
        tools += (_listed(n, t.description, t.arguments, False) for n, t in history.TOOLS.items())
    names = [tool.name for tool in tools]

    def call(name: str, arguments: object) -> types.CallToolResult:
        if name not in names:
            message = f"There is no such tool. The tools are {', '.join(names)}."
            raise MCPError(types.INVALID_PARAMS, message)
        try:
            if scope and name in history.TOOLS:
                return _on_history(scope, name, arguments)
            return _on_drafts(store, name, arguments)
        except Exception as error:
            message = str(error if isinstance(error, LedgerError) else bug(error))
            return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        return await asyncio.to_thread(call, params.name, params.arguments or {})

    server: Server[Any] = Server(
        "chatledger", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool
    )
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


def serve(scope: Scope | None) -> None:
    """With a scope, it also serves the history tools."""
    logging.getLogger("mcp").setLevel(logging.CRITICAL)  # It logs the messages that it cannot read.
    store = DraftStore()
    try:
        if not scope:  # A client that only reads past chats must not create a file.
            store.initialize()
    except LedgerError as error:
        log.warning("%s", error)  # Each call tries again, and tells the client.
    try:
        asyncio.run(_serve(store, scope))
    finally:
        store.close()
