"""A LlamaIndex vector store in an app's own SQLite file."""

import json
from asyncio import to_thread
from collections.abc import Callable, Sequence
from typing import Any

from llama_index.core.schema import BaseNode
from llama_index.core.vector_stores import utils
from llama_index.core.vector_stores.types import (
    BasePydanticVectorStore,
    MetadataFilters,
    VectorStoreQuery,
    VectorStoreQueryMode,
    VectorStoreQueryResult,
)
from pydantic import PrivateAttr

from chatledger.api.handle import AnyPath, Handle, shared
from chatledger.llamaindex.app_db import AppFile, Vector
from chatledger.model.errors import InvalidInputError
from chatledger.rules.programs import verbatim


def _node(stored: str) -> BaseNode:
    return utils.metadata_dict_to_node(json.loads(stored))


def _passes(filters: MetadataFilters | None) -> Callable[[str], bool]:
    """Makes a test of whether a stored node's JSON passes the metadata filters."""
    return utils.build_metadata_filter_fn(json.loads, filters)


class VectorStore(BasePydanticVectorStore):
    """Nodes with their embeddings, in the app's own file. sqlite-vec compares them."""

    stores_text: bool = True
    collection: str = "default"
    _handle: Handle[AppFile] = PrivateAttr()

    def __init__(self, path: AnyPath, collection: str = "default") -> None:
        super().__init__(stores_text=True)
        self.collection, self._handle = collection, shared(AppFile, path)

    @classmethod
    def class_name(cls) -> str:
        return "ChatLedgerVectorStore"

    @property
    def client(self) -> None:
        return None

    def add(self, nodes: Sequence[BaseNode], **kwargs: Any) -> list[str]:
        vectors = [
            Vector(
                node.node_id,
                node.ref_doc_id,
                node.get_embedding(),
                verbatim.encoded(utils.node_to_metadata_dict(node), allow_nan=True),
            )
            for node in nodes
        ]
        with self._handle as file:
            file.put_vectors(self.collection, vectors)
        return [node.node_id for node in nodes]

    def get_nodes(
        self, node_ids: list[str] | None = None, filters: MetadataFilters | None = None
    ) -> list[BaseNode]:
        with self._handle as file:
            stored = (node for _, node in file.nodes(self.collection, node_ids))
        return list(map(_node, filter(_passes(filters), stored)))

    def delete(self, ref_doc_id: str, **delete_kwargs: Any) -> None:
        with self._handle as file:
            file.delete_document(self.collection, ref_doc_id)

    def delete_nodes(
        self,
        node_ids: list[str] | None = None,
        filters: MetadataFilters | None = None,
        **delete_kwargs: Any,
    ) -> None:
        passes = _passes(filters)
        with self._handle as file:
            found = file.nodes(self.collection, node_ids)
            file.delete_vectors(self.collection, [key for key, node in found if passes(node)])

    def clear(self) -> None:
        self.delete_nodes()

    def query(self, query: VectorStoreQuery, **kwargs: Any) -> VectorStoreQueryResult:
        if query.mode != VectorStoreQueryMode.DEFAULT or query.query_embedding is None:
            message = "This store takes only the default query mode, with an embedding"
            raise InvalidInputError(message)
        # A retriever passes an empty list for "any node".
        passes, node_ids, doc_ids = _passes(query.filters), set(query.node_ids or ()), query.doc_ids

        def keep(stored: str) -> bool:
            return (
                passes(stored)
                and (not node_ids or _node(stored).node_id in node_ids)
                and (not doc_ids or _node(stored).ref_doc_id in doc_ids)
            )

        count = query.similarity_top_k
        with self._handle as file:
            found = file.nearest(self.collection, query.query_embedding, count, keep)
        scores, nodes = [score for score, _ in found], [_node(stored) for _, stored in found]
        return VectorStoreQueryResult(nodes, scores, [node.node_id for node in nodes])

    async def async_add(self, nodes: Sequence[BaseNode], **kwargs: Any) -> list[str]:
        return await to_thread(self.add, nodes)

    async def aget_nodes(
        self, node_ids: list[str] | None = None, filters: MetadataFilters | None = None
    ) -> list[BaseNode]:
        return await to_thread(self.get_nodes, node_ids, filters)

    async def adelete(self, ref_doc_id: str, **delete_kwargs: Any) -> None:
        await to_thread(self.delete, ref_doc_id)

    async def adelete_nodes(
        self,
        node_ids: list[str] | None = None,
        filters: MetadataFilters | None = None,
        **delete_kwargs: Any,
    ) -> None:
        await to_thread(self.delete_nodes, node_ids, filters)

    async def aclear(self) -> None:
        await to_thread(self.clear)

    async def aquery(self, query: VectorStoreQuery, **kwargs: Any) -> VectorStoreQueryResult:
        return await to_thread(self.query, query)
