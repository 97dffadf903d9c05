"""Files that real editors wrote. They hold other people's text, so they live beside the project."""

import csv
import itertools
import json
import re
from contextlib import suppress

import pytest
from markdown_it import MarkdownIt

from chatledger.ledger import LedgerService
from chatledger.model.consent import Privacy
from chatledger.model.search import Search
from tests.chats import SHARED, all_bytes, exported, needs_shared, prompts, turns, write

pytestmark = [needs_shared, pytest.mark.slow]
SAMPLES, CORPUS = SHARED / "vscode-samples", SHARED / "corpus"


def expected_rows():
    if not CORPUS.is_dir():
        return []
    rows = csv.DictReader((CORPUS / "EXPECTED.tsv").read_text("utf-8").splitlines(), delimiter="\t")
    return list(rows)


def load(ledger, *patterns, **privacy):
    paths = [path for pattern in patterns for path in sorted(SAMPLES.glob(f"{pattern}*"))]
    report = ledger.import_files(paths, Privacy(**privacy))
    assert (report.files, report.problems) == (len(paths), [])
    assert paths
    return report


@pytest.mark.parametrize("row", expected_rows(), ids=lambda row: row["file"])
def test_a_corpus_file_gives_its_reference_counts(ledger, tmp_path, row):
    assert ledger.import_files([CORPUS / row["file"]]).problems == []
    # The reference counts sub-agents' calls too, which a summary leaves out.
    nested = sum(
        call.parent_call_id is not None
        for about in ledger.conversations()
        for each in turns(ledger, about.id)
        for call in each.tool_calls
    )
    found = [(c.session_id or "", c.turns, c.tool_calls + nested) for c in ledger.conversations()]
    count = int(row["user_turns"])
    assert found == ([(row["session_id"], count, int(row["tool_calls"]))] if count else [])

    if count and row["word"]:
        assert ledger.search(Search(query=row["word"]))[0].field == "prompt"
    blocks = MarkdownIt().parse(exported(ledger, "markdown"))
    assert all(block.content.strip() for block in blocks if block.type == "fence")

    again = ledger.import_files([CORPUS / row["file"]])
    assert (again.new_turns, again.updated_turns) == (0, 0)
    with LedgerService(tmp_path / "other.db") as other:
        other.import_files([write(tmp_path / "export.json", exported(ledger).encode())])
        assert exported(other) == exported(ledger)


PROMPTS = {
    "01": ["Plain first prompt", "Plain second prompt\nwith two lines DO_CODE"],
    "02": ["Tool prompt DO_TOOL"],
    "03": ["Kept prompt", "(Original prompt)", "(Later prompt)", "Edited prompt"],
    "04": ["(Retry prompt)", "Retry prompt"],
    "05": ["Cancel prompt DO_SLOW"],
    "06": ["Error prompt DO_FAIL"],
    "07": ["Attach prompt", "Image prompt", "Selection prompt"],
    "08": ["Rename prompt"],
    "09-fork-child": ["Fork first prompt", "Fork second prompt", "Only in the fork"],
    "09-fork-parent": ["Fork first prompt", "Fork second prompt"],
    "10": ["Delete prompt"],
    "11": ["Tool prompt DO_TOOL"],
    "12": ["@probe Participant prompt DO_TOOL"],
    "13": ["File tools DO_READ", "File tools DO_CREATE", "File tools DO_EDIT"],
    "14": ["Terminal prompt DO_TERM"],
    "15": ["Checkpoint first", "(Checkpoint second)", "After restore"],
    "17": ["Flat prompt DO_TOOL"],
    "18": ["Empty window prompt"],
    "19": ["Saved prompt", "Replacement prompt"],
    "20": ["Reload prompt DO_SLOW"],
    "21": ["Previous prompt", "Continued after previous"],
    "22": ["Active prompt", "Before reload", "After reload"],
    "23-compaction-after": ["Compaction kept", "Compaction edited"],
    "23-compaction-before": ["Compaction kept", "(Compaction original)", "Compaction edited"],
    "25": ["Kept prompt DO_TOOL", "(Original prompt)", "Edited prompt"],
}


