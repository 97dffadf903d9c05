"""Ranks observations of a turn, and notes of a chat, regardless of the order they arrived in."""

from collections.abc import Sequence
from typing import get_args

from msgspec.structs import astuple

from chatledger.model.content import Content, TurnState
from chatledger.model.observation import PARTIAL, Note, Witness
from chatledger.model.record import Record
from chatledger.rules.identity import identity

# An export calls a running turn cancelled, so a real ending outranks that.
_PROGRESS: dict[TurnState, int] = {"running": 0, "cancelled": 2, "failed": 3, "done": 3}
_EVENTS = 10**9
_WITNESSES = get_args(Witness)

CAN_REDO = ("opencode",)
"""The sources that can bring back a turn that they cut. The later revision says whether it is cut."""


def rank(witness: Witness, state: TurnState, revision: int, size: int) -> tuple[int, ...]:
    """The observation with the highest rank gives a turn its content."""
    # A complete answer from a weaker witness beats an unfinished one from a stronger witness.
    progress = min(_PROGRESS[state], 1) if witness in PARTIAL else _PROGRESS[state]
    if witness in ("extension", "agent-log"):
        progress = 4  # For these two, the revision tells which observation is the latest.
    return progress, -place_of(witness), revision, size


def place_of(witness: Witness) -> int:
    """The best witness has the place 0."""
    return _WITNESSES.index(witness)


def log_revision(reader_version: int, events: int) -> int:
    """The revision of a turn in an agent's log: ordered by reader version, then by events seen."""
    return (reader_version - 1) * _EVENTS + events


def reader_version(witness: Witness, revision: int) -> int:
    return 1 + revision // _EVENTS if witness != "extension" else 1


def witnesses(ranked: Sequence[Witness]) -> tuple[Witness, ...]:
    """The witness whose content is shown, followed by the others in their fixed order."""
    return tuple(dict.fromkeys([ranked[0], *sorted(ranked, key=place_of)]))


def size(content: Content) -> int:
    """How much content an observation has. Of two saves of one turn, the later is larger."""
    texts = [content.prompt, *(response.text for response in content.responses)]
    texts += (section.original_text for section in content.sections)
    texts += (attachment.content for attachment in content.attachments)
    texts += (call.arguments for call in content.tool_calls)
    texts += (call.result.text for call in content.tool_calls if call.result)
    given = [value for value in astuple(content) if value is not None]
    details = sum(isinstance(value, (int, float, Record)) for value in given)
    return sum(map(len, filter(None, texts))) + len(texts) + details


def current_note(notes: Sequence[Note]) -> Note:
    """Picks the current value among a conversation's notes of one kind, such as its titles.

    The latest note wins. Chat files do not date a rename, so two copies of a file can tie. Then a
    file's initial value beats one that a rename set, because the editor rewrites a file after
    renames. That initial value loses if another copy of the file shows it being renamed.
    """
    replaced = {note.replaces_key for note in notes if note.renames}

    def age(note: Note) -> tuple[int, int, int, int, str]:
        standing = 1 if note.renames else 0 if identity.key(note.value) in replaced else 2
        return note.at, standing, note.renames, note.saved_at, note.value

    return max(notes, key=age)
