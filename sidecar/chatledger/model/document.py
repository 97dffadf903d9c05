"""The JSON export, which `import` reads back."""

from typing import Literal

from msgspec import field

from chatledger.model.conversation import Summary, Turn
from chatledger.model.observation import Gap
from chatledger.model.record import Count, Name, Record, Time

FORMAT_VERSION = 1


class ExportedTurn(Turn, kw_only=True, frozen=True):
    """A turn whose six replay fields keep their SQL names, and are null where they do not apply."""

    replay_parent_session_id: Name | None = field(name="replay_parent_session_id")
    replay_parent_turn_id: Name | None = field(name="replay_parent_turn_id")
    replay_payload_hash: Name | None = field(name="replay_payload_hash")
    replay_payload_version: Count | None = field(name="replay_payload_version")
    last_logged_hash: Name | None = field(name="last_logged_hash")
    last_logged_at: Time | None = field(name="last_logged_at")


class ExportedConversation(Record, kw_only=True, frozen=True):
    summary: Summary
    named: bool
    """The title was given to the chat, and is not just the start of its first prompt."""
    gaps: tuple[Gap, ...] = ()
    turns: list[ExportedTurn]


class Document(Record, kw_only=True, frozen=True):
    format: Literal["chatledger"]
    version: Literal[1]
    conversations: list[ExportedConversation]
