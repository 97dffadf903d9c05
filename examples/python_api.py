"""Stores a turn, finds it, and prints its conversation."""

import asyncio

from chatledger import Ledger, ToolCall, ToolResult

with Ledger() as ledger:
    clock = ToolCall(name="clock", arguments="{}", result=ToolResult(text="12:00"))
    ledger.append("lunch", "What time is it?", "It is noon.", model="demo", tool_calls=[clock])
    hit = ledger.search("noon")[0]
    print(ledger.export(hit.conversation_id, "markdown"))


async def main() -> None:
    async with Ledger() as ledger:
        await ledger.aappend("lunch", "Then let us eat.", "Enjoy.")
        print((await ledger.aread("lunch")).summary.turns, "turns are stored")


asyncio.run(main())
