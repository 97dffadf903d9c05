"""A LlamaIndex chat store that keeps the messages of a `ChatMemoryBuffer` in the ledger."""

from collections.abc import Callable
from typing import Any, TypeVar

from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import ChatMemoryBuffer
from llama_index.core.storage.chat_store.base import BaseChatStore
from pydantic import PrivateAttr

from chatledger.api.handle import AnyPath
from chatledger.llamaindex.messages import EMPTY, TOKEN_LIMIT, Lists, revived, stored
from chatledger.rules.programs.memory import MemoryMessage

T = TypeVar("T")


class ChatStore(BaseChatStore):
    """Each key is a conversation in the ledger. A message that is replaced or deleted stays there."""

    path: str = ""
    _lists: Lists = PrivateAttr()

    def __init__(self, path: AnyPath | None = None) -> None:
        super().__init__()
        self._lists = Lists(path)
        self.path = self._lists.path

    @classmethod
    def class_name(cls) -> str:
        return "ChatLedgerChatStore"

    def _change(self, key: str, edit: Callable[[list[MemoryMessage]], T], create: bool = True) -> T:
        """Applies `edit` to a key's active messages. Those that a `Memory` archived are left alone."""

        def around(messages: list[MemoryMessage]) -> T:
            active = [m for m in messages if not m.archived and m.data != EMPTY.data]
            result = edit(active)
            if messages or create:
                messages[:] = [*(m for m in messages if m.archived), *active] or [EMPTY]
            return result

        return self._lists.change(key, around)

    def set_messages(self, key: str, messages: list[ChatMessage]) -> None:
        new = list(map(stored, messages))
        self._change(key, lambda old: old.__setitem__(slice(None), new))

    def get_messages(self, key: str) -> list[ChatMessage]:
        return revived(message for message in self._lists.read(key) if not message.archived)

    def add_message(self, key: str, message: ChatMessage, idx: int | None = None) -> None:
        new = stored(message)
        self._change(key, lambda old: old.insert(len(old) if idx is None else idx, new))

    def delete_messages(self, key: str) -> list[ChatMessage] | None:
        def take(messages: list[MemoryMessage]) -> list[MemoryMessage]:
            taken, messages[:] = messages[:], []
            return taken

        taken = self._lists.change(key, take)
        return revived(message for message in taken if not message.archived) if taken else None

    def delete_message(self, key: str, idx: int) -> ChatMessage | None:
        def take(old: list[MemoryMessage]) -> list[MemoryMessage]:
            return [old.pop(idx)] if -len(old) <= idx < len(old) else []

        return next(iter(revived(self._change(key, take, create=False))), None)

    def delete_last_message(self, key: str) -> ChatMessage | None:
        return self.delete_message(key, -1)

    def get_keys(self) -> list[str]:
        return self._lists.keys()


def chat_memory_buffer(
    key: str, path: AnyPath | None = None, token_limit: int = TOKEN_LIMIT, **options: Any
) -> ChatMemoryBuffer:
    """`options` are those of `ChatMemoryBuffer.from_defaults`."""
    return ChatMemoryBuffer.from_defaults(
        chat_store=ChatStore(path), chat_store_key=key, token_limit=token_limit, **options
    )
