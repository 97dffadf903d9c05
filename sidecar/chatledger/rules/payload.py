"""The messages of a prompt, their hash, and whether a replay matches what was sent."""

import hashlib
from collections.abc import Iterable

import msgspec

from chatledger.model.content import Content, Message, Role, Section, SectionKind
from chatledger.model.conversation import Parity
from chatledger.model.observation import Privacy
from chatledger.rules import privacy as privacy_rules

_ROLES: dict[SectionKind, Role] = {
    "system": "system",
    "assistant": "assistant",
    "prediction": "assistant",
    "tool": "tool",
}


def rebuild(sections: Iterable[Section]) -> list[Message] | None:
    """The messages that the sections stand for, or None if the text of one is not at hand."""
    messages = []
    for section in sections:
        if section.deleted or section.kind == "metadata":
            continue
        text = section.original_text if section.edited_text is None else section.edited_text
        if text is None:
            return None
        messages.append(
            Message(role=section.role or _ROLES.get(section.kind, "user"), content=text)
        )
    return messages or None


def digest(messages: list[Message]) -> str:
    return "sha256:" + hashlib.sha256(msgspec.json.encode(messages, order="sorted")).hexdigest()


def sent_digest(messages: list[Message], turn: Content, privacy: Privacy) -> str | None:
    """The hash of messages that were really sent, after the rules that the sections went through."""
    sections = tuple(Section(kind="other", role=m.role, original_text=m.content) for m in messages)
    sent = Content(prompt=turn.prompt, edited_prompt=turn.edited_prompt, sections=sections)
    kept = rebuild(privacy_rules.apply(sent, privacy).sections)
    return digest(kept) if kept else None


def parity(replay_hash: str | None, logged_hash: str | None) -> Parity:
    """`logged_hash` must come from another witness: agreeing with oneself proves nothing."""
    if replay_hash is None or logged_hash is None:
        return "unknown"
    return "match" if replay_hash == logged_hash else "mismatch"
