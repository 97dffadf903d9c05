"""Files that Gemini CLI and Continue wrote. They hold other people's text, so they live outside."""

import csv

import pytest

from chatledger.model.search import Search
from drift_check.measure import measure
from tests.chats import SHARED, needs_shared

pytestmark = [needs_shared, pytest.mark.slow]
FILES, RECORDINGS = SHARED / "more-assistants", SHARED / "agents" / "samples"


def rows(table, column):
    lines = table.read_text("utf-8").splitlines() if table.is_file() else []
    found = csv.DictReader(lines, delimiter="\t")
    return [row for row in found if row[column].startswith(("gemini", "continue"))]


@pytest.mark.parametrize("row", rows(FILES / "SOURCES.tsv", "file"), ids=lambda row: row["file"])
def test_a_file_gives_its_reference_counts(ledger, row):
    report = ledger.import_files([FILES / row["file"]])
    assert (report.problems, report.unknown_records) == ([], 0)
    [about] = ledger.conversations()
    assert (about.turns, about.tool_calls) == (int(row["user_turns"]), int(row["tool_calls"]))
    assert ledger.search(Search(query=row["word"]))[0].field == "prompt"
    again = ledger.import_files([FILES / row["file"]])
    assert (again.new_turns, again.updated_turns) == (0, 0)


@pytest.mark.parametrize(
    "row", rows(RECORDINGS / "EXPECTED.tsv", "scenario"), ids=lambda row: row["scenario"]
)
def test_a_recording_gives_its_reference_counts_and_no_file_content(row):
    found = measure(RECORDINGS / row["scenario"])
    assert found.counts._asdict() == {name: int(row[name]) for name in found.counts._fields}
    assert (found.leaks, found.problems, found.unknown_records) == ([], [], 0)
