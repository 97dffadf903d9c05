import json
import multiprocessing
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import apsw
import pytest
from llama_index.core import Document, MockEmbedding
from llama_index.core.base.llms.types import ChatMessage, ImageBlock
from llama_index.core.ingestion import IngestionPipeline
from llama_index.core.node_parser import SentenceSplitter
from llama_index.core.schema import TextNode

from chatledger import LedgerError
from chatledger.llamaindex import (
    ChatStore,
    KVStore,
    VectorStore,
    chat_memory_buffer,
    ingest,
    ingestion_cache,
    memory,
)
from tests.chats import all_bytes, turn, turns


def start(step, path):
    command = [sys.executable, "-m", "tests.llamaindex.app", step, path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, **pipes)


def result(process):
    said, _ = process.communicate("\n", timeout=500)
    assert process.returncode == 0
    return json.loads(said.splitlines()[-1])


def test_an_app_with_a_real_model_carries_on_in_new_processes(tmp_path, cli):
    path = tmp_path / "app.db"
    assert result(start("build", path)) == 6
    found = result(start("query", path))
    assert "orbits" in found.pop("related")
    graph = [["needs", "flour, water and salt"]]
    assert found == {"found": "bread", "graph": graph, "remembered": True, "embedded": 0}

    both = ingesting, chatting = start("ingest_more", path), start("chat", path)
    try:
        for process in both:
            process.stdout.readline()
        assert result(ingesting) == 151
        asked = result(chatting)
    finally:
        for process in both:
            process.kill()
    listed = {
        c["sessionId"]: (c["turns"], c["toolCalls"])
        for c in json.loads(cli("list", "--json").stdout)
    }
    assert listed == {"trip": (1, 1), "chat": (asked, 0)}
    assert asked > 1
    assert "09:00" in cli("show", "trip").stdout


def test_only_changed_documents_are_ingested_and_twins_keep_their_ids(tmp_path):
    def run(**texts):
        documents = [Document(id_=name, text=text) for name, text in texts.items()]
        nodes = ingest(tmp_path / "app.db", documents, [SentenceSplitter(), MockEmbedding(2)])
        return [node.ref_doc_id for node in nodes]

    assert [run(a="same", b="same"), run(a="same", b="same"), run(a="same", b="new")] == [
        ["a", "b"],
        [],
        ["b"],
    ]
    stored = VectorStore(tmp_path / "app.db").get_nodes()
    assert [(node.ref_doc_id, node.text) for node in stored] == [("a", "same"), ("b", "new")]


def test_a_pipelines_worker_processes_fill_the_cache(tmp_path):
    cache = ingestion_cache(tmp_path / "app.db")
    pipeline = IngestionPipeline(
        transformations=[SentenceSplitter(tokenizer=str.split)], cache=cache
    )
    documents = [Document(text=f"Text {n}") for n in range(2)]
    made = pipeline.run(documents=documents, num_workers=2)
    assert len(cache.cache.get_all(cache.collection)) == min(2, multiprocessing.cpu_count())
    assert pipeline.run(documents=documents[:1])[0].node_id == made[0].node_id


def test_a_write_waits_for_a_lock_and_then_names_it(tmp_path):
    store = KVStore(tmp_path / "app.db")
    store.put("a", {"n": 1})
    with closing(apsw.Connection(str(tmp_path / "app.db"))) as other:
        assert other.pragma("journal_mode") == "wal"
        other.execute("BEGIN IMMEDIATE")
        assert store.get("a") == {"n": 1}
        with pytest.raises(LedgerError, match="holds a lock"):
            store.put("a", {"n": 2})
    store.put("a", {"n": 3})
    assert store.get("a") == {"n": 3}


def test_bad_input_is_refused_and_loses_nothing(tmp_path, ledger, db):
    ledger.append(turn("t"))
    with pytest.raises(LedgerError, match="file of its own"):
        KVStore(db).put("a", {})
    with pytest.raises(LedgerError, match="JSON"):
        KVStore(tmp_path / "app.db").put_all([("a", {}), ("b", {"x": object()})])
    vectors = VectorStore(tmp_path / "app.db")
    vectors.add([TextNode(embedding=[1, 2])])
    with pytest.raises(LedgerError, match="2 and 3 numbers"):
        vectors.add([TextNode(embedding=[1, 2, 3])])
    assert (len(vectors.get_nodes()), len(turns(ledger))) == (1, 1)


def test_replacing_and_deleting_messages_only_appends(ledger, db):
    buffer = chat_memory_buffer("k")
    assert buffer.token_limit == memory("k").token_limit == 65_536
    buffer.put(ChatMessage(role="user", content="First PLANTED"))
    buffer.set([ChatMessage(role="user", content="Second")])
    assert [message.content for message in memory("k").get()] == ["Second"]
    buffer.reset()
    assert buffer.get() == []
    assert [(t.prompt, t.sections[0].deleted) for t in turns(ledger)] == [
        ("First PLANTED", True),
        ("Second", True),
    ]
    ledger.delete("k", turns(ledger)[1].id)
    assert buffer.get() == []
    ledger.delete("k")
    assert b"PLANTED" not in all_bytes(db)


def test_memory_archives_past_its_limit_and_keeps_all():
    remembered = memory("k", token_limit=100, token_flush_size=20)
    for n in range(40):
        remembered.put(ChatMessage(role="assistant" if n % 2 else "user", content=f"word {n} " * 3))
    assert 0 < len(memory("k").get()) < 20
    assert len(memory("k").get_all()) == 40


def test_a_sliding_window_grows_the_file_linearly(ledger):
    store = ChatStore()
    messages = [ChatMessage(role="user", content=f"{n} " * 50) for n in range(200)]
    for end in range(200):
        store.set_messages("k", messages[max(0, end - 50) : end + 1])
    assert (len(store.get_messages("k")), ledger.totals().turns) == (51, 200)


def test_half_a_surrogate_pair_and_bytes_come_back(db):
    messages = [
        ChatMessage(content="Cut \ud83d", additional_kwargs={"also": "\udc00"}),
        ChatMessage(blocks=[ImageBlock(image=b"\x89PNG\xff\x00")]),
    ]
    chat_memory_buffer("k").set(messages)
    assert chat_memory_buffer("k").get_all() == messages


class Offline(MockEmbedding):
    def _get_text_embedding(self, text):
        raise RuntimeError("offline")


def test_a_document_whose_change_failed_is_ingested_again_when_changed_back(tmp_path):
    def run(text, model):
        ingest(tmp_path / "app.db", [Document(id_="a", text=text)], [SentenceSplitter(), model])
        return [node.text for node in VectorStore(tmp_path / "app.db").get_nodes()]

    assert run("old", MockEmbedding(2)) == ["old"]
    with pytest.raises(RuntimeError, match="offline"):
        run("new", Offline(2))
    assert run("old", MockEmbedding(2)) == ["old"]
