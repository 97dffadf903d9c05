"""Several witnesses of one chat."""

import json
import sqlite3
from contextlib import closing

import apsw
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chatledger.ledger import LedgerService, recovery
from chatledger.model.consent import Period, Privacy
from chatledger.model.observation import Chat
from chatledger.model.reports import Purge
from chatledger.model.search import Search
from chatledger.rules.identity import identity
from chatledger.sources.copilot_chat import without_id
from chatledger.sources.vscode import snapshot as live
from tests.chats import (
    START,
    all_bytes,
    exported,
    guid,
    lines,
    prompts,
    push,
    request,
    session,
    snapshot,
    turns,
    write,
)
from tests.witnesses import copilot_request, debug_log, event, exchange, iso, rendered, transcript

FILES = Privacy(store_attachments=True)
ALWAYS = [Period(chat_folder="f", workspace=None, trust="unknown", privacy=FILES, opened_at=0)]
ONE, TWO = copilot_request("one", 10), copilot_request("two", 20)
SENT = [("user", rendered("one")), ("assistant", "Answer to one"), ("user", rendered("two"))]


def from_store(ledger, at, prompt, answer, id="chat"):
    chat = identity.session("vscode", guid(id))
    seen = without_id.from_session_store(chat, prompt, answer, iso(at), [START])
    ledger.consent.store(Chat(session=chat, observations=[seen]), ALWAYS)


def from_snapshot(ledger, *requests):
    chat, _ = live.read(json.dumps(session(*requests, id=None)), lambda _: True, lambda _: None)
    ledger.consent.store(chat, ALWAYS)


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.sampled_from(["yes", "no"]), st.integers(0, 3)), min_size=1, max_size=5),
    st.data(),
)
def test_any_order_with_repeats_ends_in_the_same_conversation(tmp_path_factory, asks, data):
    """Each ask is a prompt, and how many turns it replaces. Prompts repeat, so times must tell."""
    folder = tmp_path_factory.mktemp("witnesses")
    branch, operations, deliveries, exchanges = [], [snapshot()], [], []
    for n, (prompt, back) in enumerate(asks):
        at, keep = 30 * (n + 1), max(0, len(branch) - (back if back < 3 else 0))
        branch = [*branch[:keep], copilot_request(f"t{n}", at, prompt)]
        operations.append(push(branch[-1], cut=keep))
        exchanges.append((at + 1, prompt, f"Answer to t{n}"))
        saved = write(folder / f"{n}.jsonl", lines(*operations))
        written = write(folder / "transcripts" / f"{n}.jsonl", transcript(*exchanges))
        deliveries += [
            lambda ledger, path=saved: ledger.import_files([path], FILES),
            lambda ledger, path=written: ledger.import_files([path], FILES),
            lambda ledger, now=branch: from_snapshot(ledger, *now),
            lambda ledger, a=at, p=prompt, n=n: from_store(ledger, a + 9, p, f"Answer to t{n}"),
        ]
    log = debug_log(
        folder / "debug",
        *((at + 0.5, prompt, [("user", rendered(prompt))]) for at, prompt, _ in exchanges),
    )
    deliveries.append(lambda ledger: ledger.import_files([log], FILES))

    def outcome(name, order):
        with LedgerService(folder / f"{name}.db") as ledger:
            for index in order:
                deliveries[index](ledger)
            assert recovery.verify(ledger.path).findings == []
            return exported(ledger), [(t.turn_id, t.superseded, t.partial) for t in turns(ledger)]

    some = data.draw(st.lists(st.sampled_from(range(len(deliveries))), min_size=1, max_size=8))
    for chosen in (list(range(len(deliveries))), some):
        first = outcome(f"{len(chosen)}-{chosen is some}", sorted(set(chosen)))
        assert (
            outcome(f"shuffled {chosen is some}", data.draw(st.permutations(chosen + chosen[:3])))
            == first
        )
        if chosen is not some:
            current = {each["requestId"] for each in branch}
            ids = [f"request_{guid(f't{n}')}" for n in range(len(asks))]
            assert sorted(first[1]) == sorted((each, each not in current, False) for each in ids)


