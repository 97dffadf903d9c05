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
from chatledger.mcp.tools import TOOLS, Tool
from chatledger.model.errors import LedgerError, bug
from chatledger.model.record import checked, parse


def _listed(name: str, tool: Tool) -> types.Tool:
    return types.Tool(
        name=name,
        description=tool.description,
        input_schema=msgspec.json.schema(tool.arguments)["$defs"][tool.arguments.__name__],
        annotations=types.ToolAnnotations(
            read_only_hint=not tool.writes, destructive_hint=False, open_world_hint=False
        ),
    )


def _call(store: DraftStore, name: str, arguments: object) -> types.CallToolResult:
    if (tool := TOOLS.get(name)) is None:
        message = f"There is no such tool. The tools are {', '.join(TOOLS)}."
        raise MCPError(types.INVALID_PARAMS, message)
    try:
        result = checked(tool.run(store, parse(arguments, tool.arguments)), Any)
    except Exception as error:
        message = str(error if isinstance(error, LedgerError) else bug(error))
        return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)
    text = msgspec.json.encode(result).decode()
    return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=result)


async def _serve(store: DraftStore) -> None:
    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listed(*each) for each in TOOLS.items()])

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        return await asyncio.to_thread(_call, store, params.name, params.arguments or {})

    server: Server[Any] = Server(
        "chatledger", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool
    )
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


def serve() -> None:
    logging.getLogger("mcp").setLevel(logging.CRITICAL)  # It logs the messages that it cannot read.
    store = DraftStore()
    try:
        store.initialize()
    except LedgerError as error:
        log.warning("%s", error)  # Each call tries again, and tells the client.
    try:
        asyncio.run(_serve(store))
    finally:
        store.close()
