"""What a witness saw, on its way into the store."""

from typing import Any, Literal

from msgspec import UNSET, UnsetType

from chatledger.model.consent import Trust
from chatledger.model.content import Content, Message
from chatledger.model.record import Key, Name, Record, Time

Witness = Literal[
    "extension",
    "chat-file",
    "agent-log",
    "snapshot",
    "chat-replay",
    "debug-log",
    "transcript",
    "session-store",
]
"""Best first."""

PARTIAL: tuple[Witness, ...] = ("chat-replay", "debug-log", "transcript", "session-store")
"""These know no request id or parent, and only part of a turn."""

SAW_THE_CALL: tuple[Witness, ...] = ("chat-replay", "debug-log")


class ChatMessage(Record, kw_only=True, frozen=True, forbid_unknown_fields=False):
    """A message in the form that most model APIs use. Any other key is passed over."""

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[dict[str, Any]] | None = None
    """Text, or parts of which those with a `text` count."""


class NewTurn(Content, kw_only=True, frozen=True):
    """A turn from a program that owns its prompts. Sending it again updates or repeats it."""

    session_id: Name
    turn_id: Name
    response: str | None = None
    """Short for one more text in `responses`."""
    parent_turn_id: Name | UnsetType | None = UNSET
    """Left out, the turn follows the session's latest. Null starts from the top."""
    replaces_turn_id: Name | None = None
    """The turn that this one edits or retries. It stays, marked as superseded."""
    title: str | None = None
    workspace: Name | None = None
    """The folder that the chat belongs to. Left out, that of the window, if there is one."""
    messages: tuple[ChatMessage, ...] = ()
    """Short for `sections`. They also give an empty `prompt` its text, and the answer if they end in one."""


class Session(Record, kw_only=True, frozen=True):
    """A chat as its source names it. Sessions that share a turn are one conversation."""

    key: str
    source: str
    session_id: str | None


class Sighting(Record, kw_only=True, frozen=True):
    """Which turn a witness saw, and where in its chat."""

    session: Session
    turn_key: str
    turn_id: str | None
    parent_key: str | None
    witness: Witness
    cut: bool = False
    """The witness saw the turn being taken out of its chat."""
    origin_key: str | None = None
    """Ties a fork's copy to its original. `rules.identity` has the forms that it takes."""
    revision: int = 0
    """Orders a witness's accounts of one turn, where it can."""
    redo_lead: int = 0
    """Is added to the revision if the session has cut the turn before, so that a redo outranks the cut."""
    trust: Trust = "unknown"
    echoes: tuple[str, ...] = ()
    """Keys by which others know this turn: witnesses with no request id, and older readers."""


class Observation(Sighting, kw_only=True, frozen=True):
    """One witness's account of one turn."""

    content: Content
    asked_after: int | None = None
    """The earliest that it can have been asked, where the witness noted it only later."""
    sent: tuple[Message, ...] = ()
    """The messages of its last model call. Only their hash is stored."""

    @property
    def earliest(self) -> int | None:
        return self.asked_after or self.content.asked_at


class Note(Record, kw_only=True, frozen=True):
    """A fact about a whole session. `rules.identity.ranking` picks the value that holds."""

    kind: Literal["title", "name", "workspace", "pin", "move"]
    """A name is a title that the user gave here, and a move a new folder. Both outrank the source."""
    value: str
    at: int
    """Not before this time: files do not say when a chat was renamed."""
    renames: int = 0
    """How often the value had changed since the top of its log."""
    replaces_key: str | None = None
    """The key of the value at the top of that log."""
    saved_at: int = 0


class LoggedPayload(Record, kw_only=True, frozen=True):
    """A real model call of a turn, as a second witness saw it."""

    turn_key: str
    hash: str
    at: int


class Gap(Record, kw_only=True, frozen=True):
    """The place of a removed turn, without which an export would not give the same tree."""

    id: Key
    parent_id: Key | None
    asked_at: Time | None
    cut: bool = False


class Chat(Record, kw_only=True, frozen=True):
    """What a reader found of one session."""

    session: Session
    observations: list[Observation]
    title: Note | None = None
    title_from_first_turn: bool = True
    """Editors make titles from the first prompt, so such a title is kept only with that turn."""
    first_turn_key: str | None = None
    workspace: Note | None = None
    folder: str | None = None
    """Where the chat ran. It differs from the workspace in a worktree, and in an empty window."""
    roots: tuple[str, ...] | None = ()
    """The folders of a multi-root workspace. None if its workspace file cannot be read."""
    pin: Note | None = None
    logged: list[LoggedPayload] = []
    file: str | None = None
    """The program's own file for the session, unless this is a copy such as an export."""
    original_keys: tuple[str, ...] = ()
    """In a fork, the sessions that its log says its copies come from."""
    reader_version: int = 1
    gaps: tuple[Gap, ...] = ()
    stored_at: int | None = None
    """When the ledger that exported it stored it. A turn with no time of its own is sorted by this."""
