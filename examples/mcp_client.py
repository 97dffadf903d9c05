"""Makes a draft with one `chatledger mcp` process, and revises it with the next."""

import asyncio
import os
import sys
from typing import Any

from mcp import Client, StdioServerParameters

SERVER = StdioServerParameters(
    command=sys.executable,
    args=["-m", "chatledger", "mcp"],
    env={"MCP_SQLITE_PATH": os.environ.get("MCP_SQLITE_PATH", "drafts.db")},
)


async def step(**arguments: Any) -> Any:
    async with Client(SERVER) as client:
        result = await client.call_tool("chainOfDraft", arguments | {"totalDrafts": 2})
        return result.structured_content


async def main() -> None:
    first = await step(
        content="Cache every query.", draftNumber=1, needsRevision=True, nextStepNeeded=True
    )
    second = await step(
        sessionId=first["sessionId"],
        content="Cache every slow query.",
        draftNumber=2,
        isRevision=True,
        revisesDraft=1,
        needsRevision=False,
        nextStepNeeded=False,
    )
    print(second["revision"])


asyncio.run(main())
