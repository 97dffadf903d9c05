"""The file grows in step with the new text, not with what is repeated."""

import random
import sqlite3
from contextlib import closing

import pytest

from chatledger.ledger import LedgerService, recovery
from chatledger.model.content import Response, Section, ToolCall, ToolResult
from chatledger.store.write import turn_index
from tests.chats import all_bytes, turn, turns

pytestmark = pytest.mark.slow


def words(seed, size):
    return random.Random(seed).randbytes(size // 2).hex()


def growth(path, fill):
    LedgerService(path).close()
    empty = path.stat().st_size
    with LedgerService(path) as ledger:
        fill(ledger)
    return path.stat().st_size - empty


def ask_with_history(ledger, count):
    history = [Section(kind="system", original_text=words("system", 2000))]
    for n in range(count):
        prompt, answer = words(f"prompt {n}", 100), words(f"answer {n}", 100)
        sections = (*history, Section(kind="user", original_text=prompt))
        ledger.append(turn(f"t{n}", prompt, response=answer, sections=sections))
        history += [Section(kind="history", original_text=text) for text in (prompt, answer)]


def stream(ledger, count):
    answer = words("answer", 500 * count)
    for n in range(1, count + 1):
        calls = tuple(ToolCall(name="lookup", id=f"c{c}") for c in range(n))
        ledger.append(turn("t", state="running", tool_calls=calls, response=answer[: 500 * n]))
    assert turns(ledger)[0].responses == (Response(text=answer),)


def test_a_repeated_history_grows_the_file_linearly(tmp_path):
    small, large = (
        growth(tmp_path / f"{n}.db", lambda led, n=n: ask_with_history(led, n)) for n in (75, 300)
    )
    assert large < 5 * small


def test_a_streaming_answer_grows_the_file_linearly(tmp_path):
    small, large = (
        growth(tmp_path / f"{n}.db", lambda led, n=n: stream(led, n)) for n in (75, 300)
    )
    assert large < 5 * small
    with closing(sqlite3.connect(tmp_path / "75.db")) as client:
        assert client.execute("SELECT text FROM responses").fetchall() == [
            (words("answer", 500 * 75),)
        ]


def test_history_shows_a_deleted_turn_as_withheld(ledger, db):
    ask_with_history(ledger, 4)
    assert turns(ledger)[3].sections[3].original_text == words("prompt 1", 100)
    ledger.delete("s", "t1")
    sections = turns(ledger)[2].sections
    assert [s.withheld.reason if s.withheld else None for s in sections[1:7]] == [
        *(None, None),
        *("deleted", "deleted"),
        *(None, None),
    ]
    assert not any(
        words(f"{what} 1", 100).encode() in all_bytes(db) for what in ("prompt", "answer")
    )
    ledger.delete("s", "t0")
    assert turns(ledger)[0].sections[0].original_text == words("system", 2000)


def test_a_title_that_a_program_repeats_is_stored_once(ledger, db):
    for number, title in enumerate(["Old", *["New"] * 5, "Old"]):
        ledger.append(turn(str(number), title=title, asked_at=number))
    assert ledger.conversations()[0].title == "Old"
    with closing(sqlite3.connect(db)) as plain:
        assert plain.execute("SELECT count(*) FROM notes").fetchone() == (3,)


def test_appends_after_a_missing_parent_derive_nothing_again(ledger, db, monkeypatch):
    ledger.append(turn("first", parent_turn_id="missing", asked_at=5))
    with monkeypatch.context() as patch:
        patch.delattr(turn_index, "derive")
        for number in range(10, 20):
            ledger.append(turn(str(number), asked_at=number))
    assert recovery.verify(db).findings == []
    ledger.append(turn("missing", parent_turn_id="19", asked_at=30))
    assert recovery.verify(db).findings == []


@pytest.mark.parametrize("columns", ["turn_id, position", "turn_id, call_id", "call_id"])
def test_joining_calls_to_their_results_takes_linear_work(tmp_path, columns):
    def steps(count):
        calls = (ToolCall(name="t", id=str(n), result=ToolResult(text="ok")) for n in range(count))
        with LedgerService(tmp_path / f"{count}.db") as ledger:
            ledger.append(turn("t", tool_calls=tuple(calls)))
        taken = []
        with closing(sqlite3.connect(ledger.path)) as client:
            client.set_progress_handler(lambda: taken.append(1), 100)
            query = f"SELECT count(*) FROM tool_calls JOIN tool_results USING ({columns})"
            assert client.execute(query).fetchone() == (count,)
        return len(taken)

    assert steps(300) < 12 * steps(30)
