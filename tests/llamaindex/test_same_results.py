"""Each adapter beside LlamaIndex's own in-memory store, over seeded random operations."""

import inspect
import random

import pytest
from llama_index.core import Document, MockEmbedding, PropertyGraphIndex, load_index_from_storage
from llama_index.core.base.llms.types import ChatMessage, ImageBlock, ToolCallBlock
from llama_index.core.graph_stores import SimpleGraphStore
from llama_index.core.indices.property_graph import ImplicitPathExtractor
from llama_index.core.llms import MockLLM
from llama_index.core.schema import NodeRelationship, RelatedNodeInfo, TextNode
from llama_index.core.storage.chat_store import SimpleChatStore
from llama_index.core.storage.chat_store.base_db import MessageStatus
from llama_index.core.storage.chat_store.sql import SQLAlchemyChatStore
from llama_index.core.storage.kvstore import SimpleKVStore
from llama_index.core.vector_stores import (
    MetadataFilter,
    MetadataFilters,
    SimpleVectorStore,
    VectorStoreQuery,
)

from chatledger.ledger import recovery
from chatledger.llamaindex import (
    ChatStore,
    GraphStore,
    KVStore,
    MemoryStore,
    VectorStore,
    storage_context,
)

STEPS = 250
MESSAGES = [
    ChatMessage(role="system", content="Be brief"),
    ChatMessage(role="user", content="Use ghp_" + "a" * 36),
    ChatMessage(role="user", blocks=[ImageBlock(url="https://example.com/a.png")]),
    ChatMessage(role="assistant", content="寬度", additional_kwargs={"n": [1.5, None]}),
    ChatMessage(role="assistant", blocks=[ToolCallBlock(tool_call_id="c", tool_name="read_file")]),
    ChatMessage(role="tool", content="File content", additional_kwargs={"tool_call_id": "c"}),
]


@pytest.fixture(params=range(3))
def rng(request):
    return random.Random(request.param)


async def both(stores, name, *arguments):
    results = []
    for store in stores:
        result = getattr(store, name)(*(a.copy() if isinstance(a, list) else a for a in arguments))
        results.append(await result if inspect.isawaitable(result) else result)
    return results


async def agree(stores, name, *arguments):
    ours, theirs = await both(stores, name, *arguments)
    assert ours == theirs, name


async def test_key_value_store(tmp_path, rng):
    stores = KVStore(tmp_path / "app.db"), SimpleKVStore()
    for _ in range(STEPS):
        key, collection = rng.choice(["a", "A", "", "é'\0"]), rng.choice("xy")
        value = {"v": rng.choice([None, 2**70, float("inf"), "\ud83d", [{"k": 0.1}]])}
        name, *arguments = rng.choice(
            [
                ("put", key, value),
                ("put_all", [(key, value), ("b", {})]),
                ("get", key),
                ("delete", key),
            ]
        )
        await agree(stores, rng.choice(["", "a"]) + name, *arguments, collection)
        ours, theirs = await both(stores, rng.choice(["get_all", "aget_all"]), collection)
        assert list(ours.items()) == list(theirs.items())


async def test_graph_store(tmp_path, rng):
    stores = ours, theirs = GraphStore(tmp_path / "app.db"), SimpleGraphStore()
    for _ in range(STEPS):
        triplet = subject, *rest = rng.choice("abcde"), rng.choice("rs"), rng.choice("abcdef")
        if rng.random() < 0.6:
            await agree(stores, "upsert_triplet", *triplet)
        else:
            ours.delete(*triplet)
            if rest in theirs.get(subject):  # Its own delete looks for a tuple, and finds none.
                theirs.get(subject).remove(rest)
        await agree(stores, "get", subject)
        await agree(
            stores, "get_rel_map", rng.sample("abcdef", 2), rng.randrange(3), rng.randrange(40)
        )


