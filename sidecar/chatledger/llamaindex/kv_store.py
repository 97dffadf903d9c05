"""A LlamaIndex key-value store in an app's own SQLite file."""

import json
from asyncio import to_thread
from typing import Any

from llama_index.core.storage.kvstore.types import DEFAULT_COLLECTION, BaseKVStore

from chatledger.api.handle import AnyPath, shared
from chatledger.llamaindex.app_db import AppFile
from chatledger.rules.programs import verbatim

Value = dict[Any, Any]


class KVStore(BaseKVStore):
    """JSON objects by collection and key, in the app's own file. Every write is durable."""

    def __init__(self, path: AnyPath) -> None:
        self._handle = shared(AppFile, path)

    def put(self, key: str, val: Value, collection: str = DEFAULT_COLLECTION) -> None:
        self.put_all([(key, val)], collection)

    def put_all(
        self,
        kv_pairs: list[tuple[str, Value]],
        collection: str = DEFAULT_COLLECTION,
        batch_size: int = 1,
    ) -> None:
        """Writes all pairs in one transaction, whatever the batch size."""
        items = [(key, verbatim.encoded(value, allow_nan=True)) for key, value in kv_pairs]
        with self._handle as file:
            file.put_items(collection, items)

    def get(self, key: str, collection: str = DEFAULT_COLLECTION) -> Value | None:
        with self._handle as file:
            found = file.item(collection, key)
        return None if found is None else dict(json.loads(found))

    def get_all(self, collection: str = DEFAULT_COLLECTION) -> dict[str, Value]:
        with self._handle as file:
            return {key: json.loads(value) for key, value in file.items(collection)}

    def delete(self, key: str, collection: str = DEFAULT_COLLECTION) -> bool:
        with self._handle as file:
            return file.delete_item(collection, key)

    def close(self) -> None:
        self._handle.close()

    async def aput(self, key: str, val: Value, collection: str = DEFAULT_COLLECTION) -> None:
        await to_thread(self.put, key, val, collection)

    async def aput_all(
        self,
        kv_pairs: list[tuple[str, Value]],
        collection: str = DEFAULT_COLLECTION,
        batch_size: int = 1,
    ) -> None:
        await to_thread(self.put_all, kv_pairs, collection)

    async def aget(self, key: str, collection: str = DEFAULT_COLLECTION) -> Value | None:
        return await to_thread(self.get, key, collection)

    async def aget_all(self, collection: str = DEFAULT_COLLECTION) -> dict[str, Value]:
        return await to_thread(self.get_all, collection)

    async def adelete(self, key: str, collection: str = DEFAULT_COLLECTION) -> bool:
        return await to_thread(self.delete, key, collection)
