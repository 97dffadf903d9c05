"""A real sidecar, spoken to over its pipes."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

COMMAND = (sys.executable, "-m", "chatledger", "lsp")


class Sidecar:
    def __init__(self, ledger: Path, command: Sequence[str] = COMMAND, **env: str) -> None:
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"CHATLEDGER_DB": str(ledger)} | env,
        )
        self.request("initialize", processId=None, capabilities={})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def request(self, method: str, **params: object) -> Any:
        given, taken = self.process.stdin, self.process.stdout
        assert given and taken
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        given.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        given.flush()
        while True:
            length = int(taken.readline().split(b":")[1])
            while taken.readline().strip():
                pass
            if "id" in (message := json.loads(taken.read(length))):
                return message["result"]