def test_a_lesser_witness_is_partial_until_a_better_one_arrives(ledger, tmp_path):
    from_store(ledger, 15, "one", "Answ")
    (early,) = turns(ledger)
    assert (early.partial, early.witnesses, early.follows_gap) == (True, ("session-store",), False)
    ledger.import_files([write(tmp_path / "chat.jsonl", lines(snapshot(ONE)))])
    (late,) = turns(ledger)
    assert (late.partial, late.witnesses, late.responses[0].text) == (
        False,
        ("chat-file", "session-store"),
        "Answer to one",
    )
    assert ledger.delete(guid("chat"), early.id).turns == 1


def test_a_whole_answer_from_a_lesser_witness_beats_the_start_of_one(ledger, tmp_path):
    ledger.import_files(
        [write(tmp_path / "chat.jsonl", lines(snapshot(ONE | {"modelState": {"value": 0}})))]
    )
    from_store(ledger, 15, "one", "The whole answer")
    assert [(t.state, t.partial, t.turn_id) for t in turns(ledger)] == [
        ("done", True, ONE["requestId"])
    ]


def test_a_first_prompt_that_only_the_transcript_saw_is_superseded_by_its_edit(ledger, tmp_path):
    write(
        tmp_path / "in" / "transcripts" / "t.jsonl",
        transcript((11, "one", "A"), (21, "#file:a.py two", "B")),
    )
    write(tmp_path / "in" / "chat.jsonl", lines(snapshot(TWO)))
    ledger.import_files([tmp_path / "in"])
    assert prompts(ledger) == ["(one)", "two"]


def test_history_that_a_transcript_writes_again_is_no_new_turn(ledger, tmp_path):
    ledger.import_files(
        [write(tmp_path / "t.jsonl", transcript((900, "old", "A", "0.0"), (901, "new", "B")))]
    )
    assert prompts(ledger) == ["new"]


def test_a_fork_s_turn_in_the_parent_s_transcript_is_not_the_parent_s(ledger, db, tmp_path):
    copy = ONE | {"requestId": guid("copy"), "timestamp": ONE["timestamp"] + 5000}
    write(tmp_path / "in" / "a.jsonl", transcript((11, "one", "A"), (21, "two", "B")))
    write(tmp_path / "in" / "fork.jsonl", lines(snapshot(copy, TWO, id="fork")))
    write(tmp_path / "in" / "parent.jsonl", lines(snapshot(ONE)))
    ledger.import_files([tmp_path / "in"])
    assert (prompts(ledger, guid("chat")), prompts(ledger, guid("fork"))) == (
        ["one"],
        ["one", "two"],
    )
    # Closing it through a second copy of SQLite would drop the open ledger's locks.
    with closing(apsw.Connection(str(db))) as client:
        query = """SELECT replay_parent_session_id, replay_parent_turn_id FROM turns
                   WHERE replay_parent_turn_id NOTNULL"""
        assert client.execute(query).fetchall() == [(guid("chat"), ONE["requestId"])]
    ledger.delete(guid("fork"))
    assert (prompts(ledger), recovery.verify(db).findings) == (["one"], [])


@pytest.mark.parametrize("first", ["file", "transcript"])
def test_no_other_witness_brings_a_deleted_turn_back(ledger, db, tmp_path, first):
    secret = copilot_request("PLANTED", 10)
    files = {
        "file": write(tmp_path / "chat.jsonl", lines(snapshot(secret, TWO))),
        "transcript": write(
            tmp_path / "t.jsonl", transcript((11, "PLANTED", "A"), (21, "two", "B"))
        ),
    }
    ledger.import_files([files[first]])
    ledger.delete(guid("chat"), turns(ledger)[0].id)
    ledger.import_files([*files.values(), *files.values()])
    from_store(ledger, 15, "PLANTED", "A")
    assert (prompts(ledger), b"PLANTED" in all_bytes(db), recovery.verify(db).findings) == (
        ["two"],
        False,
        [],
    )


def test_purge_by_text_reaches_what_only_a_lesser_witness_holds(ledger, db, tmp_path):
    ledger.import_files([write(tmp_path / "chat.jsonl", lines(snapshot(ONE, TWO)))])
    from_store(ledger, 15, "one", "PLANTED")
    assert ledger.purge(Purge(text="PLANTED")).turns == 1
    assert (prompts(ledger), b"PLANTED" in all_bytes(db), recovery.verify(db).findings) == (
        ["two"],
        False,
        [],
    )


