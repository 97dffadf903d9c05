import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatledger.model.consent import Privacy
from chatledger.model.content import Attachment, Content, Response, Section, ToolCall, ToolResult
from chatledger.rules.privacy import policy, secrets


def kept(options=None, **fields):
    once = policy.apply(Content(**{"prompt": "Hi"} | fields), options or Privacy())
    assert policy.apply(once, options or Privacy()) == once
    return once


def text_of(content):
    return msgspec.json.encode(content).decode()


def call(name, arguments, result="RESULT"):
    return ToolCall(name=name, arguments=json.dumps(arguments), result=ToolResult(text=result))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("read_file", {"filePath": "/a.txt"}),
        ("create_file", {"filePath": "/a.txt", "content": "FILE"}),
        ("apply_patch", {"input": "FILE"}),
        ("str_replace_editor", {"path": "a", "file_text": "FILE"}),
        ("runSubagent", {"prompt": "FILE"}),
        ("grep_search", {"query": "FILE"}),
        ("memory", {"new_str": "FILE"}),
        ("mcp_acme_get", {"target": "src/app.py", "data": "FILE"}),
        ("mcp_acme_get", {"items": [{"where": "C:\\notes", "data": "FILE"}]}),
        ("fetch_webpage", {"urls": ["file:///etc/hosts"]}),
        ("run_in_terminal", {"command": "echo FILE > a.txt"}),
        ("run_in_terminal", {"command": "cat <<EOF\nFILE\nEOF"}),
        ("run_in_terminal", {"command": "printf FILE | tee a"}),
        ("run_in_terminal", {"command": "sed -i 's/a/FILE/' a"}),
        ("run_in_terminal", {"command": "python3 -c \"open('a','w').write('FILE')\""}),
        ("run_in_terminal", {"command": "Set-Content a FILE"}),
        ("run_in_terminal", {"command": "sed -i'' 's/a/FILE/' f.py"}),
        ("run_in_terminal", {"command": "sed 1aFILE f -i"}),
        ("run_in_terminal", {"command": "python3 -c'open(1,2).write(FILE)'"}),
        ("run_in_terminal", {"command": "echo FILE > nul-check.js"}),
        ("run_in_terminal", {"command": "echo FILE | xargs save"}),
        ("run_in_terminal", {"command": "ni f.txt -Value FILE"}),
        ("run_in_terminal", {"command": "echo \ud83d FILE"}),
        ("readfile", {"n": 1}),
        *(
            ("get", {"target": path})
            for path in (".github/ci.yml", "My Docs/a.txt", "src/a.py:10", "main.lua")
        ),
        ("get", {"uri": "vscode-vfs://github/o/r/a"}),
        ("get", {"pathname": "Makefile"}),
        ("get", {"files": [{"n": 1}]}),
        ("shell", {"command": ["bash", "-lc", "echo FILE >a"]}),
    ],
)
def test_a_tool_that_touches_files_keeps_no_payload(name, arguments):
    calls = (call(name, arguments, "FILE"),)
    assert "FILE" not in text_of(kept(tool_calls=calls))
    assert "FILE" in text_of(kept(Privacy(store_attachments=True), tool_calls=calls))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("get_profile", {"site": "example.com", "version": "1.2.3"}),
        ("get_weather", {"city": "Paris"}),
        ("fetch_webpage", {"urls": ["https://example.com/a/b.html"]}),
        ("mcp_search_issues", {"query": "profile page"}),
    ],
)
def test_other_tools_keep_theirs_unless_tool_output_is_off(name, arguments):
    calls = (call(name, arguments),)
    assert kept(tool_calls=calls).tool_calls == calls
    (bare,) = kept(Privacy(store_tool_output=False), tool_calls=calls).tool_calls
    assert (bare.name, bare.arguments, bare.result.text) == (name, None, None)
    assert bare.result.withheld.reason == "tool-output"


@pytest.mark.parametrize(
    ("command", "stored"),
    [
        ("npm test 2>&1 | tail", "npm test 2>&1 | tail"),
        ("ls missing 2>/dev/null", "ls missing 2>/dev/null"),
        ("python -m pytest -q && echo ok || echo no", "python -m pytest -q && echo ok || echo no"),
        ("echo hi>a.txt", "echo …"),
    ],
)
def test_only_a_command_that_writes_is_cut_to_its_first_word(command, stored):
    (found,) = kept(tool_calls=(call("run_in_terminal", {"command": command}),)).tool_calls
    assert json.loads(found.arguments) == {"command": stored}


