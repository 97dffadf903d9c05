"""chatledger: an opt-in, local, append-only record of AI chats.

The public Python API is what this module and `chatledger.llamaindex` name in `__all__`.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from chatledger.api import (
        Attachment,
        Conversation,
        DraftStore,
        Hit,
        Ledger,
        LedgerError,
        Response,
        Section,
        Summary,
        ToolCall,
        ToolResult,
        Turn,
    )

__version__ = "0.1.0"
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

if not TYPE_CHECKING:

    def __getattr__(name):
        """The API loads on first use, since the command line and the sidecar start without it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from chatledger import api

        return getattr(api, name)