@pytest.mark.parametrize(
    ("sent", "parity"), [(SENT, "match"), (SENT[1:], "mismatch"), (None, "unknown")]
)
def test_parity_compares_the_rebuilt_prompt_with_the_logged_one(ledger, db, tmp_path, sent, parity):
    files = [write(tmp_path / "chat.jsonl", lines(snapshot(ONE, TWO)))]
    ledger.import_files(files + ([debug_log(tmp_path, (21, "two", sent))] if sent else []), FILES)
    turn = turns(ledger)[1]
    assert turn.parity == parity
    if sent:
        assert [s.label for s in turn.sections] == [
            "System prompt",
            "Tool definitions",
            "Earlier turns",
            "Request",
        ]
        assert (turn.request_options["temperature"], turn.last_logged_at) == (0.1, START + 21_009)
        with closing(sqlite3.connect(db)) as client:
            assert client.execute(
                """SELECT last_logged_hash, request_options ->> 'temperature', original_text
                   FROM turns JOIN sections ON turn_id = id WHERE prompt = 'two' AND position = 0"""
            ).fetchall() == [(turn.last_logged_hash, 0.1, "Be helpful.")]


def test_files_in_the_debug_log_follow_the_privacy_rules(ledger, db, tmp_path):
    system = (
        'Be helpful.\n<instructions>\n<attachment filePath="a.md">\nPLANTED\n</attachment>\n</instructions>\n'
        "<modeInstructions>\nPLANTED\n</modeInstructions>"
    )
    log = debug_log(
        tmp_path, (11, "one", [("user", "<attachment >PLANTED</attachment>")]), system=system
    )
    ledger.import_files([write(tmp_path / "chat.jsonl", lines(snapshot(ONE))), log])
    (turn,) = turns(ledger)
    assert (turn.sections[0].original_text[:11], turn.parity) == ("Be helpful.", "unknown")
    assert b"PLANTED" not in all_bytes(db)


def test_a_chat_replay_file_adds_to_the_turn_with_its_request_id(ledger, tmp_path):
    def message(role, text):
        return {"role": role, "content": [{"type": 1, "text": text}]}

    call = {
        "kind": "request",
        "metadata": {
            "requestId": ONE["result"]["metadata"]["responseId"],
            "startTime": iso(12),
            "maxResponseTokens": 7,
        },
        "requestMessages": {"messages": [message(0, "Be helpful."), message(1, rendered("one"))]},
    }
    replay = write(tmp_path / "a.chatreplay.json", {"prompt": "one", "logCount": 1, "logs": [call]})
    ledger.import_files([replay, write(tmp_path / "chat.jsonl", lines(snapshot(ONE)))], FILES)
    (turn,) = turns(ledger)
    assert (turn.witnesses, turn.parity, turn.request_options["maxTokens"]) == (
        ("chat-file", "chat-replay"),
        "match",
        7,
    )


LONG = "Please rewrite the checkout page so that it validates every field before it submits, in "


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (LONG + "French", LONG + "German"),
        (LONG * 30 + "French", LONG * 30 + "German"),
        (LONG, LONG + "German"),
        ("loop while x < 3", "loop while x > 3"),
    ],
    ids=["a late word", "a very late word", "more words", "a symbol"],
)
@pytest.mark.parametrize("saved", [(0, 1), (0,), (1,)], ids=["both", "original", "edit"])
def test_a_prompt_and_its_quick_edit_keep_their_own_texts(ledger, tmp_path, first, second, saved):
    """The transcript dates the first prompt after the editor dates the second."""
    asks = [copilot_request("a", 10, first, state=0), copilot_request("b", 12, second, state=0)]
    logged = [(12.5, first, "To the first"), (13, second, "To the second")]
    logged = logged if len(saved) == 2 else [logged[1 - saved[0]]]
    write(tmp_path / "in" / "chat.jsonl", lines(snapshot(), *(push(asks[n], cut=0) for n in saved)))
    write(tmp_path / "in" / "transcripts" / "t.jsonl", transcript(*logged))
    ledger.import_files([tmp_path / "in"])
    assert sorted(t.prompt for t in turns(ledger)) == sorted([first, second])
    by_id = {t.turn_id: t.prompt for t in turns(ledger) if t.turn_id}
    assert by_id == {asks[n]["requestId"]: (first, second)[n] for n in saved}
    assert {(t.prompt, t.responses[0].text) for t in turns(ledger)} >= {e[1:] for e in logged}
    assert recovery.verify(ledger.path).findings == []