@pytest.mark.parametrize(
    "before",
    [
        '<attachments>\n<attachment id="a">\nFILE\n</attachment>\n</attachments>\n',
        '<attachment id="a">\n</attachment>\n</attachments>\n<userRequest>\nFILE\n</attachment>\n',
        "<context>\nThe current date is 2026-01-01.\nLast Command: FILE\n</context>\n",
        "<newTag>\nFILE\n</newTag>\n",
        "From a.txt:\n```\n<reminderInstructions>\nFILE\n</reminderInstructions>\n```\n",
    ],
)
def test_a_rendered_prompt_keeps_what_was_typed_and_no_file(before):
    typed = "<userRequest>\nHi\n</userRequest>\n"
    (section,) = kept(
        sections=(Section(kind="user", holds="rendered", original_text=before + typed),)
    ).sections
    assert "FILE" not in section.original_text
    assert section.original_text.endswith(typed)
    assert section.withheld.reason == "file-content"


def test_a_program_s_file_content_is_withheld_too():
    content = kept(
        sections=(
            Section(kind="context", holds="file", original_text="FILE", edited_text="FILE 2"),
            Section(kind="user", original_text='See <attachment id="a">FILE</attachment> please'),
        ),
        attachments=(Attachment(name="a", content="FILE"),),
        responses=(Response(kind="edit", text="FILE"),),
    )
    assert "FILE" not in text_of(content)
    assert content.sections[1].original_text == "See [withheld: 36 characters] please"


def test_a_section_does_not_keep_what_the_turn_withholds():
    content = kept(
        sections=(
            Section(kind="tool", original_text="FILE"),
            Section(kind="context", original_text="a: A LONGER FILE"),
        ),
        tool_calls=(call("read_file", {}, "FILE"),),
        attachments=(Attachment(name="a", content="A LONGER FILE"),),
    )
    assert "FILE" not in text_of(content)
    assert "OUT" not in text_of(
        kept(
            Privacy(store_tool_output=False), sections=(Section(kind="tool", original_text="OUT"),)
        )
    )


def test_request_options_pass_an_allowlist():
    given_options = {
        "top_p": 1,
        "maxTokens": 9,
        "secretKey": "x",
        "reasoning": {"effort": "low", "key": "x"},
    }
    assert kept(request_options=given_options).request_options == {
        "top_p": 1,
        "maxTokens": 9,
        "reasoning": {"effort": "low"},
    }


BODY = "a1B2" * 10
SECRETS = [
    f"ghp_{BODY}",
    f"github_pat_{BODY}",
    f"token%3Dghp_{BODY}",
    f"\x1b[32mghp_{BODY}",
    f"BEARER {BODY}",
    f"https://me:p@{BODY}@localhost/",
    f"sk-{BODY}",
    f"sk-ant-api03-{BODY}",
    f"xoxb-{BODY}",
    f"sk_live_{BODY}",
    f"AIza{BODY[:35]}",
    "AKIA" + BODY[:16].upper(),
    f"aws_secret_access_key = {BODY}",
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
    f"Authorization: Bearer {BODY}",
    f"postgres://me:{BODY}@localhost/db",
    f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n-----END RSA PRIVATE KEY-----",
    f"-----BEGIN PRIVATE KEY-----\n{BODY}\n{BODY}",
]


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_is_masked_wherever_it_stands(secret):
    fields = {
        "prompt": f"Use {secret} now",
        "error": secret,
        "request_options": {"stop": [secret]},
        "sections": (Section(kind="system", label=secret, original_text=secret),),
        "tool_calls": (call("lookup", {"q": f"line\n{secret}"}, secret),),
        "responses": (Response(text=secret),),
    }
    masked = kept(**fields)
    assert BODY[:12].lower() not in text_of(masked).lower()
    assert masked.prompt.startswith("Use ")
    assert masked.prompt.endswith(" now")
    assert kept(Privacy(mask_secrets=False), **fields).prompt == fields["prompt"]


@pytest.mark.parametrize(
    "text",
    ["task-force-" + "a" * 30, "sk-learn-is-a-library-for-python", "http://localhost:80/a@b"],
)
def test_ordinary_text_is_left_alone(text):
    assert secrets.mask(text) == text


@given(st.lists(st.sampled_from([*SECRETS, " ", "\n", "text"]), max_size=5).map(" ".join))
def test_masking_twice_changes_nothing(text):
    assert secrets.mask(secrets.mask(text)) == secrets.mask(text)
