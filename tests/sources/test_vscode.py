import codecs
import io
import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatledger.ledger import LedgerService
from chatledger.sources.json import decoding
from chatledger.sources.result import Reading
from chatledger.sources.vscode import oplog
from tests.chats import exported, lines, prompts, push, request, session, snapshot, turns, write

ONE, TWO, THREE, EDIT = (
    request(name, at) for at, name in enumerate(["one", "two", "three", "edit"])
)
LOG = lines(snapshot(ONE), push(TWO), push(THREE))


def load(ledger, tmp_path, data, name="chat.jsonl"):
    report = ledger.import_files([write(tmp_path / name, data)])
    return [(problem.line, problem.message) for problem in report.problems]


@pytest.mark.parametrize("data", [LOG, json.dumps(session(ONE, TWO, THREE), indent=2).encode()])
@pytest.mark.parametrize("name", ["chat.jsonl", "chat.json", "chat.txt"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda data: codecs.BOM_UTF8 + data,
        lambda data: data.decode().encode("utf-16"),
        lambda data: data.decode().encode("utf-16-le"),
        lambda data: data.decode().encode("utf-16-be"),
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n\n" + data.replace(b"\n", b"\n\n"),
        lambda data: data + b"\0" * 100,
        lambda data: data.rstrip(),
    ],
)
def test_the_way_a_file_was_saved_costs_no_turn(ledger, tmp_path, data, name, saved):
    assert load(ledger, tmp_path, saved(data), name) == []
    assert prompts(ledger) == ["one", "two", "three"]


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        ("\u2028\u2029\x85".encode(), "\u2028\u2029\x85"),
        (rb"\u0000", "\0"),
        (b"\0", "\0"),
        (rb"\udeaa", "\ufffd"),
        (rb"\ud83d\ude00", "😀"),
        (b"\xff", "\ufffd"),
        (b"\n", "\n"),
    ],
)
def test_odd_characters_in_a_prompt_cost_no_turn(ledger, tmp_path, raw, text):
    assert load(ledger, tmp_path, LOG.replace(b'"two"', b'"a%sb"' % raw)) == []
    assert prompts(ledger) == ["one", f"a{text}b", "three"]


def test_a_torn_last_line_is_named_and_its_whole_turns_are_kept(ledger, tmp_path):
    data = lines(snapshot(ONE), push(TWO, THREE))[:-40]
    assert load(ledger, tmp_path, data) == [(2, "the last line is cut off")]
    assert prompts(ledger) == ["one", "two"]


def test_a_cut_off_document_keeps_its_whole_turns(ledger, tmp_path):
    data = json.dumps(session(ONE, TWO, THREE), indent=2).encode()[:-60]
    ((line, message),) = load(ledger, tmp_path, data, "chat.json")
    assert (line, message[:12]) == (data.count(b"\n") + 1, "invalid JSON")
    assert prompts(ledger) == ["one", "two"]


@pytest.mark.parametrize("damaged", [lines(push(TWO))[:60], b"\x01garbage", b'{"kin'])
def test_a_damaged_line_does_not_shift_later_changes_onto_other_turns(ledger, tmp_path, damaged):
    late = {"kind": 2, "k": ["requests", 2, "response"], "v": [{"value": "Late"}], "i": 0}
    data = lines(snapshot(ONE)) + damaged + b"\n" + lines(push(THREE), late)
    assert [line for line, _ in load(ledger, tmp_path, data)] == [2]
    found = [(t.prompt, t.responses[0].text, t.follows_gap) for t in turns(ledger)]
    assert found == [("one", "Answer to one", False), ("three", "Late", True)]

    load(ledger, tmp_path, LOG)
    assert prompts(ledger) == ["one", "two", "three"]


def test_a_record_glued_to_a_torn_one_is_read(ledger, tmp_path):
    data = lines(snapshot(ONE)) + b'{"kind":1,"k":["inputState","inputT' + lines(push(TWO))
    assert [line for line, _ in load(ledger, tmp_path, data)] == [2]
    assert prompts(ledger) == ["one", "two"]


def test_a_change_with_a_record_glued_to_it_is_read(ledger, tmp_path):
    change = lines({"kind": 1, "k": ["requests", 0, "modelId"], "v": "m"})
    data = lines(snapshot(ONE)) + change.rstrip() + lines(push(TWO))
    assert [line for line, _ in load(ledger, tmp_path, data)] == [2]
    assert [(t.prompt, t.model) for t in turns(ledger)] == [("one", "m"), ("two", "test/model")]


def test_a_log_whose_lines_ran_together_is_reported_and_read(ledger, tmp_path):
    assert [line for line, _ in load(ledger, tmp_path, LOG.replace(b"\n", b"\r"))] == [1]
    assert prompts(ledger) == ["one", "two", "three"]


