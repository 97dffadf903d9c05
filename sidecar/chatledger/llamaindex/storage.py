"""Builds a storage context, an ingestion cache and a pipeline on one SQLite file."""

from collections.abc import Iterable, Sequence

from llama_index.core import StorageContext
from llama_index.core.ingestion import IngestionCache, IngestionPipeline
from llama_index.core.schema import BaseNode, Document, TransformComponent
from llama_index.core.storage.docstore.keyval_docstore import KVDocumentStore
from llama_index.core.storage.index_store.keyval_index_store import KVIndexStore

from chatledger.api.handle import AnyPath
from chatledger.api.threads import in_thread
from chatledger.llamaindex.graph_store import GraphStore
from chatledger.llamaindex.kv_store import KVStore
from chatledger.llamaindex.property_graph import PropertyGraphStore
from chatledger.llamaindex.vector_store import VectorStore


def storage_context(path: AnyPath) -> StorageContext:
    """Document, index, vector and graph stores in one file. There is no need to `persist` them."""
    return StorageContext.from_defaults(
        docstore=KVDocumentStore(KVStore(path)),
        index_store=KVIndexStore(KVStore(path)),
        vector_store=VectorStore(path),
        graph_store=GraphStore(path),
        property_graph_store=PropertyGraphStore(KVStore(path)),
    )


def ingestion_cache(path: AnyPath) -> IngestionCache:
    return IngestionCache(cache=KVStore(path))


def ingest(
    path: AnyPath, documents: Iterable[Document], transformations: Sequence[TransformComponent]
) -> list[BaseNode]:
    """Puts the new and changed documents into the file's stores, and returns their nodes.

    A document is known by its id. LlamaIndex's cache key covers a whole batch and ignores ids, so
    each document runs alone, with a part of the cache to itself.
    """
    stores, cache = storage_context(path), ingestion_cache(path)
    pipeline = IngestionPipeline(
        transformations=list(transformations),
        docstore=stores.docstore,
        vector_store=stores.vector_store,
        cache=cache,
    )
    nodes: list[BaseNode] = []
    for document in documents:
        if (known := stores.docstore.get_document_hash(document.id_)) != document.hash:
            if known:  # The pipeline drops the old vectors first, and may then fail.
                stores.docstore.set_document_hash(document.id_, "unfinished")
            part = f"{cache.collection}/{document.id_}"
            nodes += pipeline.run(documents=[document], cache_collection=part)
    return nodes


aingest = in_thread(ingest)
