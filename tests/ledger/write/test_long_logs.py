"""A long log is stored in pieces, which must give what reading it whole gives."""

import tracemalloc
from itertools import count

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from chatledger.ledger import LedgerService
from chatledger.ledger.write import import_worker, importer
from chatledger.sources import result
from chatledger.sources.logs import long_log
from tests.chats import SHARED, exported, guid, lines, needs_shared, push, request, snapshot, write
from tests.witnesses import claude

RECORDED = sorted([*SHARED.glob("agents/samples/**/*.jsonl"), *SHARED.glob("*/**/oplog-*.jsonl")])
NUMBERS = count()


def imported(path, folder, in_pieces):
    with pytest.MonkeyPatch.context() as patch, LedgerService(folder / f"{next(NUMBERS)}.db") as db:
        if in_pieces:
            patch.setattr(import_worker, "_LONG_FILE", 0)
            patch.setattr(result, "PIECE_BYTES", 1)
            patch.setattr(long_log, "OPEN_TURNS", 1)
            patch.setattr(long_log, "_MOST_HELD_CHARACTERS", 1)
        report = db.import_files([path])
        return report.files, report.new_turns, report.problems, exported(db)


def same_in_pieces(path, folder):
    return imported(path, folder, in_pieces=True) == imported(path, folder, in_pieces=False)


def claude_turn(n, follows, answer="Done"):
    call = {"type": "tool_use", "id": f"c{n}", "name": "Bash", "input": {"command": "make"}}
    said = claude(f"a{n}", n, [{"type": "text", "text": answer}, call], f"p{n}", "assistant")
    said["message"] |= {"id": f"m{n}", "model": "m", "usage": {"output_tokens": 1 + n}}
    return [claude(f"p{n}", n, f"Prompt {n}", follows), said]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from(["next", "late", "rewind", "cost"]), st.integers(0, 9))))
def test_an_agents_log_with_late_results_rewinds_and_costs(tmp_path_factory, steps):
    records, turns = claude_turn(0, None), 1
    for kind, back in steps[:12]:
        earlier = back % turns
        if kind == "late":
            outcome = {"type": "tool_result", "tool_use_id": f"c{earlier}", "content": "x" * back}
            records.append(claude(f"r{len(records)}", turns, [outcome], f"a{turns - 1}"))
        elif kind == "cost":
            spent = {"m": {"costUSD": len(records), "outputTokens": 1000 * len(records)}}
            records.append({"type": "cost-state", "modelUsage": spent})
        else:
            records += claude_turn(turns, f"a{earlier if kind == 'rewind' else turns - 1}")
            turns += 1
    folder = tmp_path_factory.mktemp("log")
    assert same_in_pieces(write(folder / f"{guid('claude /w')}.jsonl", lines(*records)), folder)


@settings(max_examples=15)
@example([("next", 0), ("next", 0), ("late", 0), ("late", 1), ("next", 0)])
@given(st.lists(st.tuples(st.sampled_from(["next", "late", "edit"]), st.integers(0, 9))))
def test_an_editors_log_with_edits_and_late_changes(tmp_path_factory, steps):
    operations, standing = [snapshot(request("first", 0))], 1
    for n, (kind, back) in enumerate(steps[:12], 1):
        earlier = back % standing
        if kind == "late":
            more = [{"value": f"More {n}"}]
            operations.append({"kind": 2, "k": ["requests", earlier, "response"], "v": more})
        else:
            operations.append(push(request(f"p{n}", n), cut=earlier if kind == "edit" else None))
            standing = (earlier if kind == "edit" else standing) + 1
    folder = tmp_path_factory.mktemp("log")
    assert same_in_pieces(write(folder / "chat.jsonl", lines(*operations)), folder)


@needs_shared
@pytest.mark.slow
def test_every_recorded_log(tmp_path):
    assert RECORDED
    assert [path for path in RECORDED if not same_in_pieces(path, tmp_path)] == []


def long_agent_log(answer):
    return (r for n in range(60) for r in claude_turn(n, (n and f"a{n - 1}") or None, answer(n)))


def long_editor_log(answer):
    yield snapshot()
    for n in range(60):  # Each request is changed after it has finished.
        yield push(request(f"p{n}", n, answer=answer(n)))
        yield {"kind": 1, "k": ["requests", n, "completionTokens"], "v": 5}


@pytest.mark.slow
@pytest.mark.parametrize("log", [long_agent_log, long_editor_log])
def test_memory_holds_only_a_part_of_the_log(ledger, tmp_path, monkeypatch, log):
    monkeypatch.setattr(import_worker, "_LONG_FILE", 0)
    monkeypatch.setattr(result, "PIECE_BYTES", 1 << 18)
    monkeypatch.setattr(importer, "_INDEX_BYTES", 1 << 18)
    ledger.import_files([write(tmp_path / "warm.jsonl", lines(snapshot(request("warm"))))])
    path = write(tmp_path / "long.jsonl", lines(*log(lambda n: f"{'word' * 10}{n} " * 5000)))
    tracemalloc.start()
    try:
        assert ledger.import_files([path]).new_turns == 60
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 2
    finally:
        tracemalloc.stop()


def test_an_import_can_be_stopped_inside_a_long_log(ledger, tmp_path, monkeypatch):
    monkeypatch.setattr(import_worker, "_LONG_FILE", 0)
    monkeypatch.setattr(result, "PIECE_BYTES", 1)
    path, calls = write(tmp_path / "long.jsonl", lines(*long_agent_log(str))), count()

    def stop(done, total):
        if next(calls) == 5:
            raise OSError

    with pytest.raises(OSError):
        ledger.import_files([path], progress=stop)
    assert ledger.totals().turns == 5
    assert ledger.import_files([path]).new_turns == 55
