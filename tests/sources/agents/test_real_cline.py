"""Files that Cline and Roo Code wrote. They hold other people's text, so they live beside the project."""

import csv
import re
import shutil

import pytest

from chatledger.model.search import Search
from tests.chats import SHARED, all_bytes, needs_shared

pytestmark = [needs_shared, pytest.mark.slow]
SAMPLES = SHARED / "more-assistants"
FILE_CONTENT = re.compile(
    rb"PanelLeftOpen|small test fixture\.|disableAutoScrollRef|VSCode Open Tabs"
)


def rows():
    table = SAMPLES / "SOURCES.tsv"
    lines = table.read_text("utf-8").splitlines() if table.is_file() else []
    found = csv.DictReader(lines, delimiter="\t")
    return [row for row in found if row["file"].startswith(("cline/", "roo-code/"))]


def counts(ledger):
    return [(chat.turns, chat.tool_calls) for chat in ledger.conversations()]


@pytest.mark.parametrize("row", rows(), ids=lambda row: row["file"])
def test_a_file_alone_gives_its_reference_counts(ledger, db, tmp_path_factory, row):
    path = tmp_path_factory.mktemp("alone") / row["file"].rpartition("/")[2]
    shutil.copy(SAMPLES / row["file"], path)
    report = ledger.import_files([path])
    assert (report.problems, report.unknown_records) == ([], 0)
    expected = [(int(row["user_turns"]), int(row["tool_calls"]))] if row["user_turns"] else []
    assert counts(ledger) == expected
    assert not row["word"] or ledger.search(Search(query=row["word"]))
    assert not FILE_CONTENT.search(all_bytes(db))


@pytest.mark.parametrize(
    ("folder", "expected"),
    # The 20th entry that task-02 shows is Roo Code's question whether to end the subtask, which
    # the model did not call. task-01 has one too, and does not show a call that was refused.
    [("cline/session-01", (5, 11)), ("roo-code/task-01", (2, 8)), ("roo-code/task-02", (1, 19))],
)
def test_a_folder_is_one_chat(ledger, db, folder, expected):
    assert ledger.import_files([SAMPLES / folder]).problems == []
    assert counts(ledger) == [expected]
    assert not FILE_CONTENT.search(all_bytes(db))
