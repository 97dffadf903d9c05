import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from chatledger.export import escape
from chatledger.ledger import LedgerService
from chatledger.model.content import Attachment, Response, ToolCall, ToolResult
from tests.chats import exported, turn

PIECES = [
    *(
        "<script>",
        "<img src=x>",
        "![a](https://example.com/a.png)",
        "[a](command:run)",
        "<command:run>",
    ),
    *("[r]: https://example.com", "![a][r]", "[a](&#99;ommand:run)", "\x1b[2J", "\x9b", "\r"),
    *("`", "``", "```", "~~~", "\n", "\n\n", "    ", "  ", "- ", "> ", "|", "\\", "text", "|---|"),
]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join)


@pytest.mark.slow
@given(texts, texts)
@example("- item", "    <script>")
@example("- item", "\n \n    <script>")
@example("```\ncut off", "```\n<script>\n```")
def test_no_stored_text_runs_or_requests_anything_in_a_preview(tmp_path_factory, first, second):
    with LedgerService(tmp_path_factory.mktemp("markdown") / "ledger.db") as ledger:
        ledger.append(
            turn(
                "t",
                first,
                title=second,
                model=first,
                error=second,
                attachments=(Attachment(name=first),),
                tool_calls=(ToolCall(name=first, arguments=second, result=ToolResult(text=first)),),
                responses=(Response(text=first), Response(text=second)),
            )
        )
        markdown = exported(ledger, "markdown")
    html = MarkdownIt("commonmark").enable("table").render(markdown)
    assert not re.search(r'<(script|img)|href="command', html)
    assert not re.search("[\x1b\x9b\r]", markdown)
    assert "<strong>Error</strong>" in html


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("Use `<div>` and [this](https://example.com):\n\n```html\n<p>\n```", None),
        ("a < b, **bold**", None),
        ("A <b>tag</b> and `<i>`", r"A \<b>tag\</b> and `<i>`"),
        ("![chart](https://example.com/a.png)", r"!\[chart](https://example.com/a.png)"),
        ("```python\nprint(1)", "```python\nprint(1)\n```"),
    ],
)
def test_an_answer_keeps_its_harmless_formatting(text, written):
    assert escape.markdown(text) == (written or text)


def test_a_log_with_colour_codes_becomes_a_code_block():
    log = "\x1b[32mok\x1b[0m <done>\n" * 100
    assert escape.markdown(log) == escape.fenced(log)
    assert escape.markdown("[a](https://example.com) " * 100).startswith("[a]")
