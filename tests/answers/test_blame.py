"""Which chat wrote a line, a file or a commit, with real git repositories."""

import asyncio
import json
import os
import re
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from chatledger import FileChange, Ledger, Response, ToolCall, ToolResult
from chatledger.cli.answers.blame import place_of
from chatledger.ledger import LedgerService, recovery
from chatledger.ledger.history.scope import Scope
from chatledger.model.answers.blame import Blame
from chatledger.model.consent import Privacy
from chatledger.model.errors import InvalidInputError, NotFoundError, NotPermittedError
from chatledger.model.observation import NewTurn
from chatledger.model.search import Search
from chatledger.rules.privacy import fingerprints
from chatledger.store.db.database import Database
from tests import harness
from tests.chats import guid
from tests.systems import ON_WINDOWS, symlink

DAY, START = 86_400_000, 1_750_000_000_000
BACKOFF = [
    "def backoff(attempt, ceiling):",
    "    delay = min(ceiling, 2**attempt)",
    "    # Déjà vu is what a retry is",
    "    return delay * random.uniform(0.5, 1.0)",
]
BY_HAND = ["import random  # typed by a person", "", "x = 1"]
COMMON = "if err != nil {"


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.git("init", "--initial-branch=main")

    def git(self, *arguments, day=9, authored=None):
        def date(number):
            return datetime.fromtimestamp((START + number * DAY) / 1000, UTC).isoformat()

        env = {
            "GIT_AUTHOR_DATE": date(day if authored is None else authored),
            "GIT_COMMITTER_DATE": date(day),
            "GIT_CONFIG_GLOBAL": os.devnull,
        }
        author = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        command = ["git", "-C", self.folder, *author, *arguments]
        subprocess.run(command, env=os.environ | env, check=True, capture_output=True)

    def write(self, lines, name="retry.py"):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")

    def commit(self, lines=None, name="retry.py", **dates):
        if lines:
            self.write(lines, name)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=Change", **dates)


@pytest.fixture
def repo(tmp_path, monkeypatch):
    made = Repository(tmp_path / "app")
    monkeypatch.chdir(made.folder)
    return made


def edit(lines, file="retry.py", **more):
    change = FileChange(file=str(file), diff="\n".join(f"+{line}" for line in lines))
    return ToolCall(name="edit", action="edit", changes=(change,), **more)


def chat(ledger, session, *calls, day=5, at=None, privacy=None, trust="trusted", **more):
    fields = {"prompt": f"Chat {session}", "asked_at": START + day * DAY, "tool_calls": calls}
    turn = NewTurn(session_id=session, turn_id=str(day), **fields, **more)
    ledger.append(turn, privacy or Privacy(), trust, at or os.getcwd())  # noqa: PTH109


def who(ledger, file=None, first=None, last=None, **more):
    blamed = ledger.blame(Blame(file=file, first_line=first, last_line=last, **more))
    assert blamed.matched_lines == sum(author.lines for author in blamed.authors)
    return [(author.session_id, author.lines) for author in blamed.authors]


def test_the_command_line_answers_for_a_file_a_line_a_range_and_a_commit(repo, ledger, cli):
    chat(ledger, "big", ToolCall(name="look"), edit(BACKOFF[:3]))
    chat(ledger, "small", edit(BACKOFF[3:]), day=6)
    repo.commit(BY_HAND + BACKOFF)

    def asked(*arguments):
        return [(a["sessionId"], a["lines"]) for a in json.loads(cli("blame", *arguments).stdout)]

    assert asked("retry.py", "--json") == [("big", 3), ("small", 1)]
    assert asked("--commit", "HEAD", "--json") == [("big", 3), ("small", 1)]
    assert asked("retry.py:6-99", "--json") == [("small", 1), ("big", 1)]
    assert asked("retry.py:1", "--json") == []
    [found] = json.loads(cli("blame", "retry.py:5", "--json").stdout)
    stored = ledger.conversation("big")
    assert (found["conversationId"], found["turnId"]) == (stored.summary.id, stored.turns[0].id)
    assert (found["step"], found["lineNumbers"]) == (1, [5])
    said = cli("blame", "retry.py").stdout
    assert ": 3 lines (4-6)" in said
    assert said.endswith("4 of 7 lines matched. 2 are too short to tell (under 12 characters).\n")
    assert cli("blame", "retry.py:1").stdout == "None: no stored chat wrote this line.\n"
    assert "None: this line is too short to have a fingerprint" in cli("blame", "retry.py:3").stdout


