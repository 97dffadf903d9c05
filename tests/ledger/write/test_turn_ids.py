"""A program that uses one turn id, which holds a UUID, in several sessions."""

from chatledger.ledger import LedgerService, recovery
from tests.chats import exported, guid, prompts, turn, write

ID = guid("turn")


def test_one_id_with_two_prompts_is_two_conversations(ledger, tmp_path):
    for name in ("a", "b", "c"):
        assert ledger.append(turn(ID, f"first of {name}", name)).outcome == "new"
        ledger.append(turn("next", f"second of {name}", name, parent_turn_id=ID))
    assert ledger.append(turn(ID, "first of b", "b", response="Late")).outcome == "updated"
    ledger.append(turn("edit", "edit of c", "c", replaces_turn_id=ID))
    expected = [
        ["first of a", "second of a"],
        ["first of b", "second of b"],
        ["(first of c)", "(second of c)", "edit of c"],
    ]
    assert [prompts(ledger, name) for name in "abc"] == expected
    assert recovery.verify(ledger.path).findings == []
    with LedgerService(tmp_path / "other.db") as other:
        other.import_files([write(tmp_path / "all.json", exported(ledger).encode())])
        assert [prompts(other, name) for name in "abc"] == expected


def test_deleting_one_of_them_leaves_the_other(ledger):
    for name in ("a", "b", "c"):
        ledger.append(turn(ID, f"of {name}", name))
    ledger.delete("a", ID)
    ledger.delete("b", ID)
    outcomes = [ledger.append(turn(ID, f"of {name}", name)).outcome for name in "abc"]
    assert (outcomes, prompts(ledger)) == (["deleted", "deleted", "duplicate"], ["of c"])


def test_one_id_with_one_prompt_is_still_one_turn(ledger):
    for name in ("a", "b"):
        ledger.append(turn(ID, "same", name))
    assert prompts(ledger) == ["same"]
