"""chatledger: an opt-in, local, append-only record of AI chats.

The public Python API is what this module and `chatledger.llamaindex` name in `__all__`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from chatledger.api.drafts import DraftStore
    from chatledger.api.ledger import Ledger
    from chatledger.model.answers.audit import CommandRun, MaskedSecret, MissingTurn, Removed
    from chatledger.model.answers.blame import Author, Blamed
    from chatledger.model.answers.seal import SealCheck, SealedRemoval
    from chatledger.model.answers.usage import UsageReport, UsageRow, UsageTotal
    from chatledger.model.content import (
        Attachment,
        FileChange,
        Git,
        Response,
        Round,
        Section,
        ToolCall,
        ToolResult,
        Usage,
        Withheld,
    )
    from chatledger.model.conversation import Conversation, Summary, Turn
    from chatledger.model.errors import LedgerError
    from chatledger.model.reports import Appended, ImportReport, Problem, Removal
    from chatledger.model.search import Hit

__version__ = "0.1.0"
__all__ = [
    "Appended",
    "Attachment",
    "Author",
    "Blamed",
    "CommandRun",
    "Conversation",
    "DraftStore",
    "FileChange",
    "Git",
    "Hit",
    "ImportReport",
    "Ledger",
    "LedgerError",
    "MaskedSecret",
    "MissingTurn",
    "Problem",
    "Removal",
    "Removed",
    "Response",
    "Round",
    "SealCheck",
    "SealedRemoval",
    "Section",
    "Summary",
    "ToolCall",
    "ToolResult",
    "Turn",
    "Usage",
    "UsageReport",
    "UsageRow",
    "UsageTotal",
    "Withheld",
]
_HOMES = (
    "model.errors",
    "model.content",
    "model.conversation",
    "model.reports",
    "model.search",
    "model.answers.audit",
    "model.answers.blame",
    "model.answers.seal",
    "model.answers.usage",
    "api.ledger",
    "api.drafts",
)

if not TYPE_CHECKING:

    def __getattr__(name):
        """The API loads on first use, since the command line and the sidecar start without it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        homes = (vars(import_module(f"{__name__}.{home}")) for home in _HOMES)
        return next(home[name] for home in homes if name in home)