@pytest.mark.parametrize("sample", PROMPTS)
def test_a_sample_gives_its_prompts(ledger, sample):
    load(ledger, sample)
    assert prompts(ledger) == PROMPTS[sample]


@pytest.mark.parametrize("sample", ["16", "24"])
def test_a_chat_without_turns_stores_nothing(ledger, db, sample):
    load(ledger, sample, store_attachments=True)
    assert ledger.conversations() == []
    assert b"UNSENT_DRAFT_MARK" not in all_bytes(db)


def test_an_answer_has_its_code_and_no_hole_for_a_file_name(ledger):
    load(ledger, "01")
    (answer,) = turns(ledger)[1].responses
    assert (
        answer.text
        == 'Some code with ünïcode 😀:\n\n```python\nprint("hi")\n```\n\nSee `notes.txt`.'
    )


@pytest.mark.parametrize("sample", ["02", "11", "12", "17", "25"])
def test_an_extension_tool_keeps_its_arguments_and_result(ledger, sample):
    load(ledger, sample)
    (call,) = turns(ledger)[0].tool_calls
    assert (call.name, call.result.text) == ("probe_lookup", "TOOL_RESULT_MARK")
    assert "TOOL_INPUT_MARK" in call.arguments


@pytest.mark.parametrize(("sample", "change"), [("03", "edit"), ("04", "retry"), ("15", "edit")])
def test_a_resent_prompt_names_the_turn_it_replaces(ledger, sample, change):
    load(ledger, sample)
    *earlier, last = turns(ledger)
    assert (last.change, last.replaces) == (change, next(t.id for t in earlier if t.superseded))


@pytest.mark.parametrize(("sample", "state"), [("05", "cancelled"), ("20", "running")])
def test_an_interrupted_answer_keeps_its_text(ledger, sample, state):
    load(ledger, sample)
    (turn,) = turns(ledger)
    assert turn.state == state
    assert re.fullmatch(r"word0 word1 word2 word3 (word\d+ )*", turn.responses[0].text)
    assert turn.responses[0].text.count("word0") == 1


def test_a_failed_turn_keeps_its_error(ledger):
    load(ledger, "06")
    (turn,) = turns(ledger)
    assert (turn.state, turn.sections) == ("failed", ())
    assert "Scripted failure" in turn.error


def test_attachments_become_references(ledger):
    load(ledger, "07")
    file, image, selection = (turn.attachments[0] for turn in turns(ledger))
    assert (file.kind, file.name, file.withheld.size) == ("file", "notes.txt", 31)
    assert (image.kind, image.mime_type, image.content) == ("image", "image/png", None)
    assert (selection.kind, selection.start_line, selection.end_line) == ("selection", 1, 2)


def test_titles_and_forks(ledger):
    load(ledger, "08", "09")
    titles = {c.title for c in ledger.conversations()}
    assert titles == {"A new title", "Fork first prompt", "Forked: Fork first prompt"}


def test_an_edit_leaves_no_empty_code_fence(ledger):
    load(ledger, "13")
    assert [r.kind for r in turns(ledger)[2].responses] == ["text", "edit", "text"]
    assert not any("```" in (r.text or "") for r in turns(ledger)[2].responses)


def test_a_terminal_call_keeps_its_command(ledger):
    load(ledger, "14")
    assert turns(ledger)[0].tool_calls[0].arguments == '{"command": "cat terminal.txt"}'


FILE_MARKERS = [
    "ATTACHED_FILE_MARK",
    "OPEN_FILE_MARK",
    "READ_FILE_MARK",
    "CREATED_FILE_MARK",
    "EDIT_OLD_MARK",
    "EDIT_NEW_MARK",
    "TERMINAL_OUTPUT_MARK",
    "iVBORw0KGgo",
]