def test_it_survives_a_rebase_a_squash_an_indent_a_rename_and_a_clone(repo, ledger, tmp_path):
    repo.commit(BY_HAND, day=1)
    repo.git("switch", "--create", "task")
    repo.commit(BY_HAND + BACKOFF[:2], day=3)
    repo.commit(BY_HAND + BACKOFF, day=6)
    repo.git("reset", "--soft", "main")
    repo.commit(authored=3, day=7)  # A squash keeps the first commit's date as its author's.
    repo.git("switch", "main")
    repo.commit(["another file, by hand"], "other.txt", day=7)
    repo.git("rebase", "main", "task", day=8)
    chat(ledger, "first", edit(BACKOFF[:2]), day=2)
    chat(ledger, "second", edit(BACKOFF[2:]), day=5)
    both = [("second", 2), ("first", 2)]
    assert who(ledger, commit="HEAD") == both
    repo.commit([f"\t\t{line.strip()}" for line in BY_HAND + BACKOFF])
    assert who(ledger, "retry.py") == both
    name = "wait é.py" if ON_WINDOWS else 'wait "é".py'  # Windows allows no quote in a name.
    repo.git("mv", "retry.py", name)
    assert who(ledger, name) == both
    repo.commit()
    assert who(ledger, commit="HEAD") == []
    repo.git("clone", repo.folder, tmp_path / "copy")
    assert who(ledger, str(tmp_path / "copy" / name)) == both


def test_a_commit_that_renames_a_file_is_matched_under_both_names(repo, ledger):
    kept = [f"kept_line_number_{n} = {n}" for n in range(20)]
    repo.commit(kept, day=1)
    chat(ledger, "before", edit(BACKOFF[:3]))
    chat(ledger, "after", edit(BACKOFF[3:], "src/nëw name.py"), day=6)
    (repo.folder / "retry.py").unlink()
    repo.commit(kept + BACKOFF, "src/nëw name.py")
    assert who(ledger, commit="HEAD", folder="src") == [("before", 3), ("after", 1)]


def test_a_merge_counts_what_it_brings_in_and_a_tag_names_its_commit(repo, ledger):
    repo.commit(BY_HAND, day=1)
    repo.git("switch", "--create", "task")
    lines = ["++ a line that looks like a header", "@@ and one that looks like a hunk", *BACKOFF]
    repo.commit(BY_HAND + lines)
    repo.git("switch", "main")
    repo.commit(BACKOFF, "other.py")
    repo.git("merge", "--no-edit", "task")
    repo.git("tag", "--message=One", "v1")
    chat(ledger, "task", edit(lines))
    chat(ledger, "main", edit(BACKOFF, "other.py"))
    assert who(ledger, commit="HEAD") == who(ledger, commit="v1") == [("task", 6)]


def test_a_chat_did_not_write_what_was_committed_before_it(repo, ledger):
    repo.commit(BACKOFF, day=1)
    added = "retries = settings.get('retries', 3)"
    chat(ledger, "rewrites the whole file", edit([*BACKOFF, added]))
    assert who(ledger, commit="HEAD") == []
    repo.write([*BACKOFF, added])
    assert who(ledger, "retry.py") == [("rewrites the whole file", 1)]


def test_after_a_rebase_the_chat_from_before_the_authors_date_wins(repo, ledger):
    chat(ledger, "wrote", edit(BACKOFF), day=2)
    chat(ledger, "wrote it again elsewhere", edit(BACKOFF), day=5)
    repo.commit(BACKOFF, authored=3, day=8)
    assert who(ledger, commit="HEAD") == who(ledger, "retry.py") == [("wrote", 4)]


