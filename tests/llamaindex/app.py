"""An offline app with a real embedding model. Each of its steps runs in a process of its own."""

import json
import sys

from llama_index.core import (
    Document,
    KnowledgeGraphIndex,
    Settings,
    VectorStoreIndex,
    load_index_from_storage,
)
from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock
from llama_index.core.llms import MockLLM
from llama_index.core.node_parser import SentenceSplitter

from bench.fixtures.embedding import MiniLM
from chatledger.llamaindex import ingest, memory, storage_context

FACTS = {
    "ferry": ("The ferry", "leaves at", "nine in the morning"),
    "bread": ("Sourdough", "needs", "flour, water and salt"),
    "moon": ("The moon", "orbits", "the earth every month"),
}
TOOL_USE = [
    ChatMessage(role="user", content="When does the boat go?"),
    ChatMessage(
        role="assistant",
        blocks=[ToolCallBlock(tool_call_id="c1", tool_name="timetable", tool_kwargs={"day": 1})],
    ),
    ChatMessage(role="tool", content="09:00", additional_kwargs={"tool_call_id": "c1"}),
    ChatMessage(role="assistant", content="At nine."),
]


class Counted(MiniLM):
    texts: int = 0

    def _get_text_embeddings(self, texts):
        self.texts += len(texts)
        return super()._get_text_embeddings(texts)


def retriever(path):
    index = load_index_from_storage(storage_context(path), "vectors")
    return index.as_retriever(similarity_top_k=1)


def build(path):
    documents = [Document(id_=name, text=" ".join(fact)) for name, fact in FACTS.items()]
    triplets = {" ".join(fact): [fact] for fact in FACTS.values()}
    stores = storage_context(path)
    VectorStoreIndex.from_documents(documents, stores).set_index_id("vectors")
    graph = KnowledgeGraphIndex.from_documents(
        documents, stores, kg_triplet_extract_fn=triplets.get, include_embeddings=True
    )
    graph.set_index_id("graph")
    memory("trip").put_messages(TOOL_USE)
    return Settings.embed_model.texts


def query(path):
    graph = load_index_from_storage(storage_context(path), "graph")
    related = graph.as_retriever(retriever_mode="embedding", similarity_top_k=1, include_text=False)
    return {
        "found": retriever(path).retrieve("What goes into a loaf of bread?")[0].node.ref_doc_id,
        "related": related.retrieve("Which satellite circles our planet?")[-1].text,
        "graph": graph.graph_store.get("Sourdough"),
        "remembered": memory("trip").get_all() == TOOL_USE,
        "embedded": Settings.embed_model.texts,
    }


def ingest_more(path):
    print(flush=True)
    sys.stdin.readline()
    documents = [Document(id_=f"log {n}", text=f"Invoice {n} is unpaid.") for n in range(150)]
    documents.append(Document(id_="cat", text="Kittens sleep all day."))
    return len(ingest(path, documents, [SentenceSplitter(), Settings.embed_model]))


def chat(path):
    """Goes on until it finds the last document that the other process adds."""
    remembered, notes, answers = memory("chat"), retriever(path), []
    print(flush=True)
    while answers[-1:] != ["cat"]:
        answers.append(notes.retrieve("Is the young cat asleep?")[0].node.ref_doc_id)
        remembered.put(ChatMessage(role="user", content="Is the young cat asleep?"))
        remembered.put(ChatMessage(role="assistant", content=answers[-1]))
    return len(answers)


if __name__ == "__main__":
    Settings.llm, Settings.embed_model = MockLLM(), Counted()
    print(json.dumps(globals()[sys.argv[1]](sys.argv[2])))