@pytest.mark.parametrize("attachments", [False, True])
def test_file_content_is_stored_only_with_attachments_on(ledger, db, attachments):
    load(ledger, "[0-9]", store_attachments=attachments)
    for place in (all_bytes(db).decode("latin-1"), exported(ledger)):
        assert [m for m in FILE_MARKERS if m in place] == (FILE_MARKERS if attachments else [])
    in_markdown = [m for m in FILE_MARKERS if m in exported(ledger, "markdown")]
    assert in_markdown == (FILE_MARKERS[:-1] if attachments else [])


@pytest.mark.parametrize(
    "copies",
    [
        ["vscode-samples/23-compaction-before.jsonl", "vscode-samples/23-compaction-after.jsonl"],
        ["vscode-samples/02-tool-call.jsonl", "vscode-samples/11-export.json"],
        ["corpus/vscode-export/export-07.json", "corpus/vscode-export/export-08.json"],
        ["corpus/vscode-json/session-01.json", "corpus/vscode-jsonl/oplog-04.jsonl"],
        ["corpus/vscode-jsonl/oplog-03.jsonl", "corpus/vscode-jsonl/oplog-06.jsonl"],
    ],
)
def test_copies_of_a_chat_give_one_conversation_in_either_order(tmp_path, copies):
    results = set()
    for number, order in enumerate(itertools.permutations(copies)):
        with LedgerService(tmp_path / f"{number}.db") as ledger:
            ledger.import_files([SHARED / name for name in order])
            assert len(ledger.conversations()) == 1
            results.add(exported(ledger))
    assert len(results) == 1


@pytest.mark.slow
def test_the_side_channels_of_one_chat_agree_in_any_order(tmp_path):
    names = ["session.jsonl", "transcripts/SESSION.jsonl", "debug-logs/SESSION/main.jsonl"]
    results = set()
    for number, order in enumerate(itertools.permutations(names)):
        with LedgerService(tmp_path / f"{number}.db") as ledger:
            assert (
                ledger.import_files([SAMPLES / "side-channels" / name for name in order]).problems
                == []
            )
            assert prompts(ledger) == [
                "Logged prompt DO_TOOL",
                "(Logged second prompt)",
                "Logged edited prompt",
            ]
            assert {t.witnesses for t in turns(ledger)} == {
                ("chat-file", "debug-log", "transcript")
            }
            results.add(exported(ledger))
    assert len(results) == 1


def test_the_replay_of_the_endpoint_sample_equals_its_http_bodies(ledger, tmp_path):
    ledger.import_files([SAMPLES / "endpoint"], Privacy(store_attachments=True))
    bodies = (SAMPLES / "endpoint" / "http-bodies.jsonl").read_text().splitlines()[1:]
    (conversation,) = ledger.conversations()
    for turn, body in zip(turns(ledger), bodies, strict=True):
        sent = [
            (m["role"], m["content"], len(m.get("tool_calls", [])))
            for m in json.loads(body)["messages"]
        ]
        assert [
            (m.role, m.content, len(m.tool_calls))
            for m in ledger.messages(conversation.id, turn.id)
        ] == sent
        assert (turn.parity, turn.request_options["maxTokens"]) == ("match", 4000)

    ours = write(tmp_path / "ours.json", exported(ledger).encode())
    with LedgerService(tmp_path / "other.db") as other:
        for each in (other, ledger):
            each.import_files([ours], Privacy(store_attachments=True))
            assert exported(each) == ours.read_text()


def test_a_fork_names_the_turns_it_copied(ledger):
    load(ledger, "09")
    child, parent = ledger.conversations()
    assert [
        (t.replay_parent_session_id, t.replay_parent_turn_id) for t in turns(ledger, child.id)
    ] == [
        *((parent.session_id, t.turn_id) for t in turns(ledger, parent.id)),
        (None, None),
    ]
    assert {t.replay_parent_session_id for t in turns(ledger, parent.id)} == {None}


