"""A LlamaIndex chat store that keeps the messages of a `Memory` in the ledger."""

from asyncio import to_thread
from collections.abc import Callable
from typing import Any

from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import Memory
from llama_index.core.storage.chat_store.base_db import AsyncDBChatStore, MessageStatus
from pydantic import PrivateAttr

from chatledger.api.handle import AnyPath
from chatledger.llamaindex.messages import EMPTY, TOKEN_LIMIT, Lists, revived, stored
from chatledger.rules.programs.memory import MemoryMessage

_ACTIVE, _ARCHIVED = MessageStatus.ACTIVE, MessageStatus.ARCHIVED


def _with_status(messages: list[MemoryMessage], status: MessageStatus | None) -> list[int]:
    return [
        at
        for at, message in enumerate(messages)
        if message.data != EMPTY.data
        and status in (None, _ARCHIVED if message.archived else _ACTIVE)
    ]


class MemoryStore(AsyncDBChatStore):
    """Each key is a conversation in the ledger. A message that is replaced or deleted stays there."""

    path: str = ""
    _lists: Lists = PrivateAttr()

    def __init__(self, path: AnyPath | None = None) -> None:
        super().__init__()
        self._lists = Lists(path)
        self.path = self._lists.path

    @classmethod
    def class_name(cls) -> str:
        return "ChatLedgerMemoryStore"

    async def _read(self, key: str, status: MessageStatus | None) -> list[MemoryMessage]:
        messages = await to_thread(self._lists.read, key)
        return [messages[at] for at in _with_status(messages, status)]

    async def _take(
        self, key: str, status: MessageStatus | None, which: slice, archive: bool = False
    ) -> list[ChatMessage]:
        def take(messages: list[MemoryMessage]) -> list[MemoryMessage]:
            places = _with_status(messages, status)[which]
            taken = [messages[at] for at in places]
            for at in reversed(places):
                messages[at : at + 1] = [messages[at]._replace(archived=True)] if archive else []
            return taken

        return revived(await self._change(key, take))

    async def _change(self, key: str, edit: Callable[[list[MemoryMessage]], Any]) -> Any:
        return await to_thread(self._lists.change, key, edit)

    async def get_messages(
        self,
        key: str,
        status: MessageStatus | None = _ACTIVE,
        limit: int | None = None,
        offset: int | None = None,
    ) -> list[ChatMessage]:
        return revived((await self._read(key, status))[offset:][:limit])

    async def count_messages(self, key: str, status: MessageStatus | None = _ACTIVE) -> int:
        return len(await self._read(key, status))

    async def add_message(
        self, key: str, message: ChatMessage, status: MessageStatus = _ACTIVE
    ) -> None:
        await self.add_messages(key, [message], status)

    async def add_messages(
        self, key: str, messages: list[ChatMessage], status: MessageStatus = _ACTIVE
    ) -> None:
        new = [stored(message, status == _ARCHIVED) for message in messages]
        await self._change(key, lambda old: old.extend(new))

    async def set_messages(
        self, key: str, messages: list[ChatMessage], status: MessageStatus = _ACTIVE
    ) -> None:
        new = [stored(message, status == _ARCHIVED) for message in messages]
        await self._change(key, lambda old: old.__setitem__(slice(None), new))

    async def delete_message(self, key: str, idx: int) -> ChatMessage | None:
        """`idx` counts the key's messages, archived ones included."""
        return next(iter(await self._take(key, None, slice(idx, idx + 1 or None))), None)

    async def delete_messages(self, key: str, status: MessageStatus | None = None) -> None:
        await self._take(key, status, slice(None))

    async def delete_oldest_messages(self, key: str, n: int) -> list[ChatMessage]:
        return await self._take(key, _ACTIVE, slice(n))

    async def archive_oldest_messages(self, key: str, n: int) -> list[ChatMessage]:
        return await self._take(key, _ACTIVE, slice(n), archive=True)

    async def get_keys(self) -> list[str]:
        return await to_thread(self._lists.keys)


def memory(
    session_id: str, path: AnyPath | None = None, token_limit: int = TOKEN_LIMIT, **options: Any
) -> Memory:
    """`options` are those of `Memory.from_defaults`."""
    return Memory.from_defaults(
        session_id, chat_store=MemoryStore(path), token_limit=token_limit, **options
    )
