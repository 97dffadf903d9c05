"""Chats follow a folder that has moved, also from another system."""

import json

import pytest

from chatledger import FileChange, Ledger, ToolCall
from chatledger.ledger import recovery
from chatledger.model.answers.blame import Blame
from chatledger.model.answers.usage import UsageQuery
from chatledger.model.errors import InvalidInputError, NotFoundError
from chatledger.model.reports import FolderMove, Purge
from chatledger.model.search import Search
from tests.chats import exported, turn, write
from tests.harness import log, said, start
from tests.ledger.merge.merges import merge
from tests.systems import as_stored


def moves(*pairs):
    return [FolderMove(old=str(old), new=str(new)) for old, new in pairs]


def workspaces(ledger):
    return sorted(each.workspace for each in ledger.conversations())


def chats_in(ledger, *folders):
    for folder in folders:
        ledger.append(turn("one", session_id=str(folder)), workspace=str(folder))


def test_subfolders_follow_the_nearest_mapping_once(ledger, other):
    chats_in(
        other, "/a", "/a/x", "/a/deep/y", "/ab", "/b", "c:/Users/Me/Shop/Api", "//host/share/p"
    )
    given = moves(
        ("/a/", "/b"),
        ("/b", "/a"),
        ("/a/deep", "/c"),
        ("C:\\users\\me\\shop", "/shop"),
        ("\\\\host\\share", "D:\\share"),
    )
    expected = ["/a", "/ab", "/b", "/b/x", "/c/y", "/shop/Api", "d:/share/p"]
    for moved in (6, 0):
        assert merge(ledger, other, folders=given).moved_conversations == moved
        assert workspaces(ledger) == expected
    assert recovery.verify(ledger.path).findings == []


def test_a_remote_windows_workspace_can_be_mapped(ledger):
    chats_in(ledger, "vscode-remote://wsl+ubuntu/home/me/shop")
    ledger.map_folder(
        FolderMove(old="vscode-remote://wsl+ubuntu/home/me/", new="file:///my%20code")
    )
    assert workspaces(ledger) == ["/my code/shop"]


def test_blame_filters_usage_and_purge_work_in_the_new_folder(ledger, other, tmp_path):
    code = ["def backoff(attempt, ceiling):", "    delay = min(ceiling, 2**attempt)"]
    diff = "\n".join(
        f"+{line}" for line in [*code, *(f"rewritten_since_{n} = {n}" for n in range(9))]
    )
    change = FileChange(file="C:\\Users\\me\\shop\\src\\retry.py", diff=diff)
    edit = ToolCall(name="edit", action="edit", changes=(change,))
    other.append(turn("one", tool_calls=(edit,)), workspace="c:/Users/me/shop")
    file = write(tmp_path / "shop" / "src" / "retry.py", "\n".join(code).encode())
    merge(ledger, other)
    assert [each.gone for each in ledger.workspaces()] == [True]
    assert ledger.blame(Blame(file=str(file), all=True)).authors == []

    new = str(tmp_path / "shop")
    assert ledger.map_folder(FolderMove(old="C:\\Users\\me\\shop", new=new)) == 1
    assert [each.lines for each in ledger.blame(Blame(file=str(file))).authors] == [2]
    assert len(ledger.search(Search(query="one", workspace=new))) == 1
    assert [row.key for row in ledger.usage.report(UsageQuery(by="workspace")).rows] == [
        as_stored(tmp_path / "shop")
    ]
    assert ledger.purge(Purge(workspace=new)).turns == 1


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("/New Home/store/src/retry.py", ["moved"]),
        ("store\\src\\", ["moved"]),
        ("/new home/sto", ["moved"]),
        ("c:/me/shop/src/retry.py", ["moved", "stayed"]),
        ("/New Home/store/src/other.py", []),
    ],
)
def test_the_file_filter_finds_a_file_by_its_old_and_its_new_path(ledger, file, expected):
    edit = ToolCall(name="edit", files=("C:\\me\\shop\\src\\retry.py",))
    for name, folder in (("moved", "c:/me/shop"), ("stayed", "/elsewhere")):
        ledger.append(turn(name, session_id=name, tool_calls=(edit,)), workspace=folder)
    ledger.search(Search(query="moved"))  # This indexes the turns.
    for move in moves(("c:/me/shop", "/between"), ("/between", "/New Home/store")):
        ledger.map_folder(move)
    hits = ledger.search(Search(query="", file=file))
    assert sorted(hit.title for hit in hits) == expected
    assert (ledger.usage.report(UsageQuery(filters=Search(file=file))).total.turns) == len(expected)