FILE_TOOLS = re.compile(
    r"(?i)read|write|edit|create|patch|replace|view|grep|glob|terminal|shell|bash|exec|memory|taskoutput|changed|screenshot"
)
KEPT_TOOLS = re.compile(r"odo|^read_agent$")  # To-do lists and reports of sub-agents.
ALWAYS_FILE_CONTENT = {
    *(
        "toolUseResult",
        "terminalCommandOutput",
        "toolEdited",
        "aggregated_output",
        "user_instructions",
    ),
    *(
        "replacement_history",
        "detailedContent",
        "textResultForLlm",
        "sessionLog",
        "transformedContent",
    ),
    *(
        "renderedUserMessage",
        "renderedGlobalContext",
        "codeBlocks",
        "inputState",
        "pendingRequests",
        "edits",
    ),
}
PAYLOADS = {"arguments", "args", "input", "toolArgs", "resultDetails"}
NAMES = re.compile(r"(?i)(path|paths|file|files|dir|cwd|name|id|type|kind|role|scheme|uri)$")
SUBJECTS = {"command", "cmd", "pattern", "query", "glob", "include", "includePattern"}


def plant(value, calls, inside=False):
    """Adds a marker to every text in the places that the corpus README lists, but for subjects."""
    if isinstance(value, str):
        if inside and value.startswith("{") and value.endswith("}") and '"' in value:
            with suppress(ValueError):
                return json.dumps(plant(json.loads(value), calls, inside))
        return f"{value}\nPLANTED" if inside else value
    if isinstance(value, list):
        return [plant(item, calls, inside) for item in value]
    if not isinstance(value, dict):
        return value
    tool = next(
        (value[k] for k in ("toolName", "toolId", "tool", "name") if isinstance(value.get(k), str)),
        "",
    )
    ids = {
        value[k]
        for k in ("id", "call_id", "tool_use_id", "toolCallId")
        if isinstance(value.get(k), str)
    }
    is_model_call = value.get("kind") == "request"  # Named like "panel/editAgent".
    if (
        is_file_tool := bool(FILE_TOOLS.search(tool))
        and not KEPT_TOOLS.search(tool)
        and not is_model_call
    ):
        calls |= ids

    def holds_file(key):
        return (
            key in ALWAYS_FILE_CONTENT
            or key in calls
            or (is_file_tool and key in PAYLOADS | {"response"})
            or (bool(ids & calls) and key in ("content", "output", "result"))
            or (key == "value" and value.get("kind") in ("promptText", "workspace"))
            or (key == "data" and value.get("type") == "system.message")
            or (key == "content" and value.get("role") in (1, 3))
        )

    return {
        k: v if NAMES.search(k) or k in SUBJECTS else plant(v, calls, inside or holds_file(k))
        for k, v in value.items()
    }


@pytest.mark.parametrize("row", expected_rows(), ids=lambda row: row["file"])
def test_no_place_for_file_content_leaks_with_attachments_off(ledger, db, tmp_path, row):
    source, calls = CORPUS / row["file"], set()
    text = source.read_text("utf-8")
    records = [
        json.loads(line)
        for line in (text.split("\n") if source.suffix == ".jsonl" else [text])
        if line
    ]
    plant(records, calls)  # A result can stand before its call.
    planted = "\n".join(map(json.dumps, plant(records, calls)))
    assert ledger.import_files([write(tmp_path / source.name, planted.encode())]).problems == []
    assert sum(c.turns for c in ledger.conversations()) == int(row["user_turns"])
    assert "PLANTED" not in exported(ledger)
    assert b"PLANTED" not in all_bytes(db)
    if int(row["tool_calls"]) > 10:
        ledger.import_files([tmp_path / source.name], Privacy(store_attachments=True))
        assert "PLANTED" in exported(ledger)
