"""The messages of a prompt, their hash, and whether a replay matches what was sent."""

import hashlib
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from chatledger.model.consent import Privacy
from chatledger.model.content import Content, Message, Requested, Role, Round, Section, SectionKind
from chatledger.model.conversation import Parity

FROM_THE_CALL = ("system", "metadata")
"""The kinds of section that only a record of the model call has, and no chat file."""

_ROLES: dict[SectionKind, Role] = {
    "system": "system",
    "assistant": "assistant",
    "prediction": "assistant",
    "tool": "tool",
}


def rebuild(sections: Iterable[Section]) -> list[Message] | None:
    """The messages that the sections stand for, or None if the text of one was not stored."""
    messages = []
    for section in sections:
        if section.deleted or section.kind == "metadata":
            continue
        text = section.original_text if section.edited_text is None else section.edited_text
        if text is None:
            return None
        role = section.role or _ROLES.get(section.kind, "user")
        messages.append(Message(role=role, content=text))
    return messages or None


def with_what_was_sent(turn: Content, sent: Content) -> Content:
    """Adds what only a witness of the model call knows."""
    from_the_call = (section for section in sent.sections if section.kind in FROM_THE_CALL)
    return replace(
        turn,
        sections=(*from_the_call, *turn.sections),
        request_options=dict(sorted((sent.request_options | turn.request_options).items())),
        last_logged_hash=sent.last_logged_hash,
        last_logged_at=sent.last_logged_at,
    )


def assemble(turn: Content, earlier: list[Content]) -> list[Message] | None:
    """The messages of a turn's last model call, or None if any is unknown or withheld."""
    if not any(section.holds == "rendered" for section in turn.sections):
        return rebuild(turn.sections)
    system = [section for section in turn.sections if section.kind == "system"]
    if not system or system[0].withheld:
        return None
    messages = rebuild(system) or []
    for each in (*earlier, turn):
        asked = [section for section in each.sections if section.holds == "rendered"]
        # The turn's own last round is the answer to this call.
        answered = _rounds(each, each.rounds[:-1] if each is turn else each.rounds)
        if not asked or answered is None or any(section.withheld for section in asked):
            return None
        messages += [*(rebuild(asked) or ()), *answered]
    return list(map(as_copilot_sends, messages))


def _rounds(turn: Content, rounds: Iterable[Round]) -> list[Message] | None:
    calls = {call.id: call for call in turn.tool_calls}
    messages = []
    for each in rounds:
        requested, results = [], []
        for call_id in each.tool_call_ids:
            call = calls.get(call_id)
            if call is None or call.withheld or call.result is None or call.result.text is None:
                return None
            requested.append(Requested(id=call_id, name=call.name, arguments=call.arguments or ""))
            results.append(Message(role="tool", content=call.result.text, tool_call_id=call_id))
        asking = Message(role="assistant", content=each.text, tool_calls=tuple(requested))
        messages += [asking, *results]
    return messages


def as_copilot_sends(message: Message) -> Message:
    """Normalises a message, since Copilot's logs differ in outer white space and in JSON layout."""

    def compact(arguments: str) -> str:
        try:
            return msgspec.json.encode(msgspec.json.decode(arguments)).decode()
        except (msgspec.DecodeError, RecursionError):
            return arguments

    calls = tuple(replace(call, arguments=compact(call.arguments)) for call in message.tool_calls)
    return replace(message, content=message.content.strip(), tool_calls=calls)


def digest(messages: list[Message]) -> str:
    return "sha256:" + hashlib.sha256(msgspec.json.encode(messages, order="sorted")).hexdigest()


def sent_digest(messages: Sequence[Message], turn: Content, privacy: Privacy) -> str:
    """The hash of the messages that were sent, after the same privacy rules as the stored sections."""
    from chatledger.rules.privacy import policy as privacy_rules  # Reading turns needs none of it.

    sections = tuple(Section(kind="other", role=m.role, original_text=m.content) for m in messages)
    sent = Content(prompt=turn.prompt, edited_prompt=turn.edited_prompt, sections=sections)
    kept = privacy_rules.apply(sent, replace(privacy, mask_secrets=False)).sections
    texts, calls = privacy_rules.masked_like(
        turn, ([s.original_text or "" for s in kept], [m.tool_calls for m in messages]), privacy
    )
    private = [
        replace(message, content=text, tool_calls=requested)
        for message, text, requested in zip(messages, texts, calls, strict=True)
    ]
    return digest(private)


def parity(replay_hash: str | None, logged_hash: str | None) -> Parity:
    """Compares a replay with what was sent. `logged_hash` must come from an independent witness."""
    if replay_hash is None or logged_hash is None:
        return "unknown"
    return "match" if replay_hash == logged_hash else "mismatch"
