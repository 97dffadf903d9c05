import itertools

import pytest

from chatledger.ledger import LedgerService
from chatledger.model.errors import InvalidInputError
from tests.chats import (
    exported,
    guid,
    lines,
    prompts,
    push,
    request,
    session,
    snapshot,
    turn,
    turns,
    write,
)

ONE, TWO, THREE = (request(name, at) for at, name in enumerate(["one", "two", "three"]))


def in_any_order(tmp_path, files):
    results = set()
    for number, order in enumerate(itertools.permutations(files)):
        with LedgerService(tmp_path / f"{number}.db") as other:
            other.import_files(order)
            results.add(exported(other))
    (result,) = results
    return result


def test_it_agrees_with_the_editor_s_copies_in_any_order(ledger, tmp_path):
    log = lines(snapshot(ONE, TWO, THREE, customTitle="Named"), push(cut=2))
    ledger.import_files([write(tmp_path / "chat.jsonl", log)])
    files = [
        write(tmp_path / "ours.json", exported(ledger).encode()),
        write(tmp_path / "theirs.json", session(ONE, TWO, id=None)),
        write(tmp_path / "stale.json", session(ONE, TWO, THREE)),
    ]
    assert in_any_order(tmp_path, files) == exported(ledger)


def test_a_newer_export_updates_a_program_s_turn(ledger, tmp_path):
    files = []
    for answer in ("A long first draft", "Final"):
        ledger.append(turn("t", response=answer))
        files.append(write(tmp_path / f"{answer}.json", exported(ledger).encode()))
    assert in_any_order(tmp_path, files) == exported(ledger)


def test_deleted_turns_keep_their_places_and_keep_nothing_out(ledger, tmp_path):
    log = write(
        tmp_path / "chat.jsonl", lines(snapshot(ONE, TWO), push(request("edit", 1.5), THREE, cut=1))
    )
    ledger.import_files([log])
    ledger.delete(guid("chat"), turns(ledger)[2].id)
    ours = write(tmp_path / "ours.json", exported(ledger).encode())
    assert ledger.import_files([ours]).duplicate_turns == 3
    with LedgerService(tmp_path / "other.db") as other:
        other.import_files([ours])
        assert exported(other) == exported(ledger)
        other.import_files([log])
        assert prompts(other) == ["one", "(two)", "edit", "three"]


def test_a_cut_off_export_keeps_its_whole_turns(ledger, tmp_path):
    for name in ("one", "two", "three"):
        ledger.append(turn(name, title="Named"))
    with LedgerService(tmp_path / "other.db") as other:
        report = other.import_files(
            [write(tmp_path / "ours.json", exported(ledger).encode()[:-60])]
        )
        assert (len(report.problems), prompts(other), other.find("s").title) == (
            1,
            ["one", "two"],
            "Named",
        )


@pytest.mark.parametrize("name", "bcde")
def test_a_replacement_with_the_same_time_is_the_current_one(ledger, name):
    ledger.append(turn("a", asked_at=5000))
    with pytest.raises(InvalidInputError, match="before that of the turn it replaces"):
        ledger.append(turn(name, asked_at=4000, replaces_turn_id="a"))
    ledger.append(turn(name, asked_at=5000, replaces_turn_id="a"))
    assert prompts(ledger) == ["(a)", name]