@pytest.mark.parametrize("store_first", [False, True])
def test_a_lesser_witness_gives_its_answer_but_never_its_prompt(ledger, tmp_path, store_first):
    prompt = LONG * 2 + "French"
    chat = write(
        tmp_path / "chat.jsonl", lines(snapshot(copilot_request("a", 10, prompt, state=0)))
    )
    steps = [
        lambda: ledger.import_files([chat]),
        lambda: from_store(ledger, 15, prompt[:97] + "...", "The whole answer"),
    ]
    for step in steps[:: -1 if store_first else 1]:
        step()
    assert [(t.prompt, t.responses[0].text) for t in turns(ledger)] == [
        (prompt, "The whole answer")
    ]
    assert [hit.field for hit in ledger.search(Search(query="French"))] == ["prompt"]
    assert recovery.verify(ledger.path).findings == []


@pytest.mark.parametrize(
    ("saved", "shown"),
    [
        ([], ("done", "The whole answer")),
        (["The whole answer, cut"], ("cancelled", "The whole answer, cut")),
    ],
)
@pytest.mark.parametrize("store_first", [False, True])
def test_an_answer_outlasts_an_editor_that_quit_before_saving_it(
    ledger, tmp_path, store_first, saved, shown
):
    asked = copilot_request("a", 10, "Ask", state=2) | {"response": [{"value": t} for t in saved]}
    chat = write(tmp_path / "chat.jsonl", lines(snapshot(asked | {"result": None})))
    steps = [
        lambda: ledger.import_files([chat]),
        lambda: from_store(ledger, 15, "Ask", "The whole answer"),
    ]
    for step in steps[:: -1 if store_first else 1]:
        step()
    assert [(t.state, t.responses[0].text) for t in turns(ledger)] == [shown]
    assert len(ledger.search(Search(query="whole"))) == 1
    assert recovery.verify(ledger.path).findings == []


def test_a_turn_that_format_4_stored_and_deleted_still_meets_its_witnesses(
    ledger, db, tmp_path, monkeypatch
):
    asks = [copilot_request("a", 10, LONG + "PLANTED"), copilot_request("b", 2000, LONG + "kept")]
    with monkeypatch.context() as format_4:
        format_4.setattr(identity, "wording", lambda _: ())
        ledger.import_files([write(tmp_path / "chat.jsonl", lines(snapshot(*asks)))])
    ledger.delete(guid("chat"), asks[0]["requestId"])
    logged = transcript((11, LONG + "PLANTED", "A"), (2001, LONG + "kept", "B"))
    ledger.import_files([write(tmp_path / "t.jsonl", logged)])
    assert [(t.prompt, t.witnesses) for t in turns(ledger)] == [
        (LONG + "kept", ("chat-file", "transcript"))
    ]
    assert b"PLANTED" not in all_bytes(db)


def test_a_harness_export_with_a_masked_secret_still_meets_its_log(ledger, tmp_path):
    prompt = "Run DB_PASSWORD=k8Jq2vXz9mLp4w ./migrate and tell me what fails"
    asked = request("a", 10, prompt, agent={"id": "agent-host-copilotcli"})
    ledger.import_files([write(tmp_path / "editor.json", session(asked, id=None))])
    assert "[masked " in turns(ledger)[0].prompt
    ours = write(tmp_path / "ours.json", exported(ledger).encode())
    start = event("session.start", 9, sessionId=guid("agent"), copilotVersion="1")
    log = write(tmp_path / "agent" / "events.jsonl", lines(start, *exchange(11, prompt, "A")))
    with LedgerService(tmp_path / "other.db") as other:
        other.import_files([ours, log])
        assert [t.witnesses for t in turns(other)] == [("agent-log", "snapshot")]