async def test_vector_store(tmp_path, rng):
    stores = VectorStore(tmp_path / "app.db"), SimpleVectorStore()

    def vector():
        return [rng.uniform(-1, 1) for _ in range(4)]

    for _ in range(STEPS):
        key, document = str(rng.randrange(30)), rng.choice("abcdefgh")
        source = {NodeRelationship.SOURCE: RelatedNodeInfo(node_id=document)}
        node = TextNode(
            id_=key, embedding=vector(), metadata={"n": rng.randrange(5)}, relationships=source
        )
        filters = MetadataFilters(filters=[MetadataFilter(key="n", value=2, operator=">")])
        removals = [("delete", document), ("adelete", document), ("delete_nodes", [key], filters)]
        await agree(stores, *rng.choice([*[("add", [node]), ("async_add", [node])] * 5, *removals]))
        query = VectorStoreQuery(
            vector(),
            rng.randrange(1, 6),
            node_ids=rng.choice([None, list("12345")]),
            filters=rng.choice([None, filters]),
        )
        ours, theirs = await both(stores, rng.choice(["query", "aquery"]), query)
        assert ours.ids == theirs.ids
        assert ours.similarities == pytest.approx(theirs.similarities, abs=1e-5)


async def test_chat_store(db, rng):
    stores = ChatStore(), SimpleChatStore()
    for _ in range(STEPS):
        key, message, at = rng.choice("ab"), rng.choice(MESSAGES), rng.randrange(6)
        held = stores[1].get_messages(key)
        operations = [
            *[("add_message", message), ("async_add_message", message)] * 4,
            ("add_message", message, at),
            ("set_messages", rng.choices(MESSAGES, k=at)),
            ("aset_messages", held[at:]),
            ("delete_messages",),
            ("adelete_message", at),
            *[("delete_last_message",)] * bool(held),  # Theirs raises on an empty list.
        ]
        name, *arguments = rng.choice(operations)
        await agree(stores, name, key, *arguments)
        await agree(stores, "aget_messages", key)
        assert sorted(stores[0].get_keys()) == sorted(stores[1].get_keys())
    assert recovery.verify(db).findings == []


async def test_memory_store(db, rng):
    stores = MemoryStore(), SQLAlchemyChatStore(table_name="t")
    for _ in range(STEPS):
        key, status, count = rng.choice("ab"), rng.choice(list(MessageStatus)), rng.randrange(4)
        some, either = rng.choices(MESSAGES, k=count + 1), rng.choice([status, None])
        operations = [
            *[("add_message", some[0], status), ("add_messages", some, status)] * 3,
            ("set_messages", some, status),
            ("delete_messages", either),
            ("delete_oldest_messages", count),
            ("archive_oldest_messages", count),
        ]
        name, *arguments = rng.choice(operations)
        await agree(stores, name, key, *arguments)
        await agree(
            stores, "get_messages", key, either, rng.choice([None, 2]), rng.choice([None, 1])
        )
        await agree(stores, "count_messages", key, either)
        ours, theirs = await both(stores, "get_keys")
        assert sorted(ours) == sorted(theirs)
    await stores[1]._async_engine.dispose()
    assert recovery.verify(db).findings == []


def test_a_property_graph_index_is_there_after_a_reload(tmp_path):
    def stored():
        return storage_context(tmp_path / "app.db")

    def contents(store):
        triplets = store.graph.get_triplets()
        return {n.id: n for n in store.get()}, {(a.id, link.id, b.id) for a, link, b in triplets}

    models = {"llm": MockLLM(), "embed_model": MockEmbedding(embed_dim=2)}
    models["kg_extractors"] = [ImplicitPathExtractor()]
    documents = [Document(text=f"Fact {n}", id_=str(n)) for n in range(3)]
    built = PropertyGraphIndex.from_documents(documents, storage_context=stored(), **models)
    store = built.property_graph_store
    assert len(contents(store)[1]) == 3
    assert contents(load_index_from_storage(stored(), **models).property_graph_store) == contents(
        store
    )
    store.delete(ids=["0"])
    assert len(contents(store)[1]) == 2
    assert contents(stored().property_graph_store) == contents(store)