def test_a_damaged_first_line_costs_no_later_turn(ledger, tmp_path):
    data = b"garbage\n" + lines(push(TWO), {"kind": 1, "k": ["requests", 1, "modelId"], "v": "m"})
    assert [line for line, _ in load(ledger, tmp_path, data)] == [1]
    assert [(t.prompt, t.model) for t in turns(ledger)] == [("two", "m")]


def test_unknown_kinds_are_counted_and_not_stored(ledger, tmp_path):
    odd = request("one", response=[{"kind": "hologram", "value": "SECRET"}, {"value": "Hi"}])
    report = ledger.import_files([write(tmp_path / "a.jsonl", lines(snapshot(odd), {"kind": 9}))])
    assert (report.unknown_records, report.problems) == (2, [])
    assert [r.text for r in turns(ledger)[0].responses] == ["Hi"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "the file is empty"),
        (b"[1, 2]", "not a chat file"),
        (b'{"requests": [{"words": "hello"}]}', "unknown form"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"format": "chatledger", "version": 99}', "update chatledger"),
    ],
)
def test_a_file_that_yields_nothing_says_why(ledger, tmp_path, data, cause):
    assert cause in load(ledger, tmp_path, data, "chat.json")[0][1]


def test_the_stated_depth_of_nesting_is_read(ledger, tmp_path):
    deep = b"[" * 395 + rb'"\udeaa"' + b"]" * 395
    assert load(ledger, tmp_path, LOG.replace(b'"test/model"', deep)) == []


