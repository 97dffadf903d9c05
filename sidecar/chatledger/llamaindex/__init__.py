"""LlamaIndex storage in an app's own file, and chat memory in the ledger."""

from chatledger.model.errors import needing

with needing("llamaindex"):
    from chatledger.llamaindex.chat_store import ChatStore, chat_memory_buffer
    from chatledger.llamaindex.graph_store import GraphStore
    from chatledger.llamaindex.kv_store import KVStore
    from chatledger.llamaindex.memory_store import MemoryStore, memory
    from chatledger.llamaindex.storage import aingest, ingest, ingestion_cache, storage_context
    from chatledger.llamaindex.vector_store import VectorStore

__all__ = [
    "ChatStore",
    "GraphStore",
    "KVStore",
    "MemoryStore",
    "VectorStore",
    "aingest",
    "chat_memory_buffer",
    "ingest",
    "ingestion_cache",
    "memory",
    "storage_context",
]
