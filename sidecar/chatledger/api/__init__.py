"""The Python API. Import it from `chatledger`."""

from chatledger.api.drafts import DraftStore
from chatledger.api.ledger import Ledger
from chatledger.model.content import Attachment, Response, Section, ToolCall, ToolResult
from chatledger.model.conversation import Conversation, Summary, Turn
from chatledger.model.errors import LedgerError
from chatledger.model.search import Hit

__all__ = [
    "Attachment",
    "Conversation",
    "DraftStore",
    "Hit",
    "Ledger",
    "LedgerError",
    "Response",
    "Section",
    "Summary",
    "ToolCall",
    "ToolResult",
    "Turn",
]