def test_common_lines_alone_name_no_chat(repo, ledger):
    theirs = [
        "package main",
        "func main() {",
        COMMON,
        *(f"theirs{n} := load({n})" for n in range(9)),
    ]
    chat(ledger, "another project", edit(theirs, "/else/main.go"), at="/else")
    block = ["rows, err := db.Query(everyOrder)", COMMON, "return nil, wrapped(err)"]
    chat(ledger, "ours", edit(block, "main.go"))
    mine = ["package main", "func main() {", COMMON, "log.Fatal(err, by, hand)"]
    repo.commit(mine + block, "main.go")
    [author] = ledger.blame(Blame(file="main.go")).authors
    assert (author.session_id, author.line_numbers) == ("ours", [5, 6, 7])
    repo.commit([*mine, *block, "one := more(by, hand)", COMMON], "main.go")
    assert who(ledger, commit="HEAD") == []


def test_the_last_line_left_of_an_edit_counts_in_its_own_file_only(repo, ledger):
    lines = [*BACKOFF, "and_some_more = lines(that, went)"]
    chat(ledger, "elsewhere", edit(lines, "/else/retry.py"), at="/else", day=6)
    repo.write(BACKOFF[3:])
    assert who(ledger, "retry.py") == []
    chat(ledger, "here", edit(lines))
    assert who(ledger, "retry.py") == [("here", 1)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_encodings_line_ends_and_windows_paths_change_nothing(repo, ledger, encoding, ending):
    chat(ledger, "windows", edit(BACKOFF, r"C:\src\app\retry.py"), at="c:/src/app")
    text = ending.join(line.replace("    ", "\t") for line in BACKOFF)
    (repo.folder / "retry.py").write_bytes(text.encode(encoding))
    repo.commit()
    assert who(ledger, "retry.py") == [("windows", 4)]
    assert who(ledger, commit="HEAD") == [("windows", 4)] * (encoding != "utf-16")


@pytest.mark.parametrize(
    ("target", "place"),
    [
        (r"C:\src\a.py", (r"C:\src\a.py", None, None)),
        (r"C:\src\a.py:7", (r"C:\src\a.py", 7, 7)),
        ("c:/a:b.py:7-9", ("c:/a:b.py", 7, 9)),
        ("notes:12", ("notes:12", None, None)),
    ],
)
def test_only_a_last_colon_with_numbers_names_lines(repo, target, place):
    repo.write(BY_HAND, "notes:12")
    assert place_of(target) == place


@pytest.mark.skipif(sys.platform != "linux", reason="Windows and macOS allow only Unicode names")
def test_a_name_that_is_not_utf_8_is_no_fault(repo, cli):
    repo.commit(BACKOFF, name := os.fsdecode(b"caf\xe9.py"))
    assert cli("blame", name).stdout.startswith("None")
    assert cli("blame", "--commit", "HEAD").stdout.startswith("None")


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        ({}, "either a file or a commit"),
        ({"file": "retry.py", "commit": "HEAD"}, "either a file or a commit"),
        ({"commit": "HEAD", "first_line": 1}, "go with a file"),
        ({"commit": "--output=written"}, "cannot begin with a dash"),
        ({"commit": "nothing"}, "no such commit"),
        ({"commit": "HEAD..HEAD"}, "no such commit"),
        ({"commit": "HEAD:retry.py"}, "not a commit"),
        ({"commit": "a\0b"}, "a character that none can hold"),
        ({"commit": "HEAD", "folder": ".."}, "not in a git repository"),
        ({"file": "gone.py"}, "does not exist"),
        ({"file": "."}, "is not a file"),
        ({"file": "a\0b"}, "NUL"),
        ({"file": "image.png"}, "is binary"),
        ({"file": "retry.py", "first_line": 5}, "no line 5: the file has 4"),
        ({"file": "retry.py", "first_line": 3, "last_line": 2}, "comes before its first"),
    ],
)
def test_a_wrong_question_names_its_fault(repo, ledger, question, reason):
    (repo.folder / "image.png").write_bytes(b"\x89PNG\0")
    repo.commit(BACKOFF)
    with pytest.raises((InvalidInputError, NotFoundError), match=reason):
        ledger.blame(Blame(**question))
    assert not (repo.folder / "written").exists()


