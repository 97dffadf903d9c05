import asyncio
import json
import multiprocessing
import pickle
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

import chatledger
from chatledger import Ledger, LedgerError, ToolCall, ToolResult
from chatledger.ledger import recovery
from chatledger.store.db.database import Database
from tests.chats import all_bytes
from tests.editor.waiting import until

pytestmark = pytest.mark.slow

KEY = "ghp_" + "a" * 36


def test_append_read_search_export_and_delete(db, cli):
    with Ledger() as ledger:
        assert not db.exists()
        assert ledger.append("s", "Hi", "Hello", turn_id="t").outcome == "new"
        assert ledger.append("s", "Hi", "Hello", turn_id="t").outcome == "duplicate"
        assert ledger.append("s", "Again", "Greetings", model="m").turns == 2
        assert [(t.prompt, t.model) for t in ledger.read("s").turns] == [
            ("Hi", None),
            ("Again", "m"),
        ]
        (listed,) = ledger.conversations()
        assert [hit.conversation_id for hit in ledger.search("greet model:m")] == [listed.id]
        assert "Greetings" in ledger.export("s", "markdown")
        assert json.loads(ledger.export())["conversations"][0]["summary"]["source"] == "python"
        assert json.loads(cli("list", "--json").stdout)[0]["turns"] == 2
        assert ledger.delete("s").turns == 2
    assert b"reetings" not in all_bytes(db)


def test_a_turn_takes_messages_usage_and_a_workspace(tmp_path):
    messages = [
        {"role": "system", "content": "Be brief"},
        {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
        {"role": "assistant", "content": "Hello"},
    ]
    usage = chatledger.Usage(model="m", input_tokens=12, output_tokens=2)
    with Ledger() as ledger:
        ledger.append("s", "", messages=messages, usage=[usage], workspace=tmp_path)
        (turn,) = ledger.read("s").turns
        assert (turn.prompt, turn.responses[0].text, turn.usage) == ("Hi", "Hello", (usage,))
        assert [section.original_text for section in turn.sections] == ["Be brief", "Hi"]
        assert ledger.conversations()[0].workspace == tmp_path.as_posix()
        shown = [ledger.export("s", "markdown", details=flag) for flag in (False, True)]
    assert [("12 in" in text, "Be brief" in text) for text in shown] == [
        (True, False),
        (True, True),
    ]


@pytest.mark.parametrize(
    ("options", "kept"), [({}, False), ({"mask_secrets": False, "store_attachments": True}, True)]
)
def test_the_privacy_rules_apply(db, options, kept):
    call = ToolCall(name="read_file", result=ToolResult(text="FILE CONTENT"))
    with Ledger(**options) as ledger:
        ledger.append("s", f"Use {KEY}", tool_calls=[call])
    assert [text.encode() in all_bytes(db) for text in (KEY, "FILE CONTENT")] == [kept, kept]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda ledger: ledger.append("s", 5), "prompt"),
        (lambda ledger: ledger.append("", "SECRET"), "sessionId"),
        (lambda ledger: ledger.append("s", "SECRET", modle="m"), "modle"),
        (lambda ledger: ledger.append("s", "Hi", state="SECRET"), "state"),
        (lambda ledger: ledger.append("s", "Hi", request_options={"n": object()}), "JSON"),
        (lambda ledger: ledger.search("SECRET", limit=0), "limit"),
        (lambda ledger: ledger.export(format="SECRET"), "markdown"),
        (lambda ledger: ledger.read("SECRET"), "No stored conversation"),
        (lambda ledger: ledger.delete(None), "str"),
    ],
)
def test_bad_input_is_named_and_not_quoted(call, cause):
    with Ledger() as ledger:
        with pytest.raises(LedgerError, match=cause) as caught:
            call(ledger)
        assert ("SECRET" in str(caught.value), ledger.conversations()) == (False, [])


def test_a_lone_surrogate_costs_only_itself():
    with Ledger() as ledger:
        ledger.append("s", "a\ud83db")
        assert ledger.read("s").turns[0].prompt == "a\ufffdb"


async def test_the_async_calls_do_no_io_on_the_event_loop(monkeypatch):
    threads = set()

    def watched(method):
        return lambda *args, **kwargs: threads.add(threading.get_ident()) or method(*args, **kwargs)

    for name in ("__init__", "read", "run", "close"):
        monkeypatch.setattr(Database, name, watched(getattr(Database, name)))
    async with Ledger() as ledger:
        await asyncio.gather(*(ledger.aappend("s", f"word {n}") for n in range(20)))
        assert len(await ledger.asearch("word")) == len((await ledger.aread("s")).turns) == 20
        assert (await ledger.aconversations())[0].id in await ledger.aexport()
        assert (await ledger.adelete("s")).turns == 20
    assert threads
    assert threading.get_ident() not in threads


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
def test_an_open_ledger_works_in_other_processes(db, method):
    with Ledger() as ledger:
        ledger.append("s", "parent")
        with multiprocessing.get_context(method).Pool(2) as pool:
            running = pool.starmap_async(ledger.append, [("s", "child")] * 20)
            ledger.append("s", "parent")
            ledger.close()
            running.get(120)
        assert pickle.loads(pickle.dumps(ledger)).read("s").summary.turns == 22
    assert recovery.verify(db).findings == []


def test_no_turn_is_lost_to_pythons_own_sqlite_in_the_same_process(db, cli):
    with Ledger() as ledger:
        for n in range(1, 4):
            ledger.append("s", "Hi")
            assert json.loads(cli("list", "--json").stdout)[0]["turns"] == n
            with closing(sqlite3.connect(db)) as client:
                assert client.execute("SELECT count(*) FROM turns").fetchone() == (n,)


def test_a_program_keeps_the_limits_with_no_editor(cli):
    with Ledger() as ledger:
        for n in range(5):
            ledger.append("s", str(n))
    cli("limits", "--max-turns", 2, "--yes")
    with Ledger() as ledger:
        ledger.append("other", "Hi")
        until(lambda: [turn.prompt for turn in ledger.read("s").turns] == ["3", "4"], "the prune")


def test_every_public_name_loads_and_the_sidecar_needs_no_extra():
    assert all(getattr(chatledger, name) for name in chatledger.__all__)
    code = """import sys, chatledger.cli, chatledger.lsp.server
print({"mcp", "llama_index", "psycopg", "pydantic"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("missing", "code", "extra"),
    [
        ("mcp", "sys.argv[1:] = ['mcp']; import chatledger.cli; chatledger.cli.main()", "mcp"),
        ("llama_index", "import chatledger.llamaindex", "llamaindex"),
    ],
)
def test_a_missing_extra_is_named(missing, code, extra):
    code = f"import sys; sys.modules['{missing}'] = None; {code}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert f"pip install '.[{extra}]'" in done.stderr
