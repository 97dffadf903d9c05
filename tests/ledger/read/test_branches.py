"""Pages of one branch, titles, workspaces, and chats that go back into the editor."""

import json

import pytest

from chatledger.model.content import Attachment, Response, ToolCall, ToolResult
from chatledger.model.errors import NotFoundError, WouldOverwriteError
from chatledger.model.observation import NewTurn
from tests.chats import guid, request, session, turn, turns, write


@pytest.fixture
def edited(ledger):
    """a, then b with its follower c, then b's edit d with its follower e."""
    for name in "abc":
        ledger.append(turn(name, response=name.upper()))
    ledger.append(turn("d", replaces_turn_id="b"))
    ledger.append(turn("e"))
    return ledger


def shown(page):
    return "".join(t.prompt for t in page.turns)


def test_a_page_shows_the_branch_through_a_turn(edited):
    assert [shown(edited.page("s", name)) for name in (None, "a", "b", "c", "e")] == [
        *("ade", "ade", "abc", "abc", "ade")
    ]
    assert shown(edited.page("s", every_branch=True)) == "abcde"
    ids = {t.prompt: t.id for t in turns(edited)}
    assert edited.page("s").versions == [[ids["b"], ids["d"]]]


def test_a_branch_holds_together_across_a_deleted_turn(edited):
    edited.delete("s", "b")
    assert shown(edited.page("s", "c")) == "ac"


def test_a_turn_opens_at_its_page(edited):
    page = edited.page("s", "e", size=2)
    assert (shown(page), page.page, page.pages) == ("e", 1, 2)
    assert shown(edited.page("s", number=0, size=2)) == "ad"
    assert shown(edited.page("s", number=9, size=2)) == "e"
    with pytest.raises(NotFoundError):
        edited.page("s", "unknown")


def test_a_name_outranks_later_titles_until_it_is_taken_back(ledger):
    ledger.append(turn("a", title="From the source"))
    assert ledger.rename("s", " Mine ").title == "Mine"
    ledger.append(turn("b", title="Newer"))
    assert ledger.find("s").title == "Mine"
    assert ledger.rename("s", "").title == "Newer"


@pytest.mark.parametrize(
    ("said", "title"),
    [
        ([("", "A cat"), (" \n", ""), ("Name\nit", "Tom"), ("Later", "")], "Name it"),
        ([("", ""), ("", "A cat " * 40)], ("A cat " * 14)[:79] + "…"),
        ([("", "")], "Untitled"),
    ],
)
def test_a_chat_that_opens_without_words_is_titled_by_its_first_words(ledger, said, title):
    for number, (prompt, answer) in enumerate(said):
        ledger.append(NewTurn(session_id="s", turn_id=str(number), prompt=prompt, response=answer))
    assert ledger.find("s").title == title


def test_workspaces_are_counted_and_a_missing_folder_is_named(ledger, tmp_path):
    here, gone = tmp_path.as_posix(), (tmp_path / "renamed").as_posix()
    for n, workspace in enumerate([here, gone, gone, None]):
        ledger.append(turn("t", session_id=str(n), asked_at=n), workspace=workspace)
    listed = [(w.path, w.conversations, w.gone) for w in ledger.workspaces()]
    assert listed == [(None, 1, False), (gone, 2, True), (here, 1, False)]
    assert [c.session_id for c in ledger.conversations(1, 5, gone)] == ["1"]
    assert [c.session_id for c in ledger.conversations(workspace=None)] == ["3"]


def test_any_branch_can_be_restored(edited):
    def restored(name):
        return [r["message"] for r in json.loads(edited.restore("s", name).text)["requests"]]

    assert (restored(None), restored("b")) == (["a", "d", "e"], ["a", "b"])


def test_a_restore_says_what_it_leaves_out(ledger):
    calls = (
        ToolCall(name="clock", arguments="{}", result=ToolResult(text="noon")),
        ToolCall(name="read_file", files=("a.py",), result=ToolResult(text="content")),
    )
    said = (Response(kind="thinking", text="Hm"), Response(text="Done"))
    ledger.append(turn("a", tool_calls=calls, responses=said, attachments=(Attachment(name="a"),)))
    restored = ledger.restore("s")
    assert [line.split()[0] for line in restored.left_out] == ["Tool", "Attachments,", "Runs"]
    assert ("noon" in restored.text, 'content"}' in restored.text) == (True, False)


def test_a_restored_chat_is_linked_to_its_parent_once_the_editor_saves_it(edited, tmp_path):
    saved = [
        request(f"copy {n}", n, r["message"], metadata=r["result"]["metadata"])
        for n, r in enumerate(json.loads(edited.restore("s", "b").text)["requests"])
    ]
    edited.import_files([write(tmp_path / "new.json", session(*saved, request("next", 5)))])
    links = [
        (t.replay_parent_session_id, t.replay_parent_turn_id) for t in turns(edited, guid("chat"))
    ]
    assert links == [("s", "a"), ("s", "b"), (None, None)]


def test_a_refused_export_counts_every_file_that_is_in_the_way(ledger, tmp_path):
    for name in "abcdef":
        ledger.append(turn(name, session_id=name))
    chosen = ledger.conversations()
    ledger.export_to(tmp_path, chosen[1:], "markdown", False)
    with pytest.raises(WouldOverwriteError, match=r"^5 files exist in .*\.md and 2 more$"):
        ledger.export_to(tmp_path, chosen, "markdown", False)


def test_a_folder_gets_safe_distinct_names_and_nothing_is_overwritten(ledger, tmp_path):
    for name in "ab":
        ledger.append(turn("t", session_id=name, title="../CON: what?"))
    folder = tmp_path / "out"
    folder.mkdir()
    chosen = ledger.conversations()
    ledger.export_to(folder, chosen[1:], "markdown", False)
    with pytest.raises(WouldOverwriteError):
        ledger.export_to(folder, chosen, "markdown", False)
    assert len(list(folder.iterdir())) == 1
    ledger.export_to(folder, chosen, "markdown", True)
    assert {p.name for p in folder.iterdir()} == {f"con-what-{c.id}.md" for c in chosen}
