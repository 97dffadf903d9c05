"""Drives a real sidecar over the example chats, in a throw-away ledger, and prints what it says."""

import asyncio
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.lsp.client import LanguageClient

from chatledger.lsp.protocol import PREFIX, STATUS_CHANGED

EXAMPLES = Path(__file__).parent.parent / "examples" / "chats"


async def main(folder: str) -> None:
    client = LanguageClient("demo", "1")
    client.feature(STATUS_CHANGED)(lambda _: None)
    env = {**os.environ, "CHATLEDGER_DB": str(Path(folder, "ledger.db"))}
    await client.start_io(sys.executable, "-m", "chatledger", "lsp", env=env)
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))

    async def call(verb: str, **params: object) -> Any:
        return await client.protocol.send_request_async(PREFIX + verb, params)

    turn = {"sessionId": "s", "turnId": "t", "prompt": "Hi", "response": "Hello"}
    print("Before opt-in:", (await call("appendTurn", **turn))._asdict())
    await call("configure", enabled=True, workspaceTrusted=True)
    print("After opt-in: ", (await call("appendTurn", **turn))._asdict())

    report = await call("import", paths=[str(EXAMPLES)])
    print(
        f"\nImported {report.newTurns} turns from {report.files} example files. The ledger holds:"
    )
    found = (await call("list")).conversations
    for c in found:
        print(
            f"  {c.id}  turns {c.turns}, superseded {c.supersededTurns}, tools {c.toolCalls}  {c.title}"
        )

    print("\nThe last of them, as Markdown:\n")
    print((await call("export", ids=[found[-1].id], format="markdown")).text)
    purged = await call("purge", all=True)
    print(f"Purged {purged.turns} turns; {(await call('list')).total} conversations are left.")

    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(scratch))
