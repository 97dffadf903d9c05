"""Turns a program's list of role-and-content messages into a turn's prompt, sections and answer."""

from msgspec.structs import replace

from chatledger.model.content import Section
from chatledger.model.errors import InvalidInputError
from chatledger.model.observation import ChatMessage, NewTurn


def spelt_out(turn: NewTurn) -> NewTurn:
    if not turn.messages:
        return turn
    if turn.sections:
        raise InvalidInputError("Give `messages` or `sections`, not both")
    sent, response = list(turn.messages), turn.response
    if sent[-1].role == "assistant" and response is None and not turn.responses:
        response = _text(sent.pop())
    asking = max((n for n, message in enumerate(sent) if message.role == "user"), default=-1)
    return replace(
        turn,
        prompt=turn.prompt or (_text(sent[asking]) if asking >= 0 else ""),
        response=response,
        sections=tuple(_section(message, n, asking) for n, message in enumerate(sent)),
    )


def _text(message: ChatMessage) -> str:
    if isinstance(message.content, list):
        parts = (part.get("text") for part in message.content)
        return "\n".join(part for part in parts if isinstance(part, str))
    return message.content or ""


def _section(message: ChatMessage, place: int, asking: int) -> Section:
    if message.role in ("system", "developer"):
        return Section(kind="system", original_text=_text(message))
    if message.role != "tool" and place < asking:
        return Section(kind="history", role=message.role, original_text=_text(message))
    return Section(kind=message.role, original_text=_text(message))