def test_a_file_needs_neither_a_repository_nor_git(tmp_path, ledger, cli):
    chat(ledger, "plain", edit(BACKOFF))
    (file := tmp_path / "retry.py").write_text("\n".join(BACKOFF), encoding="utf-8")
    assert "4 of 4 lines matched" in cli("blame", file, PATH="").stdout
    assert "Cannot run git" in cli("blame", "--commit", "HEAD", PATH="", status=1).stderr
    assert "either FILE or --commit" in cli("blame", status=2).stderr


def test_failed_and_denied_edits_wrote_nothing_and_an_edit_response_did(repo, ledger):
    repo.write(BACKOFF)
    chat(ledger, "no", edit(BACKOFF, denied=True), edit(BACKOFF, result=ToolResult(is_error=True)))
    assert who(ledger, "retry.py", all=True) == []
    response = Response(kind="edit", file="retry.py", text="\r\n".join(BACKOFF))
    chat(ledger, "yes", responses=(response,))
    assert who(ledger, "retry.py") == [("yes", 4)]


def test_all_adds_the_chats_whose_changes_to_this_very_file_are_gone(repo, ledger, tmp_path):
    repo.commit(BACKOFF)
    repo.git("worktree", "add", tmp_path / "task")
    chat(ledger, "wrote", edit(BACKOFF), day=1)
    chat(ledger, "undone", edit(["a line that went again"], tmp_path / "task/retry.py"), day=2)
    chat(ledger, "unhashed", edit(BACKOFF), day=3, privacy=Privacy(store_fingerprints=False))
    chat(ledger, "namesake", edit(["a line of another file"], "lib/retry.py"), day=4)
    assert who(ledger, "retry.py") == [("wrote", 4)]
    assert who(ledger, "retry.py", all=True) == [("wrote", 4), ("unhashed", 0), ("undone", 0)]
    (repo.folder / "retry.py").unlink()
    assert who(ledger, "retry.py", all=True) == [("unhashed", 0), ("undone", 0), ("wrote", 0)]


def test_a_turn_is_found_before_it_is_indexed(repo, ledger, monkeypatch):
    repo.write(BACKOFF)
    chat(ledger, "new", edit(BACKOFF))
    monkeypatch.setattr(Database, "is_free", lambda _: False)
    assert who(ledger, "retry.py") == [("new", 4)]


def test_fingerprints_are_no_words_and_a_delete_leaves_none(repo, db):
    repo.write(BACKOFF)
    # The index stores a term without the start that it shares with the one before.
    hashes = [fingerprints.of_line("retry.py", line) for line in BACKOFF]

    def left():
        stored = b"".join(file.read_bytes() for file in db.parent.iterdir() if file.is_file())
        return [each for each in hashes if each[3:].encode() in stored]

    with LedgerService(db) as ledger:
        chat(ledger, "stays", edit(BY_HAND))
        chat(ledger, "goes", edit(BACKOFF))
        assert who(ledger, "retry.py") == [("goes", 4)]
        assert ledger.search(Search(query=hashes[0], any=True)) == []
        assert left() == hashes
        ledger.delete("goes")
        assert who(ledger, "retry.py", all=True) == [("stays", 0)]
        assert left() == []
    assert recovery.verify(db).findings == []


def test_the_protocol_takes_a_buffer_and_runs_no_git_when_untrusted(repo, ledger, start_sidecar):
    repo.commit(BACKOFF[:2], day=1)
    chat(ledger, "later", edit(BACKOFF))
    buffer = {"file": str(repo.folder / "retry.py"), "text": "\n".join([*BACKOFF, "\ud800", ""])}
    trusted = start_sidecar(enabled=True)
    assert trusted.call("blame", **buffer)["authors"][0]["lineNumbers"] == [3, 4]
    assert "too short" in trusted.call("blame", **buffer, firstLine=6)["summary"]
    untrusted = start_sidecar(enabled=True, workspaceTrusted=False)
    assert untrusted.call("blame", **buffer)["authors"][0]["lineNumbers"] == [1, 2, 3, 4]