def test_a_line_past_the_size_limit_is_refused_alone(ledger, tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_RECORD_BYTES", 1000)
    data = lines(snapshot(ONE), push(request("big", 1, answer="x" * 5000)), push(THREE))
    assert load(ledger, tmp_path, data) == [(2, f"the line {decoding.TOO_LARGE}")]
    assert prompts(ledger) == ["one", "three"]


def test_a_turn_taken_from_the_middle_supersedes_only_itself(ledger, tmp_path):
    load(ledger, tmp_path, LOG + lines(push(THREE, cut=1)))
    assert prompts(ledger) == ["one", "(two)", "three"]


def test_a_removed_last_turn_is_kept_and_marked(ledger, tmp_path):
    load(ledger, tmp_path, LOG + lines({"kind": 2, "k": ["requests"], "i": 2}))
    assert prompts(ledger) == ["one", "two", "(three)"]


@pytest.mark.slow
def test_stale_emptied_compacted_and_exported_copies_agree_in_any_order(tmp_path):
    rename = {"kind": 1, "k": ["customTitle"], "v": "Zebra"}
    copies = [
        write(
            tmp_path / "stale.jsonl",
            lines(snapshot(ONE), push(request("two", 1, answer="A", state=0))),
        ),
        write(tmp_path / "whole.jsonl", LOG + lines(push(EDIT, cut=1), rename)),
        write(tmp_path / "emptied.jsonl", lines(snapshot())),
        write(tmp_path / "compacted.jsonl", lines(snapshot(ONE, EDIT, customTitle="Apple"))),
        write(tmp_path / "export.json", session(ONE, EDIT, id=None)),
    ]
    results = set()
    for number, order in enumerate(itertools.permutations(copies)):
        with LedgerService(tmp_path / f"{number}.db") as ledger:
            ledger.import_files(order)
            results.add(exported(ledger))
            assert prompts(ledger) == ["one", "(two)", "(three)", "edit"]
            assert ledger.conversations()[0].title == "Apple"
            again = ledger.import_files(order)
            assert (again.new_turns, again.updated_turns) == (0, 0)
    assert len(results) == 1


def test_an_id_that_was_given_out_stays_valid(ledger, tmp_path):
    load(ledger, tmp_path, session(ONE, id=None), "export.json")
    (early,) = ledger.conversations()
    load(ledger, tmp_path, LOG)
    assert ledger.conversations()[0].id != early.id
    assert prompts(ledger, early.id) == ["one", "two", "three"]


def test_ids_without_a_uuid_do_not_join_sessions(ledger, tmp_path):
    for name in "ab":
        load(ledger, tmp_path, session(request(name, requestId="request_1"), id=name), "chat.json")
    assert sorted(c.title for c in ledger.conversations()) == ["a", "b"]


def read_log(data, resume=None, growing=False):
    reading = Reading("f", growing)
    oplog.read(io.BytesIO(data), reading, resume)
    return reading


def test_a_resumed_reading_reads_only_what_is_new():
    first = read_log(LOG)
    second = read_log(LOG + lines(push(EDIT)), first.resume)
    (seen,) = second.chats[0].observations
    assert (seen.content.prompt, seen.parent_key) == (
        "edit",
        first.chats[0].observations[-1].turn_key,
    )
    assert "three" not in first.resume


def test_a_log_rewritten_in_place_is_read_from_the_top():
    first = read_log(lines(snapshot(ONE)))
    second = read_log(lines(snapshot(ONE, TWO, THREE)), first.resume)
    assert [o.content.prompt for o in second.chats[0].observations] == ["one", "two", "three"]


@given(
    st.lists(st.sampled_from(["ask", "stream", "finish", "edit", "remove"]), max_size=12), st.data()
)
def test_reading_a_log_in_pieces_sees_the_same_turns_as_reading_it_whole(actions, data):
    operations, count = [snapshot()], 0
    for n, action in enumerate(actions):
        if action == "ask" or not count:
            operations.append(push(request(f"t{n}", n, state=0)))
            count += 1
        elif action == "stream":
            operations.append(
                {"kind": 2, "k": ["requests", count - 1, "response"], "v": [{"value": "+"}]}
            )
        elif action == "finish":
            operations.append(
                {"kind": 1, "k": ["requests", count - 1, "modelState"], "v": {"value": 1}}
            )
        else:
            count = data.draw(st.integers(0, count - 1))
            added = [request(f"t{n}", n, state=0)] if action == "edit" else []
            operations.append(push(*added, cut=count))
            count += len(added)
    log = lines(*operations)

    seen, resume = {}, None
    for end in [*sorted(data.draw(st.lists(st.integers(0, len(log)), max_size=8))), len(log)]:
        reading = read_log(log[:end], resume, growing=True)
        assert reading.problems == []
        seen |= {o.turn_key: o for o in reading.chats[0].observations}
        resume = reading.resume
    assert seen == {o.turn_key: o for o in read_log(log).chats[0].observations}


def test_a_damaged_copy_supersedes_nothing(ledger, tmp_path):
    whole = json.dumps(session(ONE, TWO, THREE)).encode()
    load(ledger, tmp_path, whole.replace(TWO["requestId"].encode(), b'"'), "chat.json")
    assert prompts(ledger) == ["one", "three"]
    load(ledger, tmp_path, whole, "chat.json")
    assert prompts(ledger) == ["one", "two", "three"]


def test_a_cut_off_document_keeps_turns_without_ids_and_the_names_after_them(ledger, tmp_path):
    document = {
        "requests": [{"message": "a"}, {"message": "b"}],
        "sessionId": "s",
        "customTitle": 'A "title"',
    }
    load(ledger, tmp_path, json.dumps(document).encode()[:-1], "chat.json")
    assert (prompts(ledger, "s"), ledger.find("s").title) == (["a", "b"], 'A "title"')


def test_chats_without_ids_or_times_are_told_apart_by_their_first_answer(ledger, tmp_path):
    for answer in "ab":
        load(
            ledger,
            tmp_path,
            session({"message": "Explain", "response": [{"value": answer}]}, id=None),
            "chat.json",
        )
    assert len(ledger.conversations()) == 2


@pytest.mark.parametrize("options", [{"sort_keys": True}, {}])
def test_key_order_and_numbers_with_a_point_do_not_matter(ledger, tmp_path, options):
    operations = [snapshot(ONE, TWO), push(EDIT, cut=1.0)]
    data = "".join(json.dumps(dict(reversed(op.items())), **options) + "\n" for op in operations)
    assert load(ledger, tmp_path, data.encode()) == []
    assert prompts(ledger) == ["one", "(two)", "edit"]


def test_an_export_is_found_whichever_key_its_requests_begin_with(ledger, tmp_path):
    first = {"timestamp": ONE["timestamp"], "codeCitations": []} | ONE
    write(tmp_path / "saved" / "chat.json", {"requests": [first]})
    assert ledger.import_files([tmp_path / "saved"]).problems == []
    assert prompts(ledger) == ["one"]


def test_a_tool_whose_view_names_a_file_keeps_no_result(ledger, tmp_path):
    output = {"isText": True, "value": "FILE"}
    parts = [
        {"pastTenseMessage": "Saw [a.py](file:///a.py)", "resultDetails": {"output": [output]}},
        {"resultDetails": {"output": [output | {"uri": {"scheme": "file", "path": "/a.py"}}]}},
    ]
    shown = [part | {"kind": "toolInvocationSerialized", "toolId": "get"} for part in parts]
    load(ledger, tmp_path, lines(snapshot(request("one", response=shown))))
    assert [(c.files, c.result.text) for c in turns(ledger)[0].tool_calls] == [
        (("/a.py",), None)
    ] * 2


def test_a_bug_that_one_file_sets_off_stops_no_other(ledger, tmp_path, monkeypatch):
    monkeypatch.setattr(oplog, "read", lambda *_: {}["PRIVATE"])
    report = ledger.import_files(
        [write(tmp_path / "a.jsonl", LOG), write(tmp_path / "b.json", session(ONE))]
    )
    assert "has a bug (KeyError in" in report.problems[0].message
    assert ("PRIVATE" in str(report), report.new_turns) == (False, 1)
