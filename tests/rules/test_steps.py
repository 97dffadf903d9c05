"""What the privacy options keep of an agent's step."""

import json
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatledger.model.consent import Privacy
from chatledger.model.content import Action, FileChange, Response, ToolCall, ToolResult
from chatledger.rules.privacy import command_bodies, fingerprints
from chatledger.sources.steps import changes
from tests.rules.test_privacy import kept, text_of

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
WRITING = [
    ("cat > a.py <<'EOF'\nMARK\nEOF\nmake", "cat > a.py <<'EOF'\n…\nEOF\nmake"),
    ("echo MARK > a.txt && ls", "echo … > a.txt && ls"),
    ("printf 'MARK' | tee a.txt", "printf … | tee a.txt"),
    ("python3 -c 'print(\"MARK\")'", "python3 -c …"),
    ("sed -i 's/a/MARK/' src/a.py", "sed -i … src/a.py"),
    ("grep a <<< MARK", "grep a <<< …"),
    ("ssh host 'echo MARK > a'", "ssh host 'echo … > a'"),
    ("Set-Content a.txt 'MARK'", "Set-Content …"),
    ("# Let's go\nprintf 'MARK' > a", "# Let's go\nprintf … > a"),
    ("cat > a <<EOF\n  EOF\nMARK\nEOF", "cat > a <<EOF\n…\nEOF"),
    ("$c = 'MARK'; Set-Content a $c", "$c = …; Set-Content …"),
    ("npx tsx -e 'MARK'", "npx tsx -e …"),
    ("env\\python.exe -X utf8 -c 'MARK'", "env\\python.exe -X utf8 -c …"),
    ("x=$(python3 -c 'MARK')", "x=$(python3 -c …"),
    ("sed -Ei 's/a/MARK/' a.py", "sed -Ei … a.py"),
]


@pytest.mark.parametrize(("command", "expected"), WRITING)
def test_a_command_loses_only_its_bodies(command, expected):
    assert command_bodies.without_bodies(command) == expected
    assert command_bodies.without_bodies(expected) == expected


@pytest.mark.parametrize(
    "command",
    ["pytest -q 2>&1 | tail", "git commit -m 'Mend it'", "python -m pytest -p x", "rg 'a b'"],
)
def test_a_command_with_no_body_is_kept_whole(command):
    assert command_bodies.without_bodies(command) == command


def step(action, planted, subject, key="content"):
    return ToolCall(
        name="tool",
        action=action,
        subject=subject,
        label=planted,
        arguments=json.dumps({"path": "/w/a.py", key: planted, "more": [{key: planted}]}),
        changes=(FileChange(file="/w/a.py", added=1, diff=f"+{planted}"),),
        result=ToolResult(text=planted),
    )


PLANTED = st.builds("{}MARK{}".format, st.text(max_size=8), st.text(max_size=8))
KEYS = st.sampled_from(["content", "new_string", "input", "code", "text", "description", "x"])


@given(
    st.sampled_from([None, "read", "search", "edit", "run", "web", "other"]),
    PLANTED,
    KEYS,
    st.sampled_from([command for command, _ in WRITING]),
)
def test_with_attachments_off_no_field_of_a_step_keeps_file_content(action, planted, key, command):
    # A search's subject is its pattern, and that of `other` an id, which the reader picks by name.
    subject = {"run": command, "search": "TODO", "other": "7"}.get(action, planted)
    call = step(action, planted, subject, key)
    edit = Response(kind="edit", file="/w/a.py", text=planted)
    assert text_of(kept(Privacy(store_attachments=True), tool_calls=(call,))).count("MARK") >= 5
    content = kept(tool_calls=(call,), responses=(edit,))
    assert "MARK" not in text_of(content)
    assert (content.tool_calls[0].files, content.tool_calls[0].changes[0].added) != ((), None)


@pytest.mark.parametrize("action", [None, *get_args(Action)])
def test_every_field_of_a_step_is_masked_or_goes_with_tool_output(action):
    call = step(action, f"MARK {SECRET} ", f"MARK {SECRET} ")
    assert SECRET not in text_of(kept(Privacy(store_attachments=True), tool_calls=(call,)))
    off = Privacy(store_attachments=True, store_tool_output=False)
    assert "MARK" not in text_of(kept(off, tool_calls=(call,)))


@pytest.mark.parametrize("action", ["plan", "delegate"])
def test_a_plan_and_a_sub_agent_s_report_are_kept(action):
    call = ToolCall(name="Task", action=action, subject="Survey", result=ToolResult(text="Report"))
    assert kept(tool_calls=(call,)).tool_calls == (call,)


def test_fingerprints_skip_short_lines_and_secrets_and_can_be_switched_off():
    written = changes.written("/w/a.py", f"}}\n    total = sum(prices)\nkey = '{SECRET}'\n")
    call = ToolCall(name="Write", action="edit", changes=tuple(written))
    (change,) = kept(tool_calls=(call,)).tool_calls[0].changes
    assert change.fingerprints == fingerprints.of_line("moved/a.py", "total =  sum(prices)")
    assert (change.added, change.diff) == (3, None)
    (change,) = kept(Privacy(store_fingerprints=False), tool_calls=(call,)).tool_calls[0].changes
    assert change.fingerprints is None


def test_a_fingerprint_is_the_same_with_decomposed_accents():
    composed = fingerprints.of_line("café.py", "name = 'Zürich'")
    assert composed and composed == fingerprints.of_line("cafe\u0301.py", "name = 'Zu\u0308rich'")