def test_the_python_api_answers_too(repo, ledger):
    chat(ledger, "api", edit(BACKOFF))
    repo.commit(BACKOFF)
    with Ledger() as api:
        assert api.blame(repo.folder / "retry.py", 2, 3).authors[0].line_numbers == [2, 3]
        assert asyncio.run(api.ablame(commit="HEAD", folder=repo.folder)).matched_lines == 4
        with pytest.raises(InvalidInputError):
            api.blame("retry.py", 0)


def test_an_agent_learns_only_of_chats_and_files_in_its_scope(repo, ledger, tmp_path):
    chat(ledger, "ours", edit(BACKOFF[:2]))
    chat(ledger, "theirs", edit(BACKOFF[2:3]), at="/else")
    chat(ledger, "untrusted", edit(BACKOFF[3:]), trust="untrusted")
    repo.commit(BACKOFF)
    (tmp_path / "outside.py").write_text(BACKOFF[0])

    def ask(everywhere=False, tool="blameCode", **arguments):
        return ledger.history.run(tool, arguments, Scope([str(repo.folder)], everywhere))

    for answer in (ask(file="retry.py"), ask(commit="HEAD")):
        assert "2 of 4 lines matched." in answer
        [call] = re.findall(r": readChat (.*)", answer)
        assert "> Chat ours" in ask(tool="readChat", **json.loads(call))
    assert "None: no stored chat wrote this line." in ask(file="retry.py", firstLine=3)
    assert "3 of 4 lines matched." in ask(everywhere=True, file="retry.py")
    for outside in ("../outside.py", "../missing.py"):
        with pytest.raises(NotPermittedError):
            ask(file=outside)


def test_an_agent_cannot_follow_a_link_out_of_its_scope(repo, ledger, tmp_path):
    (tmp_path / "outside.py").write_text(BACKOFF[0])
    symlink(repo.folder / "link.py", tmp_path / "outside.py")
    with pytest.raises(NotPermittedError):
        ledger.history.run("blameCode", {"file": "link.py"}, Scope([str(repo.folder)]))


def test_copilots_edit_of_a_part_of_a_line_counts_for_the_whole_line(repo, ledger, tmp_path):
    diff = (
        f"\ndiff --git a/r b/r\n--- a/r\n+++ b/r\n@@ -2,1 +2,1 @@\n-    delay = 1\n+{BACKOFF[1]}\n"
    )
    done = harness.result(3, "c", "Updated")
    done["data"]["result"]["detailedContent"] = diff
    arguments = {"path": "retry.py", "old_str": "1", "new_str": "min(ceiling, 2**attempt)"}
    asked = (harness.prompt(1, "Back off"), harness.call(2, "c", "edit", **arguments))
    harness.log(tmp_path / "copilot", "cli", harness.start("cli"), *asked, done)
    ledger.import_files([tmp_path / "copilot"])
    repo.write(BACKOFF)
    assert who(ledger, "retry.py", 2) == [(guid("cli"), 1)]


def test_the_editors_edits_of_two_places_stay_two_lines(repo, ledger, tmp_path):
    pieces = [(1, BACKOFF[0][:9]), (1, BACKOFF[0][9:]), (4, BACKOFF[3])]
    edits = [[{"text": text, "range": {"startLineNumber": line}}] for line, text in pieces]
    group = {"kind": "textEditGroup", "uri": {"path": "/w/retry.py"}, "edits": edits}
    request = {"requestId": "request_1", "message": {"text": "Back off"}, "response": [group]}
    session = {"version": 3, "sessionId": "local", "requests": [request]}
    (file := tmp_path / "chat.json").write_text(json.dumps(session))
    ledger.import_files([file])
    repo.write(BACKOFF)
    assert ledger.blame(Blame(file="retry.py")).authors[0].line_numbers == [1, 4]