def test_the_file_filter_finds_a_relative_path_by_the_absolute_one(ledger):
    edit = ToolCall(name="edit", files=("./src/retry.py",))
    for folder in ("/old/shop", "/old/mall"):
        ledger.append(turn(folder, session_id=folder, tool_calls=(edit,)), workspace=folder)
    ledger.append(turn("no file", session_id="none"), workspace="/old/shop")

    def found(file):
        return sorted(hit.title for hit in ledger.search(Search(query="", file=file)))

    assert found("/old/shop/src/retry.py") == found("/old/shop") == ["/old/shop"]
    assert found("/old/shop/retry.py") == found("shop") == []
    ledger.map_folder(FolderMove(old="/old", new="/new"))
    assert found("/new/shop/src/retry.py") == ["/old/shop"]
    assert found("/new/") == ["/old/mall", "/old/shop"]


def test_no_later_import_or_merge_moves_a_chat_back(cli, ledger, other, tmp_path):
    events = [start("a", cwd="/old/shop"), *said(1, "one")]
    other.import_files([file := log(tmp_path, "a", *events)])
    export = write(tmp_path / "export.json", exported(other).encode())
    assert "Mapped 1 conversation" in cli("import", file, "--map-folder", "/old", "/new").stdout
    assert (
        ledger.import_files([log(tmp_path, "a", *events, *said(9, "two")), export]).new_turns == 1
    )
    merge(ledger, other)
    other.map_folder(FolderMove(old="/old", new="/elsewhere"))
    merge(ledger, other)
    assert workspaces(ledger) == ["/new/shop"]


def test_a_move_travels_unless_the_folder_is_still_here(ledger, other, tmp_path):
    chats_in(other, tmp_path, "/gone")
    merge(ledger, other)
    chats_in(other, "/theirs")
    for move in moves((tmp_path, "/1"), ("/gone", "/2"), ("/theirs", "/3")):
        other.map_folder(move)
    merge(ledger, other)
    assert workspaces(ledger) == sorted([str(tmp_path), "/2", "/3"])


def test_an_import_leaves_this_machines_chats_in_a_folder_that_exists(ledger, other, tmp_path):
    ledger.append(turn("mine", session_id="mine"), workspace=str(tmp_path))
    chats_in(other, tmp_path)
    merge(ledger, other, folders=moves((tmp_path, "/theirs")))
    assert workspaces(ledger) == sorted([str(tmp_path), "/theirs"])


def test_a_chat_that_would_land_in_an_excluded_folder_stays_out(ledger, other):
    chats_in(other, "/old/clients/a", "/old/shop", "/secret")
    given = moves(("/old", "/new"), ("/secret", "/new/clients/b"))
    merge(ledger, other, excluded=["/new/clients"], folders=given)
    assert workspaces(ledger) == ["/new/shop"]


def test_every_front_end_maps_a_folder(cli, sidecar, ledger, tmp_path, monkeypatch):
    chats_in(ledger, "/a")
    monkeypatch.chdir(tmp_path)
    assert json.loads(cli("map-folder", "/a", ".", "--json").stdout) == {"conversations": 1}
    with Ledger() as api:
        assert api.map_folder(tmp_path, tmp_path / "inner") == 1
    assert workspaces(ledger) == [as_stored(tmp_path / "inner")]
    assert sidecar.call("mapFolder", old=str(tmp_path / "inner"), new="/a") == {"conversations": 1}
    assert workspaces(ledger) == ["/a"]


def test_a_mapping_that_cannot_be_meant_is_refused(ledger):
    chats_in(ledger, "/a")
    with pytest.raises(NotFoundError, match="in or below /b"):
        ledger.map_folder(FolderMove(old="/b", new="/c"))
    for pairs in ([("a", "/b")], [("/a", "")], [("/a", "/b"), ("/a/", "/c")]):
        with pytest.raises(InvalidInputError):
            ledger.import_files([], folders=moves(*pairs))
    assert workspaces(ledger) == ["/a"]
