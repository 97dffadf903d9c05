"""Converts LlamaIndex's messages to and from the form in which the ledger stores them."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock

from chatledger.api.background_upkeep import LedgerWithUpkeep
from chatledger.api.handle import AnyPath, shared
from chatledger.ledger import default_path
from chatledger.model.content import ToolCall
from chatledger.model.errors import InvalidInputError
from chatledger.model.record import Name, checked
from chatledger.rules.programs import verbatim
from chatledger.rules.programs.memory import MemoryMessage

T = TypeVar("T")
TOKEN_LIMIT = 65_536
EMPTY = MemoryMessage("null")
"""A placeholder message that keeps a key in existence after its list has been emptied."""


def stored(message: ChatMessage, archived: bool = False) -> MemoryMessage:
    try:
        data = message.model_dump(mode="json")
    except ValueError:
        raise InvalidInputError("The message holds a value that JSON cannot") from None
    extra = data["additional_kwargs"]
    return MemoryMessage(
        verbatim.encoded(data, allow_nan=True),
        archived,
        message.role.value,
        verbatim.readable(message.content or ""),
        tuple(_calls(message, extra)),
        _text(extra.get("tool_call_id")),
    )


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value and verbatim.readable(value)
    return verbatim.encoded(value, allow_nan=True)


def _calls(message: ChatMessage, extra: dict[str, Any]) -> Iterator[ToolCall]:
    """A message's tool calls. Older model clients put them in the extra fields, in various forms."""
    blocks = [b.model_dump(mode="json") for b in message.blocks if isinstance(b, ToolCallBlock)]
    listed = extra.get("tool_calls")
    for call in blocks or (listed if isinstance(listed, list) else ()):
        if isinstance(call, dict):
            flat = call | call["function"] if isinstance(call.get("function"), dict) else call
            yield ToolCall(
                id=_text(flat.get("tool_call_id") or flat.get("tool_id") or flat.get("id")),
                name=_text(flat.get("tool_name") or flat.get("name")) or "tool",
                arguments=_text(flat.get("tool_kwargs", flat.get("arguments"))),
            )


def revived(messages: Iterable[MemoryMessage]) -> list[ChatMessage]:
    """Decodes with `json`, since pydantic refuses the lone surrogate that a cut answer can end in."""
    real = (message for message in messages if message.data != EMPTY.data)
    return [ChatMessage.model_validate(json.loads(message.data)) for message in real]


class Lists:
    """The ledger's lists of messages, by key."""

    def __init__(self, path: AnyPath | None) -> None:
        self._handle = shared(LedgerWithUpkeep, path or default_path())
        self.path = str(self._handle.path)

    def read(self, key: str) -> list[MemoryMessage]:
        with self._handle as ledger:
            return ledger.memory.read(checked(key, Name))

    def keys(self) -> list[str]:
        with self._handle as ledger:
            return list(filter(ledger.memory.read, ledger.memory.keys()))

    def change(self, key: str, edit: Callable[[list[MemoryMessage]], T]) -> T:
        with self._handle as ledger:
            result = ledger.memory.change(checked(key, Name), edit)
            ledger.written()
        return result
