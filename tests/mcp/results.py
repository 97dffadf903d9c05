"""A real result of each MCP tool, for test_public_surface.py to pin."""

import os
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from chatledger import DraftStore
from chatledger.ledger import LedgerService
from chatledger.ledger.history import tools as history
from chatledger.ledger.history.scope import Scope
from chatledger.mcp import server
from chatledger.mcp.tools import TOOLS
from tests.chats import turn, write

STEP = {
    "sessionId": "drafts",
    "content": "A draft",
    "draftNumber": 1,
    "totalDrafts": 2,
    "needsRevision": True,
    "nextStepNeeded": True,
}
NOTES = {"reasoningChain": ["Why"], "category": "plan", "confidence": 0.5, "context": "Here"}
CALLS = [
    ("chainOfDraft", STEP | NOTES),
    ("chainOfDraft", STEP | {"draftNumber": 2, "isRevision": True, "revisesDraft": 1}),
    ("chainOfDraft", STEP | {"isCritique": True, "critiqueFocus": "Length"}),
    ("getDraft", {"sessionId": "drafts", "draftNumber": 1}),
    ("getRecentDrafts", {"sessionId": "drafts"}),
    ("searchChats", {"query": "retry"}),
    ("listChats", {}),
    ("readChat", {"conversationId": "s"}),
    ("blameCode", {"file": "retry.py"}),
]


def results():
    """Yields each call's tool, and its result as it goes over the wire."""
    assert {name for name, _ in CALLS} == {*TOOLS, *history.TOOLS}, "Add a call of the new tool"
    with TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        path, scope = folder / "ledger.db", Scope([str(folder)])
        write(folder / "retry.py", b"attempts = count_the_attempts()\n")
        with LedgerService(path) as ledger:
            ledger.append(turn("t", "Add a retry"), trust="trusted", workspace=folder.as_posix())
        with closing(DraftStore(path)) as store, patch.dict(os.environ, CHATLEDGER_DB=str(path)):
            for name, arguments in CALLS:
                if name in TOOLS:
                    result = server._on_drafts(store, name, arguments)
                else:
                    result = server._on_history(scope, name, arguments)
                yield (
                    name,
                    result.model_dump(
                        include={"content", "structured_content"}, by_alias=True, exclude_none=True
                    ),
                )
